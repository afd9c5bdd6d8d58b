//! Each declared or live firewall rule, classic or in a policy.

use std::collections::HashMap;

use super::networks::Networks;
use super::observation::{Service, Sighting};
use super::sheet::Sheet;
use super::unmanaged::Watch;
use crate::model::{ResourceName, ResourceType, Standing};
use crate::projection::Attributes;
use crate::resolve::{Claim, Ownership};

pub(super) fn judge(sheet: &mut Sheet<'_>, networks: &Networks<'_>) {
    let (declared, live) = (sheet.evidence.declared, sheet.evidence.live);
    if declared.project != crate::model::Scope::Organization.label() {
        let scope = format!("projects/{} firewall rules", declared.project);
        sheet.account_for(
            Service::Compute,
            &scope,
            &live.firewalls,
            declared.of_type(ResourceType::Firewall).next().is_some(),
        );
        let mut watch = Watch::begin(sheet, scope, live.firewalls.is_ok());
        for (name, firewall) in live.firewalls.iter().flat_map(|listed| &listed.items) {
            if !judge_if_declared(sheet, &mut watch, name, &firewall.attributes) {
                sheet.undeclared_firewall(
                    &mut watch,
                    name,
                    firewall,
                    networks.get(&firewall.network),
                );
            }
        }
        watch.end(sheet);
    }
    let owners =
        declared.of_type(ResourceType::PolicyRule).map(|(_, ownership)| &**ownership.first());
    let whole = owners.filter(|owner| owner.terraform_type.is_policy());
    let policy_owners: HashMap<_, _> =
        whole.filter_map(|owner| Some((owner.name.parent()?, owner))).collect();
    for (policy, listing) in &live.policies {
        sheet.account_for(Service::Compute, policy, listing, true);
        let mut watch = Watch::begin(sheet, policy.clone(), listing.is_ok());
        if let Ok(listed) = listing {
            let attached_to: Vec<_> =
                listed.networks.iter().filter_map(|network| networks.get(network)).collect();
            for (name, rule) in &listed.items {
                if !judge_if_declared(sheet, &mut watch, name, &rule.attributes) {
                    sheet.undeclared_policy_rule(
                        &mut watch,
                        name,
                        rule,
                        &attached_to,
                        policy_owners.get(policy.as_str()).copied(),
                    );
                }
            }
        }
        watch.end(sheet);
    }
    for (name, ownership) in
        declared.of_type(ResourceType::Firewall).chain(declared.of_type(ResourceType::PolicyRule))
    {
        if let Ownership::Owned(owners) = ownership {
            sheet.conflict(owners);
        }
        match (live.attributes(name), ownership) {
            (Sighting::Live(_), _) => {}
            (Sighting::Absent, Ownership::Owned(owners)) => sheet.missing(&owners[0]),
            _ => sheet.list(name, Standing::Unknown, Some(ownership.first())),
        }
    }
}

fn judge_if_declared(
    sheet: &mut Sheet<'_>,
    watch: &mut Watch,
    name: &ResourceName,
    live: &Attributes,
) -> bool {
    let Some(ownership) = sheet.evidence.declared.resources.get(name) else { return false };
    watch.note_declared(name, live);
    match ownership {
        Ownership::Owned(owners) if owners[0].claim != Claim::Deposed => {
            sheet.list(name, Standing::Managed, Some(&owners[0]));
            sheet.compare(name, owners, live);
        }
        _ => sheet.list(name, Standing::Unknown, Some(ownership.first())),
    }
    true
}
