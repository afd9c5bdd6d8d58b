//! How findings open, stand and end.

use serde_json::json;

use super::{OPENED, Watcher, config, findings};
use crate::config::Config;
use crate::model::{NoticeKind, Report};
use crate::resolve::{IgnoreRule, Policy};
use crate::scan::Runtime;
use crate::simulator::sample::Sample;
use crate::simulator::{Effect, Fault};
use crate::testing::{SSH, STATE_FILE, Scenario, patch};

fn with_code(scenario: &Scenario) -> Config {
    let mut config = config(scenario);
    config.stacks[0].code = scenario.write("code/main.tf", &scenario.code).parent().map(Into::into);
    config
}

/// A daemon that has just seen the SSH rule open to the internet.
fn alarmed(scenario: &Scenario, config: Config) -> Watcher {
    scenario.open_ssh();
    let watcher = Watcher::start(config, Runtime::default());
    watcher.shows(&[OPENED]);
    watcher
}

fn is_stale(report: &Report) -> bool {
    !report.complete && findings(report) == [OPENED] && report.findings[0].stale
}

#[test]
fn a_finding_is_reverted_when_live_moves_back() {
    let scenario = Scenario::new();
    let watcher = alarmed(&scenario, config(&scenario));
    scenario.live(SSH, patch(json!({"sourceRanges": ["10.8.0.0/16", "192.168.40.0/24"]})));
    watcher.shows(&[]);
    assert_eq!(watcher.events(), ["opened", "reverted"]);
}

#[test]
fn it_is_superseded_when_its_resource_is_deleted() {
    let scenario = Scenario::new();
    let watcher = alarmed(&scenario, config(&scenario));
    scenario.delete(SSH);
    watcher.shows(&["warning missing allow-ssh"]);
    assert_eq!(watcher.events(), ["opened", "opened", "superseded"]);
}

#[test]
fn it_is_absorbed_when_only_the_state_moves() {
    let scenario = Scenario::new();
    let watcher = alarmed(&scenario, config(&scenario));
    scenario.absorb_open_ssh();
    watcher.shows(&[]);
    assert_eq!(watcher.events(), ["opened", "absorbed"]);
}

#[test]
fn with_code_it_stays_critical_through_a_refresh_until_it_is_adopted() {
    let scenario = Scenario::new();
    let watcher = alarmed(&scenario, with_code(&scenario));
    scenario.absorb_open_ssh();
    assert_eq!(
        findings(&watcher.until("the refresh", |report| report.findings[0].state_agrees)),
        [OPENED]
    );

    scenario.write("code/main.tf", "resource {");
    watcher.until("the broken code", is_stale);

    scenario.write(
        "code/main.tf",
        scenario.code.replace("\"10.8.0.0/16\", \"192.168.40.0/24\"", "\"0.0.0.0/0\""),
    );
    watcher.shows(&[]);
    assert_eq!(watcher.events(), ["opened", "adopted"]);
}

#[test]
fn it_stands_when_its_state_vanishes_and_is_out_of_scope_once_that_source_is_dropped() {
    let (scenario, sample) = (Scenario::new(), Sample::default());
    let other = sample.project("shop-lab").rule("other");
    scenario.cloud.edit(|world| other.add_to(world));
    scenario.write("lab.tfstate", other.state().to_string());
    let watcher = alarmed(&scenario, config(&scenario));
    std::fs::remove_file(scenario.folder().join(STATE_FILE)).unwrap();
    let report = watcher.until("the gap", |report| !report.complete);
    assert!(json!(report.gaps).to_string().contains(STATE_FILE), "{:#?}", report.gaps);
    assert_eq!(findings(&watcher.after_scans(6)), [OPENED]);
    assert_eq!(watcher.events(), ["opened"]);

    let mut narrower = config(&scenario);
    narrower.stacks[0].state = "lab.tfstate".into();
    watcher.reloader.send(Ok(narrower)).unwrap();
    watcher.shows(&[]);
    assert_eq!(watcher.events(), ["opened", "out_of_scope"]);
}

#[test]
fn a_reload_can_ignore_it_and_a_bad_one_changes_nothing() {
    let scenario = Scenario::new();
    let watcher = alarmed(&scenario, config(&scenario));
    watcher.reloader.send(Err("a typo".into())).unwrap();
    let report = watcher.until("the refusal", |report| report.health.reload_failed);
    assert_eq!(
        (findings(&report), report.notices[0].kind),
        (vec![OPENED.to_owned()], NoticeKind::Configuration)
    );

    let rule = IgnoreRule {
        resource: SSH.parse().unwrap(),
        attribute: None,
        kind: None,
        reason: "known".into(),
        until: None,
    };
    let policy = Policy::new(Vec::new(), vec![rule]).unwrap().into();
    watcher.reloader.send(Ok(Config { policy, ..config(&scenario) })).unwrap();
    assert!(!watcher.shows(&[]).health.reload_failed);
    assert_eq!(watcher.events(), ["opened", "ignored"]);
}

#[test]
fn no_gap_ends_it_even_across_a_restart() {
    let scenario = Scenario::new();
    let watcher = alarmed(&scenario, config(&scenario));
    let (first_seen, state) = (watcher.shows(&[OPENED]).findings[0].first_seen, scenario.state());
    scenario.cloud.fault(Fault::on("/firewalls", Effect::denied("compute.firewalls.list")));
    watcher.until("the API's gap", is_stale);
    scenario.cloud.clear_faults();
    watcher.shows(&[OPENED]);

    scenario.write(STATE_FILE, "{");
    watcher.until("the state's gap", is_stale);
    let history = watcher.history.clone();
    history.flush();
    drop(watcher);
    let watcher = Watcher::resume(config(&scenario), Runtime::default(), history);
    assert!(is_stale(&watcher.reports.borrow()));

    scenario.write(STATE_FILE, state.to_string());
    assert_eq!(watcher.shows(&[OPENED]).findings[0].first_seen, first_seen);
    assert_eq!(watcher.events(), ["opened"]);
}

#[test]
fn a_public_rule_that_reaches_nodes_pages_only_if_it_was_seen_to_appear() {
    let (scenario, open) =
        (Scenario::new(), json!({"sourceRanges": ["0.0.0.0/0"], "targetTags": null}));
    scenario.add_rule("old", open.clone());
    let watcher = Watcher::start(config(&scenario), Runtime::default());
    watcher.shows(&["warning unmanaged old"]);
    scenario.add_rule("new", open);
    watcher.shows(&["critical unmanaged new", "warning unmanaged old"]);

    let history = watcher.history.clone();
    history.flush();
    drop(watcher);
    Watcher::resume(config(&scenario), Runtime::default(), history)
        .shows(&["critical unmanaged new", "warning unmanaged old"]);
}

#[test]
fn an_unreadable_state_holds_back_unmanaged_findings_only_where_it_had_resources() {
    let (scenario, sample) = (Scenario::new(), Sample::default());
    let lab = sample.project("shop-lab").rule("declared");
    scenario.cloud.edit(|world| lab.add_to(world));
    scenario.write("lab.tfstate", lab.state().to_string());
    let watcher = Watcher::start(config(&scenario), Runtime::default());
    scenario.write("lab.tfstate", "{");
    watcher.until("the gap", |report| !report.complete);

    scenario.cloud.edit(|world| sample.project("shop-lab").rule("in-lab").add_to(world));
    scenario.add_rule("in-prod", json!({}));
    watcher.until("a finding", |report| !report.findings.is_empty());
    assert_eq!(findings(&watcher.after_scans(6)), ["info unmanaged in-prod"]);
}

#[test]
fn a_rescan_with_nothing_changed_reads_no_state_and_writes_no_history() {
    let scenario = Scenario::new();
    scenario
        .cloud
        .edit(|world| world.put_object("states", "default.tfstate", scenario.state().to_string()));
    let mut config = with_code(&scenario);
    config.stacks[0].state = "gs://states/".into();
    let watcher = alarmed(&scenario, config);
    assert_eq!(watcher.after_scans(10).health.states_parsed, 1);
    assert_eq!((scenario.cloud.requests("alt=media").len(), watcher.events().len()), (1, 1));
    assert!(scenario.cloud.writes().is_empty());
}
