//! What an edit stops that the declared firewall lets through.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::iproduct;

use super::clusters::Cluster;
use super::evaluation::{Outcome, Peer, Query, evaluate};
use super::index::{EVERY_ACTION, Search};
use super::instance::Instance;
use super::packet_map::TooComplex;
use super::packets::{Flow, Packets};
use super::placed::{Owner, PlacedRule};
use super::rule::Action;
use super::worlds::{RuleEdit, Worlds};
use crate::model::{ResourceName, Traffic};

/// GKE and its Terraform module close the kubelet's read-only port on purpose.
pub(crate) static CLOSED_ON_PURPOSE: LazyLock<Traffic> =
    LazyLock::new(|| Traffic::parse("tcp", &["10255"]).expect("the port is a constant"));

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Closing {
    /// The declared clusters whose nodes lose traffic with their own control plane, nodes or pods.
    /// The search stops at [`Self::MOST_CLUSTERS`].
    pub clusters: BTreeSet<ResourceName>,
    /// What the first of them loses.
    pub lost: Vec<Flow>,
    /// A declared allow whose packets no longer get through.
    pub overridden: Option<ResourceName>,
}

impl Closing {
    /// Each cluster takes an evaluation of its own, and a few say enough.
    pub(crate) const MOST_CLUSTERS: usize = 4;

    /// Adds what the same edit closes somewhere else.
    pub(crate) fn merge(&mut self, other: Self) {
        if self.lost.is_empty() {
            self.lost = other.lost;
        }
        self.clusters.extend(other.clusters);
        self.overridden = self.overridden.take().or(other.overridden);
    }
}

impl Worlds<'_> {
    /// What the rules that an edit adds or widens certainly stop.
    pub(crate) fn closing(&self, edit: &RuleEdit) -> Result<Closing, TooComplex> {
        let mut closing = Closing::default();
        for rule in &edit.after {
            if rule.rule.is_in_force() && rule.rule.action != Action::Allow {
                closing.merge(self.closing_by(rule, edit)?);
            }
        }
        Ok(closing)
    }

    fn closing_by(&self, placed: &PlacedRule, edit: &RuleEdit) -> Result<Closing, TooComplex> {
        let rule = &placed.rule;
        let packets = rule.packets_of(rule.listed_peers());
        let positions = placed.position()..=u128::MAX;
        let search =
            Search { positions, ..Search::new(rule.direction, &packets, &[Action::Allow]) };
        let later_allows = || self.declared.search_all(&search);
        let mut closing = Closing::default();
        // The implied rule allows egress, but ingress has nothing to lose without an allow.
        if rule.is_ingress() && later_allows().next().is_none() {
            return Ok(closing);
        }
        for cluster in self.clusters.among_peers_of(&packets) {
            closing.merge(self.cut_inside(cluster, placed, &packets, edit)?);
            if closing.clusters.len() == Closing::MOST_CLUSTERS {
                break;
            }
        }
        for allow in later_allows().filter(|it| it.owner == Owner::Terraform) {
            if self.overrides(placed, allow, edit)? {
                closing.overridden = Some(allow.name.clone());
                break;
            }
        }
        Ok(closing)
    }

    fn cut_inside(
        &self,
        cluster: &Cluster,
        rule: &PlacedRule,
        packets: &Packets,
        edit: &RuleEdit,
    ) -> Result<Closing, TooComplex> {
        let mut packets = packets.intersection(&Packets::with_peers(cluster.own_ranges.clone()));
        packets.traffic = packets.traffic.without(&CLOSED_ON_PURPOSE);
        if !rule.rule.local.is_empty() {
            packets.local = packets.local.intersection(&cluster.addresses);
        }
        for group in cluster.groups.iter().filter(|it| rule.may_apply_to(&it.instance)) {
            let lost = self.loss(&group.instance, rule, packets.clone(), edit)?;
            if !lost.is_empty() {
                return Ok(Closing {
                    clusters: [cluster.name.clone()].into(),
                    lost,
                    overridden: None,
                });
            }
        }
        Ok(Closing::default())
    }

    fn overrides(
        &self,
        rule: &PlacedRule,
        allow: &PlacedRule,
        edit: &RuleEdit,
    ) -> Result<bool, TooComplex> {
        let packets = rule.rule.possible_packets().intersection(&allow.rule.possible_packets());
        let [ours, theirs] = [rule, allow].map(|it| match &it.rule.targets[..] {
            [] => vec![None],
            targets => targets.iter().map(Some).collect(),
        });
        for (ours, theirs, region) in iproduct!(ours, theirs, self.regions_of(rule)) {
            let instance = Instance::new(ours.into_iter().chain(theirs).cloned(), region);
            if instance.can_exist()
                && !self.loss(&instance, rule, packets.clone(), edit)?.is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The packets that the declared world allows, and that the edit stops although every live
    /// allow is there. The other live denies are left out: they answer for themselves.
    fn loss(
        &self,
        instance: &Instance,
        rule: &PlacedRule,
        packets: Packets,
        edit: &RuleEdit,
    ) -> Result<Vec<Flow>, TooComplex> {
        let query =
            Query { instance, direction: rule.rule.direction, packets, peer: Peer::Unknown };
        let declared = edit.others(self.declared.bearing_on(&query, EVERY_ACTION));
        let live_allows = edit.others(self.live.bearing_on(&query, &[Action::Allow]));
        let before = evaluate(declared.iter().copied().chain(&edit.before), &query)?;
        let after = evaluate(declared.into_iter().chain(live_allows).chain(&edit.after), &query)?;
        let lost = before.verdicts.combine(&after.verdicts, |before, after| {
            before.outcome() == Some(Outcome::Allowed) && after.outcome() == Some(Outcome::Denied)
        })?;
        Ok(lost.flows(|is_lost| is_lost))
    }
}
