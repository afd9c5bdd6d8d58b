//! Finds the deny rule that gets to a control plane's traffic before the rule that allows it.

use std::collections::HashMap;

use super::made_by_gke::{Maker, maker};
use super::networks::{Networks, NodeGroup, Target, node_groups, pod_ranges};
use super::rule::{Action, Rule};
use crate::catalog::keys;
use crate::diff::snapshot::{List, PrecedingPolicy};
use crate::model::{AddressSet, Traffic};
use crate::projection::{Attributes, LiveCluster};

/// GKE and its Terraform module close this port to everything outside the cluster on purpose.
const READ_ONLY_KUBELET_PORT: &str = "10255";

/// A project's enabled classic ingress rules, by network.
pub(crate) struct IngressRules<'a> {
    allows: HashMap<&'a str, RulesByTarget<'a>>,
    denies: HashMap<&'a str, RulesByTarget<'a>>,
    closed_on_purpose: Traffic,
}

/// Rules are indexed, since a network can have thousands of which a cluster meets a few.
#[derive(Default)]
struct RulesByTarget<'a> {
    for_everything: Vec<NamedRule<'a>>,
    by_target: HashMap<Target<'a>, Vec<NamedRule<'a>>>,
}

type NamedRule<'a> = (&'a str, Rule<'a>);

impl<'a> RulesByTarget<'a> {
    fn add(&mut self, name: &'a str, rule: Rule<'a>) {
        for target in Target::all_of(&rule) {
            self.by_target.entry(target).or_default().push((name, rule.clone()));
        }
        if rule.targets_everything() {
            self.for_everything.push((name, rule));
        }
    }

    fn applying_to<'s>(
        &'s self,
        nodes: &'s NodeGroup<'a>,
    ) -> impl Iterator<Item = &'s NamedRule<'a>> {
        let targeted = nodes.targets.iter().filter_map(|target| self.by_target.get(target));
        targeted.flatten().chain(&self.for_everything)
    }
}

impl<'a> IngressRules<'a> {
    pub(crate) fn new(firewalls: &'a List, networks: &Networks<'_>) -> Self {
        let closed_on_purpose =
            Traffic::parse("tcp", &[READ_ONLY_KUBELET_PORT]).expect("a constant port is valid");
        let mut rules = Self { allows: HashMap::new(), denies: HashMap::new(), closed_on_purpose };
        for (name, live) in &firewalls.items {
            let live = live.attributes();
            let network = live.get_or_zero(&keys::firewall::NETWORK).as_text();
            let rule = Rule::of(live);
            if rule.lets_in() {
                rules.allows.entry(network).or_default().add(name.leaf(), rule);
            } else if rule.blocks()
                && rule.ingress
                && *rule.traffic != rules.closed_on_purpose
                && maker(name.leaf(), live, networks.get(network)) == Maker::Other
            {
                rules.denies.entry(network).or_default().add(name.leaf(), rule);
            }
        }
        rules
    }

    /// Names a rule that stops some of what `allow` is meant to let through from `range` to the
    /// cluster's nodes.
    pub(crate) fn blocker(
        &self,
        allow: &Attributes,
        range: &AddressSet,
        cluster: &'a LiveCluster,
        policies: &[PrecedingPolicy],
    ) -> Option<String> {
        let rule = Rule::of(allow);
        let network = allow.get_or_zero(&keys::firewall::NETWORK).as_text();
        node_groups(cluster).iter().filter(|nodes| nodes.is_target_of(&rule)).find_map(|nodes| {
            let traffic = rule.traffic.without(&self.closed_on_purpose);
            let mut flow = Flow { range, cluster, nodes, traffic };
            policies.iter().find_map(|policy| flow.blocker_in(policy, network)).or_else(|| {
                let ahead = self.ahead_of(rule.priority, network, range, nodes);
                Some(format!("the deny rule {}", flow.first_deny(ahead.into_iter())?))
            })
        })
    }

    /// The classic rules that come before an allow rule of this priority, in order. The result is
    /// empty unless one of them is a deny.
    fn ahead_of(
        &self,
        priority: i64,
        network: &str,
        range: &AddressSet,
        nodes: &NodeGroup<'a>,
    ) -> Vec<NamedRule<'a>> {
        let [denies, allows] = [&self.denies, &self.allows]
            .map(|rules| rules.get(network).into_iter().flat_map(|it| it.applying_to(nodes)));
        // A deny wins a tie.
        let denies = denies.filter(|(_, it)| it.priority <= priority && it.sources.overlaps(range));
        let mut ahead: Vec<_> = denies.cloned().collect();
        if !ahead.is_empty() {
            ahead.extend(allows.filter(|(_, allow)| allow.priority < priority).cloned());
            ahead.sort_by_key(|(name, rule)| (rule.priority, rule.action == Action::Allow, *name));
        }
        ahead
    }
}

/// Traffic on its way from a control plane to some nodes, which no rule has allowed yet.
struct Flow<'a> {
    range: &'a AddressSet,
    cluster: &'a LiveCluster,
    nodes: &'a NodeGroup<'a>,
    traffic: Traffic,
}

impl Flow<'_> {
    fn blocker_in(&mut self, policy: &PrecedingPolicy, network: &str) -> Option<String> {
        let on_network = policy.rules.iter().filter(|rule| {
            let networks = rule.attributes.get_or_zero(&keys::policy_rule::TARGET_RESOURCES);
            networks.is_zero() || networks.members().iter().any(|it| it.as_text() == network)
        });
        let rules = on_network.map(|rule| (rule.priority, Rule::of(&rule.attributes)));
        Some(format!("rule {} of firewall policy {}", self.first_deny(rules)?, policy.name))
    }

    /// Goes through one list of rules in order. Where a rule's conditions cannot be resolved here,
    /// the traffic is taken to pass.
    fn first_deny<'r, Label>(
        &mut self,
        rules: impl Iterator<Item = (Label, Rule<'r>)>,
    ) -> Option<Label> {
        let mut unmatched = self.traffic.clone();
        for (label, rule) in rules.filter(|(_, rule)| rule.enabled && rule.ingress) {
            if rule.action == Action::Deny {
                if self.is_denied_by(&rule, &unmatched) {
                    return Some(label);
                }
                continue;
            }
            let may_be_target = self.nodes.is_target_of(&rule) || rule.has_other_targets;
            let may_be_source = rule.sources.covers(self.range) || rule.has_external_sources;
            if may_be_target && may_be_source {
                unmatched = unmatched.without(rule.traffic);
                if rule.action == Action::Allow {
                    self.traffic = self.traffic.without(rule.traffic);
                }
            }
        }
        None
    }

    fn is_denied_by(&self, deny: &Rule<'_>, traffic: &Traffic) -> bool {
        self.nodes.is_target_of(deny)
            && deny.sources.overlaps(self.range)
            && !traffic.intersection(deny.traffic).is_empty()
            && (deny.destinations.is_empty()
                || deny.destinations.overlaps(&pod_ranges(self.cluster)))
    }
}
