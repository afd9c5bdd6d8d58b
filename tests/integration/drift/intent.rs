//! Where state equals live, and only the code or an expectation shows that something is wrong.

use gke_drift::testing::{CLUSTER, SSH, Scenario, WEBHOOKS};
use serde_json::json;

use super::{brief, patch, summary};
use crate::binary::Binary;

const CODE: [&str; 2] = ["--code", "code"];
const SSH_RANGES: &str = r#"source_ranges = ["10.8.0.0/16", "192.168.40.0/24"]"#;

/// The sample's own code, with one piece of text replaced.
pub(super) fn with_code(old: &str, new: &str) -> Scenario {
    let scenario = Scenario::new();
    assert!(scenario.code.contains(old));
    scenario.write("code/main.tf", scenario.code.replace(old, new));
    scenario
}

#[test]
fn code_that_agrees_adds_nothing_and_is_counted() {
    let report = with_code("", "").finds(&CODE, &[]);
    assert_eq!(report["coverage"]["states"][0]["judged_from"], "code");
    assert!(report["coverage"]["attributes_from_code"].as_u64().unwrap() > 20);
}

#[test]
fn an_edit_that_a_refresh_absorbed_is_a_ticket_with_file_and_line() {
    let scenario = with_code("", "");
    scenario.open_ssh();
    scenario.finds(&CODE, &["critical changed allow-ssh source_ranges"]);

    scenario.absorb_open_ssh();
    let report = scenario.finds(&CODE, &["warning changed allow-ssh source_ranges"]);
    let line = scenario.code.lines().position(|line| line.contains(SSH_RANGES)).unwrap() + 1;
    assert_eq!(report["findings"][0]["code"], json!({"file": "code/main.tf", "line": line}));
    assert_eq!(report["findings"][0]["origin"], json!(null));
    assert_eq!(
        summary(&report),
        "allow-ssh admits the whole internet on tcp:22, unlike its declaration; \
         the state agrees with live"
    );
}

#[test]
fn the_codes_version_outranks_the_states_and_latest_declares_none() {
    let report =
        with_code("\"1.34\"", "\"1.35\"").finds(&CODE, &["warning changed web master_version"]);
    assert_eq!(report["findings"][0]["declared_by"], "code");

    let scenario = with_code("\"1.34\"", "\"latest\"");
    scenario.live(CLUSTER, patch(json!({"currentMasterVersion": "1.35.1-gke.1"})));
    scenario.finds(&CODE, &["info changed web master_version"]);
}

#[test]
fn an_unquoted_version_keeps_its_zero_through_a_variable() {
    let scenario = with_code("\"1.34\"", "var.wanted");
    scenario.write("code/variables.tf", "variable \"wanted\" { type = string }");
    scenario.write("code/terraform.tfvars", "wanted = 1.40");
    assert_eq!(
        scenario.finds(&CODE, &["warning changed web master_version"])["findings"][0]["declared"],
        "1.40"
    );
}

#[test]
fn a_resource_only_in_code_is_missing_unless_it_is_live() {
    let scenario = with_code("", "");
    scenario.forget(WEBHOOKS);
    scenario.finds(&CODE, &[]);
    scenario.delete(WEBHOOKS);
    assert_eq!(
        scenario.finds(&CODE, &["warning missing gke-web-webhooks"])["findings"][0]["declared_by"],
        "code"
    );
}

#[test]
fn a_project_that_is_not_known_is_not_guessed() {
    let scenario = with_code("", "");
    let rule = "resource \"google_compute_firewall\" \"new\" { name = \"new\" }";
    scenario.write("code/new.tf", rule);
    scenario.finds(&CODE, &["warning missing new"]);
    scenario
        .write("code/provider.tf", "variable \"p\" {}\nprovider \"google\" { project = var.p }");
    assert_eq!(
        scenario.finds(&CODE, &[])["coverage"]["states"][0]["unevaluated"][0]["address"],
        "google_compute_firewall.new"
    );
}

#[test]
fn a_provider_that_is_picked_by_key_gives_no_guessed_project() {
    let scenario = with_code("", "");
    let code = r#"
        provider "google" {
          alias    = "by"
          for_each = toset(["shop-other"])
          project  = data.external.projects.result[each.key]
        }
        resource "google_compute_firewall" "new" {
          for_each = toset(["shop-other"])
          provider = google.by[each.key]
          name     = "new"
        }"#;
    scenario.write("code/new.tf", code);
    assert_eq!(
        scenario.finds(&CODE, &[])["coverage"]["states"][0]["unevaluated"][0]["address"],
        r#"google_compute_firewall.new["shop-other"]"#
    );
}

#[test]
fn a_version_that_the_code_marks_sensitive_is_checked_and_not_shown() {
    let report = with_code("\"1.34\"", "sensitive(\"1.34.77\")")
        .finds(&CODE, &["warning changed web master_version"]);
    assert!(!report.to_string().contains("1.34.77"), "{report:#}");
}

#[test]
fn what_cannot_be_evaluated_falls_back_to_state_and_is_explained() {
    let scenario = with_code(SSH_RANGES, "source_ranges = var.admins");
    scenario.write("code/variables.tf", "variable \"admins\" {}");
    scenario.live(SSH, patch(json!({"sourceRanges": ["10.0.0.0/8"]})));
    let report = scenario.finds(&CODE, &["warning changed allow-ssh source_ranges"]);
    assert_eq!(report["findings"][0]["declared_by"], "state");
    assert_eq!(report["coverage"]["states"][0]["unevaluated"][0]["attribute"], "source_ranges");
}

#[test]
fn ignore_changes_sets_aside_all_but_an_expectation() {
    let scenario = with_code(
        SSH_RANGES,
        &format!("{SSH_RANGES}\nlifecycle {{\nignore_changes = [source_ranges]\n}}"),
    );
    scenario.live(SSH, patch(json!({"sourceRanges": ["10.0.0.0/8"]})));
    assert_eq!(
        brief(&scenario.finds(&CODE, &[])["ignored"]),
        ["warning changed allow-ssh source_ranges"]
    );

    let expect =
        format!("expect: [{{resource: '{SSH}', attributes: {{source_ranges: [10.8.0.0/16]}}}}]");
    scenario.write("gke-drift.yaml", format!("stacks: [{{state: ., code: code}}]\n{expect}"));
    scenario.finds(&["--config", "gke-drift.yaml"], &["warning changed allow-ssh source_ranges"]);
}

#[test]
fn ignoring_a_clusters_pools_does_not_hide_one_made_by_hand() {
    let scenario =
        with_code("remove_default_node_pool = true", "lifecycle {\nignore_changes = all\n}");
    scenario.add_pool("hotfix", json!({}));
    scenario.finds(&CODE, &["warning unmanaged hotfix"]);
}

#[test]
fn broken_code_is_a_gap_and_state_is_still_compared() {
    let scenario = with_code(SSH_RANGES, "source_ranges = [");
    scenario.delete(SSH);
    scenario.has_gap(&CODE, "code/main.tf:", &["warning missing allow-ssh"]);
}

#[test]
fn each_workspace_has_its_own_var_file_and_an_empty_default_needs_none() {
    let scenario = with_code(SSH_RANGES, "source_ranges = var.admins");
    scenario.write("code/variables.tf", "variable \"admins\" {}");
    scenario.write("env/prod.tfvars", "admins = [\"10.8.0.0/16\"]");
    scenario.cloud.edit(|world| {
        world.put_object("states", "gke/prod.tfstate", scenario.state().to_string());
        world.put_object(
            "states",
            "gke/default.tfstate",
            json!({"version": 4, "resources": []}).to_string(),
        );
    });
    let arguments =
        ["--state", "gs://states/gke/", "--code", "code", "--var-file", "env/{workspace}.tfvars"];
    let report = scenario.finds(&arguments, &["warning changed allow-ssh source_ranges"]);
    assert_eq!(report["findings"][0]["declared"], json!(["10.8.0.0/16"]));
}
