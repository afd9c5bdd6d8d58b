//! What to do about a finding, both ways: keep the change, or undo it.

mod changed;
mod command;
mod gcloud;
mod hcl;

use serde_json::Value as Json;

use self::command::Command;
use crate::model::{DeclaredBy, Finding, Fix, Kind, Remedy, ResourceType};

/// Depends on nothing but the finding, so it shows no value that the finding does not.
pub fn for_finding(finding: &Finding) -> Remedy {
    match finding.kind {
        Kind::Changed => changed::remedy(finding),
        Kind::Missing => missing(finding),
        Kind::Unmanaged => unmanaged(finding),
        Kind::Ineffective => ineffective(finding),
        Kind::Conflict => conflict(finding),
    }
}

fn fix(advice: impl Into<String>, snippet: Option<String>) -> Option<Fix> {
    Some(Fix { advice: advice.into(), snippet })
}

fn is_empty(json: &Json) -> bool {
    json.as_array().is_some_and(Vec::is_empty) || json == ""
}

/// Where to edit, for the middle of a sentence.
fn declaration(finding: &Finding) -> String {
    let Some(address) = &finding.address else { return "the Terraform code".to_owned() };
    let inline = finding.resource.resource_type() == ResourceType::NodePool
        && is_of_type(finding, "_container_cluster");
    let block = match finding.resource.leaf() {
        name if inline => format!("the node_pool block {name} of "),
        priority if is_in_policy_resource(finding) => {
            format!("the rule block with priority {priority} of ")
        }
        _ => String::new(),
    };
    match &finding.code {
        Some(at) => format!("{block}{address} ({at})"),
        None if address.starts_with("module.") => {
            format!("{block}{address}, or the module's inputs")
        }
        None => format!("{block}{address}"),
    }
}

/// Whether the type in the finding's address ends so. A pool or rule may be a block of another resource.
fn is_of_type(finding: &Finding, suffix: &str) -> bool {
    let mut steps = finding.address.as_deref().unwrap_or_default().split('.');
    steps.any(|step| step.starts_with("google_") && step.ends_with(suffix))
}

fn is_in_policy_resource(finding: &Finding) -> bool {
    is_of_type(finding, "_with_rules")
}

fn terraform(verb: &str, finding: &Finding) -> Option<String> {
    Command::new(format!("terraform {verb}"))
        .option("-target", finding.address.as_deref()?)
        .finish()
}

fn missing(finding: &Finding) -> Remedy {
    let resource_type = finding.resource.resource_type();
    let never_made = finding.declared_by == Some(DeclaredBy::Code);
    let command = gcloud::create_rule(&finding.resource, &finding.declared);
    let warning = match (resource_type, &command) {
        (ResourceType::Cluster, _) if !never_made => {
            Some("Terraform brings back an empty cluster, without its workloads.")
        }
        (_, Some(_)) if never_made => Some(
            "A rule that gcloud creates must be imported, or the next apply fails on its name.",
        ),
        _ => None,
    };
    let revert = match command {
        Some(command) => fix(
            "Apply Terraform to create it, or create it at once with this command.",
            Some(command),
        ),
        None if never_made => fix(
            "Apply Terraform to create it. If the plan fails, that is why it was never made.",
            terraform("plan", finding),
        ),
        None => fix("Apply Terraform to create it again.", terraform("apply", finding)),
    };
    let adopt =
        format!("If the {} is not wanted, remove {}.", resource_type.noun(), declaration(finding));
    Remedy { adopt: fix(adopt, None), revert, warning: warning.map(Into::into) }
}

fn unmanaged(finding: &Finding) -> Remedy {
    let name = &finding.resource;
    let adopt = match hcl::resource(name, &finding.live) {
        _ if is_in_policy_resource(finding) => {
            fix(format!("Add {}.", declaration(finding)), hcl::rule_block(name, &finding.live))
        }
        Some(resource) => {
            fix("Declare it and import it.", Some(format!("{}\n\n{resource}", hcl::import(name))))
        }
        None => fix(
            "Import it. `terraform plan -generate-config-out=generated.tf` writes the resource block.",
            Some(hcl::import(name)),
        ),
    };
    let warning = match name.resource_type() {
        ResourceType::Cluster => {
            "Deleting a cluster deletes its workloads. Another Terraform state may own it."
        }
        ResourceType::NodePool => {
            "Deleting a pool evicts its pods. Check that the other pools have room for them."
        }
        ResourceType::Firewall | ResourceType::PolicyRule => {
            "Something may depend on this rule: find out who made it first."
        }
    };
    Remedy {
        adopt,
        revert: fix("If it is not wanted, delete it.", gcloud::delete(name)),
        warning: Some(warning.into()),
    }
}

/// The declaration itself is at fault, so both ways lead to the values that the rule should have.
fn ineffective(finding: &Finding) -> Remedy {
    let Some(wanted) = finding.declared.as_object().filter(|wanted| !wanted.is_empty()) else {
        let advice = format!(
            "Make {} admit the control plane to every node, with a lower priority number than any deny rule that \
             overlaps it.",
            declaration(finding)
        );
        return Remedy { adopt: fix(advice, None), ..Remedy::default() };
    };
    let values = || wanted.iter().map(|(path, value)| (path.as_str(), value));
    Remedy {
        adopt: fix(format!("Correct {}, then apply.", declaration(finding)), hcl::arguments(finding, values())),
        revert: gcloud::update(&finding.resource, values()).and_then(|command| {
            fix("Or repair the rule at once. The next apply undoes this unless the code changes too.", Some(command))
        }),
        warning: None,
    }
}

fn conflict(finding: &Finding) -> Remedy {
    let advice = "Choose one state to own it. In the other, take it out of the code and out of the state, \
                  with a `removed` block that sets `destroy = false` or with `terraform state rm`.";
    let warning = format!(
        "Taking it out of the code alone makes the next apply destroy the {}.",
        finding.resource.resource_type().noun()
    );
    Remedy { adopt: fix(advice, None), revert: None, warning: Some(warning) }
}

#[cfg(test)]
mod tests;
