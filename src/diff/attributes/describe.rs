//! Puts a difference into words, leaving out what is secret.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::Difference;
use super::members::{Change, Member, in_words};
use crate::catalog::{self, Attribute, Form, Special};
use crate::model::text::listed;
use crate::model::{DeclaredBy, Severity, Value};
use crate::projection::Attributes;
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
    pub fn describe(
        self,
        sources: &Sources,
        [declared, live]: [&Attributes; 2],
        state_agrees: bool,
    ) -> Difference {
        let attribute = self.attribute;
        // A block that turns a feature on is shown with all that is in it.
        let within = &catalog::attributes(attribute.resource_type)[attribute.slots.clone()];
        let sensitive = within.iter().any(|attribute| sources.is_sensitive(attribute));
        let redacted = sensitive || attribute.secret;
        // Of a secret the keys may be shown; of what Terraform marks sensitive, nothing.
        let spell = |members: &[Member]| -> Vec<String> {
            let shown = members.iter().filter(|_| !sensitive);
            shown.map(|member| member.shown(redacted).to_owned()).collect()
        };
        let (gained, lost) = (spell(&self.change.gained), spell(&self.change.lost));
        let render = |value: &Value, whole: &Attributes| match attribute.form {
            _ if redacted => Json::Null,
            Form::Presence if !value.is_zero() => whole.render_block(attribute),
            _ => attribute.render(value),
        };
        let summary = match attribute.special {
            _ if sensitive && attribute.form != Form::Presence => {
                format!("has a different {}, whose value is sensitive", attribute.label())
            }
            _ if !self.change.is_empty() => self.members_summary(redacted),
            Some(Special::PublicEndpoint) => {
                format!(
                    "has its public endpoint {}; declared {}",
                    on_or_off(&self.declared),
                    on_or_off(&self.live)
                )
            }
            _ if attribute.secret => {
                format!("has a different {}, whose value is not shown", attribute.label())
            }
            _ => self.value_summary(),
        };
        let code = sources
            .code
            .filter(|_| self.by != DeclaredBy::Expectation)
            .and_then(|code| code.location(attribute));
        Difference {
            attribute,
            declared_json: render(&self.declared, declared),
            live_json: render(&self.live, live),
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
        const NOTHING: &str = "empty";
        let spell =
            |value: &Value| match (self.attribute.form, in_words(&self.attribute.render(value))) {
                (Form::Flag | Form::Presence, _) => on_or_off(value).to_owned(),
                (_, words) if words.is_empty() => NOTHING.to_owned(),
                (_, words) => words,
            };
        let weaker =
            if self.weaker && self.severity < Severity::Critical { ", which is safer" } else { "" };
        let (label, declared) = (self.attribute.label(), spell(&self.declared));
        match spell(&self.live) {
            live if live == NOTHING && self.live.is_zero() => {
                format!("has no {label}; declared {declared}{weaker}")
            }
            live => format!("has {label} {live}; declared {declared}{weaker}"),
        }
    }

    fn members_summary(&self, redacted: bool) -> String {
        let Change { gained, lost } = &self.change;
        // A long record or a secret that is on both sides is named once.
        let by_key =
            redacted || (self.attribute.form == Form::Records && self.attribute.name != "taint");
        let [gained_keys, lost_keys] = [gained, lost].map(|members| {
            members.iter().map(|member| member.key.as_str()).collect::<BTreeSet<_>>()
        });
        let changed: Vec<&str> = gained_keys
            .intersection(&lost_keys)
            .copied()
            .filter(|key| by_key && !key.is_empty())
            .collect();
        let [added, removed] = [gained, lost].map(|members| {
            let others = members
                .iter()
                .filter(|member| changed.binary_search(&member.key.as_str()).is_err());
            others.map(|member| member.shown(redacted)).collect::<Vec<_>>()
        });
        let parts = [("gained", added), ("lost", removed), ("changed", changed)];
        let parts = parts.into_iter().filter(|(_, members)| !members.is_empty());
        let parts: Vec<String> =
            parts.map(|(verb, members)| format!("{verb} {}", listed(members))).collect();
        format!("has {} in {}", parts.join(" and "), self.attribute.label())
    }
}

fn on_or_off(flag: &Value) -> &'static str {
    if flag.is_zero() { "off" } else { "on" }
}
