//! Values. Cloning one never copies its elements.
//!
//! A value holds collections of values, so the files that define the two import each other.

mod collection;
mod compare;
mod error;
mod marks;
mod number;
mod types;

use std::sync::Arc;

use icu_normalizer::ComposingNormalizerBorrowed;

pub(crate) use self::collection::{Entries, Items, MappingKind, SequenceKind};
pub(crate) use self::error::{EvalError, check_text_length};
pub(crate) use self::marks::Marks;
pub(super) use self::number::{Arithmetic, is_exact_in_binary};
pub(crate) use self::types::{ObjectField, Type, unify};

/// An example adds to its value's weight, so a larger one is not kept.
const HEAVIEST_EXAMPLE: usize = 32;

pub(crate) type EvalResult<T = Value> = Result<T, EvalError>;

/// The host's number for a lazy object, whose members it works out only when they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LazyHandle(pub usize);

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Unknown(Arc<str>),
    Null,
    Bool(bool),
    Number(f64),
    Text(Arc<str>),
    Sequence(SequenceKind, Arc<Items>),
    Mapping(MappingKind, Arc<Entries>),
    Lazy(LazyHandle),
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub data: Data,
    pub marks: Marks,
    /// A null, unknown or empty value does not show its type. This is then a value of that type,
    /// if one is known.
    example: Option<Arc<Value>>,
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        Self { data, marks: Marks::default(), example: None }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Data::Bool(flag).into()
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Value::from_number(count as f64)
    }
}

/// Terraform keeps all text in Unicode's composed form.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        // Decoding puts this character in place of bytes that it cannot read. The text is then not
        // what its author wrote.
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Self::unknown(
                "its text has a character that is not UTF-8; save the file as UTF-8",
            );
        }
        Data::Text(ComposingNormalizerBorrowed::new_nfc().normalize(text).into()).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        Self::from_json(json, SequenceKind::Tuple)
    }
}

impl Value {
    pub(crate) fn null() -> Self {
        Data::Null.into()
    }

    pub(crate) fn unknown(reason: impl Into<Arc<str>>) -> Self {
        Data::Unknown(reason.into()).into()
    }

    /// JSON does not say what kind of sequence an array is, so `arrays` does.
    pub(crate) fn from_json(json: &serde_json::Value, arrays: SequenceKind) -> Self {
        match json {
            serde_json::Value::Null => Self::null(),
            serde_json::Value::Bool(flag) => (*flag).into(),
            serde_json::Value::Number(number) => {
                Self::from_number(number.as_f64().unwrap_or(f64::NAN))
            }
            serde_json::Value::String(text) => text.as_str().into(),
            serde_json::Value::Array(items) => Self::sequence(
                arrays,
                items.iter().map(|item| Self::from_json(item, arrays)).collect(),
            ),
            serde_json::Value::Object(entries) => Self::object(
                entries
                    .iter()
                    .map(|(key, value)| (key.as_str().into(), Self::from_json(value, arrays))),
            ),
        }
    }

    /// The null entries of a mapping are left out, since null means that an entry is not set.
    pub(crate) fn to_json(&self) -> EvalResult<serde_json::Value> {
        Ok(match &self.data {
            Data::Null => serde_json::Value::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) if number.fract() == 0.0 => (*number as i64).into(),
            Data::Number(number) => (*number).into(),
            Data::Text(text) => text.as_ref().into(),
            Data::Sequence(_, items) => {
                items.iter().map(Self::to_json).collect::<EvalResult<_>>()?
            }
            Data::Unknown(_) | Data::Mapping(..) | Data::Lazy(_) => {
                let set = self.entries()?.iter().filter(|(_, value)| !value.is_null());
                serde_json::Value::Object(
                    set.map(|(key, value)| Ok((key.to_string(), value.to_json()?)))
                        .collect::<EvalResult<_>>()?,
                )
            }
        })
    }

    #[must_use]
    pub(crate) fn marked(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }

    #[must_use]
    pub(crate) fn sensitive_if(mut self, sensitive: bool) -> Self {
        self.marks.sensitive |= sensitive;
        self
    }

    /// Marks the value and all within it as the host's input of this number, and forgets which
    /// defaults and other inputs it was made from.
    pub(crate) fn traced_as(&self, input: u16) -> EvalResult {
        let value = self.map_elements(|element| element.traced_as(input))?;
        Ok(Self { marks: Marks { from_default: false, input: Some(input), ..self.marks }, ..value })
    }

    /// A value that shows this one's type: its example, or else itself.
    pub(crate) fn type_example(&self) -> &Self {
        self.example.as_deref().unwrap_or(self)
    }

    /// Gives the value an example of its type, if it does not show its type itself.
    #[must_use]
    fn with_type_example(mut self, example: impl FnOnce() -> Self) -> Self {
        let needs_example = match &self.data {
            Data::Sequence(SequenceKind::Tuple, _)
            | Data::Mapping(MappingKind::Object | MappingKind::Partial, _) => false,
            Data::Null | Data::Unknown(_) => true,
            _ => self.width() == 0,
        };
        if needs_example {
            let example = example();
            if !example.is_null() && example.weight() <= HEAVIEST_EXAMPLE {
                self.example = Some(Arc::new(example));
            }
        }
        self
    }

    pub(crate) fn is_sequence(&self) -> bool {
        matches!(self.data, Data::Sequence(..))
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub(crate) fn is_primitive(&self) -> bool {
        matches!(self.data, Data::Bool(_) | Data::Number(_) | Data::Text(_))
    }

    /// The error for a value that is not what an operation needs.
    pub(crate) fn mismatch(&self, expected: &str) -> EvalError {
        match &self.data {
            Data::Unknown(reason) => EvalError::Unknown(reason.clone()),
            Data::Lazy(_) | Data::Mapping(MappingKind::Partial, _) => {
                EvalError::unknown("it uses the whole of an object that is only partly known")
            }
            _ => EvalError::invalid(format!("{expected} is required")),
        }
    }

    /// Fails if the value itself is unknown; its elements may be.
    pub(crate) fn known(&self) -> EvalResult<&Self> {
        match &self.data {
            Data::Unknown(reason) => Err(EvalError::Unknown(reason.clone())),
            _ => Ok(self),
        }
    }

    pub(crate) fn text(&self) -> EvalResult<Arc<str>> {
        match &self.data {
            Data::Text(text) => Ok(text.clone()),
            Data::Number(number) => Ok(number.to_string().into()),
            Data::Bool(flag) => Ok(flag.to_string().into()),
            _ => Err(self.mismatch("a string")),
        }
    }

    pub(crate) fn flag(&self) -> EvalResult<bool> {
        match &self.data {
            Data::Bool(flag) => Ok(*flag),
            Data::Text(text) if matches!(&**text, "true" | "1") => Ok(true),
            Data::Text(text) if matches!(&**text, "false" | "0") => Ok(false),
            _ => Err(self.mismatch("a bool")),
        }
    }
}
