//! Who owns a node pool, and pools whose size is declared.

use gke_drift::testing::{CLUSTER, Effect, Fault, POOL, Scenario};
use serde_json::{Value, json};

use super::patch;
use crate::binary::Binary;

fn resize_machines(scenario: &Scenario) {
    scenario.live(POOL, |pool| pool["config"]["machineType"] = json!("n2-standard-32"));
}

/// Copies the cluster's inline pool under another name, as a refresh does for a pool made by hand.
fn mirror(scenario: &Scenario, name: &str) {
    scenario.declared(CLUSTER, |cluster| {
        let copy: Value =
            serde_json::from_str(&cluster["node_pool"][0].to_string().replace("general", name))
                .unwrap();
        cluster["node_pool"].as_array_mut().unwrap().push(copy);
    });
}

fn fixed_at(nodes: u64) -> Scenario {
    let scenario = Scenario::new();
    scenario.live(POOL, patch(json!({"autoscaling": {}})));
    scenario.declared(POOL, patch(json!({"autoscaling": [], "node_count": 3})));
    scenario.cloud.edit(|world| world.set_pool_size(POOL, nodes));
    scenario
}

#[test]
fn a_resource_of_its_own_outranks_the_copy_in_the_cluster_even_from_another_state() {
    let scenario = Scenario::new();
    resize_machines(&scenario);
    let mut pool = scenario.forget(POOL);
    pool["instances"][0]["attributes"]["node_config"][0]["machine_type"] = json!("n2-standard-32");
    scenario.write("pools.tfstate", json!({"version": 4, "resources": [pool]}).to_string());
    scenario.finds(&["--state", "."], &[]);

    scenario.write("pools.tfstate", "{");
    scenario.has_gap(&["--state", "."], "pools.tfstate", &[]);
}

#[test]
fn an_inline_pool_is_compared_and_missed_like_any_other() {
    let scenario = Scenario::new();
    scenario.forget(POOL);
    scenario.declared(CLUSTER, patch(json!({"remove_default_node_pool": false})));
    resize_machines(&scenario);
    let report = scenario.finds(&[], &["warning changed general node_config.machine_type"]);
    assert_eq!(report["findings"][0]["address"], "google_container_cluster.web");
    scenario.delete(POOL);
    scenario.finds(&[], &["warning missing general"]);
}

#[test]
fn a_pool_made_by_hand_is_a_ticket_until_a_refresh_records_it() {
    let scenario = Scenario::new();
    scenario.add_pool("hotfix", json!({}));
    scenario.finds(&[], &["warning unmanaged hotfix"]);
    mirror(&scenario, "hotfix");
    scenario.finds(&[], &["info unmanaged hotfix"]);
    scenario.delete(&POOL.replace("general", "hotfix"));
    scenario.finds(&[], &["info missing hotfix"]);
}

#[test]
fn a_change_that_gke_passes_on_to_the_pools_is_one_ticket() {
    let scenario = Scenario::new();
    for name in [CLUSTER, POOL] {
        scenario.live(name, |resource| {
            resource["locations"].as_array_mut().unwrap().push(json!("us-central1-z"))
        });
    }
    scenario
        .finds(&[], &["warning changed web node_locations", "info changed general node_locations"]);
}

#[test]
fn auto_provisioned_pools_come_and_go_unremarked() {
    let scenario = Scenario::new();
    scenario
        .add_pool("nap-new", json!({"autoscaling": {"enabled": true, "autoprovisioned": true}}));
    mirror(&scenario, "nap-gone");
    scenario.finds(&[], &[]);
}

#[test]
fn sizes_are_read_only_where_one_is_declared() {
    let autoscaled = Scenario::new();
    autoscaled.cloud.edit(|world| world.set_pool_size(POOL, 5));
    autoscaled.finds(&[], &[]);
    assert!(autoscaled.cloud.requests("instanceGroupManagers").is_empty());

    fixed_at(3).finds(&[], &[]);
    let report = fixed_at(5).finds(&[], &["warning changed general node_count"]);
    assert_eq!(
        (&report["findings"][0]["declared"], &report["findings"][0]["live"]),
        (&json!(3), &json!(5))
    );
}

#[test]
fn a_size_is_not_judged_during_an_upgrade_and_is_a_gap_when_it_cannot_be_read() {
    let scenario = fixed_at(5);
    scenario.cloud.fault(Fault::on(
        "instanceGroupManagers",
        Effect::denied("compute.instanceGroupManagers.list"),
    ));
    scenario.has_gap(&[], "compute.instanceGroupManagers.list", &[]);
    scenario.live(POOL, patch(json!({"status": "RECONCILING"})));
    scenario.finds(&[], &[]);
}
