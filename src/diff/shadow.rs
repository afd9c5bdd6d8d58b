//! Finds the deny rule that gets to a control plane's traffic before the rule that allows it.

use std::collections::HashMap;

use super::made_by_gke::{Maker, maker};
use super::networks::{Networks, NodeGroup, Target, node_groups, pod_ranges};
use super::observation::PrecedingPolicy;
use super::rule::{Action, Rule};
use crate::model::{AddressSet, Traffic};
use crate::projection::{LiveCluster, LiveFirewall};

/// The kubelet's read-only port, which GKE and its module close to everything outside the cluster on purpose.
const READ_ONLY_KUBELET_PORT: &str = "10255";

/// Each network's enabled ingress rules, of one action.
type ByNetwork<'a> = HashMap<&'a str, Ingress<'a>>;

pub(super) struct Filters<'a> {
    allows: ByNetwork<'a>,
    denies: ByNetwork<'a>,
    closed_on_purpose: Traffic,
}

/// Indexed, since a network can have thousands of rules of which a cluster meets a few.
#[derive(Default)]
struct Ingress<'a> {
    for_everything: Vec<Named<'a>>,
    by_target: HashMap<Target<'a>, Vec<Named<'a>>>,
}

type Named<'a> = (&'a str, Rule<'a>);

impl<'a> Ingress<'a> {
    fn add(&mut self, name: &'a str, rule: Rule<'a>) {
        if rule.targets_everything() {
            return self.for_everything.push((name, rule));
        }
        Target::all_of(&rule).for_each(|target| {
            self.by_target.entry(target).or_default().push((name, rule.clone()))
        });
    }

    fn applying_to<'s>(&'s self, nodes: &'s NodeGroup<'a>) -> impl Iterator<Item = &'s Named<'a>> {
        nodes
            .targets
            .iter()
            .filter_map(|target| self.by_target.get(target))
            .flatten()
            .chain(&self.for_everything)
    }
}

impl<'a> Filters<'a> {
    pub(super) fn new(
        firewalls: impl Iterator<Item = &'a LiveFirewall>,
        networks: &Networks<'_>,
    ) -> Self {
        let mut closed_on_purpose = Traffic::default();
        closed_on_purpose.add("tcp", &[READ_ONLY_KUBELET_PORT]).expect("a constant port is valid");
        let (mut allows, mut denies) = (ByNetwork::new(), ByNetwork::new());
        for firewall in firewalls {
            let rule = Rule::of(&firewall.attributes);
            if rule.lets_in() {
                allows.entry(&firewall.network).or_default().add(&firewall.name, rule);
            } else if rule.blocks()
                && rule.ingress
                && *rule.traffic != closed_on_purpose
                && maker(firewall, &rule, networks.get(&firewall.network)) == Maker::Somebody
            {
                denies.entry(&firewall.network).or_default().add(&firewall.name, rule);
            }
        }
        Self { allows, denies, closed_on_purpose }
    }

    /// The classic rules that come before one of this priority, in order. None, unless one of them is a deny.
    fn ahead_of(
        &self,
        priority: i64,
        network: &str,
        range: &AddressSet,
        nodes: &NodeGroup<'a>,
    ) -> Vec<Named<'a>> {
        let [denies, allows] = [&self.denies, &self.allows].map(|rules| {
            rules.get(network).into_iter().flat_map(|ingress| ingress.applying_to(nodes))
        });
        // A deny wins a tie.
        let denies =
            denies.filter(|(_, deny)| deny.priority <= priority && deny.sources.overlaps(range));
        let mut ahead: Vec<_> = denies.cloned().collect();
        if !ahead.is_empty() {
            ahead.extend(allows.filter(|(_, allow)| allow.priority < priority).cloned());
            ahead.sort_by_key(|(name, rule)| (rule.priority, rule.action == Action::Allow, *name));
        }
        ahead
    }

    /// Names a rule that stops some of what `allow` is meant to let through from `range` to the cluster's nodes.
    pub(super) fn blocker(
        &self,
        allow: &LiveFirewall,
        range: &AddressSet,
        cluster: &'a LiveCluster,
        policies: &[PrecedingPolicy],
    ) -> Option<String> {
        let rule = Rule::of(&allow.attributes);
        node_groups(cluster).iter().filter(|group| group.is_target_of(&rule)).find_map(|nodes| {
            let classic = self.ahead_of(rule.priority, &allow.network, range, nodes);
            let mut flow = Flow {
                range,
                cluster,
                nodes,
                traffic: rule.traffic.without(&self.closed_on_purpose),
            };
            let in_policy = policies.iter().find_map(|policy| {
                let applying = policy.rules.iter().filter(|rule| {
                    let networks = rule
                        .attributes
                        .get_or_zero(&crate::catalog::keys::policy_rule::TARGET_RESOURCES)
                        .members();
                    networks.is_empty()
                        || networks.iter().any(|network| network.as_text() == allow.network)
                });
                let priority = flow
                    .first_deny(applying.map(|rule| (rule.priority, Rule::of(&rule.attributes))))?;
                Some(format!("rule {priority} of firewall policy {}", policy.name))
            });
            in_policy.or_else(|| {
                Some(format!("the deny rule {}", flow.first_deny(classic.into_iter())?))
            })
        })
    }
}

/// Traffic on its way from a control plane to some nodes, on which no rule has decided yet.
struct Flow<'a> {
    range: &'a AddressSet,
    cluster: &'a LiveCluster,
    nodes: &'a NodeGroup<'a>,
    traffic: Traffic,
}

impl Flow<'_> {
    /// Goes through one list in order. Where a rule's conditions cannot be judged here, the traffic is taken to pass.
    fn first_deny<'r, Label>(
        &mut self,
        rules: impl Iterator<Item = (Label, Rule<'r>)>,
    ) -> Option<Label> {
        let mut in_this_list = self.traffic.clone();
        for (label, rule) in rules.filter(|(_, rule)| rule.enabled && rule.ingress) {
            let is_target = self.nodes.is_target_of(&rule);
            if rule.action == Action::Deny {
                let to_pods = || {
                    rule.destinations.is_empty()
                        || rule.destinations.overlaps(&pod_ranges(self.cluster))
                };
                let overlaps = rule.sources.overlaps(self.range)
                    && !in_this_list.intersection(rule.traffic).is_empty();
                if is_target && overlaps && to_pods() {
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
