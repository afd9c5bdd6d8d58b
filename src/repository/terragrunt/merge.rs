//! How Terragrunt merges values.

use crate::hcl::{Data, EvalResult, MappingKind, SequenceKind, Value};
use crate::terraform::code::NamedValues;

/// How an included file is merged under all that is stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Strategy {
    Shallow,
    Deep,
    NoMerge,
}

pub(super) fn merge(weak: NamedValues, strong: NamedValues, strategy: Strategy) -> NamedValues {
    let both = |weak: &Value, strong: &Value| match strategy {
        Strategy::Deep => deep_merge(weak, strong, Lists::Concatenate),
        Strategy::Shallow | Strategy::NoMerge => strong.clone(),
    };
    let mut merged = NamedValues::default();
    for name in weak.known.keys().chain(strong.known.keys()) {
        let value = match (weak.get(name), strong.get(name)) {
            (Some(weak), Some(strong)) if is_unknown(strong) => covering(strong, weak),
            (Some(weak), Some(strong)) => both(weak, strong),
            (weak, strong) => strong.or(weak).cloned().unwrap_or_else(Value::null),
        };
        merged.known.insert(name.clone(), value);
    }
    merged.rest = match (weak.rest, strong.rest) {
        (Some(weak), Some(strong)) => Some(covering(&strong, &weak)),
        (weak, strong) => strong.or(weak),
    };
    merged
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lists {
    Concatenate,
    Replace,
}

/// Maps are merged key by key. Anything else that is stronger wins, even `null`.
pub(super) fn deep_merge(weak: &Value, strong: &Value, lists: Lists) -> Value {
    let marks = weak.marks | strong.marks;
    match (&weak.data, &strong.data) {
        _ if is_unknown(strong) => covering(strong, weak),
        (_, Data::Sequence(..)) if lists == Lists::Replace => strong.clone(),
        (_, Data::Sequence(..) | Data::Mapping(..)) if is_unknown(weak) => covering(weak, strong),
        (Data::Mapping(_, under), Data::Mapping(_, over)) => {
            let merged = over.iter().map(|(key, strong)| match under.find(key) {
                Some(weak) => (key.clone(), deep_merge(weak, strong, lists)),
                None => (key.clone(), strong.clone()),
            });
            Value::object(under.iter().cloned().chain(merged)).marked(marks)
        }
        (Data::Sequence(_, first), Data::Sequence(_, last)) => {
            Value::tuple(first.iter().chain(last.iter()).cloned()).marked(marks)
        }
        _ => strong.clone(),
    }
}

fn is_unknown(value: &Value) -> bool {
    matches!(value.data, Data::Unknown(_) | Data::Mapping(MappingKind::Partial, _))
}

/// An unknown that may turn out to hold `other`, and so is as sensitive as that.
pub(super) fn covering(unknown: &Value, other: &Value) -> Value {
    let reason = unknown.why_unknown().unwrap_or_default();
    Value::unknown(reason).marked(unknown.all_marks() | other.all_marks())
}

/// Terragrunt hands values on as JSON, which has no sets, lists or maps.
pub(super) fn through_json(value: &Value) -> EvalResult {
    // Each unit may read one large value of a shared file, so that is not copied for nothing.
    if is_json(value) {
        return Ok(value.clone());
    }
    let value = value.map_elements(through_json)?;
    let plain = match &value.data {
        Data::Sequence(SequenceKind::List | SequenceKind::Set, items) => {
            Value::tuple(items.iter().cloned())
        }
        Data::Mapping(MappingKind::Map, entries) => Value::object(entries.iter().cloned()),
        _ => return Ok(value),
    };
    Ok(plain.marked(value.marks))
}

fn is_json(value: &Value) -> bool {
    match &value.data {
        Data::Sequence(kind, items) => *kind == SequenceKind::Tuple && items.iter().all(is_json),
        Data::Mapping(kind, entries) => *kind != MappingKind::Map && entries.values().all(is_json),
        _ => true,
    }
}
