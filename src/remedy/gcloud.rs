//! The gcloud command that gives a resource its declared values.

use serde_json::Value as Json;

use super::command::Command;
use super::is_empty;
use crate::model::{ResourceName, ResourceType};

/// Attributes that one gcloud option sets. A boolean is set by `--NAME` or `--no-NAME`.
fn option_for(resource_type: ResourceType, path: &str) -> Option<String> {
    let name = match (resource_type, path) {
        (ResourceType::Cluster, _) => cluster_option(path)?,
        (ResourceType::NodePool, _) | (ResourceType::PolicyRule, "rule_name") => return None,
        (ResourceType::Firewall, "allow" | "deny") => "rules",
        (ResourceType::Firewall, "log_config.metadata") => "logging-metadata",
        (ResourceType::PolicyRule, "match.src_threat_intelligences") => "src-threat-intelligence",
        (ResourceType::PolicyRule, "match.dest_threat_intelligences") => "dest-threat-intelligence",
        _ => path.trim_start_matches("match."),
    };
    Some(name.replace('_', "-"))
}

fn cluster_option(path: &str) -> Option<&'static str> {
    Some(match path {
        "private_cluster_config.master_global_access_config.enabled" => {
            "enable-master-global-access"
        }
        "private_cluster_config.enable_private_endpoint" => "enable-private-endpoint",
        "private_cluster_config.enable_private_nodes" => "enable-private-nodes",
        "master_authorized_networks_config.gcp_public_cidrs_access_enabled" => {
            "enable-google-cloud-access"
        }
        "master_authorized_networks_config.private_endpoint_enforcement_enabled" => {
            "enable-authorized-networks-on-private-endpoint"
        }
        "control_plane_endpoints_config.ip_endpoints_config.enabled" => "enable-ip-access",
        "control_plane_endpoints_config.dns_endpoint_config.allow_external_traffic" => {
            "enable-dns-access"
        }
        "control_plane_endpoints_config.dns_endpoint_config.enable_k8s_tokens_via_dns" => {
            "enable-k8s-tokens-via-dns"
        }
        "control_plane_endpoints_config.dns_endpoint_config.enable_k8s_certs_via_dns" => {
            "enable-k8s-certs-via-dns"
        }
        "enable_legacy_abac" => "enable-legacy-authorization",
        "workload_identity_config.workload_pool" => "workload-pool",
        _ => return None,
    })
}

fn start(verb: &str, name: &ResourceName) -> Command {
    let place = name.location().unwrap_or_default();
    let policy = name.parent().and_then(|policy| policy.rsplit('/').next()).unwrap_or_default();
    let command = match name.resource_type() {
        ResourceType::NodePool if verb == "delete" => {
            Command::new("gcloud container node-pools delete")
                .operand(name.leaf())
                .option("--cluster", name.cluster_name().unwrap_or_default())
                .option("--location", place)
        }
        ResourceType::Cluster | ResourceType::NodePool => {
            Command::new(format!("gcloud container clusters {verb}"))
                .operand(name.cluster_name().unwrap_or_default())
                .option("--location", place)
        }
        ResourceType::Firewall => {
            Command::new(format!("gcloud compute firewall-rules {verb}")).operand(name.leaf())
        }
        ResourceType::PolicyRule
            if name.scope_label() == crate::model::Scope::Organization.label() =>
        {
            let command = Command::new(format!("gcloud compute firewall-policies rules {verb}"));
            return command.operand(name.leaf()).option("--firewall-policy", policy);
        }
        ResourceType::PolicyRule => {
            let command =
                Command::new(format!("gcloud compute network-firewall-policies rules {verb}"));
            let command = command.operand(name.leaf()).option("--firewall-policy", policy);
            match name.location() {
                Some(region) => command.option("--firewall-policy-region", region),
                None => command.switch("--global-firewall-policy"),
            }
        }
    };
    command.option("--project", name.scope_label())
}

pub fn delete(name: &ResourceName) -> Option<String> {
    start("delete", name).finish()
}

/// Moves a control plane or a pool to a version.
pub fn upgrade(name: &ResourceName, version: &str) -> Option<String> {
    let command = match name.resource_type() {
        ResourceType::NodePool => start("upgrade", name).option("--node-pool", name.leaf()),
        _ => start("upgrade", name).switch("--master"),
    };
    command.option("--cluster-version", version).finish()
}

/// `None` where gcloud cannot make the change.
pub fn update<'a>(
    name: &ResourceName,
    values: impl IntoIterator<Item = (&'a str, &'a Json)>,
) -> Option<String> {
    let resource_type = name.resource_type();

    let mut command = start("update", name);
    for (path, value) in values {
        command = match (resource_type, path) {
            (ResourceType::NodePool, "version") => return upgrade(name, value.as_str()?),
            (ResourceType::NodePool, "node_count") => start("resize", name)
                .option("--node-pool", name.leaf())
                .option("--num-nodes", &value.as_u64()?.to_string()),
            (ResourceType::Cluster, "workload_identity_config.workload_pool")
                if is_empty(value) =>
            {
                return None;
            }
            // A classic rule keeps its direction and network for life.
            (ResourceType::Firewall, "direction" | "network") => return None,
            _ => set(command, resource_type, path, value)?,
        };
    }
    command.finish()
}

/// Recreates a firewall or policy rule from all of its attributes.
pub fn create_rule(name: &ResourceName, attributes: &Json) -> Option<String> {
    let attributes = attributes.as_object()?;
    let has = |path: &str| attributes.contains_key(path);
    let mut command = match name.resource_type() {
        ResourceType::Firewall if has("network") && has("allow") != has("deny") => {
            start("create", name).option("--action", if has("allow") { "allow" } else { "deny" })
        }
        ResourceType::PolicyRule if has("action") && has("match.layer4_configs") => {
            start("create", name)
        }
        _ => return None,
    };
    // With no peer the rule would be open to every address, which its declaration may not mean.
    if !attributes.keys().any(|path| {
        ["source_", "destination_", "match.src_", "match.dest_"].iter().any(|p| path.starts_with(p))
    }) {
        return None;
    }
    let is_needless = |path: &str, value: &Json| {
        path == "rule_name" || (path == "target_type" && value == "INSTANCES")
    };
    for (path, value) in attributes.iter().filter(|(path, value)| !is_needless(path, value)) {
        command = match path.as_str() {
            "log_config" => command.switch("--enable-logging"),
            _ => set(command, name.resource_type(), path, value)?,
        };
    }
    command.finish()
}

fn set(command: Command, resource_type: ResourceType, path: &str, value: &Json) -> Option<Command> {
    const AUTHORIZED: &str = "--enable-master-authorized-networks";
    let authorize = |command: Command, blocks: &Json| match list(blocks)? {
        ranges if ranges.is_empty() => Some(command.switch(AUTHORIZED)),
        ranges => Some(command.switch(AUTHORIZED).option("--master-authorized-networks", &ranges)),
    };
    match (path, value) {
        ("master_authorized_networks_config", Json::Bool(false)) => {
            Some(command.switch("--no-enable-master-authorized-networks"))
        }
        // Where the ranges are not declared, turning it on would lock everyone out.
        ("master_authorized_networks_config", _) => authorize(command, value.get("cidr_blocks")?),
        ("master_authorized_networks_config.cidr_blocks", _) => authorize(command, value),
        ("log_config", Json::Bool(false)) => Some(command.switch("--no-enable-logging")),
        ("log_config", _) => match (command.switch("--enable-logging"), value.get("metadata")) {
            (command, Some(metadata)) => {
                set(command, resource_type, "log_config.metadata", metadata)
            }
            (command, None) => Some(command),
        },
        _ => {
            let name = option_for(resource_type, path)?;
            let text = match value {
                Json::Bool(on) => {
                    return Some(
                        command.switch(&format!("--{}{name}", if *on { "" } else { "no-" })),
                    );
                }
                Json::String(text) if path == "log_config.metadata" => {
                    text.strip_suffix("_METADATA")?.to_lowercase().replace('_', "-")
                }
                Json::String(text) => text.clone(),
                Json::Number(number) => number.to_string(),
                _ => list(value)?,
            };
            Some(command.option(&format!("--{name}"), &text))
        }
    }
}

/// Joined by commas. A member that holds one, or starts gcloud's own escape, would be read as something else.
fn list(value: &Json) -> Option<String> {
    let members = value.as_array()?.iter().map(|member| {
        let text = member.get("cidr_block").or(member.get("name")).unwrap_or(member).as_str()?;
        (!text.contains(',') && !text.starts_with('^')).then_some(text)
    });
    Some(members.collect::<Option<Vec<_>>>()?.join(","))
}
