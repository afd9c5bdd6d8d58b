//! What a set, a map or a repeated block gained and lost, and which of that is GKE's own doing.

use std::collections::BTreeSet;

use compact_str::CompactString;
use serde_json::Value as Json;

use super::likeness::pair_up;
use crate::catalog::{Attribute, Form};
use crate::model::{AddressSet, Value};

/// One member of a collection.
pub struct Member {
    /// A map's key, a record's first field, or else the member itself.
    pub key: CompactString,
    pub spelt: String,
}

impl Member {
    pub fn shown(&self, redacted: bool) -> &str {
        if redacted { &self.key } else { &self.spelt }
    }
}

#[derive(Default)]
pub struct Change {
    pub gained: Vec<Member>,
    pub lost: Vec<Member>,
}

impl Change {
    /// Empty for an attribute that is no collection.
    pub fn between(attribute: &Attribute, declared: &Value, live: &Value) -> Self {
        match attribute.form {
            Form::Set(_) | Form::Records => {
                let pairing = pair_up(attribute, declared.members(), live.members());
                let spell = |members: Vec<&Value>| {
                    members.into_iter().map(|value| member(attribute, value)).collect()
                };
                Self { gained: spell(pairing.gained), lost: spell(pairing.lost) }
            }
            Form::Map => Self::each_way(declared, live, |ours, theirs| {
                let beyond = ours
                    .entries()
                    .iter()
                    .filter(|entry| theirs.entries().binary_search(entry).is_err());
                beyond
                    .map(|(key, value)| Member {
                        key: key.clone(),
                        spelt: format!("{key}={value}"),
                    })
                    .collect()
            }),
            Form::Addresses => Self::of_addresses(declared.as_addresses(), live.as_addresses()),
            Form::Traffic => Self::each_way(declared, live, |ours, theirs| {
                plain(ours.as_traffic().entries_beyond(theirs.as_traffic()))
            }),
            _ => Self::default(),
        }
    }

    pub fn of_addresses(declared: &AddressSet, live: &AddressSet) -> Self {
        Self::each_way(declared, live, |ours, theirs| plain(ours.without(theirs).cidrs()))
    }

    fn each_way<T>(declared: &T, live: &T, beyond: impl Fn(&T, &T) -> Vec<Member>) -> Self {
        Self { gained: beyond(live, declared), lost: beyond(declared, live) }
    }

    pub fn is_empty(&self) -> bool {
        self.gained.is_empty() && self.lost.is_empty()
    }

    pub fn keys(&self) -> BTreeSet<&str> {
        self.gained.iter().chain(&self.lost).map(|member| member.key.as_str()).collect()
    }

    /// Takes out what GKE added. Its own labels it also rewrites and removes, unless somebody `chose` them.
    pub fn set_aside_gkes(&mut self, attribute: &Attribute, chose: impl Fn(&str) -> bool) {
        let Some(is_gkes) = attribute.added_by_gke else { return };
        if attribute.form == Form::Map && !attribute.secret {
            self.lost.retain(|member| !is_gkes(&member.key) || chose(&member.key));
        }
        let replaced: BTreeSet<&str> = self.lost.iter().map(|member| member.key.as_str()).collect();
        self.gained
            .retain(|member| !is_gkes(&member.key) || replaced.contains(member.key.as_str()));
    }
}

fn plain(spellings: Vec<String>) -> Vec<Member> {
    spellings.into_iter().map(|spelt| Member { key: CompactString::default(), spelt }).collect()
}

pub fn key_of(member: &Value) -> &str {
    member.fields().first().map_or(member, |(_, first)| first).as_text()
}

fn member(attribute: &Attribute, value: &Value) -> Member {
    let key = key_of(value);
    let spelt = match attribute.name {
        "taint" => {
            format!("{key}={}:{}", value.field("value").as_text(), value.field("effect").as_text())
        }
        _ if attribute.form == Form::Records => {
            let mut fields = attribute.render(value);
            if let (Some(fields), Some((first, _)), false) =
                (fields.as_object_mut(), value.fields().first(), key.is_empty())
            {
                fields.remove(*first);
            }
            match (key, in_words(&fields)) {
                (key, rest) if rest.is_empty() => key.to_owned(),
                ("", rest) => rest,
                (key, rest) => format!("{key} ({rest})"),
            }
        }
        _ => key.to_owned(),
    };
    Member { key: key.into(), spelt }
}

/// Rendered JSON without its quotes and braces.
pub fn in_words(json: &Json) -> String {
    match json {
        Json::String(text) => text.clone(),
        Json::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(" + "),
        Json::Object(fields) => fields
            .iter()
            .map(|(name, value)| format!("{name} {}", in_words(value)))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    }
}

/// The keys of a map, or of the records of a repeated block.
pub fn keys_in(value: &Value) -> impl Iterator<Item = &str> {
    value.entries().iter().map(|(key, _)| key.as_str()).chain(value.members().iter().map(key_of))
}

/// `own`, and whatever `base` has under other keys.
pub fn overlay(own: &Value, base: &Value) -> Value {
    if !own.entries().is_empty() || !base.entries().is_empty() {
        return Value::map([own.entries(), base.entries()].concat());
    }
    let taken: BTreeSet<&str> = keys_in(own).collect();
    let others = base.members().iter().filter(|member| !taken.contains(key_of(member)));
    Value::set(own.members().iter().chain(others).cloned().collect())
}
