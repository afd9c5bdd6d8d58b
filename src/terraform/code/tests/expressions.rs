//! Every operator and function, against a table that `real_terraform` holds to `terraform console`.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeySize, Pkcs1PublicEncryptingKey, PrivateDecryptingKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Project, UNKNOWN, plain};

const TABLE: &str = include_str!("../../../../tests/fixtures/code/expressions/cases.txt");
const FUNCTIONS: &str = include_str!("../../../../tests/fixtures/code/expressions/functions.txt");
/// The functions that only OpenTofu has.
const OF_TOFU: &str = include_str!("../../../../tests/fixtures/code/expressions/tofu.txt");

const HEREDOCS: [(&str, &str); 7] = [
    ("<<EOT\n  a\nEOT is no end\n  EOT\n", "  a\nEOT is no end\n"),
    ("<<EOT\nEOT\n", ""),
    ("<<-EOT\n    a\n\n  \n      b ${1}\n  EOT\n", "a\n\n  \n  b 1\n"),
    ("<<-EOT\n  a\n${1}\n  EOT\n", "  a\n1\n"),
    ("<<-EOT\n  %{ for v in [1, 2] }\n    ${v}\n  %{ endfor }\n  EOT\n", "\n  1\n\n  2\n\n"),
    (
        "<<-EOT\n  a\n  %{~ for v in [1, 2] ~}\n    ${v}\n  %{~ endfor ~}\n  b\n  EOT\n",
        "  a\n    1\n    2\n  b\n",
    ),
    ("<<EOT\n\\n $${a} \"#\" /* ${\"}\"}\nEOT\n", "\\n ${a} \"#\" /* }\n"),
];

/// An expression with what it must give: a value, "error" or "unknown".
pub(super) type Case = (&'static str, Value);

/// The files that the tables read. The key is made afresh, so that none is kept in the repository.
pub(super) fn project() -> Project {
    let key = PrivateDecryptingKey::generate(KeySize::Rsa2048).unwrap();
    let public_key = Pkcs1PublicEncryptingKey::new(key.public_key()).unwrap();
    let mut ciphertext = vec![0; public_key.ciphertext_size()];
    public_key.encrypt(b"open sesame", &mut ciphertext).unwrap();
    let pem = |label: &str, der: &[u8]| {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
    };
    let pkcs8 = key.as_der().unwrap();
    // For a key of this size, PKCS #8 is PKCS #1 behind a header of 26 bytes.
    let pkcs1 = &pkcs8.as_ref()[26..];
    Project::fixture("expressions")
        .with("inputs/pkcs1.pem", pem("RSA PRIVATE KEY", pkcs1))
        .with("inputs/pkcs8.pem", pem("PRIVATE KEY", pkcs8.as_ref()))
        .with("inputs/ciphertext.b64", BASE64_STANDARD.encode(ciphertext))
}

fn rows(table: &'static str) -> impl Iterator<Item = Case> {
    let rows = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rows = rows.map(|row| row.split_once(" ==> ").expect(row));
    rows.map(|(expression, result)| (expression, parse_result(result)))
}

pub(super) fn terraform_cases() -> Vec<Case> {
    let heredocs = HEREDOCS.map(|(heredoc, text)| (heredoc, text.into()));
    rows(TABLE).chain(rows(FUNCTIONS)).chain(heredocs).collect()
}

pub(super) fn tofu_cases() -> Vec<Case> {
    rows(OF_TOFU).collect()
}

fn cases() -> Vec<Case> {
    [terraform_cases(), tofu_cases()].concat()
}

pub(super) fn parse_result(result: &str) -> Value {
    serde_json::from_str(result).unwrap_or_else(|_| result.into())
}

/// As arguments are reported: without the null entries of objects.
fn without_null_entries(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_null_entries).collect(),
        Value::Object(entries) => {
            let set = entries.iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key.clone(), without_null_entries(value))).collect()
        }
        other => other.clone(),
    }
}

#[test]
fn each_expression_gives_what_the_table_says() {
    let arguments: String = (cases().iter().enumerate())
        .map(|(row, (expression, _))| format!("row{row} = try([[{expression}]], [[\"error\"]])\n"))
        .collect();
    let main = format!("resource \"google_compute_firewall\" \"probe\" {{\n{arguments}}}\n");
    let body =
        plain(&project().with("main.tf", main).resource("google_compute_firewall.probe").body);
    let wrong: Vec<_> = (cases().iter().enumerate())
        .filter_map(|(row, (expression, expected))| {
            let found = &body[format!("row{row}")];
            let found = if found == UNKNOWN { json!("unknown") } else { found[0][0].clone() };
            (found != without_null_entries(expected))
                .then(|| format!("{expression} gives {found}, not {expected}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn what_is_unknown_spreads_only_as_far_as_it_matters() {
    let cases = [
        ("try(var.u.ranges, [])", json!(UNKNOWN)),
        ("try(length([var.u.ranges]), 0)", json!(UNKNOWN)),
        ("try(local.partly.unknown.deeper, 1)", json!(UNKNOWN)),
        ("can(var.u)", json!(UNKNOWN)),
        ("try(timestamp(), 1)", json!(UNKNOWN)),
        ("try(local.failing, 1)", json!(UNKNOWN)),
        ("try(local.absent, 1)", json!(UNKNOWN)),
        ("[local.absent, local.absent]", json!(UNKNOWN)),
        ("var.u == null", json!(UNKNOWN)),
        ("var.u ? 1 : 2", json!(UNKNOWN)),
        ("\"a${var.u}\"", json!(UNKNOWN)),
        ("[for v in [1] : v if var.u]", json!(UNKNOWN)),
        ("lookup(var.u, \"a\", 1)", json!(UNKNOWN)),
        ("merge({ a = 1 }, var.u).a", json!(UNKNOWN)),
        ("length(flatten([var.u]))", json!(UNKNOWN)),
        ("length(toset([\"a\", var.u]))", json!(UNKNOWN)),
        ("length(var.u[*])", json!(UNKNOWN)),
        ("contains([var.u], \"a\")", json!(UNKNOWN)),
        ("coalesce(var.u, \"a\")", json!(UNKNOWN)),
        ("[\"a\", var.u]", json!(UNKNOWN)),
        ("[\"a\", null]", json!(UNKNOWN)),
        ("try(local.partly.known, 2)", json!(1)),
        ("try(local.partly.absent, 2)", json!(2)),
        ("try(local.partly, {}).known", json!(1)),
        ("try(true ? 1 : var.u, 2)", json!(1)),
        ("merge(local.partly, { a = 2 }).known", json!(1)),
        ("keys(local.partly)", json!(["known", "unknown"])),
        ("length([var.u])", json!(1)),
        ("coalesce(\"a\", var.u)", json!("a")),
        ("false && var.u", json!(false)),
        ("var.u || true", json!(true)),
        ("local.partly != null", json!(true)),
    ];
    let rest = r#"
        variable "u" {}
        locals {
          partly  = { known = 1, unknown = var.u }
          failing = [][0]
        }"#;
    for (expression, expected) in cases {
        assert_eq!(Project::probing(expression, rest).probe(), expected, "{expression}");
    }
}

#[test]
fn a_secret_stays_one_through_every_kind_of_function() {
    let cases = [
        ("formatlist(\"%s\", [var.s])", true),
        ("setproduct([var.s], [1])", true),
        ("chunklist([var.s], 1)", true),
        ("one([var.s])", true),
        ("sha256(var.s)", true),
        ("yamlencode({ a = var.s })", true),
        ("templatestring(local.template, { a = var.s })", true),
        ("templatestring(local.marking, {})", true),
        ("convert([var.s], list(string))", true),
        ("base64gzip(var.s)", true),
        ("nonsensitive([var.s])", true),
        ("nonsensitive(var.s)", false),
        ("issensitive(var.s)", false),
    ];
    let rest = r#"
        variable "s" {
          default   = "hunter2"
          sensitive = true
        }
        locals {
          template = "a $${a}"
          marking  = "a $${sensitive(1)}"
        }"#;
    for (expression, is_sensitive) in cases {
        let probe = Project::probing(expression, rest).resource("google_compute_firewall.probe");
        assert_eq!(probe.body["value"].sensitive, is_sensitive, "{expression}");
    }
}

#[test]
fn no_function_builds_past_the_limits() {
    let expressions = [
        "setproduct(range(1000), range(1000), range(1000))",
        "formatlist(\"%9999s%9999[1]s%9999[1]s%9999[1]s\", range(1000))",
        "indent(100000000000, \"a\\nb\")",
        "templatefile(\"itself\", {})",
    ];
    for expression in expressions {
        let project = Project::probing(expression, "");
        let error = project.with("itself", "a${templatefile(\"itself\", {})}").error();
        assert!(error.contains("past the limit"), "{expression}: {error}");
    }
}
