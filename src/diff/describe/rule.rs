//! The words for what a firewall rule does, and for what a change to it does.

use serde_json::{Map, Value as Json};

use super::wording::{Tense, Wording};
use crate::catalog::Role;
use crate::catalog::keys::firewall::{SOURCE_RANGES, TARGET_TAGS};
use crate::diff::drift::Ineffective;
use crate::diff::firewall::{RuleChange, node_tag};
use crate::diff::redact::Visibility;
use crate::firewall::{Action, Context, Rule, Target};
use crate::model::text::listed;
use crate::model::{AddressSet, ResourceName, Value};

/// Such as `admits the whole internet on tcp:22`.
pub(super) fn effect(rule: &Rule) -> String {
    format!("{} {}", verb(rule).does, reach(rule))
}

/// Such as `the whole internet on tcp:22`.
fn reach(rule: &Rule) -> String {
    let peers =
        if rule.peers.is_empty() { "its named peers".to_owned() } else { peers(rule, &rule.peers) };
    format!("{peers} on {}", rule.traffic)
}

/// Some of a rule's peers, as its context narrows them.
fn peers(rule: &Rule, ranges: &AddressSet) -> String {
    match rule.context {
        Context::Any => addresses(ranges),
        Context::Internet if ranges.has_whole_internet() => addresses(ranges),
        Context::Internet => format!("the public part of {ranges}"),
        Context::NonInternet => format!("the private part of {ranges}"),
        Context::Vpc => format!("instances in {ranges}"),
    }
}

/// What a rule does, as in "it admits" and in "it does not admit".
#[derive(Clone, Copy)]
struct Verb {
    does: &'static str,
    infinitive: &'static str,
}

impl Verb {
    fn negated(self, tense: Tense) -> String {
        match tense {
            Tense::Plain => format!("does not {}", self.infinitive),
            Tense::Moved => format!("no longer {}", self.does),
        }
    }
}

const ALLOW: Verb = Verb { does: "allows", infinitive: "allow" };
const BLOCK: Verb = Verb { does: "blocks", infinitive: "block" };

fn verb(rule: &Rule) -> Verb {
    match (rule.action, rule.is_ingress()) {
        (Action::Allow, true) => Verb { does: "admits", infinitive: "admit" },
        (Action::Allow, false) => {
            Verb { does: "allows traffic to", infinitive: "allow traffic to" }
        }
        (Action::Deny, true) => BLOCK,
        (Action::Deny, false) => Verb { does: "blocks traffic to", infinitive: "block traffic to" },
        (Action::Pass, _) => Verb { does: "passes on", infinitive: "pass on" },
    }
}

pub(super) fn addresses(set: &AddressSet) -> String {
    if !set.has_whole_internet() {
        set.to_string()
    } else if set.intersection(&AddressSet::any_ipv4()).has_whole_internet() {
        "the whole internet".to_owned()
    } else {
        "the whole IPv6 internet".to_owned()
    }
}

/// `None` where the plain "has this; declared that" says it best.
pub(super) fn change_summary(change: &RuleChange<'_>, tense: Tense) -> Option<String> {
    let RuleChange { declared, live, .. } = change;
    let peer_side = if live.is_ingress() { Role::Sources } else { Role::Destinations };
    let now = tense.pick("", "now ");
    // With no "now", the words need this to say that something is amiss.
    let unlike = tense.pick(", unlike its declaration", "");
    let summary = match change.role {
        Role::Disabled if !live.is_disabled => {
            format!("is enabled{unlike}, and {now}{}", effect(live))
        }
        Role::Disabled => {
            let does_not = verb(declared).negated(tense);
            return Some(format!("is disabled{unlike}, and {does_not} {}", reach(declared)));
        }
        Role::Action | Role::Allowed | Role::Denied if declared.action != live.action => {
            format!("{now}{}; as declared it {}", effect(live), effect(declared))
        }
        Role::Allowed | Role::Denied | Role::Matched => ports_summary(change, tense) + unlike,
        role if role == peer_side => {
            let [from, to] = [change.from, change.to].map(Value::as_addresses);
            let gained = addresses_beyond(live, to, from);
            let lost = addresses_beyond(live, from, to);
            let peers = gained_and_lost(verb(live), gained, lost, tense);
            format!("{peers} on {}{unlike}", live.traffic)
        }
        Role::TargetTags | Role::TargetAccounts | Role::OtherTargets
            if live.targets_everything() =>
        {
            let lacks = tense.pick("lacks its declared", "has lost its");
            format!("{lacks} targets, and {now}{} for every instance", effect(live))
        }
        _ => return None,
    };
    Some(if live.is_disabled { format!("{summary} (the rule is disabled)") } else { summary })
}

fn ports_summary(change: &RuleChange<'_>, tense: Tense) -> String {
    let beyond = |ours: &Value, theirs: &Value| {
        let entries = ours.as_traffic().entries_beyond(theirs.as_traffic());
        (!entries.is_empty()).then(|| listed(entries))
    };
    let live = &change.live;
    let verb = if live.action == Action::Deny { BLOCK } else { ALLOW };
    let gained = beyond(change.to, change.from);
    let lost = beyond(change.from, change.to);
    let summary = gained_and_lost(verb, gained, lost, tense);
    if !change.exposes() {
        summary
    } else if live.peers.has_public() {
        format!("{summary}, open to {}", peers(live, &live.peers))
    } else {
        format!("{summary}, open to public addresses")
    }
}

/// What `more` has and `less` lacks. Where `more` itself is quicker to read it is named whole,
/// since a /8 less a /24 takes sixteen ranges.
fn addresses_beyond(rule: &Rule, more: &AddressSet, less: &AddressSet) -> Option<String> {
    let beyond = more.without(less);
    if more.has_whole_internet() && !less.has_whole_internet() {
        Some(peers(rule, more))
    } else if more.ranges().count() < beyond.ranges().count() {
        Some(format!("all of {more}"))
    } else {
        (!beyond.is_empty()).then(|| peers(rule, &beyond))
    }
}

/// `gained` is what live has beyond the declaration, and `lost` what it lacks.
fn gained_and_lost(
    verb: Verb,
    gained: Option<String>,
    lost: Option<String>,
    tense: Tense,
) -> String {
    let does = verb.does;
    let now = tense.pick("", "now ");
    match (gained, lost) {
        (Some(gained), Some(lost)) => format!("{now}{does} {gained} in place of {lost}"),
        (Some(gained), None) => format!("{now}{does} {gained}"),
        (None, lost) => format!("{} {}", verb.negated(tense), lost.unwrap_or_default()),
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
        let missed = range.without(&rule.peers);
        let part = if missed == *range { String::new() } else { format!("{missed} of ") };
        reasons.push(format!("its sources miss {part}the control plane's range, {range}"));
        lost = missed.cidrs();
        // The rule's other sources stay, since they may serve something else.
        let mut sources = match what.rule.written_list(&SOURCE_RANGES) {
            Some(written) => written.iter().map(ToString::to_string).collect(),
            None => rule.peers.cidrs(),
        };
        sources.retain(|source| source.parse().is_ok_and(|source| !range.covers(&source)));
        sources.extend(range.cidrs());
        should_have.insert(SOURCE_RANGES.path.to_string(), sources.into());
        has.insert(SOURCE_RANGES.path.to_string(), rule.peers.cidrs().into());
    }
    if !what.faults.missed_pools.is_empty() {
        let nodes = what.faults.missed_pools.iter().map(|pool| match pool {
            Some(pool) => format!("pool {pool}"),
            None => "its Autopilot nodes".to_owned(),
        });
        reasons.push(format!("its targets miss {}", listed(nodes)));
        if !rule.targets.iter().any(|target| matches!(target, Target::Account(_))) {
            let tags = what.rule.get_or_zero(&TARGET_TAGS).members().iter().map(Value::to_json);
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
