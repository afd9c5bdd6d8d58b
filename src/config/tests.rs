use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use secrecy::ExposeSecret;
use serde_json::json;

use super::*;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    daemon: DaemonFlags,
}

/// Stands in for a Terraform root at `root/`.
fn discover(
    folder: &Path,
    _: &[String],
    environment: &Environment,
) -> Result<Option<Stack>, String> {
    let workspace = environment.get("TF_WORKSPACE").unwrap_or("default");
    let stack = Stack {
        state: format!("{workspace}.tfstate"),
        code: Some(folder.to_owned()),
        ..Stack::default()
    };
    Ok((folder == Path::new("root")).then_some(stack))
}

/// A folder with `gke-drift.yaml` in it.
pub(super) struct ConfigFolder(tempfile::TempDir);

impl ConfigFolder {
    pub(super) fn with(yaml: impl AsRef<[u8]>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("gke-drift.yaml"), yaml).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Loads for a command line such as `check --state x`. Messages come without the folder's name.
    pub(super) fn load(&self, command_line: &str) -> Result<Config, String> {
        let Flags { mut inputs, daemon } = Flags::parse_from(command_line.split(' '));
        inputs.config.get_or_insert(self.path("gke-drift.yaml"));
        let mode = if command_line.starts_with("serve") {
            LoadMode::Serve(daemon)
        } else {
            LoadMode::Check
        };
        let loader = ConfigLoader {
            inputs,
            mode,
            environment: [("HOME", "/home/ops")].into_iter().collect(),
            discover,
            is_repository: |folder| Ok(folder == Path::new("infra")),
        };
        loader
            .load()
            .map_err(|problems| problems.to_string().replace(self.path("").to_str().unwrap(), ""))
    }
}

const ONE_STACK: &str = "stacks:\n  - state: states\n";

#[test]
fn paths_start_at_the_file_and_numbers_stay_as_written() {
    let folder = ConfigFolder::with(
        "stacks:\n  - state: gs://b/p/\n    code: ../tf\n    \
         var_files: env/{workspace}.tfvars\n    \
         vars: {version: 1.40, ports: [22], private: true}\n\
         module_checkouts:\n  acme/gke/google: modules/gke\n",
    );
    let config = folder.load("check").unwrap();
    let expected = Stack {
        state: "gs://b/p/".into(),
        base_dir: folder.0.path().to_owned(),
        code: Some(folder.path("../tf")),
        var_files: vec![folder.path("env/{workspace}.tfvars").display().to_string()],
        vars: serde_json::from_value(json!({"version": "1.40", "ports": [22], "private": true}))
            .unwrap(),
        ..Stack::default()
    };
    assert_eq!(config.stacks, [expected]);
    assert_eq!(config.module_checkouts["acme/gke/google"], folder.path("modules/gke"));
}

#[test]
fn flags_add_stacks_that_share_code_and_var_files() {
    let config = ConfigFolder::with(ONE_STACK)
        .load("check --state a --state b --code tf --var-file x.tfvars")
        .unwrap();
    let shape = |stack: &Stack| (stack.state.clone(), stack.code.clone(), stack.var_files.clone());
    let from_flags =
        |state: &str| (state.to_owned(), Some(PathBuf::from("tf")), vec!["x.tfvars".to_owned()]);
    let stacks: Vec<_> = config.stacks.iter().map(shape).collect();
    assert_eq!(stacks, [("states".to_owned(), None, vec![]), from_flags("a"), from_flags("b")]);
}

#[test]
fn flags_override_the_file_and_lists_add_up() {
    let folder = ConfigFolder::with(format!(
        "{ONE_STACK}projects: [b, a]\ninterval: 5m\naudit_log: YES\nlisten: localhost:1\n"
    ));
    let config = folder.load("serve --project c,a --interval 10s --no-audit-log").unwrap();
    assert_eq!(config.projects, ["a", "b", "c"]);
    assert_eq!(
        (config.interval, config.audit_log, config.server.listen.port()),
        (Duration::from_secs(10), false, 1)
    );
    assert!(!config.tf_var_environment && folder.load("check").unwrap().tf_var_environment);
}

#[test]
fn merge_grace_is_an_hour_unless_the_file_gives_another_time() {
    let load = |line: &str| ConfigFolder::with(format!("{ONE_STACK}{line}")).load("serve");
    assert_eq!(load("").unwrap().merge_grace, Duration::from_secs(3600));
    assert_eq!(load("merge_grace: 0s").unwrap().merge_grace, Duration::ZERO);
    for mistake in ["merge_grace: -1h", "merge_grace: soon", "merge_grace: 721h"] {
        let problems = load(mistake).unwrap_err().to_string();
        assert!(problems.contains("between 0s and 720h"), "{problems}");
    }
}

#[test]
fn code_without_a_state_is_asked_for_its_backend() {
    let config = ConfigFolder::with("").load("check --code root --workspace prod").unwrap();
    assert_eq!(
        (config.stacks[0].state.as_str(), config.stacks[0].workspace.as_deref()),
        ("prod.tfstate", Some("prod"))
    );
    assert!(
        ConfigFolder::with("")
            .load("check")
            .unwrap_err()
            .starts_with("nothing to check: this folder holds no")
    );
}

#[test]
fn flags_add_repositories_and_a_folder_of_roots_is_one() {
    let folder = ConfigFolder::with(
        "repositories:\n  - {source: git@example.com:a.git, ref: 1.10, exclude: ./examples/}\n",
    );
    let config = folder.load("check --repo b --code infra --no-fetch").unwrap();
    let sources: Vec<_> = config.repositories.iter().map(|it| it.source.as_str()).collect();
    assert_eq!(sources, ["git@example.com:a.git", "b", "infra"]);
    assert_eq!(config.repositories[0].reference.as_deref(), Some("1.10"));
    assert_eq!(config.repositories[0].exclude[0].glob(), "examples");
    assert!(config.stacks.is_empty() && !config.may_fetch);
    assert!(folder.load("check --workspace prod").unwrap_err().contains("find their own"));

    for (mistake, message) in [
        ("{ref: main}", "`source` is missing"),
        ("{source: a, exclude: ['!keep']}", "names no folder to leave out"),
        ("{source: a, exclude: ['[a']}", "write it as examples/**"),
    ] {
        let problems = ConfigFolder::with(format!("repositories: [{mistake}]")).load("check");
        assert!(problems.unwrap_err().contains(message), "{mistake}");
    }
}

#[test]
fn every_mistake_is_listed_with_its_line() {
    let folder = ConfigFolder::with(
        "stacks:\n  - stat: x\n  - state: y\n    var_files: ['{env}.tfvars']\n\
         intervall: 1m\nparents: [42]\n\
         external_url: https://me:hunter2@example.com\nlisten: [a, b]\n",
    );
    insta::assert_snapshot!(folder.load("serve --shard 3/3 --project 42").unwrap_err());
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text =
        "stacks:\n  - state: états\n    code: tf\n    vars:\n      note: |\n        a\n        b\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        windows.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>()
    };
    for bytes in [
        text.into(),
        windows.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        let stack = ConfigFolder::with(bytes).load("check").unwrap().stacks.remove(0);
        assert_eq!((stack.state.as_str(), &stack.vars["note"]), ("états", &json!("a\nb\n")));
    }
}

#[test]
fn a_file_that_is_absent_huge_or_not_yaml_is_the_only_problem_named() {
    let absent = ConfigFolder::with("").load("check --config absent.yaml").unwrap_err();
    assert!(absent.starts_with("absent.yaml: cannot read the configuration"), "{absent}");
    assert!(
        ConfigFolder::with("#".repeat(5 << 20)).load("check").unwrap_err().contains("over 4 MiB")
    );
    let broken = ConfigFolder::with("stacks:\n\t- state: x\n").load("check").unwrap_err();
    assert!(broken.starts_with("gke-drift.yaml:2: not valid YAML"), "{broken}");
}

#[test]
fn only_loopback_is_open_without_a_token_or_a_proxy() {
    let folder = ConfigFolder::with(ONE_STACK);
    assert!(folder.load("serve --listen [::1]:1").is_ok());
    assert!(folder.load("serve --listen :1").unwrap_err().contains("--token-file"));
    assert!(
        folder.load("serve --listen :1 --authenticated-by-proxy").unwrap().server.token.is_none()
    );
}

#[test]
fn only_the_daemon_reads_the_token_file() {
    let folder =
        ConfigFolder::with(format!("{ONE_STACK}listen: 0.0.0.0:9843\ntoken_file: token\n"));
    assert!(folder.load("check").is_ok());
    assert!(folder.load("serve").unwrap_err().starts_with("token: cannot read the token file"));
    fs::write(folder.path("token"), " \n").unwrap();
    assert!(folder.load("serve").unwrap_err().contains("one word"));
    fs::write(folder.path("token"), "\u{feff}s3cret\r\n").unwrap();
    let config = folder.load("serve").unwrap();
    assert!(!format!("{config:?}").contains("s3cret"));
    assert_eq!(config.server.token.unwrap().expose_secret(), "s3cret");
}

#[test]
fn each_shard_has_its_own_history_and_address() {
    let folder = ConfigFolder::with(format!(
        "{ONE_STACK}external_url: https://drift-{{shard}}.example.com/\n"
    ));
    let config = folder.load("serve --shard 2/3").unwrap();
    assert_eq!(config.server.data_dir, Path::new("/home/ops/.local/state/gke-drift/shard-2"));
    assert_eq!(config.external_url.as_deref(), Some("https://drift-2.example.com"));
}

#[test]
fn what_would_be_silently_dropped_is_refused() {
    let folder = ConfigFolder::with("");
    assert!(folder.load("check --state a --var-file x.tfvars").unwrap_err().contains("add --code"));
    assert!(folder.load("check --state - --state -").unwrap_err().contains("only once"));
    assert!(folder.load("serve --state -").unwrap_err().contains("again and again"));
    assert!(folder.load("check --state=").unwrap_err().contains("is empty"));
}
