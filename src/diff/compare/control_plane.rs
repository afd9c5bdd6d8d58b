//! Whether the rules that should let a control plane reach its nodes really do.

use super::comparer::Comparer;
use super::resource::dependency;
use crate::catalog::keys;
use crate::diff::difference::Dependency;
use crate::diff::drift::{Detail, Drift, Faults, Ineffective};
use crate::diff::firewall::{blocker, node_groups};
use crate::diff::list::Sighting;
use crate::firewall::{PlacedRule, Rule};
use crate::model::AddressSet;
use crate::projection::{Attributes, LiveCluster};
use crate::resolve::{ControlPlaneRule, InstanceStatus, Owners};

pub(super) fn add_rules(comparer: &mut Comparer<'_>) {
    let input = comparer.input;
    let rules = &input.declared.control_plane_rules;
    let Some(firewalls) = rules.first().and_then(|first| input.live.list_of(&first.rule)) else {
        return;
    };
    for purpose in rules {
        let owners = &input.declared.resources[&purpose.rule];
        let is_in_use =
            matches!(owners.first().status, InstanceStatus::Current | InstanceStatus::Planned);
        if let Some(live) = firewalls.items.get(&purpose.rule).map(|it| it.attributes())
            && is_in_use
            && Rule::of(live).lets_in()
        {
            add_rule(comparer, purpose, owners, live);
        }
    }
}

fn add_rule<'a>(
    comparer: &mut Comparer<'a>,
    purpose: &'a ControlPlaneRule,
    owners: &'a Owners,
    live: &'a Attributes,
) {
    let snapshot = comparer.input.live;
    let network = live.get_or_zero(&keys::firewall::NETWORK).as_text();
    let firewall = comparer.networks.firewall(network);
    let rule = Rule::of(live);
    let mut is_partial = false;
    let mut failing = Vec::new();
    for served in &purpose.clusters {
        let cluster = match snapshot.cluster(&served.name) {
            Sighting::Live(cluster) => cluster,
            Sighting::Absent => continue,
            Sighting::Unknown => {
                is_partial = true;
                continue;
            }
        };
        let range = control_plane_range(cluster);
        let blocker = firewall.zip(range).map(|(it, range)| blocker(it, &rule, range, cluster));
        let blocker = blocker.unwrap_or(Ok(None));
        let has_unread_layers = snapshot.details.layers.get(network).is_some_and(Result::is_err);
        is_partial |= blocker.is_err() || (cluster.peering && has_unread_layers);
        let blocker = blocker.ok().flatten().map(in_words);
        let faults = Faults { blocker, ..faults_in(&rule, cluster) };
        if !faults.is_empty() {
            failing.push((&served.name, cluster, faults));
        }
    }
    // Only a cluster on VPC peering needs the rule, so such a one speaks for all.
    let worst = failing.into_iter().max_by_key(|(_, cluster, _)| cluster.peering);
    let Some((cluster_name, cluster, faults)) = worst else {
        if !is_partial {
            comparer.found.effective_rules.insert(&purpose.rule);
        }
        return;
    };
    let declared = owners.first().merged();
    let declared = Rule::of(&declared);
    let works_as_declared =
        faults.blocker.is_none() && declared.lets_in() && faults_in(&declared, cluster).is_empty();
    let served = &purpose.clusters;
    let detail = Ineffective {
        rule: live,
        cluster_name,
        cluster,
        faults,
        works_as_declared,
        is_partial,
        served,
    };
    let mut depends_on = dependency(Some(owners));
    if let Dependency::States(states) = &mut depends_on {
        states.extend(served.iter().map(|cluster| cluster.state.clone()));
    }
    comparer.found.drifts.push(Drift {
        resource: purpose.rule.clone(),
        owners: Some(owners),
        depends_on,
        detail: Detail::Ineffective(Box::new(detail)),
    });
}

fn in_words(deny: &PlacedRule) -> String {
    match deny.name.parent().and_then(|policy| policy.rsplit('/').next()) {
        Some(policy) => format!("rule {} of firewall policy {policy}", deny.name.leaf()),
        None => format!("the deny rule {}", deny.name.leaf()),
    }
}

fn control_plane_range(cluster: &LiveCluster) -> Option<&AddressSet> {
    let ranges = [&cluster.master_range, &cluster.private_endpoint, &cluster.public_endpoint];
    ranges.into_iter().flatten().next()
}

/// The faults that lie in the rule itself, as opposed to the rules around it.
fn faults_in<'a>(rule: &Rule, cluster: &'a LiveCluster) -> Faults<'a> {
    // The GKE module gives a public cluster's rule the public endpoint as its source.
    let admits_endpoint = !cluster.peering
        && cluster.public_endpoint.as_ref().is_some_and(|endpoint| rule.peers.covers(endpoint));
    let missed =
        node_groups(cluster).into_iter().filter(|group| !rule.picks(&group.instance.targets));
    Faults {
        missed_range: control_plane_range(cluster)
            .filter(|range| !admits_endpoint && !rule.peers.covers(range)),
        missed_pools: missed.map(|group| group.pool).collect(),
        blocker: None,
    }
}
