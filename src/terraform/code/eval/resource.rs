//! What a reference to an attribute of a resource or data source gives.
//!
//! The state has the value. But a refresh copies hand edits into state, so where the code sets the attribute to
//! something else, the code wins, as it does in a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::arguments::Content;
use super::{Evaluator, Frame, Slot};
use crate::terraform::code::value::{
    Data, Field, MappingKind, Marks, Outcome, SequenceKind, Type, Value,
};
use crate::terraform::code::{IgnoreChanges, address};
use crate::terraform::state::Instance;

fn raw_attributes<'a>(instance: &Instance<'a>) -> BTreeMap<String, &'a RawValue> {
    instance.attributes.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

/// Older states do not mark what the provider's schema calls sensitive.
fn is_secret_by_name(resource_type: &str, attribute: &str) -> bool {
    resource_type.starts_with("vault_")
        || matches!(
            (resource_type, attribute),
            ("random_password", "result") | ("tfe_outputs", "values")
        )
        || (resource_type.contains("secret") && attribute.contains("data"))
        || ["master_auth", "password", "plaintext", "private_key", "token"]
            .iter()
            .any(|word| attribute.contains(word))
}

fn read_attribute(instance: &Instance, name: &str) -> Option<Value> {
    let json: serde_json::Value =
        serde_json::from_str(raw_attributes(instance).get(name)?.get()).ok()?;
    // An attribute that may have any type, such as a remote state's outputs, is stored together with that type.
    let value =
        match (json.as_object().map(serde_json::Map::len), json.get("value"), json.get("type")) {
            (Some(2), Some(value), Some(kind))
                if kind.is_array() || instance.resource_type.starts_with("terraform_") =>
            {
                stored_type(kind).convert(&value.into()).ok()?
            }
            _ => Value::from_json(&json, SequenceKind::List),
        };
    let marked =
        instance.sensitive.iter().any(|path| path.first().is_none_or(|first| first == name));
    let sensitive = marked || is_secret_by_name(&instance.resource_type, name);
    Some(value.marked(Marks { sensitive, ..Marks::default() }))
}

/// A type as the state writes it, as far as JSON alone does not tell it.
fn stored_type(json: &serde_json::Value) -> Type {
    let element = || Box::new(stored_type(&json[1]));
    match (json[0].as_str(), json[1].as_object()) {
        (Some("list"), _) => Type::List(element()),
        (Some("set"), _) => Type::Set(element()),
        (Some("map"), _) => Type::Map(element()),
        (Some("object"), Some(fields)) => Type::Object(
            fields
                .iter()
                .map(|(name, kind)| Field {
                    name: name.as_str().into(),
                    kind: stored_type(kind),
                    default: None,
                })
                .collect(),
        ),
        _ => Type::Any,
    }
}

impl<'a> Evaluator<'a> {
    /// The names of the attributes that an instance is known to have, and whether those are all.
    pub(super) fn attribute_names(&self, instance: usize) -> (Vec<Arc<str>>, bool) {
        let instance = &self.resources[instance];
        match instance.recorded {
            Some(recorded) => (
                raw_attributes(recorded).into_keys().map(Arc::from).collect(),
                recorded.attributes.is_some(),
            ),
            None => (
                instance.resource.body.attributes.iter().map(|it| it.name.clone()).collect(),
                false,
            ),
        }
    }

    pub(super) fn resource_attribute(&mut self, id: usize, name: &str) -> Outcome {
        let resource = self.resources[id].resource;
        let recorded = self.recorded_attribute(id, name);
        let ignored = match &resource.ignore_changes {
            IgnoreChanges::All => true,
            IgnoreChanges::Paths(paths) => {
                paths.iter().any(|path| path.first().is_some_and(|first| first == name))
            }
        };
        let code_has_a_say =
            !resource.is_data && (!ignored || self.resources[id].recorded.is_none());
        let attributes = resource.body.attributes.iter().map(|attribute| &attribute.name);
        let set = attributes
            .chain(resource.body.blocks.iter().map(|block| block.makes()))
            .find(|set| &***set == name);
        let absent = |this: &Self| {
            let instance = &this.resources[id];
            let address = address::join(
                &this.scopes[instance.scope].address,
                &resource.address,
                instance.each.key.as_ref(),
            );
            Value::unknown(format!("it reads an attribute of {address} that is not in the state"))
        };
        let Some(name) = set.filter(|_| code_has_a_say) else {
            return Ok(recorded.unwrap_or_else(|| absent(self)));
        };
        self.once(Slot::Attribute(id, name), |this| {
            let mut frame = Frame::new(this.resources[id].scope, this.resources[id].each.clone());
            let arguments =
                this.arguments(&resource.body, &mut frame, &|other| other == &**name)?;
            Ok(reconcile(&arguments[&**name].content, recorded).unwrap_or_else(|| absent(this)))
        })
    }

    fn recorded_attribute(&mut self, id: usize, name: &str) -> Option<Value> {
        let instance = &mut self.resources[id];
        let recorded = instance.recorded?;
        if let Some(value) = instance.read.get(name) {
            return value.clone();
        }
        let value = read_attribute(recorded, name);
        instance.read.insert(name.to_owned(), value.clone());
        value
    }
}

/// The value that a plan would give, from what the code sets and what the state holds.
fn reconcile(written: &Content, recorded: Option<Value>) -> Option<Value> {
    let recorded_marks = recorded.as_ref().map(|recorded| recorded.marks).unwrap_or_default();
    let value = match (written, recorded) {
        // To the provider, an empty string is not set.
        (Content::Value(value), recorded)
            if value.is_null() || value.text().is_ok_and(|text| text.is_empty()) =>
        {
            recorded?.marked(value.marks)
        }
        (Content::Value(value), Some(recorded))
            if value.why_unknown().is_some() || agrees(value, &recorded) =>
        {
            recorded.marked(value.all_marks())
        }
        (Content::Value(value), recorded) => recorded
            .as_ref()
            .and_then(Type::of_primitive)
            .unwrap_or(Type::Any)
            .convert(value)
            .ok()?,
        (Content::Blocks(blocks, _), recorded) if blocks.is_empty() => recorded?,
        (Content::Blocks(blocks, marks), recorded) => {
            let held = recorded
                .as_ref()
                .and_then(|recorded| recorded.items().ok())
                .map_or(&[][..], |items| items);
            let reconciled = blocks.iter().enumerate().map(|(position, block)| {
                // Several blocks may be a set, which the state holds in another order.
                let held = held.get(position).filter(|_| blocks.len() == 1 && held.len() == 1);
                let entries =
                    held.and_then(|held| held.entries().ok()).map_or(&[][..], |entries| entries);
                let set = block.iter().filter_map(|(name, argument)| {
                    let held = held.and_then(|held| held.entry(name).ok()?);
                    Some((Arc::from(*name), reconcile(&argument.content, held)?))
                });
                let kind = if held.is_some() { MappingKind::Object } else { MappingKind::Partial };
                Value::mapping(kind, entries.iter().cloned().chain(set))
            });
            let reconciled = Value::list(reconciled).marked(*marks);
            match &recorded {
                Some(recorded) if blocks.len() > 1 && covers(&reconciled, held) => {
                    recorded.clone().marked(reconciled.all_marks())
                }
                _ => reconciled,
            }
        }
    };
    Some(value.marked(recorded_marks))
}

/// Whether the state holds just these blocks, in any order. It then also knows their computed attributes.
fn covers(written: &Value, held: &[Value]) -> bool {
    let matches = |written: &Value, held: &Value| {
        let Data::Mapping(_, entries) = &written.data else { return false };
        entries.iter().all(|(name, value)| {
            value.why_unknown().is_some()
                || held.entry(name).ok().flatten().is_some_and(|held| agrees(value, &held))
        })
    };
    let Ok(written) = written.items() else { return false };
    let in_place = |(written, held)| matches(written, held);
    written.len() == held.len()
        && (written.iter().zip(held).all(in_place)
            || written.len() <= MOST_REORDERED
                && written.iter().all(|written| held.iter().any(|held| matches(written, held))))
}

/// Matching blocks in any order is quadratic.
const MOST_REORDERED: usize = 100;

/// Whether the state holds the same thing, perhaps as the provider spells it: a link for a name, a range for a
/// size such as `/14`, another case or another order.
fn agrees(written: &Value, recorded: &Value) -> bool {
    let spelling = |value: &Value| {
        let text = value.text().ok()?.to_lowercase();
        Some(text.find("projects/").map_or(text.clone(), |start| text[start..].to_owned()))
    };
    if let (Ok(written), Ok(recorded)) = (written.items(), recorded.items()) {
        let sorted = |items: &[Value]| items.iter().map(spelling).collect::<Option<BTreeSet<_>>>();
        return sorted(written).is_some_and(|written| Some(written) == sorted(recorded));
    }
    let ends = |whole: &str, end: &str| {
        whole.strip_suffix(end.trim_start_matches('/')).is_some_and(|it| it.ends_with('/'))
    };
    spelling(written)
        .zip(spelling(recorded))
        .is_some_and(|(a, b)| a == b || ends(&a, &b) || ends(&b, &a))
}
