//! Terraform's values. Cloning one never copies its elements.

mod collection;
mod compare;
mod number;
mod types;

use std::borrow::Cow;
use std::ops::{BitOr, BitOrAssign};
use std::sync::Arc;

use icu_normalizer::ComposingNormalizerBorrowed;

pub use self::collection::{Entries, Items, MappingKind, SequenceKind};
pub use self::number::Arithmetic;
pub use self::types::{Field, Type, unify};
use super::limits;
use crate::model::code::CodeLocation;

/// An example adds to its value's weight, so a large one is not kept.
const HEAVIEST_EXAMPLE: usize = 32;

/// Why an expression gave no value. No variant ever holds the text of a value.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Terraform would certainly fail too, so `try` and `can` may catch it.
    Invalid(Cow<'static, str>),
    /// Terraform may well have a value, but we cannot tell which.
    Unknown(Arc<str>),
    /// A cycle or a limit, which ends the whole evaluation. The innermost argument adds the place.
    Refused(Box<(String, Option<CodeLocation>)>),
}

impl Fault {
    pub fn invalid(problem: impl Into<Cow<'static, str>>) -> Self {
        Self::Invalid(problem.into())
    }

    pub fn unknown(reason: impl Into<Arc<str>>) -> Self {
        Self::Unknown(reason.into())
    }

    pub fn refused(problem: String) -> Self {
        Self::Refused(Box::new((problem, None)))
    }

    /// Gives a refusal its place, unless it has one.
    #[must_use]
    pub fn at(mut self, place: &CodeLocation) -> Self {
        if let Self::Refused(refusal) = &mut self {
            refusal.1.get_or_insert_with(|| place.clone());
        }
        self
    }

    pub fn too_large() -> Self {
        let (elements, bytes) =
            (limits::VALUE_ELEMENTS, limits::VALUE_ELEMENTS * limits::TEXT_BYTES_PER_ELEMENT);
        Self::refused(format!(
            "a value grows past the limit of {elements} elements or {bytes} bytes of text"
        ))
    }
}

pub type Outcome<T = Value> = Result<T, Fault>;

/// Where a value came from. Marks pass to everything that is computed from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    pub sensitive: bool,
    /// A variable's default, an `optional()` default or the fallback of `lookup` or `try` had a part in it.
    pub from_default: bool,
    /// It stems from an unquoted version such as `1.30`, which as a number is 1.3.
    pub lost_zero: bool,
    /// Within the GKE module: which argument of the call it stems from.
    pub input: Option<u16>,
}

impl Marks {
    pub const FROM_DEFAULT: Self =
        Self { sensitive: false, from_default: true, lost_zero: false, input: None };
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            sensitive: self.sensitive || other.sensitive,
            from_default: self.from_default || other.from_default,
            lost_zero: self.lost_zero || other.lost_zero,
            input: self.input.or(other.input),
        }
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// An instance whose attributes the evaluator works out only when they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    Resource(usize),
    Module(usize),
}

#[derive(Clone, Debug)]
pub enum Data {
    Unknown(Arc<str>),
    Null,
    Bool(bool),
    Number(f64),
    Text(Arc<str>),
    Sequence(SequenceKind, Arc<Items>),
    Mapping(MappingKind, Arc<Entries>),
    Lazy(Handle),
}

#[derive(Clone, Debug)]
pub struct Value {
    pub data: Data,
    pub marks: Marks,
    /// A null, unknown or empty value does not show its type. This is then a value of that type, if one is known.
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
        // Decoding left this in place of bytes whose meaning is lost, so comparing the text would report false drift.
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
    pub fn null() -> Self {
        Data::Null.into()
    }

    pub fn unknown(reason: impl Into<Arc<str>>) -> Self {
        Data::Unknown(reason.into()).into()
    }

    pub fn from_json(json: &serde_json::Value, arrays: SequenceKind) -> Self {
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

    /// Null entries of a mapping are left out, as the provider leaves them out.
    pub fn to_json(&self) -> Outcome<serde_json::Value> {
        Ok(match &self.data {
            Data::Null => serde_json::Value::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) if number.fract() == 0.0 => (*number as i64).into(),
            Data::Number(number) => (*number).into(),
            Data::Text(text) => text.as_ref().into(),
            Data::Sequence(_, items) => items.iter().map(Self::to_json).collect::<Outcome<_>>()?,
            Data::Unknown(_) | Data::Mapping(..) | Data::Lazy(_) => {
                let set = self.entries()?.iter().filter(|(_, value)| !value.is_null());
                serde_json::Value::Object(
                    set.map(|(key, value)| Ok((key.to_string(), value.to_json()?)))
                        .collect::<Outcome<_>>()?,
                )
            }
        })
    }

    #[must_use]
    pub fn marked(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }

    /// The value as the GKE module receives it: whatever it was made from, the caller passed it.
    pub fn passed_as(&self, input: u16) -> Outcome {
        let all = self.all_marks();
        let has_history = all.from_default || all.input.is_some();
        let value = if has_history {
            self.map_elements(|element| element.passed_as(input))?
        } else {
            self.clone()
        };
        Ok(Self { marks: Marks { from_default: false, input: Some(input), ..self.marks }, ..value })
    }

    /// A value that shows this one's type: itself, or its example.
    pub fn typical(&self) -> &Self {
        self.example.as_deref().unwrap_or(self)
    }

    /// Gives it an example of its type, if it needs one.
    #[must_use]
    fn like(mut self, example: impl FnOnce() -> Self) -> Self {
        let is_empty = match &self.data {
            Data::Sequence(SequenceKind::Tuple, _)
            | Data::Mapping(MappingKind::Object | MappingKind::Partial, _) => false,
            Data::Null | Data::Unknown(_) => true,
            _ => self.width() == 0,
        };
        if is_empty {
            let is_useful =
                |example: &Self| !example.is_null() && example.weight() <= HEAVIEST_EXAMPLE;
            self.example = Some(example()).filter(is_useful).map(Arc::new).or(self.example);
        }
        self
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self.data, Data::Sequence(..))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self.data, Data::Bool(_) | Data::Number(_) | Data::Text(_))
    }

    /// The fault for a value that is not what an operation needs.
    pub fn mismatch(&self, expected: &str) -> Fault {
        match &self.data {
            Data::Unknown(reason) => Fault::Unknown(reason.clone()),
            Data::Lazy(_) | Data::Mapping(MappingKind::Partial, _) => Fault::unknown(
                "it uses the whole of a resource or module that is only partly known",
            ),
            _ => Fault::invalid(format!("{expected} is required")),
        }
    }

    /// Fails if the value itself is unknown; its elements may be.
    pub fn known(&self) -> Outcome<&Self> {
        match &self.data {
            Data::Unknown(reason) => Err(Fault::Unknown(reason.clone())),
            _ => Ok(self),
        }
    }

    pub fn text(&self) -> Outcome<Arc<str>> {
        match &self.data {
            Data::Text(text) => Ok(text.clone()),
            Data::Number(number) => Ok(number.to_string().into()),
            Data::Bool(flag) => Ok(flag.to_string().into()),
            _ => Err(self.mismatch("a string")),
        }
    }

    pub fn flag(&self) -> Outcome<bool> {
        match &self.data {
            Data::Bool(flag) => Ok(*flag),
            Data::Text(text) if matches!(&**text, "true" | "1") => Ok(true),
            Data::Text(text) if matches!(&**text, "false" | "0") => Ok(false),
            _ => Err(self.mismatch("a bool")),
        }
    }
}

/// Refuses text of this length before it is built.
pub fn check_text_length(bytes: usize) -> Outcome<()> {
    if bytes / limits::TEXT_BYTES_PER_ELEMENT > limits::VALUE_ELEMENTS {
        Err(Fault::too_large())
    } else {
        Ok(())
    }
}
