//! The remedy for one attribute that is not as declared.

use serde_json::Value as Json;

use super::command::Command;
use super::{declaration, fix, gcloud, hcl, is_empty, terraform};
use crate::catalog::{self, Attribute};
use crate::model::{DeclaredBy, Finding, Fix, Remedy, ResourceType, Severity, Version};

pub fn remedy(finding: &Finding) -> Remedy {
    let path = finding.attribute.as_deref().unwrap_or_default();
    if matches!(path, "allow" | "deny")
        && [&finding.declared, &finding.live].into_iter().any(is_empty)
    {
        return other_action(finding);
    }
    Remedy {
        adopt: adopt(finding, path),
        revert: revert(finding, path),
        warning: warning(finding, path),
    }
}

fn attribute(finding: &Finding) -> Option<&'static Attribute> {
    catalog::find(finding.resource.resource_type(), finding.attribute.as_deref()?)
}

/// A classic rule keeps its action for life, so this one was deleted and made again.
fn other_action(finding: &Finding) -> Remedy {
    let replace = finding
        .address
        .as_deref()
        .and_then(|at| Command::new("terraform apply").option("-replace", at).finish());
    Remedy {
        adopt: fix(
            format!(
                "Swap `allow` and `deny` in {}, with the live rule's ports.",
                declaration(finding)
            ),
            None,
        ),
        revert: fix(
            "A rule's action cannot be edited: have Terraform make the rule again.",
            replace,
        ),
        warning: None,
    }
}

/// The live value without the labels and taints that GKE manages, which have no place in code.
fn worth_declaring(finding: &Finding) -> Json {
    let mut live = finding.live.clone();
    if let Some(is_gkes) =
        attribute(finding).filter(|it| it.own_keys).and_then(|it| it.added_by_gke)
    {
        match &mut live {
            Json::Object(labels) => labels.retain(|key, _| !is_gkes(key)),
            Json::Array(taints) => {
                taints.retain(|taint| !taint["key"].as_str().is_some_and(is_gkes))
            }
            _ => {}
        }
    }
    live
}

fn adopt(finding: &Finding, path: &str) -> Option<Fix> {
    let place = declaration(finding);
    let live = worth_declaring(finding);
    let live = Some(&live).filter(|_| !finding.redacted);
    if finding.declared_by == Some(DeclaredBy::Expectation) {
        let advice = "Change the `expect` entry in gke-drift's configuration, or narrow it to leave this resource out.";
        // An expectation says only whether such a block is there.
        let is_presence = attribute(finding).is_some_and(Attribute::is_block);
        let expected =
            live.map(|live| if is_presence { Json::Bool(live != false) } else { live.clone() });
        return fix(advice, expected.map(|expected| format!("{path}: {expected}")));
    }
    let Some(live) = live else {
        return fix(
            format!("Read the live value of {path} in the console, and put it in {place}."),
            None,
        );
    };
    match hcl::arguments(finding, [(path, live)]) {
        _ if finding.severity == Severity::Info
            && finding.declared_by == Some(DeclaredBy::State)
            && path != "description" =>
        {
            fix(
                "Record it in the state. If the plan then shows a change, put the live value in the code.",
                terraform("apply -refresh-only", finding),
            )
        }
        _ if path == "master_version" => fix(
            format!(
                "Declare the version that it runs in {place}. In the GKE module, that is `kubernetes_version`."
            ),
            Some(hcl::argument("min_master_version", live)),
        ),
        _ if live == "" => fix(
            format!(
                "Remove {path} from {place}, with its block if nothing else is in it, then apply."
            ),
            None,
        ),
        None => fix(format!("Remove every {path} block from {place}, then apply."), None),
        code if finding.state_agrees => {
            fix(format!("The state already has it. Put it in {place} too."), code)
        }
        code => fix(format!("Put the live value in {place}, then apply."), code),
    }
}

fn revert(finding: &Finding, path: &str) -> Option<Fix> {
    let version = |json: &Json| json.as_str().filter(|_| path == "master_version")?.parse().ok();
    if let Some((declared, live)) = version(&finding.declared).zip(version(&finding.live)) {
        return control_plane_version(finding, declared, live);
    }
    let command = gcloud::update(&finding.resource, [(path, &finding.declared)]);
    match command.filter(|_| !finding.redacted && !finding.forces_replacement) {
        Some(command) if finding.state_agrees => fix(
            "The state agrees with live, so a plan may show nothing. This sets the declared value.",
            Some(command),
        ),
        Some(command) => fix("Set the declared value.", Some(command)),
        None => {
            let advice = match finding.declared_by {
                Some(DeclaredBy::Expectation) => {
                    format!("Put the expected value in {}, then apply.", declaration(finding))
                }
                _ if finding.state_agrees => {
                    "Apply the code. If the plan shows nothing, the provider or a module is dropping the setting."
                        .into()
                }
                Some(DeclaredBy::Code) => "Apply the code.".into(),
                _ if attribute(finding).is_some_and(|it| it.own_keys) && !finding.forces_replacement => {
                    "Apply Terraform. It may leave alone a key that was added by hand: remove that in the console."
                        .into()
                }
                _ => "Apply Terraform. If the plan shows nothing, the code leaves this open: set the declared value \
                      there first."
                    .into(),
            };
            fix(
                advice,
                terraform(if finding.forces_replacement { "plan" } else { "apply" }, finding),
            )
        }
    }
}

/// A control plane goes back only within its minor version, and forward one minor at a time.
fn control_plane_version(finding: &Finding, declared: Version, live: Version) -> Option<Fix> {
    let upgrade = |version: &str| gcloud::upgrade(&finding.resource, version);
    let next = next_minor(live)?;
    if declared.minor().compare(&live).is_lt() {
        fix(
            format!(
                "GKE cannot take a control plane back to {}. Keep {live}, or build a new cluster.",
                declared.minor()
            ),
            None,
        )
    } else if declared.minor().compare(&next).is_gt() {
        fix(
            format!("Upgrade one minor version at a time, starting with {next}."),
            upgrade(&next.to_string()),
        )
    } else {
        fix(
            format!("Move the control plane to {declared}, if GKE still offers it."),
            upgrade(&declared.to_string()),
        )
    }
}

fn next_minor(version: Version) -> Option<Version> {
    let spelt = version.minor().to_string();
    let (major, minor) = spelt.split_once('.')?;
    format!("{major}.{}", minor.parse::<u64>().ok()? + 1).parse().ok()
}

fn warning(finding: &Finding, path: &str) -> Option<String> {
    let resource_type = finding.resource.resource_type();
    if finding.forces_replacement {
        return Some(format!(
            "Terraform can change {path} only by replacing the {0}, so the next apply may destroy the {0}. Read the plan first.",
            resource_type.noun()
        ));
    }
    let is_zonal =
        finding.resource.location().is_some_and(|location| location.matches('-').count() > 1);
    let warning = match path {
        "version" => "Changing a pool's version recreates its nodes.",
        "master_version" if is_zonal => {
            "A zonal cluster's API server is unavailable while its version changes."
        }
        "master_authorized_networks_config"
        | "master_authorized_networks_config.cidr_blocks"
        | "private_cluster_config.enable_private_endpoint"
        | "control_plane_endpoints_config.ip_endpoints_config.enabled" => {
            "Reverting may cut off whoever now reaches the control plane this way, you included."
        }
        _ if is_empty(&finding.declared)
            && resource_type == ResourceType::Firewall
            && path.starts_with("source_") =>
        {
            "A rule left with no source admits every address, so restore its other sources first."
        }
        _ => return None,
    };
    Some(warning.to_owned())
}
