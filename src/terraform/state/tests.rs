use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::terraform::{StateCode, declare};

fn state() -> String {
    let secret = json!([[
        {"type": "get_attr", "value": "node_config"},
        {"type": "index", "value": {"value": 0, "type": "number"}},
        {"type": "get_attr", "value": "labels"},
        {"type": "index", "value": {"value": "token", "type": "string"}},
    ]]);
    json!({"version": 4, "resources": [
        {"module": "module.env[\"a.b\"]", "mode": "managed", "type": "pool", "name": "main",
         "instances": [
            {"index_key": "say \"hi\"", "status": "tainted", "attributes": {},
             "sensitive_attributes": secret},
            {"index_key": "say \"hi\"", "deposed": "00000001", "attributes": {}},
        ]},
        {"mode": "data", "type": "subnet", "name": "nodes",
         "instances": [{"index_key": 0, "attributes": {"a": 1}}]},
    ]})
    .to_string()
}

fn summary(document: &StateDocument<'_>) -> Vec<(String, Status, Vec<Vec<String>>)> {
    let mut rows: Vec<_> = document
        .instances()
        .iter()
        .map(|it| (it.address(), it.status, it.sensitive.clone()))
        .collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    rows
}

#[test]
fn instances_have_terraforms_addresses() {
    let text = state();
    let document = StateDocument::parse(&text).unwrap();
    let pool = r#"module.env["a.b"].pool.main["say \"hi\""]"#.to_owned();
    let secret = vec![["node_config", "labels", "token"].map(String::from).to_vec()];
    let expected = [
        ("data.subnet.nodes[0]".to_owned(), Status::Current, vec![]),
        (pool.clone(), Status::Tainted, secret),
        (pool, Status::Deposed, vec![]),
    ];
    assert_eq!(summary(&document), expected);
}

#[test]
fn shown_state_reads_the_same() {
    let pool = |more: serde_json::Value| {
        let mut pool = json!({
            "mode": "managed", "type": "pool", "name": "main", "index": "say \"hi\"", "values": {},
        });
        pool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        pool
    };
    let shown = json!({"format_version": "1.0", "values": {"root_module": {
        "resources": [
            {"mode": "data", "type": "subnet", "name": "nodes", "index": 0, "values": {"a": 1}},
        ],
        "child_modules": [{"address": "module.env[\"a.b\"]", "resources": [
            pool(json!({"tainted": true, "sensitive_values": {
                "node_config": [{"labels": {"token": true}, "tags": [false]}],
            }})),
            pool(json!({"deposed_key": "00000001"})),
        ]}],
    }}});
    let (shown, state) = (shown.to_string(), state());
    assert_eq!(
        summary(&StateDocument::parse(&shown).unwrap()),
        summary(&StateDocument::parse(&state).unwrap())
    );
    assert!(StateDocument::parse(r#"{"format_version": "1.0"}"#).unwrap().instances().is_empty());
}

#[test]
fn other_documents_are_refused_by_name() {
    let refusals = [
        (" \n", StateError::Empty),
        ("PK\x03\x04...", StateError::Plan),
        (r#"{"format_version": "1.2", "planned_values": {}}"#, StateError::Plan),
        (r#"{"version": 3, "modules": []}"#, StateError::OldFormat(3)),
        (r#"{"version": 5, "resources": []}"#, StateError::NewFormat(5)),
        (r#"{"version": 3, "backend": {"type": "gcs"}}"#, StateError::BackendSettings),
        (r#"{"serial": 1, "encrypted_data": "AA"}"#, StateError::Encrypted),
        (r#"{"version": 4}"#, StateError::NotAState),
        ("{}", StateError::NotAState),
        (r#""hunter2""#, StateError::Malformed { line: 1, column: 9 }),
        ("<html>", StateError::NotJson { line: 1, column: 1 }),
    ];
    for (text, refusal) in refusals {
        assert_eq!(StateDocument::parse(text).unwrap_err(), refusal, "{text}");
    }
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let with_outputs =
        |outputs: &str| format!(r#"{{"version": 4, "outputs": {outputs}, "resources": []}}"#);
    let shown = |values: &str| format!(r#"{{"format_version": "1.0", "values": {{{values}}}}}"#);
    let modules = r#"{"child_modules": ["#.repeat(100_000) + &"]}".repeat(100_000);
    for text in [
        with_outputs(&nested(nesting::LIMIT + 1)),
        with_outputs(&nested(100_000)),
        shown(&format!(r#""outputs": {}, "root_module": {{}}"#, nested(100_000))),
        shown(&format!(r#""root_module": {modules}"#)),
    ] {
        assert_eq!(StateDocument::parse(&text).unwrap_err(), StateError::TooDeep);
    }
    for outputs in [nested(nesting::LIMIT), json!({"a": format!("\"{}", nested(1000))}).to_string()]
    {
        assert!(StateDocument::parse(&with_outputs(&outputs)).is_ok());
    }
}

#[test]
fn a_resource_nested_past_the_limit_is_unreadable() {
    let resource = r#""mode": "managed", "type": "google_compute_firewall", "name": "deep""#;
    let instance = format!(
        r#"{{"attributes": {{"project": "acme", "name": "deep", "extra": {}}}}}"#,
        nested(100_000)
    );
    let text =
        format!(r#"{{"version": 4, "resources": [{{{resource}, "instances": [{instance}]}}]}}"#);
    let document = StateDocument::parse(&text).unwrap();
    let contents = declare("state".into(), &document, StateCode::NotGiven, None);
    assert_eq!(contents.declarations().count(), 0);
    assert!(
        matches!(&contents.unreadable[..], [instance] if instance.problem.contains("limit")),
        "{:?}",
        contents.unreadable
    );
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn no_part_of_a_state_reads_as_a_state(cut in any::<prop::sample::Index>()) {
        let text = state();
        prop_assert!(StateDocument::parse(&text[..cut.index(text.len())]).is_err());
    }
}
