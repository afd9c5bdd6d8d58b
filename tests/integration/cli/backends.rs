//! Backends and credentials through the real binary.

use std::fs::{self, File};

use gke_drift::testing::{Effect, Fault, Outcome, STATE_FILE, Scenario};

use crate::binary::Binary;

#[track_caller]
fn assert_drift_in(outcome: &Outcome, state: &str) {
    assert_eq!(outcome.status, 2, "{outcome:#?}");
    assert_eq!(outcome.report()["findings"][0]["state"], state);
}

#[test]
fn a_state_on_standard_input() {
    let scenario = Scenario::with_ssh_open();
    let mut check = scenario.command(&["check", "--output", "json", "--state", "-"]);
    assert_drift_in(
        &Outcome::of(check.stdin(File::open(scenario.folder().join(STATE_FILE)).unwrap())),
        "standard input",
    );

    let nothing = scenario.check(&["--state", "-"]);
    assert!(nothing.status == 1 && nothing.stdout.contains("nothing was piped in"), "{nothing:#?}");
}

#[test]
fn a_mistyped_url_is_refused_without_its_secrets() {
    let scenario = Scenario::new();
    for source in [
        "ci:canary@state.invalid/prod",
        "canary@state.invalid/prod",
        "state.invalid/prod?token=canary",
        "https:/ci:canary@state.invalid/prod",
        "git::https://ci:canary@state.invalid/prod",
        "https://localhost:1/canary@state.invalid/prod",
    ] {
        let outcome = scenario.check(&["--state", source]);
        let output = format!("{}{}", outcome.stdout, outcome.stderr);
        assert_eq!(outcome.status, 1, "{output}");
        assert!(output.contains("state.invalid/prod") && !output.contains("canary"), "{output}");
    }
}

#[test]
fn a_url_without_its_flag_is_refused_without_its_secrets() {
    let scenario = Scenario::empty();
    let url = "https://ci:canary@state.invalid/prod?token=canary";
    for arguments in [&["check", url][..], &[url]] {
        let stderr = Outcome::of(&mut scenario.command(arguments)).stderr;
        assert!(stderr.contains("state.invalid/prod") && !stderr.contains("canary"), "{stderr}");
    }
}

#[test]
fn a_url_in_the_wrong_place_is_refused_without_its_secrets() {
    let scenario = Scenario::new();
    let url = "https://ci:canary@state.invalid/prod?token=canary";
    let refuses = |arguments: &[&str]| {
        let Outcome { status, stdout, stderr } = scenario.check(arguments);
        assert!(status == 1 && stderr.contains("state.invalid/prod"), "{arguments:?}: {stderr}");
        assert!(!format!("{stdout}{stderr}").contains("canary"), "{arguments:?}: {stderr}");
    };
    refuses(&["--code", url]);
    refuses(&["--code", ".", "--var-file", url]);
    refuses(&["--config", url]);
    refuses(&["--project", url]);
    for file in [
        format!("stacks:\n  - '{url}': here"),
        format!("stacks:\n  - {{state: ., code: '{url}'}}"),
        format!("interval: '{url}'"),
    ] {
        scenario.write("drift.yaml", file);
        refuses(&["--config", "drift.yaml"]);
    }
}

#[test]
fn a_path_may_hold_the_punctuation_of_a_url() {
    let scenario = Scenario::with_ssh_open();
    let state = fs::read(scenario.folder().join(STATE_FILE)).unwrap();
    for (source, file) in [
        ("job@2/a.tfstate", "job@2/a.tfstate"),
        ("job@?/a.tfstate", "job@2/a.tfstate"),
        ("./10:30@prod.tfstate", "10:30@prod.tfstate"),
    ] {
        scenario.write(file, &state);
        assert_drift_in(&scenario.check(&["--state", source]), file);
    }
}

#[test]
fn remote_states_with_the_metadata_servers_token() {
    let mut scenario = Scenario::with_ssh_open();
    let state = fs::read(scenario.folder().join(STATE_FILE)).unwrap();
    scenario.cloud.fault(Fault::on("/gitlab", Effect::reply(200, state.clone())));
    scenario.cloud.edit(|world| world.put_object("states", "gke/prod.tfstate", state));
    scenario.set("GOOGLE_OAUTH_ACCESS_TOKEN", "").set("GOOGLE_APPLICATION_CREDENTIALS", "");

    assert_drift_in(
        &scenario.check(&["--state", "gs://states/gke"]),
        "gs://states/gke/prod.tfstate",
    );
    let url = format!("{}/gitlab", scenario.cloud.url());
    assert_drift_in(&scenario.check(&["--state", &format!("{url}?token=secret")]), &url);
}

/// Only on Linux do the system's roots come from files.
#[cfg(target_os = "linux")]
#[test]
fn ca_roots_are_needed_for_https_only() {
    let mut scenario = Scenario::new();
    let no_roots = scenario.write("roots/none.pem", "");
    scenario
        .set("SSL_CERT_FILE", no_roots.to_str().unwrap())
        .set("SSL_CERT_DIR", no_roots.parent().unwrap().to_str().unwrap());
    assert_eq!(scenario.check(&[]).status, 0);

    let secure = format!("{}/v1/", scenario.cloud.url().replace("http:", "https:"));
    let outcome = scenario.set("GOOGLE_CONTAINER_CUSTOM_ENDPOINT", secure).check(&[]);
    assert!(outcome.status == 1 && outcome.stdout.contains("cannot set up TLS"), "{outcome:#?}");
}
