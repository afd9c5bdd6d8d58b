//! `csvdecode`, `jsondecode` and `yamldecode`.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::hcl::budget::{ElementBudget, TooManyElements};
use crate::hcl::value::{Data, EvalError, EvalResult, Value};

fn too_many_elements(function: &str) -> EvalError {
    EvalError::refused(format!("the text given to {function} is {TooManyElements}"))
}

/// The csv crate takes a stray quote as text, and Terraform does not.
static WELL_QUOTED_CSV: LazyLock<Regex> = LazyLock::new(|| {
    let field = r#"(?:"(?:[^"]|"")*"|[^",\n]*)"#;
    Regex::new(&format!(r"^{field}(?:[,\n]{field})*$")).expect("the pattern is valid")
});

pub(super) fn csv(text: &str) -> EvalResult {
    let invalid = || EvalError::invalid("csvdecode is given no CSV with a header");
    let text = text.replace("\r\n", "\n");
    if text.contains('\r') {
        return Err(EvalError::unknown("csvdecode is given a carriage return that ends no line"));
    }
    let separators = text.matches([',', '\n']).count();
    ElementBudget::default().spend(separators).map_err(|_| too_many_elements("csvdecode"))?;
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names: Vec<Arc<str>> =
        reader.headers().map_err(|_| invalid())?.iter().map(Into::into).collect();
    let has_repeats = names.iter().collect::<HashSet<_>>().len() < names.len();
    if names.is_empty() || has_repeats || !WELL_QUOTED_CSV.is_match(&text) {
        return Err(invalid());
    }
    let rows = reader.records().map(|row| {
        let row = row.map_err(|_| invalid())?;
        Ok(Value::object(names.iter().cloned().zip(row.iter().map(Value::from))))
    });
    Ok(Value::list(rows.collect::<EvalResult<Vec<_>>>()?))
}

pub(super) fn json(text: &str) -> EvalResult {
    let mut budget = ElementBudget::default();
    let counted = budget.spend_on_json(text);
    match counted.and_then(|()| serde_json::from_str::<serde_json::Value>(text)) {
        Ok(json) => Ok(Value::from(&json)),
        Err(_) if budget.is_exceeded() => Err(too_many_elements("jsondecode")),
        // The text is well-formed, but is nested too deep or has a number out of range.
        Err(_) if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() => {
            Err(EvalError::unknown("jsondecode is given more than is evaluated"))
        }
        Err(_) => Err(EvalError::invalid("jsondecode is given no JSON")),
    }
}

/// A sequence or mapping whose end has not been read. A mapping's keys and values alternate.
#[derive(Default)]
struct OpenCollection {
    anchor: usize,
    items: Vec<Value>,
}

/// Builds the value from events, since Terraform has its own rules for an unquoted scalar.
pub(super) fn yaml(text: &str) -> EvalResult {
    let not_evaluated = || {
        EvalError::unknown(
            "yamldecode is given YAML that is malformed, tagged or of several documents",
        )
    };
    let mut budget = ElementBudget::default();
    let mut anchors = HashMap::new();
    // The outermost collection gathers the documents.
    let mut open = vec![OpenCollection::default()];
    for event in Parser::new_from_str(text) {
        let (event, _span) = event.map_err(|_| not_evaluated())?;
        let (anchor, value) = match event {
            Event::Scalar {
                value, style: ScalarStyle::Plain { .. }, anchor_id, tag: None, ..
            } => (anchor_id, plain_scalar(&value)),
            Event::Scalar { value, anchor_id, tag: None, .. } => (anchor_id, value.as_ref().into()),
            Event::Alias { anchor_id, .. } => {
                (anchor_id, anchors.get(&anchor_id).cloned().ok_or_else(not_evaluated)?)
            }
            Event::SequenceStart { anchor_id, tag: None, .. }
            | Event::MappingStart { anchor_id, tag: None, .. } => {
                open.push(OpenCollection { anchor: anchor_id, items: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } => {
                let OpenCollection { anchor, items } = open.pop().ok_or_else(not_evaluated)?;
                (anchor, Value::tuple(items).within_limits()?)
            }
            Event::MappingEnd { .. } => {
                let OpenCollection { anchor, items } = open.pop().ok_or_else(not_evaluated)?;
                (anchor, mapping(&items, &mut budget)?.within_limits()?)
            }
            Event::Scalar { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                return Err(not_evaluated());
            }
            _ => continue,
        };
        budget.spend(1).map_err(|_| too_many_elements("yamldecode"))?;
        anchors.insert(anchor, value.clone());
        open.last_mut().ok_or_else(not_evaluated)?.items.push(value);
    }
    match open.as_slice() {
        [documents] if documents.items.len() == 1 => Ok(documents.items[0].clone()),
        _ => Err(not_evaluated()),
    }
}

fn mapping(keys_and_values: &[Value], budget: &mut ElementBudget) -> EvalResult {
    let mut entries = Vec::with_capacity(keys_and_values.len() / 2);
    for [key, value] in keys_and_values.as_chunks().0 {
        let key = key.text()?;
        if &*key != "<<" {
            entries.push((key, value.clone()));
            continue;
        }
        let Data::Mapping(_, merged) = &value.data else {
            return Err(EvalError::unknown("YAML merges what is not a mapping"));
        };
        // A merge copies entries, so a short text could otherwise build any number of them.
        budget.spend(merged.len()).map_err(|_| too_many_elements("yamldecode"))?;
        entries.extend_from_slice(merged);
    }
    Ok(Value::object(entries))
}

fn plain_scalar(scalar: &str) -> Value {
    match scalar {
        "" | "~" | "null" | "Null" | "NULL" => return Value::null(),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            return true.into();
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            return false.into();
        }
        _ => {}
    }
    let unsigned = scalar.strip_prefix(['+', '-']).unwrap_or(scalar);
    let only = |allowed: &str| unsigned.chars().all(|c| c.is_ascii_digit() || allowed.contains(c));
    let starts_as_number = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let has_radix = matches!(unsigned.as_bytes(), [b'0', b'x' | b'o' | b'b' | b'0'..=b'9', ..])
        && only("xoabcdefABCDEF_");
    let date_parts: Vec<&str> = unsigned.splitn(3, '-').collect();
    let is_date = matches!(date_parts[..], [year, _, _] if year.len() == 4) && only("-:.+TtZ ");
    let is_special = [".inf", ".nan"].iter().any(|special| unsigned.eq_ignore_ascii_case(special));
    if !starts_as_number {
        scalar.into()
    } else if has_radix || is_date || is_special || (only("_.") && unsigned.contains('_')) {
        Value::unknown("YAML holds an unquoted date, or a number that is not plain decimal")
    } else if only(".eE+-") && scalar.parse::<f64>().is_ok() {
        Value::parse_number(scalar).unwrap_or_else(|_| Value::imprecise())
    } else {
        scalar.into()
    }
}
