//! A summary says that a plan may miss a difference only where that is so.

use gke_drift::testing::{SSH, Scenario};
use serde_json::json;

use super::intent::with_code;
use super::patch;
use crate::binary::Binary;

const SSH_RANGES: &str = r#"source_ranges = ["10.8.0.0/16", "192.168.40.0/24"]"#;

/// The last clause of the summary of this attribute's finding, whether it is ignored or not.
fn last_clause(scenario: &Scenario, attribute: &str) -> String {
    let report = scenario.check(&["--code", "code"]).report();
    let lists = ["findings", "ignored"].map(|list| report[list].as_array().unwrap());
    let finding = lists.into_iter().flatten().find(|it| it["attribute"] == attribute);
    let summary = finding.unwrap_or_else(|| panic!("{report:#}"))["summary"].as_str().unwrap();
    summary.rsplit("; ").next().unwrap().to_owned()
}

#[test]
fn a_plan_does_not_check_a_version_floor() {
    let scenario = with_code(r#""1.34""#, r#""1.35""#);
    assert_eq!(
        last_clause(&scenario, "master_version"),
        "a plan does not check the version that runs"
    );
}

#[test]
fn ignore_changes_keeps_a_difference_out_of_a_plan() {
    let ignoring = format!("{SSH_RANGES}\nlifecycle {{ ignore_changes = [priority] }}");
    let scenario = with_code(SSH_RANGES, &ignoring);
    scenario.live(SSH, patch(json!({"priority": 5})));
    assert_eq!(last_clause(&scenario, "priority"), "ignore_changes keeps it out of a plan");
}

#[test]
fn the_provider_takes_no_source_ranges_for_the_whole_internet() {
    let scenario = with_code(SSH_RANGES, r#"source_tags = ["admin"]"#);
    scenario.live(SSH, patch(json!({"sourceRanges": ["0.0.0.0/0"]})));
    scenario.declared(SSH, |rule| rule["source_ranges"] = json!(["0.0.0.0/0"]));
    assert_eq!(last_clause(&scenario, "source_ranges"), "the provider may keep it out of a plan");
}

#[test]
fn only_the_gke_module_may_drop_an_input() {
    const CHANNEL: &str = "release_channel.channel";
    let scenario = Scenario::new();
    scenario.edit_state(|state| {
        let resources = state["resources"].as_array_mut().unwrap();
        resources.retain(|resource| resource["type"] == "google_container_cluster");
        resources[0]["module"] = json!("module.gke");
        resources[0]["name"] = json!("primary");
    });
    let call = |source: &str| {
        let inputs = "name = \"web\"\nrelease_channel = \"STABLE\"";
        format!("module \"gke\" {{\nsource = \"{source}\"\n{inputs}\n}}")
    };
    scenario.write("code/main.tf", call("terraform-google-modules/kubernetes-engine/google"));
    assert_eq!(
        last_clause(&scenario, CHANNEL),
        "a plan shows it unless the module drops the input"
    );

    let own_module = r#"
    variable "name" {}
    variable "release_channel" {}
    resource "google_container_cluster" "primary" {
      name = var.name
      release_channel { channel = var.release_channel }
    }"#;
    scenario.write("code/own/main.tf", own_module);
    scenario.write("code/main.tf", call("./own"));
    assert_eq!(last_clause(&scenario, CHANNEL), "the state agrees with live");
}
