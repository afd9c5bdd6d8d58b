//! A state document, indexed but not parsed: an instance's attributes stay raw until needed.

mod format4;
mod nesting;
mod shown;

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::error::Category;
use serde_json::value::RawValue;

/// Why a document is not a readable state. No variant quotes the document, which holds secrets.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum StateError {
    #[error("the file is empty")]
    Empty,
    #[error("the JSON stops short at line {line}")]
    Truncated { line: usize },
    #[error("this is not valid JSON at line {line}, column {column}")]
    NotJson { line: usize, column: usize },
    #[error("this is not laid out as a Terraform state at line {line}, column {column}")]
    Malformed { line: usize, column: usize },
    #[error("the JSON is nested past the limit of {} levels", nesting::LIMIT)]
    TooDeep,
    #[error("it was saved in another encoding than UTF-8, so some of its text is lost")]
    NotUtf8,
    #[error("this JSON is not a Terraform state")]
    NotAState,
    #[error("this is state format {0}, from Terraform 0.11 or earlier")]
    OldFormat(u64),
    #[error("this is state format {0}, and only format 4 is known")]
    NewFormat(u64),
    #[error("the state is encrypted, but not in the way that OpenTofu does it")]
    Encrypted,
    #[error("this is a plan file, not a state")]
    Plan,
    #[error("this holds a backend's settings, not a state")]
    BackendSettings,
}

impl StateError {
    pub(crate) fn fix(&self) -> &'static str {
        match self {
            Self::Empty => {
                "if the state has moved to another backend, delete this file; otherwise restore it"
            }
            Self::NotJson { line: 1, column: 1 }
            | Self::NotAState
            | Self::Plan
            | Self::BackendSettings => {
                "give the state itself: its backend's URL, or the output of `terraform state pull`"
            }
            Self::Truncated { .. } | Self::NotJson { .. } | Self::Malformed { .. } => {
                "fetch it again with `terraform state pull`, or restore it from the backend's \
                 history"
            }
            Self::NotUtf8 => "save it as UTF-8, or fetch it again with `terraform state pull`",
            Self::TooDeep => {
                "check that this is a state, and flatten the value or the modules that go so deep"
            }
            Self::OldFormat(_) => {
                "run `terraform refresh` with Terraform 0.12 or later, which rewrites it as \
                 format 4"
            }
            Self::NewFormat(_) => {
                "give the output of `terraform show -json` instead, or upgrade gke-drift"
            }
            Self::Encrypted => {
                "save the output of `tofu state pull`, and name that file as the state"
            }
        }
    }
}

impl From<serde_json::Error> for StateError {
    fn from(error: serde_json::Error) -> Self {
        let (line, column) = (error.line(), error.column());
        match error.classify() {
            Category::Eof => Self::Truncated { line },
            Category::Data => Self::Malformed { line, column },
            Category::Syntax | Category::Io => Self::NotJson { line, column },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    Managed,
    /// A data source, which owns nothing.
    Data,
}

/// An instance's `count` index or `for_each` key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(untagged)]
pub(crate) enum Key {
    Index(u64),
    Name(String),
}

/// Writes the key as it appears at the end of an address: `[0]` or `["blue"]`.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => {
                write!(
                    f,
                    "[{}]",
                    serde_json::Value::from(name.replace("${", "$${").replace("%{", "%%{"))
                )
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Current,
    /// To be replaced at the next apply; its attributes may be incomplete.
    Tainted,
    /// The old object of a create-before-destroy.
    Deposed,
}

#[derive(Debug)]
pub(crate) struct Instance<'a> {
    /// Such as `module.env["a"].module.gke`; empty at the root.
    pub module: Cow<'a, str>,
    pub mode: Mode,
    pub resource_type: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub key: Option<Key>,
    pub status: Status,
    /// Absent when the instance is still in the flat form of Terraform 0.11.
    pub attributes: Option<&'a RawValue>,
    /// The paths marked sensitive: attribute names and map keys, without list indexes.
    pub sensitive: Vec<Vec<String>>,
}

impl Instance<'_> {
    pub(crate) fn address(&self) -> String {
        let dot = if self.module.is_empty() { "" } else { "." };
        let mode = if self.mode == Mode::Data { "data." } else { "" };
        let key = self.key.as_ref().map(Key::to_string).unwrap_or_default();
        [&self.module, dot, mode, &self.resource_type, ".", &self.name, &key].concat()
    }
}

/// State format 4, or the output of `terraform show -json`.
#[derive(Debug, Default)]
pub(crate) struct StateDocument<'a> {
    lineage: String,
    instances: Vec<Instance<'a>>,
    outputs: Option<&'a RawValue>,
}

/// The top-level keys that tell the kinds of document apart.
#[derive(Deserialize)]
struct Envelope<'a> {
    version: Option<u64>,
    lineage: Option<String>,
    #[serde(borrow)]
    resources: Option<Vec<format4::Resource<'a>>>,
    #[serde(borrow)]
    outputs: Option<&'a RawValue>,
    format_version: Option<IgnoredAny>,
    #[serde(borrow)]
    values: Option<shown::Values<'a>>,
    planned_values: Option<IgnoredAny>,
    encrypted_data: Option<IgnoredAny>,
    backend: Option<IgnoredAny>,
}

impl<'a> StateDocument<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, StateError> {
        if text.trim_start().is_empty() {
            return Err(StateError::Empty);
        }
        // A saved plan is a zip archive.
        if text.starts_with("PK\x03\x04") {
            return Err(StateError::Plan);
        }
        let mut envelope: Envelope = serde_json::from_str(text).map_err(|error| {
            // serde_json reports its own limit on nesting as a mistake of syntax.
            if error.is_syntax() && nesting::is_too_deep(text) {
                StateError::TooDeep
            } else {
                error.into()
            }
        })?;
        let outputs = envelope.outputs.or_else(|| envelope.values.as_ref()?.outputs);
        if outputs.is_some_and(|outputs| nesting::is_too_deep(outputs.get())) {
            return Err(StateError::TooDeep);
        }
        let lineage = envelope.lineage.take().unwrap_or_default();
        let instances = match envelope {
            Envelope { encrypted_data: Some(_), .. } => return Err(StateError::Encrypted),
            Envelope { planned_values: Some(_), .. } => return Err(StateError::Plan),
            Envelope { backend: Some(_), .. } => return Err(StateError::BackendSettings),
            Envelope { version: Some(format @ ..4), .. } => {
                return Err(StateError::OldFormat(format));
            }
            Envelope { version: Some(format @ 5..), .. } => {
                return Err(StateError::NewFormat(format));
            }
            Envelope { version: Some(4), resources: Some(resources), .. } => {
                format4::instances(resources)
            }
            Envelope { format_version: Some(_), values, .. } => {
                values.map(shown::instances).unwrap_or_default()
            }
            Envelope { .. } => return Err(StateError::NotAState),
        };
        Ok(Self { lineage, instances, outputs })
    }

    /// Terraform's identity for the state. `terraform show -json` leaves it out.
    pub(crate) fn lineage(&self) -> &str {
        &self.lineage
    }

    /// The root's outputs by name, each with its `value`, `type` and `sensitive`.
    pub(crate) fn outputs(&self) -> Option<&'a RawValue> {
        self.outputs
    }

    pub(crate) fn instances(&self) -> &[Instance<'a>] {
        &self.instances
    }
}

#[cfg(test)]
mod tests;
