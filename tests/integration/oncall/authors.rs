//! Who changed it, from the simulator's audit log to the page.

use gke_drift::testing::{AuditEvent, Effect, Fault};
use jiff::Timestamp;

use super::*;
use crate::binary::Binary;

const SEARCH: &str = "entries:list";

fn patch_ssh(scenario: &Scenario, principal: &str, range: &str) {
    scenario.cloud.edit(|world| {
        world.update(SSH, |rule| rule["sourceRanges"] = json!([range]));
        world.audit(AuditEvent {
            time: Timestamp::now(),
            principal: principal.into(),
            user_agent: "google-cloud-sdk gcloud/550.0.0".into(),
            method: "v1.compute.firewalls.patch".into(),
            resource: SSH.into(),
            failed: false,
            request: json!({"sourceRanges": [range]}),
        });
    });
}

#[test]
fn each_change_gets_its_own_author_with_one_search() {
    let scenario = Scenario::new();
    let daemon = scenario.serve(&[]);
    for (principal, range) in
        [("first@example.com", "10.0.0.0/8"), ("second@example.com", "0.0.0.0/0")]
    {
        patch_ssh(&scenario, principal, range);
        let finding = wait_for_finding(&daemon, principal, |finding| {
            finding["author"]["principal"] == principal
        });
        assert_eq!(
            (&finding["author"]["tool"], &finding["author"]["caveat"]),
            (&json!("gcloud"), &Value::Null)
        );
        assert!(
            daemon
                .get(&format!("/findings/{}", finding["id"].as_str().unwrap()))
                .1
                .contains(principal)
        );
    }
    assert_eq!(scenario.cloud.requests(SEARCH).len(), 2);
}

#[test]
fn without_the_permission_the_finding_says_why_until_it_is_granted() {
    let scenario = Scenario::new();
    scenario.cloud.fault(Fault::on(SEARCH, Effect::denied("logging.logEntries.list")));
    patch_ssh(&scenario, "oncall@example.com", "0.0.0.0/0");
    let mut daemon = scenario.serve(&[]);
    let report = daemon.wait_for_report("a reason", |report| {
        report["findings"][0]["author"]["status"] == "unknown"
    });
    let reason = report["findings"][0]["author"]["reason"].as_str().unwrap();
    assert!(
        reason.contains("logging.logEntries.list") && reason.contains("roles/logging.viewer"),
        "{reason}"
    );
    assert!(
        report["notices"].as_array().unwrap().iter().any(|notice| notice["kind"] == "audit_log")
    );
    assert_eq!((&report["complete"], scenario.cloud.requests(SEARCH).len()), (&json!(true), 1));

    daemon.process.signal("TERM");
    daemon.process.wait();
    scenario.cloud.clear_faults();
    wait_for_finding(&scenario.serve(&[]), "the author", |finding| {
        finding["author"]["status"] == "found"
    });
}

#[test]
fn turned_off_the_log_is_never_searched() {
    let scenario = Scenario::new();
    patch_ssh(&scenario, "oncall@example.com", "0.0.0.0/0");
    let daemon = scenario.serve(&["--no-audit-log"]);
    scenario.restore_ssh();
    daemon.wait_for_report("the revert", |report| report["findings"] == json!([]));
    assert_eq!(scenario.cloud.requests(SEARCH).len(), 0);
}
