//! The real daemon and its history, through crashes and damage.

use gke_drift::testing::{Effect, Fault, STATE_FILE, wait_until};

use super::*;
use crate::binary::Binary;

const WITH_DATA: [&str; 2] = ["--data-dir", "data"];

fn events(daemon: &Daemon) -> Vec<Value> {
    daemon.json("/api/v1/events")["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["event"].clone())
        .collect()
}

#[test]
fn neither_kill_9_nor_a_gap_after_it_ends_a_finding_or_resets_its_age() {
    let scenario = Scenario::new();
    let mut daemon = scenario.serve(&WITH_DATA);
    scenario.open_ssh();
    let before = wait_for_finding(&daemon, "the finding", |_| true);
    wait_until("the event", || events(&daemon) == ["opened"]);
    wait_until("the next second", || {
        daemon.json("/api/v1/report")["scanned_at"] != before["first_seen"]
    });
    daemon.process.signal("KILL");
    daemon.process.wait();

    scenario.cloud.fault(Fault::on("/firewalls", Effect::denied("compute.firewalls.list")));
    let daemon = scenario.serve(&WITH_DATA);
    assert_eq!(daemon.json("/api/v1/report")["findings"][0]["stale"], true);
    assert!(daemon.get("/metrics").1.contains(before["id"].as_str().unwrap()));

    scenario.cloud.clear_faults();
    let after = wait_for_finding(&daemon, "a fresh look", |finding| finding["stale"] == false);
    assert_eq!((&after["id"], &after["first_seen"]), (&before["id"], &before["first_seen"]));

    scenario.restore_ssh();
    wait_until("the end", || events(&daemon) == ["ended", "opened"]);
    daemon.wait_for_report("a clean report", |report| report["findings"] == json!([]));
    let ended = daemon.json(&format!("/api/v1/findings/{}", before["id"].as_str().unwrap()));
    assert_eq!(ended["ended"]["ending"], "reverted");
}

#[test]
fn after_a_clean_stop_the_database_file_alone_holds_everything() {
    for signal in ["TERM", "INT"] {
        let scenario = Scenario::new();
        let mut daemon = scenario.serve(&WITH_DATA);
        scenario.open_ssh();
        wait_for_finding(&daemon, "the finding", |_| true);
        daemon.process.signal(signal);
        assert_eq!(daemon.process.wait(), Some(0));

        // With its rule unreadable, the next daemon can have the finding only from the copy.
        let file = scenario.folder().join("data/history.sqlite3");
        scenario.write("copy/history.sqlite3", std::fs::read(file).unwrap());
        scenario.cloud.fault(Fault::on("/firewalls", Effect::denied("compute.firewalls.list")));
        let report = scenario.serve(&["--data-dir", "copy"]).json("/api/v1/report");
        assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{signal}");
    }
}

#[test]
fn a_damaged_file_costs_history_loudly_and_nothing_else() {
    let scenario = Scenario::new();
    let garbage = "not a database\n".repeat(1000);
    let file = scenario.write("data/history.sqlite3", &garbage);
    let daemon = scenario.serve(&WITH_DATA);
    scenario.open_ssh();
    let report = daemon
        .wait_for_report("the finding", |report| report["findings"][0]["severity"] == "critical");
    assert_eq!(report["complete"], true);
    assert!(report["notices"].as_array().unwrap().iter().any(|notice| notice["kind"] == "history"));
    assert!(daemon.get("/metrics").1.contains("\ngke_drift_history_up 0\n"));
    assert!(daemon.process.output().contains("is damaged"));
    assert!(std::fs::read_to_string(file).unwrap() == garbage);
}

#[test]
#[ignore = "needs prlimit"]
fn a_full_disk_delays_history_and_loses_none() {
    let scenario = Scenario::new();

    // With the signal ignored, a write past the limit fails as one to a full disk does.
    let script = r#"trap "" XFSZ; echo $$ > pid; exec "$@""#;
    let mut command = scenario.program("sh");
    command.args([
        "-c",
        script,
        "sh",
        env!("CARGO_BIN_EXE_gke-drift"),
        "serve",
        "--state",
        STATE_FILE,
    ]);
    command.args(WITH_DATA).args(["--interval", "1s"]);
    let daemon = Daemon::start(command);
    let pid = std::fs::read_to_string(scenario.folder().join("pid")).unwrap();
    let limit_files = |size| {
        succeeds(Command::new("prlimit").args(["--pid", pid.trim(), &format!("--fsize={size}:")]))
    };
    let history_up = || daemon.get("/metrics").1.contains("\ngke_drift_history_up 1\n");

    limit_files("8192");
    scenario.open_ssh();
    wait_for_finding(&daemon, "the finding", |_| true);
    wait_until("the alarm", || !history_up());
    scenario.restore_ssh();
    daemon.wait_for_report("the revert", |report| report["findings"] == json!([]));
    assert_eq!(events(&daemon).len(), 0);

    limit_files("unlimited");
    wait_until("recovery", history_up);
    assert_eq!(events(&daemon), ["ended", "opened"]);
}
