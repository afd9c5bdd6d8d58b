//! The outputs of a unit's state, as the units that depend on it read them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::hcl::{MappingKind, SequenceKind, Value};
use crate::terraform::state::StateDocument;

/// By the `path` of the unit whose state holds them.
pub(crate) type OutputsByUnit = BTreeMap<String, Arc<Outputs>>;

/// The outputs that some code reads. No other is kept, since any may be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WantedOutputs {
    All,
    Named(BTreeSet<Arc<str>>),
}

impl Default for WantedOutputs {
    fn default() -> Self {
        Self::Named(BTreeSet::new())
    }
}

impl WantedOutputs {
    pub(crate) fn extend(&mut self, more: &Self) {
        match (&mut *self, more) {
            (Self::Named(names), Self::Named(more)) => names.extend(more.iter().cloned()),
            _ => *self = Self::All,
        }
    }

    fn includes(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Named(names) => names.contains(name),
        }
    }
}

/// It has no `Debug`, since an output may be a secret.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct Outputs(BTreeMap<Arc<str>, Output>);

#[derive(PartialEq, Eq, Deserialize)]
struct Output {
    /// This is `None` for an output that was not kept.
    value: Option<Json>,
    #[serde(default, rename = "type")]
    kind: Json,
    #[serde(default)]
    sensitive: bool,
}

impl Outputs {
    pub(crate) fn of(state: &StateDocument<'_>, wanted: &WantedOutputs) -> Self {
        let parsed = state.outputs().and_then(|raw| serde_json::from_str(raw.get()).ok());
        let mut outputs: BTreeMap<Arc<str>, Output> = parsed.unwrap_or_default();
        for (name, output) in &mut outputs {
            output.value.take_if(|_| !wanted.includes(name));
        }
        Self(outputs)
    }

    /// Returns `None` if there are none, which Terragrunt takes for a unit that was never applied.
    pub(super) fn to_value(&self) -> Option<Value> {
        let entries = self.0.iter().map(|(name, output)| {
            let value = match &output.value {
                Some(json) => typed(json, &output.kind),
                None => Value::unknown(format!("the output {name} was not read")),
            };
            (name.clone(), value.sensitive_if(output.sensitive))
        });
        (!self.0.is_empty()).then(|| Value::object(entries))
    }
}

/// `kind` is a type as a state spells it, such as `["set", "string"]`.
fn typed(json: &Json, kind: &Json) -> Value {
    let inner = &kind[1];
    match (json, kind[0].as_str()) {
        (Json::Array(items), Some(name @ ("list" | "set"))) => {
            let sequence = if name == "set" { SequenceKind::Set } else { SequenceKind::List };
            Value::sequence(sequence, items.iter().map(|item| typed(item, inner)).collect())
        }
        (Json::Array(items), _) => {
            Value::tuple(items.iter().enumerate().map(|(at, item)| typed(item, &inner[at])))
        }
        (Json::Object(entries), Some("map")) => Value::mapping(
            MappingKind::Map,
            entries.iter().map(|(key, entry)| (key.as_str().into(), typed(entry, inner))),
        ),
        (Json::Object(entries), _) => Value::object(
            entries.iter().map(|(key, entry)| (key.as_str().into(), typed(entry, &inner[key]))),
        ),
        _ => json.into(),
    }
}
