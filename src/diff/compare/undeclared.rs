//! Live resources that no state declares. For a rule, it says who answers for it.

use super::comparer::Comparer;
use crate::catalog::{self, Role, keys};
use crate::diff::drift::{Detail, Unmanaged};
use crate::diff::firewall::{Maker, outside_sources};
use crate::diff::list::Sighting;
use crate::firewall::Rule;
use crate::model::{ResourceName, ResourceType, Standing};
use crate::projection::{self, Attributes, LiveResource};
use crate::resolve::{Collection, InstanceStatus, Owners};

/// Whether a rule is open to public addresses, in no state, and in code that does not say whom it
/// admits. Nothing then vouches for the opening, so the rule counts as undeclared.
pub(super) fn is_unvouched(owners: &Owners, live: &LiveResource) -> bool {
    let owner = owners.first();
    let resource_type = owner.name.resource_type();
    if owner.status != InstanceStatus::Planned || !catalog::descriptor(resource_type).is_rule {
        return false;
    }
    let declared = owner.merged();
    let attributes = catalog::attributes(resource_type).iter();
    let mut sources = attributes.filter(|attribute| attribute.role == Some(Role::Sources));
    sources.any(|attribute| declared.get(attribute).is_none())
        && Rule::of(live.attributes()).is_open_to_public()
}

pub(super) fn add<'a>(comparer: &mut Comparer<'a>, name: &ResourceName, live: &'a LiveResource) {
    let live = live.attributes();
    match name.resource_type() {
        ResourceType::Firewall => add_firewall(comparer, name, live),
        ResourceType::PolicyRule => add_policy_rule(comparer, name, live),
        _ => comparer.unmanaged(name, Unmanaged::Plain, live),
    }
}

fn add_firewall<'a>(comparer: &mut Comparer<'a>, name: &ResourceName, live: &'a Attributes) {
    let may_be_network_teams = comparer.lacks_network_root;
    match comparer.networks.maker(name) {
        Maker::Gke => add_rule_of_gke(comparer, name, live),
        Maker::GkeForUnseenCluster => add_rule_of_unseen_cluster(comparer, name, live),
        Maker::Other => comparer.unmanaged(
            name,
            Unmanaged::Rule { live, may_be_network_teams, policy_owner: None },
            live,
        ),
    }
}

fn add_rule_of_unseen_cluster<'a>(
    comparer: &mut Comparer<'a>,
    name: &ResourceName,
    live: &'a Attributes,
) {
    let network = live.get_or_zero(&keys::firewall::NETWORK).as_text();
    let tenants = comparer.networks.tenants(network).filter(|_| Rule::of(live).is_open_to_public());
    // The unread cluster may be the one that GKE made it for.
    if tenants.is_some_and(|it| it.has_unread_cluster()) {
        comparer.list(name, Standing::Unknown, None);
        return;
    }
    let may_be_leftover =
        tenants.is_some_and(|it| it.has_declared_rules && it.has_live_clusters() && !it.is_shared);
    let what = if may_be_leftover && is_unshared(comparer, network) {
        Unmanaged::Rule { live, may_be_network_teams: false, policy_owner: None }
    } else {
        Unmanaged::RuleOfUnseenCluster(live)
    };
    comparer.unmanaged(name, what, live);
}

/// A name and a tag are all the evidence that GKE made a rule, so one that admits outsiders stays
/// on record.
fn add_rule_of_gke<'a>(comparer: &mut Comparer<'a>, name: &ResourceName, live: &'a Attributes) {
    comparer.list(name, Standing::GkeManaged, None);
    if !outside_sources(&Rule::of(live)).is_empty() {
        comparer.add(name, None, Detail::Unmanaged(Unmanaged::GkeRule(live)));
    }
}

/// Whether no other project has a cluster on the network, so that a cluster which is not seen there
/// must have been deleted.
fn is_unshared(comparer: &mut Comparer<'_>, network: &str) -> bool {
    let shared = comparer.input.live.shared_networks.as_ref();
    comparer.found.needs_shared_networks |= shared.is_none();
    shared.is_some_and(|shared| !shared.contains(network))
}

fn add_policy_rule<'a>(comparer: &mut Comparer<'a>, name: &ResourceName, live: &'a Attributes) {
    if projection::is_predefined_rule(name) {
        return;
    }
    let what = if comparer.input.is_another_teams(name) {
        Unmanaged::AnotherTeamsRule(live)
    } else {
        let is_in_declared_policy = comparer.input.needs.reports_unmanaged(&Collection::of(name));
        let may_be_network_teams = comparer.lacks_network_root && !is_in_declared_policy;
        let policy_owner = name.parent().and_then(|it| comparer.policy_owners.get(it).copied());
        Unmanaged::Rule { live, may_be_network_teams, policy_owner }
    };
    comparer.unmanaged(name, what, live);
}

/// Adds the undeclared rules that once kept something out, and apply no more.
pub(super) fn add_lifted_rules(comparer: &mut Comparer<'_>) {
    let input = comparer.input;
    for (name, rule) in input.baseline.barriers() {
        let is_gone = matches!(input.live.undeclared_rule(name), Sighting::Absent);
        if is_gone && input.declared.owner(name).is_none() {
            comparer.add(name, None, Detail::Lifted(rule));
        }
    }
}
