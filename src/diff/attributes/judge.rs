//! Decides whether one attribute differs, from which source, and how much that matters.

use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Difference;
use super::describe::Verdict;
use super::likeness::{Likeness, likeness};
use super::members::{Change, keys_in, overlay};
use crate::catalog::{Attribute, Direction, Form, Special};
use crate::model::{AddressSet, DeclaredBy, Severity, Value, Version};
use crate::projection::Attributes;
use crate::resolve::Sources;

pub struct Comparison<'a> {
    sources: &'a Sources<'a>,
    declared: Cow<'a, Attributes>,
    live: &'a Attributes,
    now: Timestamp,
}

const ENFORCED: &str = "PROJECT_SINGLETON_POLICY_ENFORCE";

impl<'a> Comparison<'a> {
    pub fn new(sources: &'a Sources<'a>, live: &'a Attributes, now: Timestamp) -> Self {
        Self { sources, declared: sources.merged(live.resource_type()), live, now }
    }

    pub fn difference(&self, attribute: &'static Attribute, live: &Value) -> Option<Difference> {
        let stored = self.sources.state.and_then(|state| state.get(attribute));
        let (by, _) = self.sources.get(attribute)?;
        let declared = self.declared.get(attribute)?;
        let from_state = || self.verdict(attribute, DeclaredBy::State, stored?, live);
        let verdict = match attribute.own_keys {
            true => self.verdict_by_key(attribute, live),
            false if by == DeclaredBy::State => self.verdict(attribute, by, declared, live),
            false => match self.verdict(attribute, by, declared, live) {
                // Where a stronger source says only part of what the state does, the state speaks for the rest.
                None => from_state()
                    .filter(|from| likeness(attribute, declared, &from.declared) == Likeness::Same),
                // A pool that is still above the code's version may have fallen since the state was written.
                Some(rise) if attribute.special == Some(Special::PoolVersion) => {
                    from_state().filter(|fall| fall.severity > rise.severity).or(Some(rise))
                }
                verdict => verdict,
            },
        }?;
        let state_agrees =
            verdict.by != DeclaredBy::State && stored.is_some() && from_state().is_none();
        Some(verdict.describe(self.sources, [&self.declared, self.live], state_agrees))
    }

    /// Each source declares the keys that it names; the state, if there is one, declares that there are no others.
    fn verdict_by_key(&self, attribute: &'static Attribute, live: &Value) -> Option<Verdict> {
        let layers: Vec<_> = self.sources.layers(attribute).collect();
        let mut values: Vec<&Value> = layers.iter().map(|(_, value)| *value).collect();
        values.extend(layers.iter().all(|(by, _)| *by != DeclaredBy::State).then_some(live));
        let declared =
            values.into_iter().fold(Value::Zero, |stronger, weaker| overlay(&stronger, weaker));
        let mut verdict = self.verdict(attribute, DeclaredBy::State, &declared, live)?;
        let differing = verdict.change.keys();
        let names_one =
            |(_, value): &&(DeclaredBy, &Value)| keys_in(value).any(|key| differing.contains(key));
        verdict.by = layers.iter().find(names_one).or(layers.last())?.0;
        Some(verdict)
    }

    fn verdict(
        &self,
        attribute: &'static Attribute,
        by: DeclaredBy,
        declared: &Value,
        live: &Value,
    ) -> Option<Verdict> {
        let (declared, live) = match attribute.special {
            Some(Special::MasterVersion) => return None,
            Some(Special::PoolSize) if self.is_autoscaled() => return None,
            Some(Special::MaintenanceExclusions) => {
                crate::catalog::exclusions_in_force(declared, live, self.now)
            }
            _ => (declared.clone(), live.clone()),
        };
        let likeness = likeness(attribute, &declared, &live);
        if likeness == Likeness::Same {
            return None;
        }
        let change = Change::between(attribute, &declared, &live);
        let mut verdict = Verdict {
            attribute,
            by,
            declared,
            live,
            change,
            severity: attribute.severity,
            weaker: false,
        };
        if likeness == Likeness::Harmless
            || self.is_harmless(&verdict)
            || self.is_gkes_doing(&mut verdict)
        {
            // Since the state was written something did move. Against code or an expectation, nothing is amiss.
            return (by == DeclaredBy::State)
                .then_some(Verdict { severity: Severity::Info, ..verdict });
        }
        if let Some(risk) = attribute.risk.filter(|risk| went(risk.direction, &verdict)) {
            (verdict.severity, verdict.weaker) = (risk.severity, true);
        }
        match attribute.special {
            Some(Special::PoolVersion) if self.is_automatic_upgrade(&verdict) => {
                verdict.severity = Severity::Info
            }
            Some(Special::IpEndpoints) if verdict.weaker && self.has_public_endpoint() => {
                verdict.severity = Severity::Critical;
            }
            Some(Special::AuthorizedRanges) => return by_addresses_admitted(verdict),
            _ => {}
        }
        Some(verdict)
    }

    fn is_on(&self, path: &str) -> bool {
        crate::catalog::find(self.live.resource_type(), path)
            .is_some_and(|row| !self.live.get_or_zero(row).is_zero())
    }

    fn is_autoscaled(&self) -> bool {
        self.is_on("autoscaling")
            || !self.declared.get_or_zero(&crate::catalog::keys::pool::AUTOSCALING).is_zero()
    }

    fn has_public_endpoint(&self) -> bool {
        !self.is_on("private_cluster_config.enable_private_endpoint")
    }

    fn is_harmless(&self, verdict: &Verdict) -> bool {
        let Verdict { attribute, declared, live, .. } = verdict;
        let special = match attribute.special {
            Some(Special::GkeMayEnable) => {
                declared.is_zero() && verdict.by != DeclaredBy::Expectation
            }
            Some(Special::GkeMayOmit) => {
                live.is_zero() && (attribute.form != Form::Flag || self.live.is_blank(attribute))
            }
            Some(Special::BinaryAuthorization) if verdict.by != DeclaredBy::State => {
                (*declared == Value::True || declared.as_text() == ENFORCED)
                    && enforces_binary_authorization(self.live)
            }
            Some(Special::BinaryAuthorization) => {
                enforces_binary_authorization(&self.declared)
                    == enforces_binary_authorization(self.live)
            }
            _ => false,
        };
        // An expectation is not met by switching off what it is about.
        special
            || self.is_server_default(verdict)
            || (verdict.by != DeclaredBy::Expectation && self.is_moot(attribute))
    }

    /// GKE filled in what the state had empty. A flag that the state holds as false was chosen.
    fn is_server_default(&self, Verdict { attribute, by, declared, .. }: &Verdict) -> bool {
        let was_blank = || self.sources.state.is_some_and(|state| state.is_blank(attribute));
        let was_empty = match attribute.form {
            Form::Text(_) | Form::Number => attribute.default.is_none(),
            Form::Flag | Form::Set(_) | Form::Records => was_blank(),
            _ => false,
        };
        *by == DeclaredBy::State && attribute.computed && declared.is_zero() && was_empty
    }

    /// A switch above it is off, as declared.
    fn is_moot(&self, attribute: &'static Attribute) -> bool {
        let is_off = |switch: &Attribute| {
            self.live.get(switch).is_some_and(Value::is_zero)
                && self.declared.get(switch).is_some_and(Value::is_zero)
        };
        std::iter::successors(Some(attribute), |follower| follower.led_by()).any(|follower| {
            follower.leader.is_some_and(|leader| leader.is_switch)
                && follower.led_by().is_some_and(is_off)
        })
    }

    /// Leaves only the members that someone else changed, if there are any.
    fn is_gkes_doing(&self, verdict: &mut Verdict) -> bool {
        let attribute = verdict.attribute;
        if attribute.set_by_autopilot
            && self.is_on("enable_autopilot")
            && verdict.by != DeclaredBy::Expectation
        {
            return true;
        }
        if attribute.added_by_gke.is_none() {
            return false;
        }
        let chosen = self.sources.layers(attribute).filter(|(by, _)| *by != DeclaredBy::State);
        let chosen: BTreeSet<&str> = chosen.flat_map(|(_, value)| keys_in(value)).collect();
        let mut by_others = Change::between(attribute, &verdict.declared, &verdict.live);
        by_others.set_aside_gkes(attribute, |key| chosen.contains(key));
        let only_gkes = by_others.is_empty();
        if !only_gkes {
            verdict.change = by_others;
        }
        only_gkes
    }

    fn is_automatic_upgrade(&self, Verdict { by, declared, live, .. }: &Verdict) -> bool {
        let versions = (declared.as_text().parse::<Version>(), live.as_text().parse::<Version>());
        let rose = matches!(versions, (Ok(declared), Ok(live)) if live.compare(&declared).is_gt());
        rose && *by != DeclaredBy::Expectation && self.is_on("management.auto_upgrade")
    }
}

/// A mode wins over the older boolean.
fn enforces_binary_authorization(cluster: &Attributes) -> bool {
    match cluster.get_or_zero(&crate::catalog::keys::cluster::BINARY_AUTHORIZATION_MODE).as_text() {
        "" => !cluster
            .get_or_zero(&crate::catalog::keys::cluster::BINARY_AUTHORIZATION_ENABLED)
            .is_zero(),
        mode => mode == ENFORCED,
    }
}

fn went(direction: Direction, Verdict { declared, live, .. }: &Verdict) -> bool {
    match direction {
        Direction::On => declared.is_zero(),
        Direction::Off => live.is_zero(),
        Direction::To(text) => live.as_text() == text,
        Direction::From(text) => declared.as_text() == text,
    }
}

/// Authorized networks matter by the addresses that they admit, not by their names or by how they are split.
fn by_addresses_admitted(mut verdict: Verdict) -> Option<Verdict> {
    let admitted = |blocks: &Value| {
        let ranges = keys_in(blocks).filter_map(|range| range.parse::<AddressSet>().ok());
        AddressSet::parse(ranges.flat_map(|range| range.cidrs())).unwrap_or_default()
    };
    let (declared, live) = (admitted(&verdict.declared), admitted(&verdict.live));
    if declared == live {
        return (verdict.by != DeclaredBy::Expectation)
            .then_some(Verdict { severity: Severity::Info, ..verdict });
    }
    if live.without(&declared).has_public() {
        (verdict.severity, verdict.weaker) = (Severity::Critical, true);
    }
    verdict.change = Change::of_addresses(&declared, &live);
    Some(verdict)
}
