//! Functions on text.

use std::sync::Arc;

use crate::hcl::limits;
use crate::hcl::value::{EvalError, EvalResult, Value, check_text_length};

/// The text for a function that counts characters or changes case. Terraform does both by Unicode
/// tables of its own, so the result is unknown unless the text is ASCII.
pub(super) fn ascii(value: &Value) -> EvalResult<Arc<str>> {
    let text = value.text()?;
    if text.is_ascii() {
        Ok(text)
    } else {
        Err(EvalError::unknown("it counts, matches or recases text that is not ASCII"))
    }
}

pub(super) fn join(separator: &Value, lists: &[Value]) -> EvalResult {
    let separator = separator.text()?;
    let mut parts = Vec::new();
    for list in lists {
        parts.extend(list.items()?.iter().map(Value::text).collect::<EvalResult<Vec<_>>>()?);
    }
    check_text_length(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.join(&separator).into())
}

pub(super) fn split(separator: &Value, text: &Value) -> EvalResult {
    let separator = separator.text()?;
    let text = text.text()?;
    if text.matches(&*separator).count() > limits::VALUE_ELEMENTS {
        return Err(EvalError::too_large());
    }
    let parts = text.split(&*separator).filter(|part| !(separator.is_empty() && part.is_empty()));
    Ok(Value::list(parts.map(Value::from)))
}

pub(super) fn substr(text: &Value, offset: &Value, length: &Value) -> EvalResult {
    let text = ascii(text)?;
    let offset = offset.integer()?;
    let length = length.integer()?;
    let size = text.len() as i64;
    // Terraform counts CR LF as one character. After a negative offset, it reads a length of 0 as
    // "all the rest".
    if text.contains("\r\n") || (offset < 0 && length == 0) {
        return Err(EvalError::unknown("substr is used in a way that is not evaluated"));
    }
    let start = if offset < 0 { size + offset } else { offset }.clamp(0, size);
    let end = if length < 0 { size } else { size.min(start + length) };
    Ok(text[start as usize..end as usize].into())
}
