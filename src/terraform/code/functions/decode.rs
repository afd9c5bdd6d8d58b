//! `jsondecode` and `yamldecode`.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::terraform::code::value::{Data, Fault, Outcome, Value};

pub fn json(text: &str) -> Outcome {
    match serde_json::from_str::<serde_json::Value>(text) {
        Ok(json) => Ok((&json).into()),
        // Well-formed, but nested too deep or with a number out of range.
        Err(_) if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() => {
            Err(Fault::unknown("jsondecode is given more than is evaluated"))
        }
        Err(_) => Err(Fault::invalid("jsondecode is given no JSON")),
    }
}

/// Built from events, because Terraform has its own rules for what an unquoted scalar means.
pub fn yaml(text: &str) -> Outcome {
    let not_evaluated = || {
        Fault::unknown("yamldecode is given YAML that is malformed, tagged or of several documents")
    };
    let mut anchors = HashMap::new();
    let mut open: Vec<(usize, Vec<Value>)> = vec![(0, Vec::new())];
    for event in Parser::new_from_str(text) {
        let (anchor, value) = match event.map_err(|_| not_evaluated())?.0 {
            Event::Scalar {
                value, style: ScalarStyle::Plain { .. }, anchor_id, tag: None, ..
            } => (anchor_id, plain(&value)),
            Event::Scalar { value, anchor_id, tag: None, .. } => (anchor_id, value.as_ref().into()),
            Event::Alias { anchor_id, .. } => {
                (0, anchors.get(&anchor_id).cloned().ok_or_else(not_evaluated)?)
            }
            Event::SequenceStart { anchor_id, tag: None, .. }
            | Event::MappingStart { anchor_id, tag: None, .. } => {
                open.push((anchor_id, Vec::new()));
                continue;
            }
            end @ (Event::SequenceEnd { .. } | Event::MappingEnd { .. }) => {
                let (anchor, items) = open.pop().ok_or_else(not_evaluated)?;
                let value = if matches!(end, Event::SequenceEnd { .. }) {
                    Value::tuple(items)
                } else {
                    mapping(&items)?
                };
                (anchor, value.within_limits()?)
            }
            Event::Scalar { .. } | Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                return Err(not_evaluated());
            }
            _ => continue,
        };
        anchors.insert(anchor, value.clone());
        open.last_mut().ok_or_else(not_evaluated)?.1.push(value);
    }
    match open.as_slice() {
        [(_, documents)] if documents.len() == 1 => Ok(documents[0].clone()),
        _ => Err(not_evaluated()),
    }
}

fn mapping(keys_and_values: &[Value]) -> Outcome {
    let mut entries = Vec::new();
    for [key, value] in keys_and_values.as_chunks().0 {
        match (&key.data, &value.data) {
            (Data::Text(key), Data::Mapping(_, merged)) if &**key == "<<" => {
                entries.extend_from_slice(merged)
            }
            (Data::Text(key), _) if &**key == "<<" => {
                return Err(Fault::unknown("YAML merges what is not a mapping"));
            }
            _ => entries.push((key.text()?, value.clone())),
        }
        if entries.len() > crate::terraform::code::limits::VALUE_ELEMENTS {
            return Err(Fault::too_large());
        }
    }
    Ok(Value::object(entries))
}

fn plain(scalar: &str) -> Value {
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
    let is_date = matches!(unsigned.split('-').collect::<Vec<_>>()[..], [year, _, _, ..] if year.len() == 4)
        && only("-:.+TtZ ");
    let is_special = [".inf", ".nan"].iter().any(|special| unsigned.eq_ignore_ascii_case(special));
    if !starts_as_number {
        scalar.into()
    } else if has_radix || is_date || is_special || (only("_.") && unsigned.contains('_')) {
        Value::unknown("YAML holds an unquoted date, or a number that is not plain decimal")
    } else if only(".eE+-") && scalar.parse::<f64>().is_ok() {
        Value::parse_number(scalar).unwrap_or_else(|_| Value::from_number(f64::NAN))
    } else {
        scalar.into()
    }
}
