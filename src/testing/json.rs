//! Shorthands for the JSON that goes into a test and comes out of it.

use serde_json::{Value, json};

use crate::simulator::sample::Project;

/// Each finding as `SEVERITY KIND NAME [ATTRIBUTE]`, in the report's order.
pub fn brief(findings: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let name = finding["resource"].as_str().unwrap().rsplit('/').next();
        let words = [
            finding["severity"].as_str(),
            finding["kind"].as_str(),
            name,
            finding["attribute"].as_str(),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    findings.as_array().unwrap().iter().map(line).collect()
}

/// Sets fields, and removes those that are null.
pub fn patch(fields: Value) -> impl FnOnce(&mut Value) {
    move |target| {
        let target = target.as_object_mut().unwrap();
        for (name, value) in fields.as_object().unwrap() {
            match value {
                Value::Null => target.remove(name),
                _ => target.insert(name.clone(), value.clone()),
            };
        }
    }
}

/// Puts the project's network, with its rules, into another project.
pub fn hosted(mut project: Project<'_>, id: &str, host: &str) -> Value {
    for document in project.live.iter_mut().chain(&mut project.resources) {
        let mut text =
            document.to_string().replace(&format!("{id}/global/"), &format!("{host}/global/"));
        if text.contains("google_compute_firewall") {
            text = text.replace(id, host);
        }
        *document = serde_json::from_str(&text).unwrap();
    }
    json!({"live": project.live, "state": project.state()})
}
