//! What a reference to an attribute of a resource or data source gives.
//!
//! The state has the value. But a refresh copies hand edits into state, so where the code sets the
//! attribute to something else, the code wins, as it does in a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::arguments::{ArgumentContent, EvaluatedBody};
use super::evaluator::{Evaluator, ValueSlot};
use super::scope::ResourceId;
use crate::hcl::{
    self, Block, Data, EvalResult, MappingKind, ObjectField, SequenceKind, Type, Value,
};
use crate::terraform::code::evaluation::IgnoreChanges;
use crate::terraform::state::Instance;

/// Matching blocks in any order is quadratic, so more than these must be in the state's order.
const MOST_REORDERED: usize = 100;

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

pub(super) fn read_attribute(instance: &Instance, name: &str) -> Option<Value> {
    let json: serde_json::Value =
        serde_json::from_str(raw_attributes(instance).get(name)?.get()).ok()?;
    // An attribute of any type, such as a remote state's outputs, is stored with its type.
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
    Some(value.sensitive_if(marked || is_secret_by_name(&instance.resource_type, name)))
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
                .map(|(name, kind)| ObjectField {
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
    pub(super) fn attribute_names(&self, id: ResourceId) -> (Vec<Arc<str>>, bool) {
        let instance = &self.resources[id];
        let Some(recorded) = instance.recorded else {
            let in_code = instance.block.body.attributes.iter().map(|it| it.name.clone());
            return (in_code.collect(), false);
        };
        let in_state = raw_attributes(recorded).into_keys().map(Arc::from);
        (in_state.collect(), recorded.attributes.is_some())
    }

    pub(super) fn resource_attribute(&mut self, id: ResourceId, name: &str) -> EvalResult {
        let recorded = self.recorded_attribute(id, name);
        let Some(name) = self.deciding_argument(id, name) else {
            return Ok(recorded.unwrap_or_else(|| self.not_in_state(id, name)));
        };
        hcl::once(self, ValueSlot::Attribute(id, name), |this| {
            let block = this.resources[id].block;
            let mut frame = this.resources[id].context.frame();
            let body = this.part_of_body(&block.body, &mut frame, &|other| other == name)?;
            let value = reconcile(&body[name].content, recorded);
            Ok(value.unwrap_or_else(|| this.not_in_state(id, name)))
        })
    }

    /// The argument or kind of block called `name`, if the code sets it and a plan would apply it.
    fn deciding_argument(&self, id: ResourceId, name: &str) -> Option<&'a str> {
        let block = self.resources[id].block;
        let is_ignored = match &block.ignore_changes {
            IgnoreChanges::All => true,
            IgnoreChanges::Paths(paths) => {
                paths.iter().any(|path| path.first().is_some_and(|first| first == name))
            }
        };
        if block.is_data || (is_ignored && self.resources[id].recorded.is_some()) {
            return None;
        }
        let arguments = block.body.attributes.iter().map(|attribute| &attribute.name);
        let blocks = block.body.blocks.iter().map(Block::generated_kind);
        arguments.chain(blocks).map(|set| &**set).find(|set| *set == name)
    }

    fn not_in_state(&self, id: ResourceId, name: &str) -> Value {
        let address = self.resource_address(id);
        Value::unknown(format!("it reads an attribute of {address} that is not in the state"))
            .sensitive_if(is_secret_by_name(&self.resources[id].block.kind, name))
    }

    fn recorded_attribute(&mut self, id: ResourceId, name: &str) -> Option<Value> {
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
fn reconcile(written: &ArgumentContent, recorded: Option<Value>) -> Option<Value> {
    let recorded_marks = recorded.as_ref().map(|recorded| recorded.marks).unwrap_or_default();
    let value = match (written, recorded) {
        // To the provider, an empty string is not set.
        (ArgumentContent::Value(value), recorded)
            if value.is_null() || value.text().is_ok_and(|text| text.is_empty()) =>
        {
            recorded?.marked(value.marks)
        }
        (ArgumentContent::Value(value), Some(recorded))
            if value.why_unknown().is_some() || agrees(value, &recorded) =>
        {
            recorded.marked(value.all_marks())
        }
        (ArgumentContent::Value(value), recorded) => recorded
            .as_ref()
            .and_then(Type::of_primitive)
            .unwrap_or(Type::Any)
            .convert(value)
            .ok()?,
        (ArgumentContent::Blocks(blocks, _), recorded) if blocks.is_empty() => recorded?,
        (ArgumentContent::Blocks(blocks, marks), recorded) => {
            let items = recorded.as_ref().and_then(|recorded| recorded.items().ok());
            let held: &[Value] = items.map_or(&[], |items| items);
            // Several blocks may be a set, which the state holds in another order.
            let only_held = held.first().filter(|_| blocks.len() == 1 && held.len() == 1);
            let reconciled = blocks.iter().map(|block| reconcile_block(block, only_held));
            let reconciled = Value::list(reconciled).marked(*marks);
            match &recorded {
                // The state also knows the blocks' computed attributes.
                Some(recorded) if blocks.len() > 1 && holds_same_blocks(&reconciled, held) => {
                    recorded.clone().marked(reconciled.all_marks())
                }
                _ => reconciled,
            }
        }
    };
    Some(value.marked(recorded_marks))
}

fn reconcile_block(written: &EvaluatedBody, held: Option<&Value>) -> Value {
    let mut entries = Vec::new();
    if let Some(Ok(held)) = held.map(Value::entries) {
        entries.extend_from_slice(held);
    }
    for (name, argument) in written {
        let recorded = held.and_then(|held| held.entry(name).ok()?);
        if let Some(value) = reconcile(&argument.content, recorded) {
            entries.push((Arc::from(*name), value));
        }
    }
    let kind = if held.is_some() { MappingKind::Object } else { MappingKind::Partial };
    Value::mapping(kind, entries)
}

/// Whether the state holds just these blocks, in any order.
fn holds_same_blocks(written: &Value, held: &[Value]) -> bool {
    let Ok(written) = written.items() else { return false };
    if written.len() != held.len() {
        return false;
    }
    if written.iter().zip(held).all(|(written, held)| block_agrees(written, held)) {
        return true;
    }
    written.len() <= MOST_REORDERED
        && written.iter().all(|written| held.iter().any(|held| block_agrees(written, held)))
}

fn block_agrees(written: &Value, held: &Value) -> bool {
    let Data::Mapping(_, entries) = &written.data else { return false };
    entries.iter().all(|(name, value)| {
        value.why_unknown().is_some()
            || held.entry(name).ok().flatten().is_some_and(|held| agrees(value, &held))
    })
}

/// Whether the state holds the same thing, perhaps as the provider spells it: a link for a name, a
/// range for a size such as `/14`, another case or another order.
fn agrees(written: &Value, recorded: &Value) -> bool {
    let spelling = |value: &Value| {
        let text = value.text().ok()?.to_lowercase();
        Some(text.find("projects/").map_or(text.clone(), |start| text[start..].to_owned()))
    };
    if let (Ok(written), Ok(recorded)) = (written.items(), recorded.items()) {
        let sorted = |items: &[Value]| items.iter().map(spelling).collect::<Option<BTreeSet<_>>>();
        return sorted(written).is_some_and(|written| Some(written) == sorted(recorded));
    }
    let ends_with_part = |whole: &str, end: &str| {
        whole.strip_suffix(end.trim_start_matches('/')).is_some_and(|it| it.ends_with('/'))
    };
    spelling(written)
        .zip(spelling(recorded))
        .is_some_and(|(a, b)| a == b || ends_with_part(&a, &b) || ends_with_part(&b, &a))
}
