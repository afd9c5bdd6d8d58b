//! The words for what a drift lets through, or stops, across a firewall's layers.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::rule::addresses;
use crate::catalog::Role;
use crate::diff::drift::{Detail, Draft, Drift};
use crate::diff::firewall::{Effect, RuleChange};
use crate::diff::redact::Visibility;
use crate::firewall::{Closing, Flow, Opening, Rule};
use crate::model::text::listed;
use crate::model::{AddressSet, Kind, ResourceName, Traffic};

/// With more ranges than this, public addresses are not listed.
const MOST_RANGES: usize = 3;

/// A clause to follow the summary, or nothing.
pub(super) fn consequence(draft: &Draft<'_>, visibility: Visibility) -> Option<String> {
    let drift = &draft.drift;
    let effect = draft.effect.as_ref()?.worst();
    let Effect { opening, closing, .. } = effect;
    let may_quote = visibility == Visibility::All && !effect.is_sensitive;
    let is_plain = names_what_it_admits(drift);
    let to_whom = || {
        let flows = if may_quote { public(&opening.public) } else { "public addresses".to_owned() };
        format!(" to {flows}")
    };
    let other_deny = opening.overridden.as_ref().filter(|deny| **deny != drift.resource);
    Some(if !opening.clusters.is_empty() {
        let to_whom = if is_plain { String::new() } else { to_whom() };
        format!(
            "this opens the nodes of {}{to_whom}",
            names(&opening.clusters, Opening::MOST_CLUSTERS)
        )
    } else if opening.may_reach_nodes {
        "its targets cannot be resolved, and may be a cluster's nodes".to_owned()
    } else if !closing.clusters.is_empty() {
        cut(closing, may_quote)
    } else if let Some(deny) = other_deny {
        let verb = if drift.kind() == Kind::Missing { "lifts" } else { "overrides" };
        format!("this {verb} the deny rule {}", deny.short())
    } else if !opening.public.is_empty() && !is_plain {
        format!("this opens other instances{}", to_whom())
    } else if let Some(allow) = &closing.overridden {
        format!("this overrides the allow rule {}", allow.short())
    } else if is_without_effect(draft, effect) {
        "nothing new gets through".to_owned()
    } else {
        return None;
    })
}

/// Whether the summary says who is admitted on which ports already.
fn names_what_it_admits(drift: &Drift<'_>) -> bool {
    match &drift.detail {
        Detail::Unmanaged(it) => it.rule().is_some_and(|live| Rule::of(live).lets_in()),
        Detail::Changed(it) => {
            let is_spelt_out = matches!(
                it.change.attribute.role,
                Some(Role::Sources | Role::Allowed | Role::Matched | Role::Disabled | Role::Action)
            );
            is_spelt_out && Rule::of(&it.live).lets_in()
        }
        _ => false,
    }
}

/// Whether the rule by itself would let something through, and the other rules keep it from that.
fn is_without_effect(draft: &Draft<'_>, effect: &Effect) -> bool {
    let looks_dangerous = match &draft.drift.detail {
        Detail::Changed(it) => {
            RuleChange::new(&it.change, &it.declared, &it.live).is_some_and(|it| it.is_dangerous())
        }
        Detail::Missing(owner) => Rule::of(&owner.merged()).blocks(),
        _ => false,
    };
    looks_dangerous && !effect.is_unresolved && !effect.opening.is_any()
}

/// The cluster's ranges are left out, since they may be sensitive.
fn cut(closing: &Closing, may_quote: bool) -> String {
    let clusters = names(&closing.clusters, Closing::MOST_CLUSTERS);
    let traffic: Traffic = closing.lost.iter().map(|flow| flow.traffic.clone()).collect();
    let ports = if may_quote { format!(" on {traffic}") } else { String::new() };
    format!("this cuts the nodes of {clusters} off from their control plane, nodes or pods{ports}")
}

/// The widest of the flows, and whether there are more.
fn public(flows: &[Flow]) -> String {
    let peers_on = |traffic: &Traffic| -> AddressSet {
        let covering = flows.iter().filter(|flow| traffic.without(&flow.traffic).is_empty());
        covering.map(|flow| flow.peers.clone()).collect()
    };
    let choices: Vec<_> = flows.iter().map(|it| (peers_on(&it.traffic), &it.traffic)).collect();
    let widest = choices.iter().find(|(peers, _)| peers.has_whole_internet()).or(choices.first());
    let peers = widest.map(|(peers, _)| peers.clone()).unwrap_or_default();
    let covering = choices.iter().filter(|(theirs, _)| theirs.covers(&peers));
    let traffic: Traffic = covering.map(|(_, traffic)| (*traffic).clone()).collect();
    let is_named = |it: &Flow| peers.covers(&it.peers) && it.traffic.without(&traffic).is_empty();
    let more = if flows.iter().all(is_named) { "" } else { ", and more" };
    let is_long = !peers.has_whole_internet() && peers.ranges().count() > MOST_RANGES;
    let peers = if is_long { "public addresses".to_owned() } else { addresses(&peers) };
    format!("{peers} on {traffic}{more}")
}

/// The search for clusters stopped if it found `most`.
fn names(clusters: &BTreeSet<ResourceName>, most: usize) -> String {
    let names = clusters.iter().map(ResourceName::short);
    if clusters.len() < most {
        listed(names)
    } else {
        format!("{} and others", names.take(3).join(", "))
    }
}
