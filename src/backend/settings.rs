//! Turns the language's values into settings.

use crate::hcl::{Data, Value};
use crate::model::backend::{Setting, Settings};

/// Returns the members of an object as settings. One that is unknown spoils no other.
pub(crate) fn settings_of(object: &Value) -> Settings {
    let mut settings = Settings::default();
    add(&mut settings, String::new(), object);
    settings
}

fn add(settings: &mut Settings, name: String, value: &Value) {
    match &value.data {
        Data::Null => {}
        Data::Mapping(_, entries) => {
            let dot = if name.is_empty() { "" } else { "." };
            for (key, member) in entries.iter() {
                add(settings, format!("{name}{dot}{key}"), member);
            }
        }
        // JSON writes a nested block as a list of one.
        Data::Sequence(_, items) if items.len() == 1 && items[0].entries().is_ok() => {
            add(settings, name, &items[0]);
        }
        Data::Sequence(_, items) => {
            let texts: Option<Vec<String>> = items.iter().map(text_of).collect();
            settings.insert(name, texts.map_or_else(|| unknown(value), Setting::List));
        }
        _ => settings.insert(name, text_of(value).map_or_else(|| unknown(value), Setting::Text)),
    }
}

fn text_of(value: &Value) -> Option<String> {
    value.text().ok().map(|text| text.to_string())
}

fn unknown(value: &Value) -> Setting {
    Setting::Unknown(value.why_unknown().unwrap_or_else(|| "it has the wrong type".into()))
}
