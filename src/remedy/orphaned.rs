//! The remedy for a resource that the next apply destroys.

use super::command::Command;
use super::{declaration, fix, owner_type, terraform};
use crate::catalog;
use crate::model::{Finding, Fix, Remedy};

pub(super) fn remedy(finding: &Finding) -> Remedy {
    let descriptor = catalog::descriptor(finding.resource.resource_type());
    let revert = "If it is meant to go, read the plan and then apply it. If the plan keeps it, \
                  give gke-drift the variables and the workspace that Terraform gets.";
    Remedy {
        adopt: Some(keep(finding)),
        revert: Some(fix(revert, terraform("plan", finding))),
        warning: Some(descriptor.delete_warning.into()),
    }
}

/// Amends the remedy for another finding on an orphan, where an apply is no way to undo a change.
pub(super) fn without_apply(mut remedy: Remedy) -> Remedy {
    let runs_terraform =
        |fix: &mut Fix| fix.snippet.as_ref().is_some_and(|it| it.starts_with("terraform "));
    remedy.revert.take_if(runs_terraform);
    let warning = "The code no longer makes this resource at its address, so an apply destroys it \
                   and does not restore it. Mend that first if it is wanted.";
    remedy.warning = Some(match remedy.warning {
        Some(other) => format!("{warning} {other}"),
        None => warning.to_owned(),
    });
    remedy
}

fn keep(finding: &Finding) -> Fix {
    let place = declaration(finding);
    let address = finding.address.as_deref().filter(|it| !it.contains(char::is_control));
    let resource_type = finding.resource.resource_type();
    let is_block =
        owner_type(finding).is_some_and(|it| it.is_policy() || it.resource_type() != resource_type);
    if finding.declared["name"].is_string() {
        return fix(format!("Give {place} its old name again."), None);
    }
    if let Some(target) = finding.declared["address"].as_str() {
        let source = address.filter(|_| !target.contains(char::is_control));
        let moved = source.map(|from| format!("moved {{\n  from = {from}\n  to   = {target}\n}}"));
        return fix("Tell Terraform that it has moved, and check that the plan keeps it.", moved);
    }
    let advice = format!("Put {place} in the code, or merge the branch that made it.");
    match address.filter(|_| !is_block) {
        Some(address) => {
            fix(format!("{advice} To keep it outside Terraform, use this."), forget(address))
        }
        None => fix(advice, None),
    }
}

/// A `removed` block cannot name one instance of several, so that takes a command.
fn forget(address: &str) -> Option<String> {
    if address.contains('[') {
        return Command::new("terraform state rm").operand(address).finish();
    }
    let lifecycle = "  lifecycle {\n    destroy = false\n  }";
    Some(format!("removed {{\n  from = {address}\n\n{lifecycle}\n}}"))
}
