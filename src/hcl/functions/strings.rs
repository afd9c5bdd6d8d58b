//! Functions on text.

use std::collections::HashSet;

use unicode_segmentation::{Graphemes, UnicodeSegmentation};

use crate::hcl::limits;
use crate::hcl::value::{EvalError, EvalResult, Value, check_text_length};

/// What a reader takes for characters, and Terraform too: grapheme clusters.
pub(super) fn characters(text: &str) -> EvalResult<Graphemes<'_>> {
    // Where conjuncts end in these scripts differs between versions of Unicode.
    if text.contains(|character| ('\u{900}'..='\u{1cff}').contains(&character)) {
        return Err(EvalError::unknown(
            "it counts characters of a South or Southeast Asian script",
        ));
    }
    Ok(text.graphemes(true))
}

/// Go changes case letter by letter, and never makes two letters of one.
pub(super) fn lower(text: &str) -> String {
    text.chars().filter_map(|letter| letter.to_lowercase().next()).collect()
}

pub(super) fn upper(text: &str) -> EvalResult<String> {
    text.chars().map(capital).collect()
}

fn capital(letter: char) -> EvalResult<char> {
    match (letter, &letter.to_uppercase().collect::<Vec<_>>()[..]) {
        (_, [capital]) => Ok(*capital),
        ('\u{1f80}'..='\u{1fff}', _) => Err(not_recased()),
        _ => Ok(letter),
    }
}

fn not_recased() -> EvalError {
    EvalError::unknown("it changes the case of a letter that is not evaluated")
}

pub(super) fn title(text: &str) -> EvalResult<String> {
    let mut starts_word = true;
    let recased = text.chars().map(|letter| {
        let is_separator = if letter.is_ascii() {
            !letter.is_ascii_alphanumeric() && letter != '_'
        } else {
            letter.is_whitespace()
        };
        match (std::mem::replace(&mut starts_word, is_separator), letter) {
            (false, _) => Ok(letter),
            // These digraphs and the Georgian letters have a title case of their own.
            (true, 'Ǆ'..='ǌ' | 'Ǳ'..='ǳ' | '\u{10d0}'..='\u{10ff}') => Err(not_recased()),
            (true, _) => capital(letter),
        }
    });
    recased.collect()
}

pub(super) fn indent(spaces: &Value, text: &Value) -> EvalResult {
    let spaces = spaces.natural()?;
    let text = text.text()?;
    let breaks = text.matches('\n').count();
    if breaks == 0 {
        return Ok((*text).into());
    }
    check_text_length(spaces.saturating_mul(breaks))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}

pub(super) fn trim(text: &str, unwanted: &str) -> EvalResult {
    let unwanted: HashSet<char> = unwanted.chars().collect();
    Ok(text.trim_matches(|character| unwanted.contains(&character)).into())
}

pub(super) fn trimprefix(text: &str, prefix: &str) -> EvalResult {
    Ok(text.strip_prefix(prefix).unwrap_or(text).into())
}

pub(super) fn trimsuffix(text: &str, suffix: &str) -> EvalResult {
    Ok(text.strip_suffix(suffix).unwrap_or(text).into())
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
    let text = text.text()?;
    let offset = offset.integer()?;
    let start = if offset < 0 { characters(&text)?.count() as i64 + offset } else { offset };
    // After a negative offset, Terraform reads a length of 0 as "all the rest".
    let length = usize::try_from(length.integer()?).ok().filter(|it| *it > 0 || offset >= 0);
    let part = characters(&text)?.skip(start.max(0) as usize).take(length.unwrap_or(usize::MAX));
    Ok(part.collect::<String>().into())
}
