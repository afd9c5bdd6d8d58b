//! From a root to its state.

use serde_json::json;

use super::Project;
use crate::config::Stack;
use crate::terraform::code::discover;

fn with_backend(block: &str) -> Project {
    Project::new(&format!("terraform {{\n{}\n}}", block.replace(';', "\n")))
}

/// The workspace and its state, or the error.
pub(super) fn found(project: &Project) -> String {
    let shown = |stack: Stack| {
        format!("{} {}", stack.backend.unwrap().workspace.as_ref().unwrap(), stack.state)
    };
    match discover(&project.root(), &[], &project.environment) {
        Ok(stack) => project.relative(&stack.map(shown).unwrap_or_default()),
        Err(error) => project.relative(&error),
    }
}

#[test]
fn each_backend_names_the_state_of_the_selected_workspace() {
    let cases = [
        ("", "default terraform.tfstate", "prod terraform.tfstate.d/prod/terraform.tfstate"),
        (
            r#"backend "local" {;path = "s/a.tfstate";workspace_dir = "w";}"#,
            "default s/a.tfstate",
            "prod w/prod/terraform.tfstate",
        ),
        (
            r#"backend "gcs" { bucket = "b" }"#,
            "default gs://b/default.tfstate",
            "prod gs://b/prod.tfstate",
        ),
        (
            r#"backend "gcs" {;bucket = "b";prefix = "/p/";}"#,
            "default gs://b/p/default.tfstate",
            "prod gs://b/p/prod.tfstate",
        ),
        (
            r#"backend "s3" {;bucket = "b";key = "k";region = "r";}"#,
            "default s3://b/k",
            "prod s3://b/env:/prod/k",
        ),
        (
            r#"backend "s3" {;bucket = "b";key = "k";workspace_key_prefix = ""
                endpoints = { s3 = "http://h" };}"#,
            "default s3://b/k",
            "prod s3://b/prod/k",
        ),
        (
            r#"backend "azurerm" {;storage_account_name = "a";container_name = "c";key = "k";}"#,
            "default az://a/c/k",
            "prod az://a/c/kenv:prod",
        ),
        (
            r#"backend "http" {;address = "https://h/s";username = "u";password = "%41@";}"#,
            "default https://h/s",
            "has none",
        ),
        (
            r#"backend "remote" {;organization = "o";workspaces { prefix = "gke-" };}"#,
            "no workspace is selected",
            "prod hcp://o/gke-prod",
        ),
        (
            r#"cloud {;organization = "o";hostname = "h";workspaces { name = "w" };}"#,
            "default hcp://o/w",
            "prod hcp://o/w",
        ),
        (
            r#"cloud {;organization = "o";workspaces { tags = ["gke"] };}"#,
            "no workspace is selected",
            "prod hcp://o/prod",
        ),
    ];
    for (block, default, prod) in cases {
        let project = with_backend(block);
        for (found, expected) in [
            (found(&project), default),
            (found(&project.with(".terraform/environment", "prod\r\n")), prod),
        ] {
            assert!(
                found == expected || (found.starts_with("cannot tell") && found.contains(expected)),
                "{block}: {found}"
            );
        }
    }
}

#[test]
fn the_environment_selects_the_workspace_and_the_data_folder() {
    let mut project =
        with_backend("").with(".terraform/environment", "a").with("data/environment", "b");
    project.environment = [("TF_DATA_DIR", "data")].into_iter().collect();
    assert!(found(&project).starts_with("b "));
    project.environment = [("TF_WORKSPACE", "c")].into_iter().collect();
    assert!(found(&project).starts_with("c "));
    project.environment = [("TF_WORKSPACE", "../c")].into_iter().collect();
    assert!(found(&project).contains("no valid name"));
}

#[test]
fn what_init_saved_completes_a_block_of_the_same_kind() {
    let saved = json!({"backend": {"type": "gcs", "config": {"bucket": "saved", "prefix": null}}})
        .to_string();
    let after_init =
        |block| found(&with_backend(block).with(".terraform/terraform.tfstate", &saved));
    assert_eq!(
        after_init(r#"backend "gcs" { prefix = "p" }"#),
        "default gs://saved/p/default.tfstate"
    );
    assert_eq!(
        after_init(r#"backend "gcs" { bucket = var.bucket }"#),
        "default gs://saved/default.tfstate"
    );
    assert_eq!(after_init(r#"backend "local" {}"#), "default terraform.tfstate");
}

#[test]
fn an_override_or_json_file_may_set_the_backend() {
    let json = json!({"terraform": {"backend": {"gcs": {"bucket": "json"}}}}).to_string();
    let project =
        with_backend(r#"backend "gcs" { bucket = "b" }"#).with("a_override.tf.json", json);
    assert_eq!(found(&project), "default gs://json/default.tfstate");
}

#[test]
fn a_backend_that_cannot_be_resolved_is_an_error_with_the_way_out() {
    let cases = [
        (r#"backend "consul" {}"#, "the consul backend is not supported"),
        (r#"backend "gcs" {}"#, "the gcs backend has no `bucket`"),
        (r#"backend "gcs" {;bucket = "b";prefix = var.p;}"#, "`prefix` is not known"),
        (r#"backend "gcs" {;bucket = ;}"#, "main.tf:3: "),
    ];
    for (block, cause) in cases {
        let error = found(&with_backend(block));
        assert!(
            error.contains(cause)
                && error.contains("terraform state pull | gke-drift check --state - --code ."),
            "{error}"
        );
    }
}

#[test]
fn broken_code_elsewhere_does_not_hide_the_state() {
    assert_eq!(
        found(&with_backend("").with("broken.tf", "resource {")),
        "default terraform.tfstate"
    );
}

#[test]
fn a_folder_without_code_is_no_root() {
    assert_eq!(found(&Project::empty().with("terraform.tfstate", "{}")), "");
}
