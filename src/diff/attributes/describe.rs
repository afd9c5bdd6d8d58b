//! Puts a difference into words, leaving out what is secret.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::Difference;
use super::members::{Change, Member, in_words};
use crate::catalog::{Attribute, Form, Special};
use crate::model::text::listed;
use crate::model::{DeclaredBy, Severity, Value};
use crate::resolve::Sources;

/// A difference that has been judged.
pub struct Verdict {
    pub attribute: &'static Attribute,
    pub by: DeclaredBy,
    pub declared: Value,
    pub live: Value,
    pub change: Change,
    pub severity: Severity,
    /// A security setting moved in its worse direction.
    pub weaker: bool,
}

impl Verdict {
    pub fn describe(self, sources: &Sources, state_agrees: bool) -> Difference {
        let attribute = self.attribute;
        let sensitive = sources.is_sensitive(attribute);
        let redacted = sensitive || attribute.secret;
        // Of a secret the keys may be shown; of what Terraform marks sensitive, nothing.
        let spell = |members: &[Member]| -> Vec<String> {
            let shown = members.iter().filter(|_| !sensitive);
            shown.map(|member| if redacted { member.key.to_string() } else { member.spelt.clone() }).collect()
        };
        let (gained, lost) = (spell(&self.change.gained), spell(&self.change.lost));
        let render = |value| if redacted { Json::Null } else { attribute.render(value) };
        let summary = match attribute.special {
            _ if sensitive => format!("has a different {}, whose value is sensitive", attribute.label()),
            _ if !self.change.is_empty() => self.members_summary(&gained, &lost),
            Some(Special::PublicEndpoint) => {
                format!("has its public endpoint {}; declared {}", on_or_off(&self.declared), on_or_off(&self.live))
            }
            _ if redacted => format!("has a different {}, whose value is not shown", attribute.label()),
            _ => self.value_summary(),
        };
        let code =
            sources.code.filter(|_| self.by != DeclaredBy::Expectation).and_then(|code| code.location(attribute));
        Difference {
            attribute,
            declared_json: render(&self.declared),
            live_json: render(&self.live),
            declared_by: self.by,
            code: code.cloned(),
            state_agrees,
            redacted,
            gained,
            lost,
            severity: self.severity,
            summary,
            keys: self.change.keys().into_iter().map(Into::into).collect(),
            declared: self.declared,
            live: self.live,
        }
    }

    fn value_summary(&self) -> String {
        let spell = |value: &Value| match (self.attribute.form, in_words(&self.attribute.render(value))) {
            (Form::Flag | Form::Presence, _) => on_or_off(value).to_owned(),
            (_, words) if words.is_empty() => "unset".to_owned(),
            (_, words) => words,
        };
        let weaker = if self.weaker && self.severity < Severity::Critical { ", which is safer" } else { "" };
        format!("has {} {}; declared {}{weaker}", self.attribute.label(), spell(&self.live), spell(&self.declared))
    }

    fn members_summary(&self, gained: &[String], lost: &[String]) -> String {
        // Only a secret's keys can be on both sides.
        let lost_keys: BTreeSet<&String> = lost.iter().collect();
        let (changed, added): (BTreeSet<_>, BTreeSet<_>) = gained.iter().partition(|key| lost_keys.contains(key));
        let removed = &lost_keys - &changed;
        let parts = [("gained", added), ("lost", removed), ("changed", changed)];
        let parts = parts.into_iter().filter(|(_, members)| !members.is_empty());
        let parts: Vec<String> = parts.map(|(verb, members)| format!("{verb} {}", listed(members))).collect();
        format!("has {} in {}", parts.join(" and "), self.attribute.label())
    }
}

fn on_or_off(flag: &Value) -> &'static str {
    if flag.is_zero() { "off" } else { "on" }
}
