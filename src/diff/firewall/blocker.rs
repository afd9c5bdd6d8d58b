//! Finds the deny rule that gets to a control plane's traffic before the rule that allows it.

use super::nodes::{node_groups, pod_ranges};
use crate::firewall::{
    Action, CLOSED_ON_PURPOSE, Direction, Network, Outcome, Owner, Packets, Peer, PlacedRule,
    Query, Rule, TooComplex,
};
use crate::model::AddressSet;
use crate::projection::LiveCluster;

/// A rule that certainly stops some of what `allow` is meant to let through from `range` to the
/// cluster's nodes.
pub(crate) fn blocker<'n>(
    network: &'n Network,
    allow: &Rule,
    range: &AddressSet,
    cluster: &LiveCluster,
) -> Result<Option<&'n PlacedRule>, TooComplex> {
    let pods = pod_ranges(cluster);
    let packets = Packets {
        peers: range.intersection(&allow.peers),
        traffic: allow.traffic.without(&CLOSED_ON_PURPOSE),
        local: if pods.is_empty() { AddressSet::everything() } else { pods },
    };
    for group in node_groups(cluster).iter().filter(|it| allow.picks(&it.instance.targets)) {
        let query = Query {
            instance: &group.instance,
            direction: Direction::Ingress,
            packets: packets.clone(),
            peer: Peer::Outside,
        };
        if network.rules.bearing_on(&query, &[Action::Deny]).is_empty() {
            continue;
        }
        let blocker = network.rules.evaluate(&query)?.find_map(|it| {
            it.denied_by.filter(|deny| it.outcome == Outcome::Denied && deny.owner != Owner::Google)
        });
        if blocker.is_some() {
            return Ok(blocker);
        }
    }
    Ok(None)
}
