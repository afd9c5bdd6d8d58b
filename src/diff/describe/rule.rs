//! The words for what a firewall rule does, and for what a change to it does.

use serde_json::{Map, Value as Json};

use super::wording::Wording;
use crate::catalog::Role;
use crate::catalog::keys::firewall::{SOURCE_RANGES, TARGET_TAGS};
use crate::diff::drift::Ineffective;
use crate::diff::firewall::{Action, Rule, RuleChange, node_tag};
use crate::diff::redact::Visibility;
use crate::model::text::listed;
use crate::model::{AddressSet, ResourceName, Value};

/// Such as `admits the whole internet on tcp:22`.
pub(super) fn effect(rule: &Rule<'_>) -> String {
    let peers = if rule.ingress { rule.sources } else { rule.destinations };
    let peers = if peers.is_empty() { "its named peers".to_owned() } else { addresses(peers) };
    format!("{} {peers} on {}", verb(rule), rule.traffic)
}

fn verb(rule: &Rule<'_>) -> &'static str {
    match (rule.action, rule.ingress) {
        (Action::Allow, true) => "admits",
        (Action::Allow, false) => "allows traffic to",
        (Action::Deny, true) => "blocks",
        (Action::Deny, false) => "blocks traffic to",
        (Action::Pass, _) => "passes on",
    }
}

fn addresses(set: &AddressSet) -> String {
    if set.has_whole_internet() { "the whole internet".to_owned() } else { set.to_string() }
}

/// `None` where the plain "has this; declared that" says it best.
pub(super) fn change_summary(change: &RuleChange<'_>) -> Option<String> {
    let RuleChange { declared, live, .. } = change;
    let peer_side = if live.ingress { Role::Sources } else { Role::Destinations };
    let summary = match change.role {
        Role::Disabled if live.enabled => format!("is enabled, and now {}", effect(live)),
        Role::Disabled => return Some(format!("is disabled, and no longer {}", effect(declared))),
        Role::Action | Role::Allowed | Role::Denied if declared.action != live.action => {
            format!("now {}; as declared it {}", effect(live), effect(declared))
        }
        Role::Allowed | Role::Denied | Role::Matched => ports_summary(change),
        role if role == peer_side => {
            let gained = addresses_beyond(change.to.as_addresses(), change.from.as_addresses());
            let lost = addresses_beyond(change.from.as_addresses(), change.to.as_addresses());
            format!("{} on {}", gained_and_lost(verb(live), gained, lost), live.traffic)
        }
        Role::TargetTags | Role::TargetAccounts | Role::OtherTargets
            if live.targets_everything() =>
        {
            format!("has lost its targets, and now {} for every instance", effect(live))
        }
        _ => return None,
    };
    Some(if live.enabled { summary } else { format!("{summary} (the rule is disabled)") })
}

fn ports_summary(change: &RuleChange<'_>) -> String {
    let beyond = |ours: &Value, theirs: &Value| {
        let entries = ours.as_traffic().entries_beyond(theirs.as_traffic());
        (!entries.is_empty()).then(|| listed(entries))
    };
    let live = &change.live;
    let verb = if live.action == Action::Deny { "blocks" } else { "allows" };
    let summary =
        gained_and_lost(verb, beyond(change.to, change.from), beyond(change.from, change.to));
    if !change.exposes() {
        summary
    } else if live.sources.has_public() {
        format!("{summary}, open to {}", addresses(live.sources))
    } else {
        format!("{summary}, open to public addresses")
    }
}

/// What `more` has and `less` lacks. Where `more` itself is quicker to read it is named whole,
/// since a /8 less a /24 takes sixteen ranges.
fn addresses_beyond(more: &AddressSet, less: &AddressSet) -> Option<String> {
    let beyond = more.without(less);
    if more.has_whole_internet() && !less.has_whole_internet() {
        Some(addresses(more))
    } else if more.ranges().count() < beyond.ranges().count() {
        Some(format!("all of {more}"))
    } else {
        (!beyond.is_empty()).then(|| addresses(&beyond))
    }
}

fn gained_and_lost(verb: &str, gained: Option<String>, lost: Option<String>) -> String {
    match (gained, lost) {
        (Some(gained), Some(lost)) => format!("now {verb} {gained} in place of {lost}"),
        (Some(gained), None) => format!("now {verb} {gained}"),
        (None, lost) => format!("no longer {verb} {}", lost.unwrap_or_default()),
    }
}

pub(super) fn ineffective(
    name: &ResourceName,
    what: &Ineffective<'_>,
    visibility: Visibility,
) -> Wording {
    let opening = format!(
        "{} does not let the control plane of {} reach its nodes",
        name.short(),
        what.cluster.name
    );
    let mut wording = if visibility.shows_values() {
        with_reasons(opening, what)
    } else {
        Wording::summary(opening)
    };
    if !what.cluster.peering {
        wording.summary +=
            ". This cluster's control plane does not come through the firewall, so no harm is done";
    }
    wording
}

/// Here `declared` holds what the rule should have, and `live` what it has.
fn with_reasons(opening: String, what: &Ineffective<'_>) -> Wording {
    let rule = Rule::of(what.rule);
    let mut reasons = Vec::new();
    let mut should_have = Map::new();
    let mut has = Map::new();
    let mut lost = Vec::new();
    if let Some(range) = what.faults.missed_range {
        let missed = range.without(rule.sources);
        let part = if missed == *range { String::new() } else { format!("{missed} of ") };
        reasons.push(format!("its sources miss {part}the control plane's range, {range}"));
        lost = missed.cidrs();
        // The rule's other sources stay, since they may serve something else.
        let sources = [rule.sources.without(range).cidrs(), range.cidrs()].concat();
        should_have.insert(SOURCE_RANGES.path.to_string(), sources.into());
        has.insert(SOURCE_RANGES.path.to_string(), rule.sources.cidrs().into());
    }
    if !what.faults.missed_pools.is_empty() {
        let nodes = what.faults.missed_pools.iter().map(|pool| match pool {
            Some(pool) => format!("pool {pool}"),
            None => "its Autopilot nodes".to_owned(),
        });
        reasons.push(format!("its targets miss {}", listed(nodes)));
        if rule.target_accounts.is_empty() {
            let tags = rule.target_tags.iter().map(Value::to_json);
            let with_node_tag = tags.clone().chain([Json::from(node_tag(what.cluster))]);
            should_have.insert(TARGET_TAGS.path.to_string(), with_node_tag.collect());
            has.insert(TARGET_TAGS.path.to_string(), tags.collect());
        }
    }
    if let Some(blocker) = &what.faults.blocker {
        reasons.push(format!("{blocker} blocks the traffic first"));
    }
    Wording {
        summary: format!("{opening}: {}", reasons.join("; ")),
        declared: should_have.into(),
        live: has.into(),
        gained: Vec::new(),
        lost,
    }
}
