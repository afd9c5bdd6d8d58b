//! One instance of a Terraform state, from any provider since 3.

use compact_str::{CompactString, format_compact};
use serde_json::value::RawValue;

use super::attributes::Family;
use super::json::{Document, Node, Shape};
use super::naming::Namer;
use super::read::{Dialect, Reader, invalid, items, number};
use super::{Attributes, ProjectionError, TerraformType};
use crate::catalog::{self, Attribute};
use crate::model::{ResourceName, ResourceType, Value};

#[derive(Debug, PartialEq)]
pub struct Projected {
    pub resource: Stored,
    /// Paths that hold something and are neither compared nor excluded. Sorted, without repeats.
    pub not_checked: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Stored {
    Cluster(Box<StoredCluster>),
    NodePool(StoredPool),
    /// A firewall rule or a policy rule.
    Rule(StoredRule),
    Policy(StoredPolicy),
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredCluster {
    pub name: ResourceName,
    pub attributes: Attributes,
    pub min_master_version: Option<CompactString>,
    pub min_master_version_is_sensitive: bool,
    pub master_version: Option<CompactString>,
    pub remove_default_node_pool: bool,
    /// The provider was told not to record the pools, so an empty list says nothing.
    pub skips_pools: bool,
    /// The `node_pool` blocks that the caller asked for.
    pub pools: Vec<StoredPool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredPool {
    pub name: ResourceName,
    pub attributes: Attributes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredRule {
    pub name: ResourceName,
    pub attributes: Attributes,
}

/// A `*_with_rules` resource, which owns every rule of its policy.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredPolicy {
    pub name: String,
    pub rules: Vec<StoredRule>,
}

type Read<T> = Result<T, ProjectionError>;

/// `sensitive` holds paths of attribute names and map keys. `wants_pool` picks the inline pools worth projecting.
pub fn from_state(
    terraform_type: TerraformType,
    attributes: &RawValue,
    sensitive: &[Vec<String>],
    wants_pool: impl Fn(&ResourceName) -> bool,
) -> Read<Projected> {
    let skipped: &[&str] = if terraform_type == TerraformType::Cluster {
        &["master_auth", "node_config"]
    } else {
        &[]
    };
    let document = Document::from_text(attributes.get(), skipped)?;
    let json = document.root();
    let argument = |key: &str| match json.get(key)?.shape() {
        Shape::Number(number) => Some(format_compact!("{number}")),
        _ => json.text_at(key).map(Into::into),
    };
    let namer = Namer(&argument);
    let mut instance = Instance { reader: Reader::new(Dialect::State), sensitive };
    let resource = match terraform_type {
        TerraformType::Cluster => Stored::Cluster(
            instance.cluster(namer.resource(terraform_type)?, json, wants_pool)?.into(),
        ),
        TerraformType::NodePool => {
            Stored::NodePool(instance.pool(namer.resource(terraform_type)?, json, None)?)
        }
        _ if terraform_type.is_policy() => {
            Stored::Policy(instance.policy(namer.policy(terraform_type)?, json)?)
        }
        _ => Stored::Rule(instance.rule(namer.resource(terraform_type)?, json, None)?),
    };
    let mut not_checked = instance.reader.not_checked;
    not_checked.sort_unstable();
    not_checked.dedup();
    Ok(Projected { resource, not_checked })
}

struct Instance<'a> {
    reader: Reader,
    sensitive: &'a [Vec<String>],
}

impl Instance<'_> {
    /// `block` is the repeated block that holds the resource, if it is inline.
    fn read(
        &mut self,
        resource_type: ResourceType,
        json: Node,
        block: Option<&str>,
    ) -> Read<Attributes> {
        let paths = self.sensitive.iter().filter_map(|path| match (block, path.split_first()) {
            // A cluster's own `node_config` is that of one of its pools.
            (Some("node_pool"), Some((first, _))) if first == "node_config" => Some(&path[..]),
            (Some(block), Some((first, rest))) => (first == block).then_some(rest),
            _ => Some(&path[..]),
        });
        let sensitive: Vec<&Attribute> =
            paths.flat_map(|path| nodes_at(catalog::tree(resource_type), path)).collect();
        let noted = self.reader.not_checked.len();
        let mut attributes =
            self.reader.resource(resource_type, json).map_err(|error| match error {
                ProjectionError::Invalid { attribute, .. }
                    if sensitive.iter().any(|s| attribute.starts_with(&*s.path)) =>
                {
                    invalid(&attribute, "its value, which is sensitive, is not valid")
                }
                error => error,
            })?;
        sensitive.into_iter().for_each(|node| attributes.mark_sensitive(node));
        if let Some(block) = block {
            self.reader.not_checked[noted..]
                .iter_mut()
                .for_each(|path| *path = format!("{block}.{path}"));
        }
        Ok(attributes)
    }

    fn cluster(
        &mut self,
        name: ResourceName,
        json: Node,
        wanted: impl Fn(&ResourceName) -> bool,
    ) -> Read<StoredCluster> {
        let mut attributes = self.read(ResourceType::Cluster, json, None)?;
        forget_unrecorded(&mut attributes, json);
        adopt_old_names(&mut attributes, json);
        let mut pools = Vec::new();
        for pool in items("node_pool", json.get("node_pool"))? {
            let leaf = pool
                .text_at("name")
                .ok_or(ProjectionError::Lacks("name on one of its node_pool blocks"))?;
            let name = ResourceName::node_pool(&name, leaf)?;
            if wanted(&name) {
                pools.push(self.pool(name, pool, Some(json))?);
            }
        }
        Ok(StoredCluster {
            name,
            min_master_version: json.text_at("min_master_version").map(Into::into),
            min_master_version_is_sensitive: self
                .sensitive
                .iter()
                .any(|path| path == &["min_master_version"]),
            master_version: json.text_at("master_version").map(Into::into),
            remove_default_node_pool: json.is_true_at("remove_default_node_pool"),
            skips_pools: json.is_true_at("skip_node_pool_refresh"),

            pools,
            attributes: attributes.finish(),
        })
    }

    fn pool(&mut self, name: ResourceName, json: Node, cluster: Option<Node>) -> Read<StoredPool> {
        let mut attributes =
            self.read(ResourceType::NodePool, json, cluster.map(|_| "node_pool"))?;
        let frozen = cluster
            .into_iter()
            .chain([json])
            .any(|owner| owner.is_true_at("ignore_node_count_changes"));
        // Only a fixed size is declared.
        if frozen || json.get("node_count").is_none() || !attributes.at("autoscaling").is_zero() {
            attributes.forget("node_count");
        }
        Ok(StoredPool { name, attributes: attributes.finish() })
    }

    fn rule(&mut self, name: ResourceName, json: Node, block: Option<&str>) -> Read<StoredRule> {
        let mut attributes = self.read(name.resource_type(), json, block)?;
        attributes.imply_any_peer();
        let predates_log_config =
            name.resource_type() == ResourceType::Firewall && json.member("log_config").is_none();
        if predates_log_config && json.member("enable_logging").is_some() {
            attributes.set_at("log_config", Value::flag(json.is_true_at("enable_logging")));
        }
        Ok(StoredRule { name, attributes: attributes.finish() })
    }

    fn policy(&mut self, name: String, json: Node) -> Read<StoredPolicy> {
        let rules = items("rule", json.get("rule"))?.map(|rule| {
            let priority =
                rule.get("priority").map(|json| number("rule.priority", json)).transpose()?;
            self.rule(
                ResourceName::policy_rule(&name, priority.unwrap_or_default().as_integer())?,
                rule,
                Some("rule"),
            )
        });
        Ok(StoredPolicy { rules: rules.collect::<Read<_>>()?, name })
    }
}

/// The nodes that a sensitive path reaches into or lies above.
fn nodes_at(nodes: &'static [Attribute], path: &[String]) -> Vec<&'static Attribute> {
    let Some((first, rest)) = path.split_first() else { return nodes.iter().collect() };
    // The provider copies labels here, marks and all.
    let name = if first == "terraform_labels" { "resource_labels" } else { first };
    match nodes.iter().find(|node| node.answers_to(name)) {
        Some(node) if node.is_block() && !rest.is_empty() => nodes_at(&node.children, rest),
        found => found.into_iter().collect(),
    }
}

/// Where the provider writes nothing although the API said something, an empty value is no evidence.
fn forget_unrecorded(attributes: &mut Attributes, json: Node) {
    if json.member("control_plane_endpoints_config").is_none() {
        attributes.family = Family::Former;
    } else if json.at("control_plane_endpoints_config.dns_endpoint_config").is_none() {
        // It looked for the current fields, and the API sent only the former ones.
        attributes.forget_if("private_cluster_config", Value::is_zero);
        attributes.forget_if("master_authorized_networks_config", Value::is_zero);
        attributes.forget("control_plane_endpoints_config.ip_endpoints_config");
    }
    // A policy with no window is stored as no policy, whatever else it holds.
    if json.get("maintenance_policy").is_none_or(Node::is_zero) {
        attributes.forget("maintenance_policy.maintenance_exclusion");
        attributes.forget("maintenance_policy.disruption_budget");
    }
    // Before 7.18 these were stored only while auto-provisioning was on.
    if !json.is_true_at("cluster_autoscaling.enabled") {
        attributes.forget_if("cluster_autoscaling.resource_limits", Value::is_zero);
        attributes.forget_if("cluster_autoscaling.auto_provisioning_defaults", Value::is_zero);
        attributes.forget_if("cluster_autoscaling.auto_provisioning_locations", Value::is_zero);
    }
}

fn adopt_old_names(attributes: &mut Attributes, json: Node) {
    if let Some(pool) = json.text_at("workload_identity_config.identity_namespace") {
        attributes.set_at("workload_identity_config.workload_pool", Value::text(pool));
    }
    // Provider 4 has both forms and fills only the one in use.
    let has_block =
        json.at("binary_authorization").is_some_and(|block| block.children().count() > 0);
    if json.member("enable_binary_authorization").is_some() && !has_block {
        attributes.forget("binary_authorization");
        attributes.set_at(
            "binary_authorization.enabled",
            Value::flag(json.is_true_at("enable_binary_authorization")),
        );
    }
}
