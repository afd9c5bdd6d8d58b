//! Takes the sensitive values out before anything is evaluated.
//!
//! Hiding them only in the rows would not do. The hole that a deny cuts in an allow spells its
//! ranges, and narrow questions would find any range bit by bit.

use std::sync::Arc;

use super::Declarations;
use crate::firewall::{Context, Network, PlacedRule, Rule, RuleIndex};
use crate::model::exposure::Question;
use crate::model::{AddressSet, Traffic};

/// The ingress rules that may match a packet of the question, with the hidden ones masked.
pub(super) fn rules_for(
    network: &Network,
    question: &Question,
    declarations: &impl Declarations,
) -> RuleIndex {
    let sources = question.sources();
    let traffic = question.traffic();
    let shown = |placed: &Arc<PlacedRule>| {
        if !placed.rule.is_sensitive && !declarations.hides_rule(placed) {
            return placed.clone();
        }
        Arc::new(PlacedRule { rule: masked(&placed.rule), ..PlacedRule::clone(placed) })
    };
    let is_asked_about = |placed: &Arc<PlacedRule>| {
        placed.rule.possible_peers().overlaps(&sources)
            && !placed.rule.traffic.intersection(&traffic).is_empty()
    };
    let rules = network.rules.rules().iter();
    let ingress = rules.filter(|it| it.rule.is_ingress() && it.rule.is_in_force());
    ingress.map(shown).filter(is_asked_about).collect()
}

/// A rule that may match anything from the same kinds of address, and certainly matches nothing.
fn masked(rule: &Rule) -> Rule {
    Rule {
        traffic: Traffic::everything(),
        peers: AddressSet::default(),
        local: AddressSet::default(),
        context: kinds_in(&rule.possible_peers()),
        has_unlisted_peers: true,
        is_sensitive: true,
        ..rule.clone()
    }
}

/// All that is told of hidden addresses: whether they are public, private or both.
pub(super) fn kinds_in(addresses: &AddressSet) -> Context {
    match (addresses.has_public(), addresses.private().is_empty()) {
        (true, true) => Context::Internet,
        (true, false) => Context::Any,
        (false, _) => Context::NonInternet,
    }
}
