//! Findings that rest on more than one state, while one of those cannot be read.

use serde_json::json;

use super::{OPENED, Watcher, config, findings};
use crate::model::Report;
use crate::scan::Runtime;
use crate::simulator::sample::Sample;
use crate::testing::{CLUSTER, POOL, PROJECT, SSH, STATE_FILE, Scenario, WEBHOOKS, hosted, patch};

fn is_stale(report: &Report, expected: &str) -> bool {
    !report.complete && findings(report) == [expected] && report.findings[0].stale
}

#[test]
fn a_restart_with_one_of_two_states_unread_ends_nothing() {
    type Edit = fn(&Scenario);
    let cases: [(&str, Edit, &str); 2] = [
        (
            POOL,
            |scenario| {
                scenario.declared(POOL, |pool| pool["autoscaling"][0]["max_node_count"] = json!(9))
            },
            "warning changed general autoscaling.max_node_count",
        ),
        (
            CLUSTER,
            |scenario| {
                let deny_all = json!({
                    "allowed": null,
                    "denied": [{"IPProtocol": "all"}],
                    "sourceRanges": null,
                    "targetTags": null,
                });
                scenario.add_rule("x", deny_all);
            },
            "warning ineffective gke-web-webhooks",
        ),
    ];
    for (moved, edit, expected) in cases {
        let scenario = Scenario::new();
        scenario.declared(CLUSTER, patch(json!({"remove_default_node_pool": false})));
        edit(&scenario);
        scenario.write(
            "other.tfstate",
            json!({"version": 4, "resources": [scenario.forget(moved)]}).to_string(),
        );
        let watcher = Watcher::start(config(&scenario), Runtime::default());
        let before = findings(&watcher.until("the finding", |report| {
            findings(report).first().is_some_and(|it| it == expected)
        }));

        let history = watcher.history.clone();
        history.flush();
        drop(watcher);
        scenario.write("other.tfstate", "{");
        let report = Watcher::resume(config(&scenario), Runtime::default(), history).after_scans(2);
        assert!(findings(&report) == before && report.findings[0].stale, "{:#?}", report.findings);
    }
}

#[test]
fn a_projects_only_resource_becoming_unreadable_or_a_state_emptying_ends_nothing() {
    let (scenario, sample) = (Scenario::new(), Sample::default());
    let lab = sample.project("shop-lab").rule("other").in_module("lab");
    scenario.cloud.edit(|world| lab.add_to(world));
    let ssh = scenario.forget(SSH);
    [CLUSTER, WEBHOOKS].iter().for_each(|name| scenario.delete(name));
    scenario.edit_state(|state| state["resources"] = json!([ssh, lab.resources[0]]));
    scenario.open_ssh();
    let watcher = Watcher::start(config(&scenario), Runtime::default());
    watcher.shows(&[OPENED]);

    scenario.declared(SSH, patch(json!({"source_ranges": [""]})));
    watcher.until("the gap", |report| is_stale(report, OPENED));
    scenario.edit_state(|state| state["resources"] = json!([]));
    watcher.until("nothing to check", |report| {
        report.coverage.projects == 0 && is_stale(report, OPENED)
    });
}

#[test]
fn nothing_is_unmanaged_in_a_host_while_its_guests_state_is_unread() {
    let (scenario, sample) = (Scenario::empty(), Sample::default());
    let mut guest =
        hosted(sample.project(PROJECT).cluster("web", &["general"]), PROJECT, "shop-net");
    guest["state"]["resources"].as_array_mut().unwrap().pop();
    let mut rule = guest["live"].as_array_mut().unwrap().pop().unwrap();
    scenario.cloud.edit(|world| world.insert(&guest["live"][1]));
    scenario.write(STATE_FILE, guest["state"].to_string());
    let watcher = Watcher::start(config(&scenario), Runtime::default());
    scenario.write(STATE_FILE, "{");
    watcher.until("the gap", |report| !report.complete);

    rule["sourceRanges"] = json!(["0.0.0.0/0"]);
    scenario.cloud.edit(|world| world.insert(&rule));
    assert_eq!(watcher.after_scans(6).findings, []);
    scenario.write(STATE_FILE, guest["state"].to_string());
    watcher.shows(&["critical unmanaged gke-web-webhooks"]);
}

#[test]
fn what_only_the_code_declares_is_not_unmanaged_while_the_code_is_broken() {
    let scenario = Scenario::new();
    scenario.forget(SSH);
    let mut config = config(&scenario);
    config.stacks[0].code = scenario.write("code/main.tf", &scenario.code).parent().map(Into::into);
    let watcher = Watcher::start(config, Runtime::default());
    scenario.write("code/main.tf", "resource {");
    watcher.until("the gap", |report| !report.complete);
    assert_eq!(watcher.after_scans(3).findings, []);
}
