//! The daemon over time: how findings open and end, and what faults do to that.

mod doubt;
mod faults;
mod layers;
mod lifecycle;
mod settling;
mod upgrade;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::daemon::Reloader;
use super::{Daemon, Runtime};
use crate::config::{Config, Stack};
use crate::history::{EventFilter, History};
use crate::http::Limits;
use crate::model::Report;
use crate::testing::{Scenario, brief, wait_for};

const OPENED: &str = "critical changed allow-ssh source_ranges";

/// Watches every state in the scenario's folder, many times a second.
fn config(scenario: &Scenario) -> Config {
    let stack = Stack { state: ".".into(), base_dir: scenario.folder().into(), ..Stack::default() };
    let environment = scenario.environment();
    Config {
        stacks: vec![stack],
        interval: Duration::from_millis(50),
        audit_log: false,
        environment,
        ..Config::default()
    }
}

/// Gives up on a call within a moment.
fn impatient() -> Runtime {
    let (first_retry, call) = (Duration::from_millis(1), Duration::from_millis(400));
    Runtime {
        limits: Limits {
            first_retry,
            call,
            throttled_call: call,
            stall: call / 2,
            ..Limits::default()
        },
        ..Runtime::default()
    }
}

/// The daemon in this process, where its clock and its limits can be set.
struct Watcher {
    reports: watch::Receiver<Arc<Report>>,
    reloader: Reloader,
    history: History,
    _running: DropGuard,
}

impl Watcher {
    fn start(config: Config, runtime: Runtime) -> Self {
        Self::resume(config, runtime, History::in_memory())
    }

    fn resume(config: Config, runtime: Runtime, history: History) -> Self {
        let watcher = Self::launch(config, runtime, history);
        watcher.until("the first scan", |report| report.ready);
        watcher
    }

    fn launch(config: Config, runtime: Runtime, history: History) -> Self {
        let (daemon, shutdown) =
            (Daemon::new(config, history.clone(), runtime).unwrap(), CancellationToken::new());
        let watcher = Self {
            reports: daemon.reports(),
            reloader: daemon.reloader(),
            history,
            _running: shutdown.clone().drop_guard(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(daemon.run(shutdown)));
        watcher
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&Report) -> bool) -> Arc<Report> {
        wait_for(what, || Some(self.reports.borrow().clone()).filter(|report| holds(report)))
    }

    /// Waits for a complete report with just these findings, none of them stale.
    #[track_caller]
    fn shows(&self, expected: &[&str]) -> Arc<Report> {
        let is_fresh = |report: &Report| {
            report.complete && report.findings.iter().all(|finding| !finding.stale)
        };
        self.until(&format!("{expected:?}"), |report| {
            is_fresh(report) && findings(report) == expected
        })
    }

    /// The report after this many more scans of projects.
    fn after_scans(&self, scans: u64) -> Arc<Report> {
        let first = self.reports.borrow().health.scans;
        self.until("more scans", |report| report.health.scans >= first + scans)
    }

    /// What history holds, oldest first: `opened`, `changed`, or how a finding ended.
    fn events(&self) -> Vec<String> {
        self.history.flush();
        let events = json!(self.history.events(&EventFilter::default(), 1000).unwrap());
        let word = |event: &Value| {
            event["ending"].as_str().or(event["event"].as_str()).unwrap().to_owned()
        };
        events.as_array().unwrap().iter().rev().map(word).collect()
    }
}

fn findings(report: &Report) -> Vec<String> {
    brief(&json!(report.findings))
}
