//! Runs the real binary in a scenario. Cargo gives its path only to integration tests.

use std::process::Command;

use gke_drift::testing::{Daemon, Outcome, STATE_FILE, Scenario, brief};
use serde_json::{Value, json};

impl Binary for Scenario {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_gke-drift"));
        command.args(arguments);
        command
    }
}

pub trait Binary {
    /// gke-drift with just these arguments.
    fn command(&self, arguments: &[&str]) -> Command;

    fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// `check --output json`, on [`STATE_FILE`] unless the arguments name other inputs.
    fn check(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["check", "--output", "json"], default_state(arguments), arguments].concat())
    }

    /// `serve` on a free port, once it is ready. It has the inputs that [`Self::check`] has, and by
    /// default scans every second.
    fn serve(&self, arguments: &[&str]) -> Daemon {
        let interval: &[&str] =
            if arguments.contains(&"--interval") { &[] } else { &["--interval", "1s"] };
        Daemon::start(
            self.command(&[&["serve"], default_state(arguments), interval, arguments].concat()),
        )
    }

    /// Asserts a complete report with just these findings, and the exit status that goes with them.
    #[track_caller]
    fn finds(&self, arguments: &[&str], expected: &[&str]) -> Value {
        let outcome = self.check(arguments);
        let report = outcome.report();
        assert_eq!(brief(&report["findings"]), expected, "{:#}", report["findings"]);
        assert_eq!(report["gaps"], json!([]));
        let has_drift = expected.iter().any(|finding| !finding.starts_with("info"));
        assert_eq!(
            (outcome.status, &report["complete"]),
            (if has_drift { 2 } else { 0 }, &json!(true))
        );
        report
    }

    /// Asserts a gap that mentions `cause`, and just these findings.
    #[track_caller]
    fn has_gap(&self, arguments: &[&str], cause: &str, expected: &[&str]) -> Value {
        let outcome = self.check(arguments);
        let report = outcome.report();
        assert!(report["gaps"].to_string().contains(cause), "no {cause:?} in {:#}", report["gaps"]);
        assert_eq!(brief(&report["findings"]), expected, "{:#}", report["findings"]);
        assert_eq!((outcome.status, &report["complete"]), (1, &json!(false)));
        report
    }
}

fn default_state(arguments: &[&str]) -> &'static [&'static str] {
    if ["--state", "--repo", "--config"].iter().any(|flag| arguments.contains(flag)) {
        &[]
    } else {
        &["--state", STATE_FILE]
    }
}
