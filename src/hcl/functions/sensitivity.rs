//! Functions on the marks of a value.

use crate::hcl::value::{EvalError, EvalResult, Marks, Value};

/// The elements of a collection keep their own marks.
pub(super) fn nonsensitive(value: &Value) -> Value {
    let mut value = value.clone();
    value.marks.sensitive = false;
    value
}

pub(super) fn issensitive(value: &Value) -> EvalResult {
    let marks = value.known()?.marks;
    Ok(Value::from(marks.sensitive).marked(Marks { sensitive: false, ..marks }))
}

/// An ephemeral value is marked as a sensitive one is, so only a value with neither is certain.
pub(super) fn ephemeralasnull(value: &Value) -> EvalResult {
    if value.all_marks().sensitive {
        return Err(EvalError::unknown("ephemeralasnull is given a sensitive or ephemeral value"));
    }
    Ok(value.clone())
}
