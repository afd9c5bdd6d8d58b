//! Live resources that no state declares. For a rule, it finds out who made it and what it exposes.

use super::comparer::Comparer;
use crate::catalog::{self, Role, keys};
use crate::diff::drift::{Detail, Exposure, Unmanaged};
use crate::diff::firewall::{Maker, Network, Rule, maker, outside_sources};
use crate::diff::snapshot::List;
use crate::model::{ResourceName, ResourceType, Standing};
use crate::projection::{self, Attributes, LiveResource};
use crate::resolve::{InstanceStatus, Owners};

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

pub(super) fn add<'a>(
    comparer: &mut Comparer<'a>,
    name: &ResourceName,
    live: &'a LiveResource,
    list: &List,
) {
    let live = live.attributes();
    match name.resource_type() {
        ResourceType::Firewall => add_firewall(comparer, name, live),
        ResourceType::PolicyRule => add_policy_rule(comparer, name, live, list),
        _ => comparer.unmanaged(name, Unmanaged::Plain, live),
    }
}

fn add_firewall<'a>(comparer: &mut Comparer<'a>, name: &ResourceName, live: &'a Attributes) {
    let rule = Rule::of(live);
    let network_name = live.get_or_zero(&keys::firewall::NETWORK).as_text();
    let network = comparer.networks.get(network_name);
    let maker = maker(name.leaf(), live, network);
    let exposure = exposure_on(network, &rule);
    let carries_only_own_clusters =
        network.is_some_and(|it| it.has_live_clusters() && !it.is_shared);
    let exposure = match maker {
        Maker::Gke => return add_rule_of_gke(comparer, name, live),
        Maker::Other => exposure,
        // The unread cluster may be the one that GKE made it for.
        Maker::GkeForUnseenCluster if exposure.has_unread_cluster => {
            comparer.list(name, Standing::Unknown, None);
            return;
        }
        Maker::GkeForUnseenCluster => {
            let matters = rule.is_open_to_public() && exposure.is_beside_declared_rules;
            let is_leftover =
                matters && carries_only_own_clusters && is_unshared(comparer, network_name);
            if is_leftover { exposure } else { Exposure::default() }
        }
    };
    comparer.unmanaged(name, Unmanaged::Rule(live, exposure), live);
}

fn exposure_on<'a>(network: Option<&Network<'a>>, rule: &Rule<'_>) -> Exposure<'a> {
    let Some(network) = network else { return Exposure::default() };
    let cluster = network.declared_cluster_reached_by(rule);
    Exposure {
        cluster,
        is_beside_declared_rules: network.has_declared_rules,
        has_unread_cluster: network.has_unread_cluster
            && cluster.is_none()
            && rule.is_open_to_public(),
        policy_owner: None,
    }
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

fn add_policy_rule<'a>(
    comparer: &mut Comparer<'a>,
    name: &ResourceName,
    live: &'a Attributes,
    policy: &List,
) {
    if projection::is_predefined_rule(name) {
        return;
    }
    let rule = Rule::of(live);
    let on_networks =
        policy.networks.iter().map(|it| exposure_on(comparer.networks.get(it), &rule));
    let on_networks: Vec<_> = on_networks.collect();
    let exposure = Exposure {
        cluster: on_networks.iter().find_map(|exposure| exposure.cluster),
        // A policy's undeclared rules are reported only if it has a declared one.
        is_beside_declared_rules: true,
        has_unread_cluster: on_networks.iter().any(|exposure| exposure.has_unread_cluster),
        policy_owner: name.parent().and_then(|it| comparer.policy_owners.get(it).copied()),
    };
    comparer.unmanaged(name, Unmanaged::Rule(live, exposure), live);
}
