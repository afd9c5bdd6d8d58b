//! Equality, and the order of a set.

use std::cmp::Ordering;

use super::{Data, EvalError, EvalResult, MappingKind, SequenceKind, Value};

impl Value {
    /// The `==` operator, which also compares types. Those of nulls and empty collections are not
    /// always known, so collections that could differ only in type give an unknown.
    pub(crate) fn equals(&self, other: &Self) -> EvalResult<bool> {
        let unknown_type = || {
            Err(EvalError::unknown("it compares collections that can differ only in their type"))
        };
        let (same_type, pairs): (bool, Vec<_>) = match (&self.known()?.data, &other.known()?.data) {
            (Data::Null, _) | (_, Data::Null) => return Ok(self.is_null() && other.is_null()),
            (Data::Mapping(MappingKind::Partial, _), _) => return Err(self.mismatch("a map")),
            (_, Data::Mapping(MappingKind::Partial, _)) => return Err(other.mismatch("a map")),
            (Data::Bool(left), Data::Bool(right)) => return Ok(left == right),
            (Data::Number(left), Data::Number(right)) => return Ok(left == right),
            (Data::Text(left), Data::Text(right)) => return Ok(left == right),
            (Data::Sequence(kind, left), Data::Sequence(other_kind, right))
                if left.len() == right.len() =>
            {
                let shows_type = *kind == SequenceKind::Tuple || !left.is_empty();
                (kind == other_kind && shows_type, left.iter().zip(right.iter()).collect())
            }
            (Data::Mapping(..) | Data::Lazy(_), Data::Mapping(..) | Data::Lazy(_)) => {
                let left = self.entries()?;
                let right = other.entries()?;
                if left.len() != right.len() || !left.keys().eq(right.keys()) {
                    return Ok(false);
                }
                let is_object =
                    |value: &Self| matches!(value.data, Data::Mapping(MappingKind::Object, _));
                let shows_type = is_object(self) || !left.is_empty();
                (
                    is_object(self) == is_object(other) && shows_type,
                    left.values().zip(right.values()).collect(),
                )
            }
            _ => return Ok(false),
        };
        let mut result = if same_type { Ok(true) } else { unknown_type() };
        for (left, right) in pairs {
            match left.equals(right) {
                Ok(false) => return Ok(false),
                Ok(true) if left.is_null() => result = unknown_type(),
                Ok(true) => {}
                Err(error) => result = Err(error),
            }
        }
        result
    }

    /// Text that is equal for equal values of one type. Terraform orders a set of collections by
    /// the same text.
    pub(crate) fn fingerprint(&self) -> String {
        let mut text = String::new();
        self.write_fingerprint(&mut text);
        text
    }

    fn write_fingerprint(&self, out: &mut String) {
        let write_element = |value: &Self, out: &mut String| {
            value.write_fingerprint(out);
            out.push(';');
        };
        match &self.data {
            Data::Unknown(_) | Data::Lazy(_) => out.push('?'),
            Data::Null => out.push('~'),
            Data::Bool(flag) => out.push(if *flag { 'T' } else { 'F' }),
            Data::Number(number) => out.push_str(&number.to_string()),
            Data::Text(text) => out.push_str(&format!("{text:?}")),
            Data::Sequence(kind, items) => {
                out.push(if *kind == SequenceKind::Tuple { '<' } else { '[' });
                items.iter().for_each(|item| write_element(item, out));
                out.push(if *kind == SequenceKind::Tuple { '>' } else { ']' });
            }
            Data::Mapping(kind, entries) => {
                out.push(if *kind == MappingKind::Map { '{' } else { '<' });
                for (key, value) in entries.iter() {
                    if *kind == MappingKind::Map {
                        out.push_str(&format!("{key:?}:"));
                    }
                    write_element(value, out);
                }
                out.push(if *kind == MappingKind::Map { '}' } else { '>' });
            }
        }
    }
}

/// Sorts values of one type as a set holds them, and drops repeats.
pub(super) fn into_set_order(values: Vec<Value>) -> Vec<Value> {
    let key = |value: &Value| match &value.data {
        Data::Number(number) => (false, *number, String::new()),
        Data::Text(text) => (false, 0.0, text.to_string()),
        _ => (value.is_null(), 0.0, value.fingerprint()),
    };
    let mut keyed: Vec<_> = values.into_iter().map(|value| (key(&value), value)).collect();
    keyed.sort_by(|(left, _), (right, _)| left.partial_cmp(right).unwrap_or(Ordering::Equal));
    keyed.dedup_by(|(left, _), (right, _)| left == right);
    keyed.into_iter().map(|(_, value)| value).collect()
}
