//! What one `check` makes of a change, given the rest of the firewall.

use gke_drift::testing::{CLUSTER, POOL, SSH, Scenario};
use serde_json::{Value, json};

use super::policies::{NETWORK, policy, policy_rule};
use super::{patch, summary};
use crate::binary::Binary;

const OWN: &str = "projects/shop-prod/global/firewallPolicies/own";

fn attach(scenario: &Scenario, rule: &Value) {
    let mut policy = policy(OWN, &[rule]);
    policy["associations"] = json!([{"name": "on", "attachmentTarget": NETWORK}]);
    scenario.cloud.edit(|world| world.insert(&policy));
}

fn put_policies_first(scenario: &Scenario) {
    let network = json!({
        "name": "main",
        "selfLink": NETWORK,
        "networkFirewallPolicyEnforcementOrder": "BEFORE_CLASSIC_FIREWALL",
    });
    scenario.cloud.edit(|world| world.insert(&network));
}

#[test]
fn a_networks_policy_stops_a_widened_rule_only_if_it_comes_first() {
    let scenario = Scenario::new();
    scenario.live(SSH, patch(json!({"sourceRanges": ["93.0.0.0/8"]})));
    attach(&scenario, &policy_rule(1, "deny", "93.0.0.0/8", "22"));
    scenario.finds(&[], &["critical changed allow-ssh source_ranges", "info unmanaged 1"]);
    put_policies_first(&scenario);
    scenario.finds(&[], &["warning changed allow-ssh source_ranges", "info unmanaged 1"]);
}

#[test]
fn a_deny_that_cannot_be_resolved_excuses_nothing() {
    let scenario = Scenario::new();
    scenario.live(SSH, patch(json!({"sourceRanges": ["93.0.0.0/8"]})));
    let mut deny = policy_rule(1, "deny", "93.0.0.0/8", "22");
    deny["targetSecureTags"] = json!([{"name": "tagValues/1"}]);
    attach(&scenario, &deny);
    put_policies_first(&scenario);
    scenario.finds(&[], &["critical changed allow-ssh source_ranges", "info unmanaged 1"]);
}

#[test]
fn a_rule_for_the_vpc_or_for_load_balancers_opens_nothing() {
    let narrowings =
        [("/match/srcNetworkContext", "INTRA_VPC"), ("/targetType", "INTERNAL_MANAGED_LB")];
    for (field, value) in narrowings {
        let scenario = Scenario::new();
        let mut allow = policy_rule(1, "allow", "0.0.0.0/0", "22");
        attach(&scenario, &allow);
        scenario.finds(&[], &["warning unmanaged 1"]);
        let (parent, key) = field.rsplit_once('/').unwrap();
        allow.pointer_mut(parent).unwrap()[key] = value.into();
        attach(&scenario, &allow);
        scenario.finds(&[], &["info unmanaged 1"]);
    }
}

#[test]
fn of_two_changes_to_one_rule_only_the_one_that_opens_it_pages() {
    let scenario = Scenario::new();
    scenario.live(SSH, patch(json!({"sourceRanges": ["0.0.0.0/0"], "priority": 900})));
    let expected =
        ["critical changed allow-ssh source_ranges", "warning changed allow-ssh priority"];
    scenario.finds(&[], &expected);
}

#[test]
fn the_words_name_the_cluster_and_keep_another_rules_sensitive_ranges_out() {
    let scenario = Scenario::new();
    scenario.live(SSH, patch(json!({"sourceRanges": ["93.7.7.0/24"]})));
    scenario.declared(SSH, patch(json!({"source_ranges": ["93.7.7.0/24"]})));
    scenario.live(POOL, |pool| pool["config"]["tags"] = json!(["gke-web", "bastion"]));
    let expected = ["critical changed general node_config.tags"];
    let report = scenario.finds(&[], &expected);
    assert_eq!(report["findings"][0]["cluster"], CLUSTER);
    assert!(summary(&report).ends_with("opens the nodes of web to 93.7.7.0/24 on tcp:22"));

    let mut entry = scenario.forget(SSH);
    let mark = json!([[{"type": "get_attr", "value": "source_ranges"}]]);
    entry["instances"][0]["sensitive_attributes"] = mark;
    scenario.edit_state(|state| state["resources"].as_array_mut().unwrap().push(entry));
    assert!(!scenario.finds(&[], &expected).to_string().contains("93.7.7"));
}
