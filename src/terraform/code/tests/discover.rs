//! From a root to its state.

use serde_json::json;

use super::Project;
use crate::backend::StateSource;
use crate::config::Stack;
use crate::terraform::code::{discover, find_backends, is_root};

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

/// Each place of the root as a repository's, with the var file that chooses it.
fn places(project: &Project) -> Vec<String> {
    let top = Some(project.folder.path());
    let found = find_backends(&project.root(), top, &project.environment).unwrap();
    let lines = found.into_iter().map(|found| {
        let source = StateSource::of_backend(&found.backend, &project.environment);
        let source = source.map_or_else(|error| error.to_string(), |source| source.to_string());
        let file = found.var_file.map(|file| format!(" {}", file.display()));
        project.relative(&format!("{source}{}", file.unwrap_or_default()))
    });
    lines.collect()
}

fn with_variable_prefix(variables: &str) -> Project {
    with_backend(r#"backend "gcs" {;bucket = "b";prefix = local.prefix;}"#)
        .with("locals.tf", format!("locals {{ prefix = \"gke/${{var.env}}\" }}\n{variables}"))
}

#[test]
fn a_backend_may_be_made_from_variables_and_locals() {
    let mut project =
        with_variable_prefix(r#"variable "env" {}"#).with("e/a.tfvars", "env = \"a\"");
    assert!(found(&project).contains("`prefix` is not known"));
    let file = project.root().join("e/a.tfvars").display().to_string();
    let stack = discover(&project.root(), &[file], &project.environment).unwrap().unwrap();
    assert_eq!(stack.state, "gs://b/gke/a/default.tfstate");

    project = with_variable_prefix(r#"variable "env" { sensitive = true }"#);
    project.environment = [("TF_VAR_env", "canary")].into_iter().collect();
    assert!(found(&project).contains("it is sensitive"));
}

#[test]
fn each_var_file_may_name_another_state() {
    let project = with_variable_prefix(r#"variable "env" { default = "dev" }"#);
    assert_eq!(places(&project), ["gs://b/gke/dev/*.tfstate"]);
    let project = project.with("env/a.tfvars", "env = \"a\"").with("env/b.tfvars", "env = \"b\"");
    let expected = [
        "gs://b/gke/a/*.tfstate env/a.tfvars",
        "gs://b/gke/b/*.tfstate env/b.tfvars",
        "gs://b/gke/dev/*.tfstate",
    ];
    assert_eq!(places(&project), expected);
}

#[test]
fn a_var_file_that_does_not_move_the_backend_is_not_tied_to_it() {
    let variables = "variable \"env\" { default = \"dev\" }\nvariable \"size\" {}";
    let project = with_variable_prefix(variables).with("prod.tfvars", "size = 3");
    assert_eq!(places(&project), ["gs://b/gke/dev/*.tfstate"]);
}

#[test]
fn the_options_of_init_complete_a_block() {
    let mut project = with_backend(r#"backend "gcs" { prefix = "block" }"#)
        .with("prod.tfbackend", "\u{feff}bucket = \"file\"\r\n");
    let options = "-upgrade -backend-config prod.tfbackend '-backend-config=prefix=a b'";
    project.environment = [("TF_CLI_ARGS_init", options)].into_iter().collect();
    assert_eq!(found(&project), "default gs://file/a b/default.tfstate");
    project.environment = [("TF_CLI_ARGS_init", "-backend-config=canary")].into_iter().collect();
    let error = found(&project);
    assert!(error.contains("-backend-config file") && !error.contains("canary"), "{error}");
}

#[test]
fn our_secrets_stay_out_of_a_repositorys_backend_that_names_its_own_host() {
    let block = r#"backend "http" {;address = "https://h/s";username = var.secret;}"#;
    let mut project = with_backend(block).with("variables.tf", r#"variable "secret" {}"#);
    let variables = [("TF_VAR_secret", "x"), ("TF_CLI_ARGS_init", "-backend-config=password=x")];
    project.environment = variables.into_iter().collect();
    let found = find_backends(&project.root(), Some(&project.root()), &project.environment);
    let settings = &found.unwrap()[0].backend.settings.settings;
    assert_eq!((settings.known("username"), settings.known("password")), (None, None));

    let stack = discover(&project.root(), &[], &project.environment).unwrap().unwrap();
    assert_eq!(stack.backend.unwrap().settings.settings.known("password"), Some("x"));
}

#[test]
fn a_block_that_was_edited_since_init_gets_a_notice() {
    let saved = json!({"backend": {"type": "gcs", "config": {"bucket": "b", "prefix": "old"}}});
    let notice = |block| {
        let project = with_backend(block).with(".terraform/terraform.tfstate", saved.to_string());
        discover(&project.root(), &[], &project.environment).unwrap().unwrap().notice
    };
    assert_eq!(notice(r#"backend "gcs" { prefix = "old" }"#), None);
    assert!(notice(r#"backend "gcs" { prefix = "new" }"#).unwrap().contains("`prefix`"));
    assert!(notice(r#"backend "local" {}"#).unwrap().contains("another kind of backend"));
}

#[test]
fn a_root_has_a_backend_or_a_state_and_something_to_apply() {
    let output = r#"output "a" { value = 1 }"#;
    let gcs = || with_backend(r#"backend "gcs" { bucket = "b" }"#);
    for (project, expected) in [
        (gcs(), false),
        (gcs().with("a.tf", output), true),
        (gcs().with("a.tf.json", r#"{"module": {}}"#), true),
        (Project::new(output), false),
        (Project::new(output).with("terraform.tfstate", "{}"), true),
    ] {
        assert_eq!(is_root(&project.root(), project.folder.path()), expected);
    }
}
