//! Finds the deny rule that gets to a control plane's traffic before the rule that allows it.

use std::collections::HashMap;

use super::made_by_gke::{Maker, maker};
use super::networks::{Networks, NodeGroup, node_groups};
use super::observation::PrecedingPolicy;
use super::rule::{Action, Rule};
use crate::model::{AddressSet, Traffic};
use crate::projection::{LiveCluster, LiveFirewall};

/// The kubelet's read-only port, which GKE and its module close to everything outside the cluster on purpose.
const READ_ONLY_KUBELET_PORT: &str = "10255";

/// Each network's enabled ingress rules.
pub(super) struct Filters<'a> {
    by_network: HashMap<&'a str, Ingress<'a>>,
    closed_on_purpose: Traffic,
}

#[derive(Default)]
struct Ingress<'a> {
    allows: Vec<(&'a str, Rule<'a>)>,
    denies: Vec<(&'a str, Rule<'a>)>,
}

impl<'a> Filters<'a> {
    pub(super) fn new(firewalls: impl Iterator<Item = &'a LiveFirewall>, networks: &Networks<'_>) -> Self {
        let mut closed_on_purpose = Traffic::default();
        closed_on_purpose.add("tcp", &[READ_ONLY_KUBELET_PORT]).expect("a constant port is valid");
        let mut by_network: HashMap<&str, Ingress<'_>> = HashMap::new();
        for firewall in firewalls {
            let (rule, ingress) = (Rule::of(&firewall.attributes), by_network.entry(&firewall.network).or_default());
            if rule.lets_in() {
                ingress.allows.push((&firewall.name, rule));
            } else if rule.blocks()
                && rule.ingress
                && *rule.traffic != closed_on_purpose
                && maker(firewall, &rule, networks.get(&firewall.network)) == Maker::Somebody
            {
                ingress.denies.push((&firewall.name, rule));
            }
        }
        Self { by_network, closed_on_purpose }
    }

    /// Names a rule that stops some of what `allow` is meant to let through from `range` to the cluster's nodes.
    pub(super) fn blocker(
        &self,
        allow: &LiveFirewall,
        range: &AddressSet,
        cluster: &LiveCluster,
        policies: &[PrecedingPolicy],
    ) -> Option<String> {
        let (rule, ingress) = (Rule::of(&allow.attributes), self.by_network.get(allow.network.as_str())?);
        // A deny wins a tie.
        let rivals =
            ingress.denies.iter().filter(|(_, deny)| deny.priority <= rule.priority && deny.sources.overlaps(range));
        let mut classic: Vec<_> = rivals.collect();
        if !classic.is_empty() {
            classic.extend(ingress.allows.iter().filter(|(_, other)| other.priority < rule.priority));
            classic.sort_by_key(|(_, rule)| (rule.priority, rule.action == Action::Allow));
        }
        node_groups(cluster).iter().filter(|group| group.is_target_of(&rule)).find_map(|nodes| {
            let mut flow = Flow { range, nodes, traffic: rule.traffic.without(&self.closed_on_purpose) };
            let in_policy = policies.iter().find_map(|policy| {
                let applying = policy.rules.iter().filter(|rule| {
                    let networks = rule.attributes.at("target_resources").members();
                    networks.is_empty() || networks.iter().any(|network| network.as_text() == allow.network)
                });
                let priority = flow.first_deny(applying.map(|rule| (rule.priority, Rule::of(&rule.attributes))))?;
                Some(format!("rule {priority} of firewall policy {}", policy.name))
            });
            in_policy.or_else(|| Some(format!("the deny rule {}", flow.first_deny(classic.iter().copied().cloned())?)))
        })
    }
}

/// Traffic on its way from a control plane to some nodes, on which no rule has decided yet.
struct Flow<'a> {
    range: &'a AddressSet,
    nodes: &'a NodeGroup<'a>,
    traffic: Traffic,
}

impl Flow<'_> {
    /// Goes through one list in order. Where a rule's conditions cannot be judged here, the traffic is taken to pass.
    fn first_deny<'r, Label>(&mut self, rules: impl Iterator<Item = (Label, Rule<'r>)>) -> Option<Label> {
        let mut in_this_list = self.traffic.clone();
        for (label, rule) in rules.filter(|(_, rule)| rule.enabled && rule.ingress) {
            let is_target = self.nodes.is_target_of(&rule);
            if rule.action == Action::Deny {
                let to_any_node = rule.destinations.is_empty() || rule.destinations.has_whole_internet();
                let overlaps = rule.sources.overlaps(self.range) && !in_this_list.intersection(rule.traffic).is_empty();
                if is_target && to_any_node && overlaps {
                    return Some(label);
                }
            } else if (is_target || rule.has_other_targets)
                && (rule.sources.covers(self.range) || rule.has_external_sources)
            {
                in_this_list = in_this_list.without(rule.traffic);
                if rule.action == Action::Allow {
                    self.traffic = self.traffic.without(rule.traffic);
                }
            }
        }
        None
    }
}
