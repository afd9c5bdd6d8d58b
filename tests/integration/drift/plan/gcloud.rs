//! What a gcloud command does to a resource.
//!
//! The simulator ignores writes, and the real gcloud takes seconds to start. The catalog's tests
//! run the real one, and show what it sends.

use serde_json::{Value, json};

use super::settings::{AUTHORIZED_RANGES, GLOBAL_ACCESS};

/// The API fields that the command sets, with their values.
pub fn effects(command: &str) -> Vec<(&'static [&'static str], Value)> {
    let words = shlex::split(command).unwrap();
    words.iter().filter_map(|word| effect(word.strip_prefix("--")?)).collect()
}

fn effect(option: &str) -> Option<(&'static [&'static str], Value)> {
    let (flag, text) = option.split_once('=').unwrap_or((option, ""));
    let is_on = !flag.starts_with("no-");
    let list = || text.split(',').filter(|item| !item.is_empty());
    // gcloud makes an entry of its own for each port.
    let entry = |rule: &str| match rule.split_once(':') {
        Some((protocol, ports)) => json!({"IPProtocol": protocol, "ports": [ports]}),
        None => json!({"IPProtocol": rule}),
    };
    Some(match flag.trim_start_matches("no-") {
        "project" | "location" | "enable-master-authorized-networks" => return None,
        "source-ranges" => (&["sourceRanges"], list().collect()),
        "target-tags" => (&["targetTags"], list().collect()),
        "rules" => (&["allowed"], list().map(entry).collect()),
        "priority" => (&["priority"], text.parse().unwrap()),
        "description" => (&["description"], json!(text)),
        "disabled" => (&["disabled"], json!(is_on)),
        "enable-legacy-authorization" => (&["legacyAbac.enabled"], json!(is_on)),
        "enable-master-global-access" => (GLOBAL_ACCESS, json!(is_on)),
        "master-authorized-networks" => {
            (AUTHORIZED_RANGES, list().map(|range| json!({"cidrBlock": range})).collect())
        }
        _ => panic!("add what --{flag} does"),
    })
}
