//! What the person on call relies on: history, authors, alerts, the dashboard and the pages.

mod authors;
mod browser;
mod dashboard;
mod history;
mod monitoring;
mod restarts;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Daemon, Outcome, SSH, Scenario};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
fn succeeds(command: &mut Command) -> Outcome {
    let outcome = Outcome::of(command);
    assert_eq!(outcome.status, 0, "{command:?}\n{}\n{}", outcome.stdout, outcome.stderr);
    outcome
}

fn open_ssh(scenario: &Scenario) {
    scenario.live(SSH, |rule| rule["sourceRanges"] = json!(["0.0.0.0/0"]));
}

fn restore_ssh(scenario: &Scenario) {
    scenario.live(SSH, |rule| rule["sourceRanges"] = json!(["10.8.0.0/16", "192.168.40.0/24"]));
}

/// The worst finding, once `holds` is true of it.
#[track_caller]
fn wait_for_finding(daemon: &Daemon, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    daemon.wait_for_report(what, |report| report["findings"].get(0).is_some_and(&holds))["findings"][0].take()
}
