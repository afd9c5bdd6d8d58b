//! Type constraints, and the conversions that happen without being asked for.

use std::mem::discriminant;
use std::sync::Arc;

use super::{Data, EvalError, EvalResult, MappingKind, Marks, SequenceKind, Value};

#[derive(Clone, Debug)]
pub(crate) enum Type {
    Any,
    String,
    Number,
    Bool,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Vec<ObjectField>),
}

#[derive(Clone, Debug)]
pub(crate) struct ObjectField {
    pub name: Arc<str>,
    pub kind: Type,
    /// What stands for a missing or null attribute. `None` if the attribute is required.
    pub default: Option<Value>,
}

impl Type {
    /// The type of a string, number or bool.
    pub(crate) fn of_primitive(value: &Value) -> Option<Self> {
        match value.data {
            Data::Text(_) => Some(Self::String),
            Data::Number(_) => Some(Self::Number),
            Data::Bool(_) => Some(Self::Bool),
            _ => None,
        }
    }

    pub(crate) fn is_primitive(&self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }

    /// Converts a value. A part that cannot be known becomes unknown, and the rest stays known.
    pub(crate) fn convert(&self, value: &Value) -> EvalResult {
        let converted = match self.convert_known(value) {
            Err(EvalError::Unknown(reason)) => Value::unknown(reason),
            converted => converted?,
        };
        Ok(converted.marked(value.marks).with_type_example(|| self.example(value)))
    }

    /// A value of this type. Where that leaves a choice, it follows the type that `value` had.
    fn example(&self, value: &Value) -> Value {
        let inherited = value
            .example
            .as_ref()
            .filter(|_| self.holds_any())
            .and_then(|it| self.convert(it).ok());
        let of = |kind: &Self| kind.example(&Value::null());
        inherited.unwrap_or_else(|| match self {
            Self::Any => Value::null(),
            Self::String => "".into(),
            Self::Number => 0.into(),
            Self::Bool => false.into(),
            Self::List(element) => Value::list([of(element)]),
            Self::Set(element) => Value::sequence(SequenceKind::Set, vec![of(element)]),
            Self::Map(element) => Value::mapping(MappingKind::Map, [(Arc::default(), of(element))]),
            Self::Tuple(elements) => Value::tuple(elements.iter().map(of)),
            Self::Object(fields) => {
                Value::object(fields.iter().map(|field| (field.name.clone(), of(&field.kind))))
            }
        })
    }

    /// Even a null keeps to its family of types: primitives, sequences or mappings.
    fn accepts_null_of_type(&self, example: &Value) -> bool {
        match self {
            Self::Any => true,
            Self::String | Self::Number | Self::Bool => example.is_primitive(),
            Self::List(_) | Self::Set(_) | Self::Tuple(_) => example.is_sequence(),
            Self::Map(_) | Self::Object(_) => !example.is_primitive() && !example.is_sequence(),
        }
    }

    fn convert_known(&self, value: &Value) -> EvalResult {
        Ok(match self {
            _ if value.is_null() => match &value.example {
                Some(example) if !self.accepts_null_of_type(example) => {
                    return Err(value.mismatch("another type"));
                }
                _ => value.clone(),
            },
            Self::Any => value.clone(),
            Self::String => Data::Text(value.text()?).into(),
            Self::Number => Data::Number(value.number()?).into(),
            Self::Bool => value.flag()?.into(),
            Self::List(element) => Value::list(element.convert_all(value.items()?.iter())?),
            Self::Set(element) => {
                Value::sequence(SequenceKind::Set, element.convert_all(value.items()?.iter())?)
            }
            Self::Map(element) => {
                let entries = value.entries()?;
                Value::mapping(
                    MappingKind::Map,
                    entries.keys().cloned().zip(element.convert_all(entries.values())?),
                )
            }
            Self::Tuple(elements) => {
                let items = value.items()?;
                if items.len() != elements.len() {
                    return Err(EvalError::invalid("a tuple of another length is required"));
                }
                let converted =
                    elements.iter().zip(items.iter()).map(|(element, item)| element.convert(item));
                Value::tuple(converted.collect::<EvalResult<Vec<_>>>()?)
            }
            Self::Object(fields) => Value::object(
                fields
                    .iter()
                    .map(|field| field.take_from(value))
                    .collect::<EvalResult<Vec<_>>>()?,
            ),
        })
    }

    /// Converts the elements of one collection, which must all end up with one type.
    fn convert_all<'a>(&self, values: impl Iterator<Item = &'a Value>) -> EvalResult<Vec<Value>> {
        let converted = values.map(|value| self.convert(value)).collect::<EvalResult<_>>()?;
        if self.holds_any() { unify(converted) } else { Ok(converted) }
    }

    fn holds_any(&self) -> bool {
        match self {
            Self::Any => true,
            Self::String | Self::Number | Self::Bool => false,
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.holds_any(),
            Self::Tuple(elements) => elements.iter().any(Self::holds_any),
            Self::Object(fields) => fields.iter().any(|field| field.kind.holds_any()),
        }
    }

    /// How many attributes a conversion may add to each element that it is given.
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Any | Self::String | Self::Number | Self::Bool => 1,
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.weight(),
            Self::Tuple(elements) => elements.iter().map(Self::weight).sum(),
            Self::Object(fields) => fields
                .iter()
                .map(|field| field.kind.weight() + field.default.as_ref().map_or(0, Value::weight))
                .sum(),
        }
    }
}

impl ObjectField {
    fn take_from(&self, object: &Value) -> EvalResult<(Arc<str>, Value)> {
        let given = match object.entry(&self.name) {
            Err(EvalError::Unknown(reason)) if matches!(object.data, Data::Mapping(..)) => {
                Some(Value::unknown(reason))
            }
            given => given?,
        };
        let value = match (given, &self.default) {
            (Some(given), default) if !given.is_null() || default.is_none() => {
                self.kind.convert(&given)?
            }
            (_, Some(default)) => default.clone().marked(Marks::FROM_DEFAULT),
            (_, None) => {
                return Err(EvalError::invalid(format!(
                    "the attribute `{}` is required",
                    self.name
                )));
            }
        };
        Ok((self.name.clone(), value))
    }
}

/// Converts values to the one type that fits them all, as for the results of a conditional.
pub(crate) fn unify(mut values: Vec<Value>) -> EvalResult<Vec<Value>> {
    let count = values.len();
    if count < 2 {
        return Ok(values);
    }
    // The examples of empty and null values help to decide the type, and are then dropped.
    let mut examples: Vec<_> = values.iter().filter_map(|value| value.example.as_ref()).collect();
    examples.dedup_by(|left, right| Arc::ptr_eq(left, right));
    values.extend(examples.into_iter().map(|example| (**example).clone()).collect::<Vec<_>>());
    let mut values = unify_known(values)?;
    let example = values.iter().rfind(|value| shows_its_type(value) && value.width() > 0).cloned();
    values.truncate(count);
    Ok(values
        .into_iter()
        .map(|value| value.with_type_example(|| example.clone().unwrap_or_else(Value::null)))
        .collect())
}

/// Whether the value's data tells its type.
fn shows_its_type(value: &Value) -> bool {
    !matches!(
        value.data,
        Data::Null | Data::Unknown(_) | Data::Lazy(_) | Data::Mapping(MappingKind::Partial, _)
    )
}

fn unify_known(mut values: Vec<Value>) -> EvalResult<Vec<Value>> {
    let mut typed: Vec<&mut Value> =
        values.iter_mut().filter(|value| shows_its_type(value)).collect();
    let [first, _, ..] = typed.as_slice() else { return Ok(values) };
    let alike = typed.iter().all(|value| discriminant(&value.data) == discriminant(&first.data));
    if alike && !first.is_primitive() {
        if let Err(error) = unify_collections(&mut typed)
            && !typed.iter().any(|value| is_map_of_any(value))
        {
            return Err(error);
        }
    } else if !alike {
        let any_text = typed.iter().any(|value| matches!(value.data, Data::Text(_)));
        if !any_text || !typed.iter().all(|value| value.is_primitive()) {
            return Err(EvalError::unknown("it mixes values that have no type in common"));
        }
        for value in typed {
            value.data = Data::Text(value.text()?);
        }
    }
    Ok(values)
}

/// `tomap({})` has elements of any type, so it unifies with an object that cannot become a map.
fn is_map_of_any(value: &Value) -> bool {
    match &value.type_example().data {
        Data::Mapping(MappingKind::Map, entries) => entries.values().all(Value::is_null),
        _ => false,
    }
}

/// Tuples of one length, and objects with the same attributes, keep their form. Other collections
/// become lists, sets or maps.
fn unify_collections(values: &mut [&mut Value]) -> EvalResult<()> {
    let same_form = values.iter().all(|value| match (&value.data, &values[0].data) {
        (Data::Sequence(SequenceKind::Tuple, left), Data::Sequence(_, right)) => {
            left.len() == right.len()
        }
        (Data::Mapping(MappingKind::Object, left), Data::Mapping(_, right)) => {
            left.keys().eq(right.keys())
        }
        _ => false,
    });
    let has_kind = |wanted| {
        values.iter().any(|value| matches!(value.data, Data::Sequence(kind, _) if kind == wanted))
    };
    let (sequence, mapping) = match same_form {
        true => (SequenceKind::Tuple, MappingKind::Object),
        false if has_kind(SequenceKind::Set) && !has_kind(SequenceKind::List) => {
            (SequenceKind::Set, MappingKind::Map)
        }
        false => (SequenceKind::List, MappingKind::Map),
    };

    // A column holds the elements that must end up with one type.
    let column_of = |position: usize| if same_form { position } else { 0 };
    let mut columns = vec![Vec::new(); if same_form { values[0].width() } else { 1 }];
    for value in values.iter() {
        let mut add = |(position, element): (usize, &Value)| {
            columns[column_of(position)].push(element.clone())
        };
        match &value.data {
            Data::Sequence(_, items) => items.iter().enumerate().for_each(&mut add),
            _ => value.entries()?.values().enumerate().for_each(&mut add),
        }
    }
    let mut columns: Vec<_> = columns
        .into_iter()
        .map(|column| Ok(unify(column)?.into_iter()))
        .collect::<EvalResult<_>>()?;

    for value in values {
        let elements =
            (0..value.width()).filter_map(|position| columns[column_of(position)].next());
        let rebuilt = match &value.data {
            Data::Mapping(_, entries) => {
                Value::mapping(mapping, entries.keys().cloned().zip(elements))
            }
            _ => Value::sequence(sequence, elements.collect()),
        };
        **value = rebuilt.marked(value.marks);
    }
    Ok(())
}
