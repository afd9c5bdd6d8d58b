//! The evaluator against real Terraform and the real Google provider, offline.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::expressions::{self, Case, parse_result, terraform_cases, tofu_cases};
use super::{Project, TYPES, addresses};
use crate::model::code::{Body, Written};
use crate::testing::{in_repository, terraform_prefix};

/// These give another result each time.
const IMPURE: [&str; 4] = ["bcrypt", "plantimestamp", "timestamp", "uuid"];
/// What this gives depends on the release of Go that Terraform is built with.
const NOT_REPRODUCIBLE: &str = "base64gzip";

fn terraform(project: &Project, arguments: &[&str], input: &str) -> String {
    run("terraform", project, arguments, input)
}

fn run(program: &str, project: &Project, arguments: &[&str], input: &str) -> String {
    // Nothing listens on this port, and a plan without a refresh calls no API.
    let nowhere = "127.0.0.1:9";
    let mut child = Command::new(terraform_prefix().join("bin").join(program))
        .args(arguments)
        .current_dir(project.root())
        .env_clear()
        .envs(project.environment.iter())
        .env("HOME", project.folder.path())
        .envs([("CHECKPOINT_DISABLE", "1"), ("GOOGLE_OAUTH_ACCESS_TOKEN", "offline")])
        .envs([("GCE_METADATA_HOST", nowhere), ("HTTPS_PROXY", nowhere)])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{program} {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs terraform"]
fn the_table_of_expressions_is_what_terraform_console_says() {
    assert_console_agrees("terraform", terraform_cases());
}

#[test]
#[ignore = "needs tofu"]
fn the_functions_of_opentofu_are_what_its_console_says() {
    assert_console_agrees("tofu", tofu_cases());
}

#[test]
#[ignore = "needs terraform and tofu"]
fn every_function_is_impure_or_has_a_known_result_in_the_table() {
    let mut cases = [terraform_cases(), tofu_cases()].concat();
    cases.retain(|(_, expected)| expected != "unknown" && expected != "error");
    let call = regex::Regex::new(r"(\w+)\(").unwrap();
    let calls = cases.iter().flat_map(|(expression, _)| call.captures_iter(expression));
    let mut accounted_for: BTreeSet<_> = calls.map(|call| call.extract::<1>().1[0]).collect();
    accounted_for.extend(IMPURE.into_iter().chain([NOT_REPRODUCIBLE]));
    for program in ["terraform", "tofu"] {
        let listed = run(program, &Project::empty(), &["metadata", "functions", "-json"], "");
        let listed: Value = serde_json::from_str(&listed).unwrap();
        let names = listed["function_signatures"].as_object().unwrap().keys();
        let mut names: BTreeSet<_> = names.map(|name| name.trim_start_matches("core::")).collect();
        assert!(names.contains("merge"));
        names.retain(|name| !accounted_for.contains(name));
        assert!(names.is_empty(), "{program} also has {names:?}");
    }
}

fn assert_console_agrees(program: &str, mut cases: Vec<Case>) {
    cases.retain(|(_, expected)| expected != "unknown");
    let items: String = cases
        .iter()
        .map(|(expression, _)| format!("try(jsonencode({expression}), \"error\"),\n"))
        .collect();
    let project =
        expressions::project().with("main.tf", format!("locals {{\n  all = [\n{items}]\n}}\n"));
    // Warnings come before the result.
    let printed = run(program, &project, &["console"], "base64encode(jsonencode(local.all))");
    let encoded = printed.trim().lines().last().unwrap().trim_matches('"');
    let results: Vec<String> =
        serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    assert_eq!(results.len(), cases.len());
    let wrong: Vec<_> = (cases.iter().zip(results))
        .filter(|((_, expected), result)| parse_result(result) != *expected)
        .map(|((expression, expected), result)| {
            format!("{expression} gives {result}, not {expected}")
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Whether a value of ours is the planned one, once the provider has given it its type.
fn same(ours: &Value, planned: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match (ours, planned) {
        (Value::Array(ours), Value::Array(planned)) => all_match(ours, planned, same),
        (Value::Object(ours), Value::Object(planned)) => {
            ours.len() == planned.len()
                && ours.iter().all(|(key, ours)| planned.get(key).is_some_and(|it| same(ours, it)))
        }
        // The provider plans some flags that are off as null.
        (Value::Bool(false), Value::Null) => true,
        _ => text(ours) == text(planned),
    }
}

/// In any order, since the provider's sets have an order of their own.
fn all_match<T>(ours: &[T], planned: &[Value], matches: fn(&T, &Value) -> bool) -> bool {
    ours.iter().all(|ours| planned.iter().any(|planned| matches(ours, planned)))
        && planned.iter().all(|planned| ours.iter().any(|ours| matches(ours, planned)))
}

/// Nothing in these configurations is beyond the evaluator, so an unknown is a failure too.
fn same_body(ours: &Body, planned: &Value) -> bool {
    ours.iter().all(|(name, argument)| match (&argument.written, &planned[name]) {
        (Written::Value(ours), planned) => same(ours, planned),
        (Written::Blocks(ours), Value::Array(planned)) => all_match(ours, planned, same_body),
        _ => false,
    })
}

fn assert_equals_plan(project: &Project, options: &[&str]) {
    terraform(
        project,
        &["init", &format!("-plugin-dir={}", terraform_prefix().join("plugins").display())],
        "",
    );
    terraform(
        project,
        &[&["plan", "-refresh=false", "-input=false", "-out=plan"], options].concat(),
        "",
    );
    let plan: Value =
        serde_json::from_str(&terraform(project, &["show", "-json", "plan"], "")).unwrap();
    let changes = plan["resource_changes"].as_array().unwrap().iter();
    let changes: Vec<_> =
        changes.filter(|change| TYPES.iter().any(|kind| change["type"] == *kind)).collect();

    let evaluation = project.evaluate();
    assert_eq!(evaluation.unevaluated, []);
    let mut ours = addresses(&evaluation);
    let mut planned = Vec::from_iter(changes.iter().map(|it| &it["address"]));
    ours.sort_unstable();
    planned.sort_by_key(|address| address.as_str());
    assert_eq!(planned, ours);
    for resource in &evaluation.resources {
        let change = changes.iter().find(|change| change["address"] == resource.address).unwrap();
        let before = &change["change"]["before"];
        let after = &change["change"]["after"];
        assert!(
            same_body(&resource.body, after),
            "{}: {:#} is not in {after:#}",
            resource.address,
            super::plain(&resource.body)
        );
        let held_at = change
            .get("previous_address")
            .unwrap_or(&change["address"])
            .as_str()
            .filter(|_| !before.is_null());
        assert_eq!(resource.state_address.as_deref(), held_at, "{}", resource.address);
        if !resource.body.contains_key("project")
            && after["project"].is_string()
            && before.is_null()
        {
            assert_eq!(
                resource.provider.project.as_deref(),
                after["project"].as_str(),
                "{}",
                resource.address
            );
        }
    }
}

#[test]
#[ignore = "needs terraform"]
fn a_fleet_is_what_terraform_plans() {
    let mut project = super::language::fleet();
    project.environment = [("TF_VAR_office", "[\"198.51.100.0/24\"]"), ("TF_VAR_channel", "RAPID")]
        .into_iter()
        .collect();
    project.vars.insert("nodes".into(), "7".into());
    assert_equals_plan(&project, &["-var-file=env/prod.tfvars", "-var=nodes=7"]);
}

#[test]
#[ignore = "needs terraform"]
fn moves_are_what_terraform_plans() {
    let mut project = super::references::moves();
    for resource in &mut project.state {
        resource["provider"] = "provider[\"registry.terraform.io/hashicorp/google\"]".into();
        resource["instances"][0]["schema_version"] = 1.into();
    }
    project.write(
        "terraform.tfstate",
        serde_json::json!({"version": 4, "resources": project.state}).to_string(),
    );
    assert_equals_plan(&project, &[]);
}

#[test]
#[ignore = "needs terraform"]
fn the_state_is_found_where_terraform_writes_it() {
    let project = Project::new(
        "terraform {\n  backend \"local\" {}\n}\nresource \"terraform_data\" \"a\" {}",
    );
    terraform(&project, &["init", "-backend-config=workspace_dir=states"], "");
    terraform(&project, &["workspace", "new", "prod"], "");
    terraform(&project, &["apply", "-auto-approve"], "");
    assert_eq!(super::discover::found(&project), "prod states/prod/terraform.tfstate");
    assert!(project.root().join("states/prod/terraform.tfstate").is_file());
}

#[test]
#[ignore = "needs terraform"]
fn the_terraform_files_of_this_repository_are_formatted() {
    for folder in ["src/terraform/code/gke", "tests/fixtures/code"] {
        let folder = in_repository(folder);
        terraform(
            &Project::empty(),
            &["fmt", "-check", "-recursive", folder.to_str().unwrap()],
            "",
        );
    }
}
