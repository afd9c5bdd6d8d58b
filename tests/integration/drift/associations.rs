//! What attaches a firewall policy to a network or a folder.

use gke_drift::testing::{STATE_FILE, Scenario};
use serde_json::json;

use super::policies::{NETWORK, policy};
use crate::binary::Binary;

/// One association on both sides, for each kind of policy, with that policy's name.
fn each_kind(name: &'static str) -> impl Iterator<Item = (Scenario, &'static str)> {
    let kinds = [
        ("", "locations/global/firewallPolicies/7", "folders/1"),
        ("network_", "projects/shop-prod/global/firewallPolicies/7", NETWORK),
        ("region_network_", "projects/shop-prod/regions/us-central1/firewallPolicies/7", NETWORK),
    ];
    kinds.into_iter().map(move |(prefix, policy_name, target)| {
        let attributes = json!({
            "id": format!("{policy_name}/associations/{name}"),
            "name": name,
            "firewall_policy": policy_name,
            "attachment_target": target,
        });
        let resource = json!({
            "mode": "managed",
            "type": format!("google_compute_{prefix}firewall_policy_association"),
            "name": "on",
            "instances": [{"attributes": attributes}],
        });
        let scenario = Scenario::empty();
        scenario.write(STATE_FILE, json!({"version": 4, "resources": [resource]}).to_string());
        let mut live = policy(policy_name, &[]);
        live["associations"] = json!([{"name": name, "attachmentTarget": target}]);
        scenario.cloud.edit(|world| world.insert(&live));
        (scenario, policy_name)
    })
}

#[test]
fn an_association_that_is_added_moved_or_removed_is_seen() {
    for (scenario, policy) in each_kind("on") {
        scenario.finds(&[], &[]);
        scenario.live(policy, |it| it["associations"][0]["attachmentTarget"] = json!("folders/2"));
        scenario.finds(&[], &["warning changed on attachment_target"]);
        scenario.live(policy, |it| it["associations"][0]["name"] = json!("other"));
        scenario.finds(&[], &["warning missing on", "info unmanaged other"]);
        scenario.delete(policy);
        scenario.finds(&[], &["warning missing on"]);
    }
}

#[test]
fn a_name_may_hold_a_slash() {
    let (scenario, policy) = each_kind("folders/1").next().unwrap();
    scenario.finds(&[], &[]);
    scenario.live(policy, |it| it["associations"][0]["name"] = json!("folders/2"));
    let expected = ["warning missing folders%2F1", "info unmanaged folders%2F2"];
    let report = scenario.finds(&[], &expected);
    assert_eq!(
        report["findings"][1]["remedy"]["revert"]["snippet"],
        "gcloud compute firewall-policies associations delete folders/2 --firewall-policy=7"
    );
}
