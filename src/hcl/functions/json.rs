//! `jsonencode`.

use crate::hcl::value::{Data, EvalResult, Value, check_text_length};

/// The value as `jsonencode` writes it, null entries included.
pub(crate) fn json_text(value: &Value) -> EvalResult<String> {
    let mut text = String::new();
    write_value(value, &mut text)?;
    Ok(text)
}

fn write_value(value: &Value, out: &mut String) -> EvalResult<()> {
    match &value.data {
        Data::Null => out.push_str("null"),
        Data::Bool(_) | Data::Number(_) => out.push_str(&value.text()?),
        Data::Text(text) => write_string(text, out),
        Data::Sequence(_, items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                write_value(item, out)?;
            }
            out.push(']');
        }
        Data::Unknown(_) | Data::Mapping(..) | Data::Lazy(_) => {
            out.push('{');
            for (position, (key, entry)) in value.entries()?.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                write_string(key, out);
                out.push(':');
                write_value(entry, out)?;
            }
            out.push('}');
        }
    }
    check_text_length(out.len())
}

/// Go also escapes the characters that mean something in HTML or end a line in JavaScript.
fn write_string(text: &str, out: &mut String) {
    for character in serde_json::Value::from(text).to_string().chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => out.push(character),
        }
    }
}
