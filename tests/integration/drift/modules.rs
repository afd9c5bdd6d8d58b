//! The GKE module, and checkouts that may not be the version that Terraform runs.

use gke_drift::testing::sample::Sample;
use gke_drift::testing::{PROJECT, SSH, STATE_FILE, Scenario, WEBHOOKS};
use serde_json::json;

use super::patch;
use crate::binary::Binary;

const CONFIG: [&str; 2] = ["--config", "config.yaml"];
const RANGES: &str = r#"["10.8.0.0/16", "192.168.40.0/24"]"#;
/// Nothing listens on this port, so the module is never fetched.
const SOURCE: &str = "git::https://127.0.0.1:9/shop.git";
const A_BRANCH: &str = "main";
const ONE_RELEASE: &str = "v1.0.0";

/// The sample, with its code in a module whose SSH rule takes its sources from `sources`.
fn calling(version: &str, sources: &str) -> Scenario {
    let scenario = Scenario::new();
    let call = format!(
        r#"module "m" {{
          source = "{SOURCE}?ref={version}"
          admins = {RANGES}
        }}"#
    );
    scenario.write("code/main.tf", call);
    scenario.write("checkout/main.tf", scenario.code.replace(RANGES, sources));
    scenario.write("checkout/variables.tf", r#"variable "admins" { type = list(string) }"#);
    let stacks = format!("stacks: [{{state: {STATE_FILE}, code: code}}]");
    let checkouts = format!("module_checkouts: {{'{SOURCE}?ref={version}': checkout}}");
    scenario.write("config.yaml", format!("{stacks}\n{checkouts}\n"));
    scenario.edit_state(|state| {
        for resource in state["resources"].as_array_mut().unwrap() {
            resource["module"] = "module.m".into();
        }
    });
    scenario
}

#[test]
fn a_value_of_the_modules_own_is_info_unless_its_version_is_certain_or_live_moved() {
    let cases = [
        (A_BRANCH, RANGES, "info"),
        (A_BRANCH, r#"concat(var.admins, ["10.9.0.0/16"])"#, "info"),
        (A_BRANCH, "var.admins", "warning"),
        (ONE_RELEASE, RANGES, "warning"),
    ];
    for (version, sources, severity) in cases {
        let scenario = calling(version, sources);
        scenario.open_ssh();
        scenario.finds(&CONFIG, &["critical changed allow-ssh source_ranges"]);
        scenario.absorb_open_ssh();
        scenario.finds(&CONFIG, &[&format!("{severity} changed allow-ssh source_ranges")]);
    }
}

#[test]
fn so_is_an_argument_that_it_omits() {
    for (version, severity) in [(A_BRANCH, "info"), (ONE_RELEASE, "warning")] {
        let scenario = calling(version, RANGES);
        scenario.live(SSH, patch(json!({"disabled": true})));
        scenario.declared(SSH, patch(json!({"disabled": true})));
        scenario.finds(&CONFIG, &[&format!("{severity} changed allow-ssh disabled")]);
    }
}

#[test]
fn so_is_a_resource_that_only_the_checkout_makes() {
    for (version, severity) in [(A_BRANCH, "info"), (ONE_RELEASE, "warning")] {
        let scenario = calling(version, RANGES);
        let rule = r#"resource "google_compute_firewall" "new" { name = "new" }"#;
        scenario.write("checkout/new.tf", rule);
        scenario.finds(&CONFIG, &[&format!("{severity} missing new")]);
    }
}

#[test]
fn so_is_a_resource_that_the_checkout_lacks() {
    for (version, severity) in [(A_BRANCH, "info"), (ONE_RELEASE, "warning")] {
        let scenario = calling(version, RANGES);
        scenario.edit_state(|state| {
            let mut resources = state["resources"].as_array_mut().unwrap().iter_mut();
            let ssh = resources.find(|it| it["instances"][0]["attributes"]["id"] == SSH);
            ssh.unwrap()["name"] = "of_another_release".into();
        });
        scenario.finds(&CONFIG, &[&format!("{severity} orphaned allow-ssh")]);
    }
}

#[test]
fn a_default_pool_that_its_cluster_removes_is_not_missing() {
    let scenario = Scenario::new();
    let header = r#"resource "google_container_cluster" "web" {"#;
    assert!(scenario.code.contains(header) && scenario.code.contains("remove_default_node_pool"));
    let with_block = format!("{header}\n  node_pool {{ name = \"default-pool\" }}");
    scenario.write("code/main.tf", scenario.code.replace(header, &with_block));
    scenario.finds(&["--code", "code"], &[]);
}

#[test]
fn a_pool_of_the_gke_module_that_is_not_to_scale_is_held_to_that() {
    let sample = Sample::default();
    let mut project = sample.project(PROJECT).cluster("web", &["general"]).in_module("gke");
    project.resources.truncate(2);
    project.resources[0]["name"] = "pools".into();
    project.resources[0]["instances"][0]["index_key"] = "general".into();
    project.resources[1]["name"] = "primary".into();
    let scenario = Scenario::of(&project);
    scenario.delete(WEBHOOKS);
    let call = r#"module "gke" {
      source     = "terraform-google-modules/kubernetes-engine/google"
      project_id = "shop-prod"
      name       = "web"
      region     = "us-central1"
      node_pools = [{ name = "general", autoscaling = false }]
    }"#;
    scenario.write("code/main.tf", call);
    scenario.finds(&["--code", "code"], &["warning changed general autoscaling"]);
}
