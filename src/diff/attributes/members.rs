//! What a set, a map or a repeated block gained and lost, and which of that is GKE's own doing.

use std::collections::BTreeSet;

use compact_str::CompactString;
use serde_json::Value as Json;

use super::likeness::pair_up;
use crate::catalog::{Attribute, Form, Special};
use crate::model::{AddressSet, Value};

/// One member of a collection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    /// A map's key, a record's first field, or a set's member. Empty for addresses and ports.
    pub key: CompactString,
    /// The whole member in words, with its value.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct MemberChange {
    pub gained: Vec<Member>,
    pub lost: Vec<Member>,
}

impl MemberChange {
    /// Empty for an attribute that is no collection.
    pub(crate) fn between(attribute: &Attribute, declared: &Value, live: &Value) -> Self {
        match attribute.form {
            Form::Set(_) | Form::Records => {
                let pairing = pair_up(attribute, declared.members(), live.members());
                let spell = |values: Vec<&Value>| {
                    values.into_iter().map(|value| member(attribute, value)).collect()
                };
                Self { gained: spell(pairing.gained), lost: spell(pairing.lost) }
            }
            Form::Map => Self::each_way(declared, live, entries_beyond),
            Form::Addresses => Self::of_addresses(declared.as_addresses(), live.as_addresses()),
            Form::Traffic => Self::each_way(declared, live, |ours, theirs| {
                keyless(ours.as_traffic().entries_beyond(theirs.as_traffic()))
            }),
            _ => Self::default(),
        }
    }

    pub(crate) fn of_addresses(declared: &AddressSet, live: &AddressSet) -> Self {
        Self::each_way(declared, live, |ours, theirs| keyless(ours.without(theirs).cidrs()))
    }

    fn each_way<T>(declared: &T, live: &T, beyond: impl Fn(&T, &T) -> Vec<Member>) -> Self {
        Self { gained: beyond(live, declared), lost: beyond(declared, live) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.gained.is_empty() && self.lost.is_empty()
    }

    pub(crate) fn keys(&self) -> BTreeSet<&str> {
        self.gained.iter().chain(&self.lost).map(|member| member.key.as_str()).collect()
    }

    /// Takes out what GKE added. GKE also rewrites and removes its own labels and ranges, so
    /// those go too, unless the code or an expectation has `chosen` them.
    pub(crate) fn without_gkes(mut self, attribute: &Attribute, chosen: &BTreeSet<&str>) -> Self {
        let Some(is_gkes) = attribute.added_by_gke else { return self };
        let is_label = attribute.form == Form::Map && !attribute.secret;
        if is_label || attribute.special == Some(Special::SharedWithGke) {
            self.lost.retain(|member| !is_gkes(&member.key) || chosen.contains(&*member.key));
        }
        let replaced: BTreeSet<&str> = self.lost.iter().map(|member| &*member.key).collect();
        self.gained.retain(|member| !is_gkes(&member.key) || replaced.contains(&*member.key));
        self
    }
}

fn entries_beyond(ours: &Value, theirs: &Value) -> Vec<Member> {
    let entries = ours.entries().iter();
    let beyond = entries.filter(|entry| theirs.entries().binary_search(entry).is_err());
    beyond.map(|(key, value)| Member { key: key.clone(), text: format!("{key}={value}") }).collect()
}

fn keyless(texts: Vec<String>) -> Vec<Member> {
    texts.into_iter().map(|text| Member { key: CompactString::default(), text }).collect()
}

fn member(attribute: &Attribute, value: &Value) -> Member {
    let key = value.member_key();
    let text = match attribute.spell_member {
        Some(spell) => spell(value),
        None if attribute.form == Form::Records => record_in_words(attribute, value),
        None => key.to_owned(),
    };
    Member { key: key.into(), text }
}

/// A record as `KEY (field value, field value)`.
fn record_in_words(attribute: &Attribute, record: &Value) -> String {
    let key = record.member_key();
    let mut fields = attribute.render(record);
    if !key.is_empty()
        && let Some(fields) = fields.as_object_mut()
        && let Some((key_field, _)) = record.fields().first()
    {
        fields.remove(*key_field);
    }
    match (key, in_words(&fields)) {
        (key, rest) if rest.is_empty() => key.to_owned(),
        ("", rest) => rest,
        (key, rest) => format!("{key} ({rest})"),
    }
}

/// Rendered JSON without its quotes and braces.
pub(crate) fn in_words(json: &Json) -> String {
    match json {
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(" + "),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name} {}", in_words(value)));
            fields.collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// `own`, and whatever `base` has under other keys.
pub(super) fn overlay(own: &Value, base: &Value) -> Value {
    if !own.entries().is_empty() || !base.entries().is_empty() {
        return Value::map([own.entries(), base.entries()].concat());
    }
    Value::set([own.members(), base.without_keys_of(own).members()].concat())
}
