//! Control-plane versions and access, and clusters that are missing or unmanaged.

use gke_drift::testing::sample::Sample;
use gke_drift::testing::{CLUSTER, PROJECT, Scenario};
use serde_json::json;

use super::{patch, summary};
use crate::binary::Binary;

#[test]
fn an_upgrade_is_a_ticket_only_past_the_declared_minor() {
    for (version, severity) in [
        ("1.34.10-gke.900", "info"),
        ("1.35.0-gke.1", "warning"),
        ("1.34.3-gke.9999999", "warning"),
    ] {
        let scenario = Scenario::new();
        scenario.live(CLUSTER, patch(json!({"currentMasterVersion": version})));
        let report = scenario.finds(&[], &[&format!("{severity} changed web master_version")]);
        assert_eq!(
            (&report["findings"][0]["check"], &report["findings"][0]["live"]),
            (&json!("master_version"), &json!(version))
        );
    }
}

#[test]
fn expecting_latest_sets_the_declared_version_aside() {
    let scenario = Scenario::new();
    scenario.live(CLUSTER, patch(json!({"currentMasterVersion": "1.35.0-gke.1"})));
    let expect =
        format!("expect: [{{resource: '{CLUSTER}', attributes: {{master_version: latest}}}}]");
    scenario.write("gke-drift.yaml", format!("stacks: [{{state: .}}]\n{expect}"));
    scenario.finds(&["--config", "gke-drift.yaml"], &["info changed web master_version"]);
}

#[test]
fn a_version_that_makes_no_sense_is_a_gap() {
    let scenario = Scenario::new();
    scenario.live(CLUSTER, patch(json!({"currentMasterVersion": "next"})));
    scenario.has_gap(&[], "is not a GKE version", &[]);
}

#[test]
fn control_plane_access_pages_when_it_widens() {
    let (ip, networks) =
        ("/controlPlaneEndpointsConfig/ipEndpointsConfig", "master_authorized_networks_config");
    let edits = [
        (
            "globalAccess",
            json!(false),
            "warning changed web private_cluster_config.master_global_access_config.enabled"
                .to_owned(),
        ),
        ("authorizedNetworksConfig", json!({}), format!("critical changed web {networks}")),
        (
            "authorizedNetworksConfig/cidrBlocks/0/cidrBlock",
            json!("0.0.0.0/0"),
            format!("critical changed web {networks}.cidr_blocks"),
        ),
        (
            "authorizedNetworksConfig/cidrBlocks/0/cidrBlock",
            json!("10.0.0.0/8"),
            format!("warning changed web {networks}.cidr_blocks"),
        ),
    ];
    for (path, value, expected) in edits {
        let scenario = Scenario::new();
        scenario.live(CLUSTER, |cluster| {
            *cluster.pointer_mut(&format!("{ip}/{path}")).unwrap() = value
        });
        scenario.finds(&[], &[&expected]);
    }
}

#[test]
fn a_deleted_cluster_is_one_finding() {
    let scenario = Scenario::new();
    scenario.delete(CLUSTER);
    assert_eq!(
        summary(&scenario.finds(&[], &["critical missing web"])),
        "cluster web no longer exists"
    );
}

#[test]
fn an_undeclared_cluster_is_one_finding_and_is_still_held_to_expectations() {
    let scenario = Scenario::new();
    scenario.cloud.edit(|world| {
        world.insert(&Sample::default().project(PROJECT).cluster("lab", &["a", "b"]).live[1])
    });
    scenario.finds(&[], &["info unmanaged lab"]);

    let expect = "expect:
      - resource: projects/*/locations/*/clusters/l*
        attributes: {master_version: 1.40}";
    scenario.write("gke-drift.yaml", format!("stacks: [{{state: .}}]\n{expect}"));
    let report = scenario.finds(
        &["--config", "gke-drift.yaml"],
        &["warning changed lab master_version", "info unmanaged lab"],
    );
    assert_eq!(
        (&report["findings"][0]["declared"], &report["findings"][0]["declared_by"]),
        (&json!("1.40"), &json!("expectation"))
    );
}

#[test]
fn projects_under_a_folder_are_searched_for_clusters() {
    let scenario = Scenario::new();
    scenario.cloud.edit(|world| {
        world.insert(&Sample::default().project("shop-lab").cluster("lab", &["a"]).live[1]);
        world.set_parent("projects/shop-lab", "folders/2");
        world.set_parent("folders/2", "folders/1");
    });
    scenario.finds(&["--parent", "folders/1"], &["info unmanaged lab"]);
}
