//! Faults may cost a scan. They never open or end a finding.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::json;

use super::settling::movable_clock;
use super::{OPENED, Watcher, config, findings, impatient};
use crate::config::{Config, Stack};
use crate::history::History;
use crate::scan::Runtime;
use crate::simulator::sample::Sample;
use crate::simulator::{Effect, Fault};
use crate::testing::{CLUSTER, Scenario};

/// The usual project, and `shop-lab` beside it.
fn two_projects() -> Scenario {
    let (scenario, sample) = (Scenario::new(), Sample::default());
    let lab = sample.project("shop-lab").cluster("lab", &["general"]);
    scenario.cloud.edit(|world| lab.add_to(world));
    scenario.write("lab.tfstate", lab.state().to_string());
    scenario
}

#[test]
fn a_project_that_does_not_answer_delays_no_other() {
    let scenario = two_projects();
    let watcher = Watcher::start(config(&scenario), Runtime::default());
    scenario.cloud.fault(Fault::on("shop-lab", Effect::Delay(Duration::from_secs(600))));
    scenario.open_ssh();
    // The call to the other project has not even been given up on yet.
    watcher.shows(&[OPENED]);
}

#[test]
fn a_source_that_does_not_answer_delays_no_other() {
    let scenario = Scenario::new();
    scenario.cloud.fault(Fault::on("/b/slow/", Effect::Delay(Duration::from_secs(600))));
    scenario.open_ssh();
    let mut config = config(&scenario);
    config.stacks.push(Stack { state: "gs://slow/".into(), ..Default::default() });
    let watcher = Watcher::launch(config, Runtime::default(), History::in_memory());
    let report = watcher.until("the finding", |report| findings(report) == [OPENED]);
    assert!(!report.ready && !report.complete && report.gaps[0].scope.starts_with("gs://slow"));
}

#[test]
fn a_clock_that_jumps_changes_neither_findings_nor_the_pace_of_scans() {
    let (scenario, (runtime, minutes)) = (Scenario::new(), movable_clock());
    scenario.open_ssh();
    let watcher = Watcher::start(config(&scenario), runtime);
    let before = watcher.shows(&[OPENED]);
    for jump in [-100_000, 100_000] {
        minutes.store(jump, Ordering::Relaxed);
        assert_eq!(watcher.after_scans(5).findings, before.findings);
    }
    assert_eq!(watcher.events(), ["opened"]);
}

#[test]
fn no_finding_opens_or_ends_while_a_fifth_of_all_replies_fail() {
    let scenario = two_projects();
    scenario.cloud.edit(|world| {
        world.put_object("states", "prod.tfstate", scenario.state().to_string());
        world.put_object(
            "states",
            "lab.tfstate",
            std::fs::read(scenario.folder().join("lab.tfstate")).unwrap(),
        );
        world.page_size = Some(2);
    });
    scenario.open_ssh();
    scenario.add_rule("by-hand", json!({"sourceRanges": ["0.0.0.0/0"], "targetTags": null}));
    scenario.add_pool("hotfix", json!({}));
    scenario
        .live(&format!("{CLUSTER}/nodePools/hotfix"), |pool| pool["config"]["tags"] = json!([]));
    let expected = [
        OPENED,
        "warning unmanaged by-hand",
        "warning ineffective gke-web-webhooks",
        "warning unmanaged hotfix",
    ];

    let mut config = Config { interval: Duration::from_millis(10), ..config(&scenario) };
    config.stacks[0].state = "gs://states/".into();
    let watcher = Watcher::start(config, impatient());
    watcher.shows(&expected);

    // Half of these are not retried, so that gaps do come about.
    let effects = [
        Effect::error(503, "backendError", "Try again."),
        Effect::error(429, "rateLimitExceeded", "Slow down."),
        Effect::error(401, "authError", "Invalid credentials."),
        Effect::rate_limited(),
        Effect::Reset,
        Effect::Cut,
        Effect::Stall,
        Effect::Truncate,
        Effect::denied("anything"),
        Effect::api_disabled(),
        Effect::error(404, "notFound", "Not found."),
        Effect::reply(200, "<html>Sign in</html>"),
        Effect::reply(200, "[]"),
    ];
    // Each gets what the earlier ones left, so these shares add up to a fifth.
    let share = 1.0 - 0.8_f64.powf(1.0 / effects.len() as f64);
    for (seed, effect) in effects.into_iter().enumerate() {
        scenario.cloud.fault(Fault::on("", effect).share(share, seed as u64));
    }
    let report = watcher.after_scans(300);
    assert!(report.health.api_calls.iter().map(|calls| calls.failures).sum::<u64>() > 50);
    assert_eq!(findings(&report), expected);

    scenario.cloud.clear_faults();
    watcher.shows(&expected);
    assert_eq!(watcher.events(), ["opened"; 4]);
}
