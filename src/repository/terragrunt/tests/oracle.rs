//! Holds the reader to real Terragrunt, on a tree whose modules only echo their variables.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value as Json, json};

use super::{Repository, UNIT, files_in, paths, to_json, unit};
use crate::backend::StateSource;
use crate::config::Environment;
use crate::repository::terragrunt::Unit;
use crate::testing::{in_repository, is_requested, succeeds, terraform_prefix};

const RECORDING: &str = "tests/fixtures/terragrunt/outputs.json";
const GIVEN: [(&str, &str); 3] =
    [("GIVEN", "given"), ("TG_FEATURE", "given=true"), ("TF_VAR_f", "environment")];

/// What depends on the run, or on a mock. All else must be known.
const UNKNOWN: [&str; 5] = [
    "live/dependent b",
    "live/functions a",
    "live/functions b",
    "live/functions c",
    "live/functions d",
];

fn fixture() -> Repository {
    let source = in_repository("tests/fixtures/terragrunt/tree");
    let mut repository = files_in(&source).iter().fold(Repository::empty(), |repository, file| {
        let name = file.strip_prefix(&source).unwrap().to_str().unwrap();
        repository.with(name, &fs::read_to_string(file).unwrap())
    });
    repository.environment = GIVEN.into_iter().collect();
    repository
}

/// Compares each variable of each unit with what its state's outputs echo.
fn assert_agreement(repository: &Repository) {
    let units = repository.read();
    assert_eq!(repository.problems(), [""; 0]);
    assert_eq!(paths(&units), Vec::from_iter(repository.outputs.keys()));
    let mut unknown = Vec::new();
    for (path, outputs) in &repository.outputs {
        for (name, real) in outputs["variables"]["value"].as_object().unwrap() {
            match to_json(&repository.value_in(&units, path, &format!("var.{name}"))) {
                Some(value) => assert_eq!(value, *real, "var.{name} of {path}"),
                None => unknown.push(format!("{path} {name}")),
            }
        }
    }
    assert_eq!(unknown, UNKNOWN);
}

#[test]
fn variables_are_those_that_terragrunt_was_recorded_to_give() {
    let mut repository = fixture();
    let recording = fs::read_to_string(in_repository(RECORDING)).unwrap();
    repository.outputs = serde_json::from_str(&recording).unwrap();
    assert_agreement(&repository);
}

fn run(repository: &Repository, folder: &str, program: &str, arguments: &str) -> String {
    let programs = terraform_prefix().join("bin");
    let inherited = Environment::of_process();
    let path = format!("{}:{}", programs.display(), inherited.get("PATH").unwrap());
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(repository.top().join(folder)).env_clear();
    command.envs(GIVEN).env("PATH", path).env("HOME", repository.folder.path()).envs([
        ("CHECKPOINT_DISABLE", "1"),
        ("GCE_METADATA_HOST", "127.0.0.1:1"),
        ("TG_EXPERIMENT", "stack-dependencies"),
        ("TG_LOG_LEVEL", "error"),
        ("TG_NON_INTERACTIVE", "true"),
        ("TG_TF_PATH", "tofu"),
    ]);
    succeeds(&mut command).stdout
}

fn state_of(unit: &Unit) -> String {
    StateSource::of_backend(&unit.backend, &Environment::default()).unwrap().to_string()
}

#[test]
#[ignore = "needs Terragrunt, OpenTofu and git"]
fn terragrunt_agrees_on_every_known_input_and_every_state() {
    let mut repository = fixture();
    run(&repository, ".", "git", "init --quiet");
    for folder in ["live", "legacy/bare", "alone", "stacks", "injected"] {
        run(&repository, folder, "terragrunt", "run --all --parallelism 2 -- apply");
    }
    // `--all` passes over a unit that is written in JSON.
    run(&repository, "live/json", "terragrunt", "run -- apply -auto-approve");

    let units = repository.read();
    let mut states: Vec<PathBuf> = Vec::new();
    for unit in &units.units {
        let state = fs::read_to_string(state_of(unit)).expect(&unit.path);
        let state: Json = serde_json::from_str(&state).unwrap();
        repository.outputs.insert(unit.path.clone(), state["outputs"].clone());
        states.push(state_of(unit).into());
    }
    let mut written = files_in(&repository.top());
    written.retain(|file| file.extension().is_some_and(|it| it == "tfstate"));
    written.retain(|file| !file.iter().any(|name| name == ".terraform"));
    written.sort();
    states.sort();
    assert_eq!(states, written);
    assert_agreement(&repository);

    if is_requested("UPDATE_RECORDINGS") {
        let line = |(path, outputs)| format!("{}: {outputs}", json!(path));
        let lines: Vec<String> = repository.outputs.iter().map(line).collect();
        fs::write(in_repository(RECORDING), format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    }
}

const ENCRYPTED_IN_A_BUCKET: &str = r#"
remote_state {
  backend  = "gcs"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket   = "tf-${get_env("GIVEN")}"
    prefix   = "${path_relative_to_include()}/terraform.tfstate"
    project  = "acme-ops"
    location = "eu"
  }
  encryption = { key_provider = "pbkdf2", passphrase = "a long enough passphrase" }
}
"#;

fn bucket() -> Repository {
    let mut repository = Repository::with_unit("").with("root.hcl", ENCRYPTED_IN_A_BUCKET);
    repository.environment = GIVEN.into_iter().collect();
    repository
}

#[test]
fn a_bucket_holds_the_default_workspace_below_the_prefix() {
    let units = bucket().read();
    let unit = unit(&units, UNIT);
    assert_eq!(state_of(unit), "gs://tf-given/live/unit/terraform.tfstate/default.tfstate");
    assert_eq!(unit.backend.encryption.known("key_provider"), Some("pbkdf2"));
}

#[test]
#[ignore = "needs Terragrunt"]
fn terragrunt_renders_the_same_backend() {
    let repository = bucket();
    let rendered = run(&repository, UNIT, "terragrunt", "render --json");
    let rendered: Json = serde_json::from_str(&rendered).unwrap();
    let units = repository.read();
    let backend = &unit(&units, UNIT).backend;
    assert_eq!(rendered["remote_state"]["backend"], backend.settings.kind);
    for (part, settings) in
        [("config", &backend.settings.settings), ("encryption", &backend.encryption)]
    {
        let read: BTreeMap<_, _> =
            settings.iter().map(|(it, _)| (it, settings.known(it))).collect();
        assert_eq!(rendered["remote_state"][part], json!(read));
    }
}
