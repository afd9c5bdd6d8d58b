//! Rules that should let a control plane reach its nodes.

use gke_drift::testing::{CLUSTER, Effect, Fault, POOL, SSH, Scenario, WEBHOOKS};
use serde_json::{Value, json};

use super::policies::{NETWORK, policy, policy_rule};
use super::{patch, summary};
use crate::binary::Binary;

const INEFFECTIVE: &str = "warning ineffective gke-web-webhooks";

fn with_wrong_source() -> Scenario {
    let scenario = Scenario::new();
    scenario.live(WEBHOOKS, patch(json!({"sourceRanges": ["172.16.0.0/29"]})));
    scenario.declared(WEBHOOKS, patch(json!({"source_ranges": ["172.16.0.0/29"]})));
    scenario
}

fn deny(priority: u32, fields: Value) -> Value {
    let mut rule = json!({
        "priority": priority,
        "sourceRanges": ["172.16.0.0/12"],
        "denied": [{"IPProtocol": "all"}],
    });
    patch(fields)(&mut rule);
    rule["allowed"] = Value::Null;
    rule["targetTags"] = rule["targetTags"].take();
    rule
}

#[test]
fn a_wrong_source_is_named_with_the_range_to_use() {
    let report = with_wrong_source().finds(&[], &[INEFFECTIVE]);
    assert!(
        summary(&report).ends_with(
            "its sources miss 172.16.0.8/29 of the control plane's range, 172.16.0.0/28"
        ),
        "{report}"
    );
    assert_eq!(report["findings"][0]["declared"], json!({"source_ranges": ["172.16.0.0/28"]}));
}

#[test]
fn it_is_info_where_the_control_plane_does_not_come_through_the_firewall() {
    let scenario = with_wrong_source();
    scenario.live(CLUSTER, |cluster| {
        patch(json!({"peeringName": null}))(&mut cluster["privateClusterConfig"])
    });
    scenario.declared(CLUSTER, |cluster| {
        cluster["private_cluster_config"][0]["peering_name"] = "".into();
    });
    scenario.finds(&[], &["info ineffective gke-web-webhooks"]);
}

#[test]
fn a_pool_without_the_tag_is_named() {
    let scenario = Scenario::new();
    scenario.add_pool("nap-a", json!({"autoscaling": {"enabled": true, "autoprovisioned": true}}));
    scenario.live(&POOL.replace("general", "nap-a"), |pool| pool["config"]["tags"] = json!([]));
    assert!(summary(&scenario.finds(&[], &[INEFFECTIVE])).ends_with("its targets miss pool nap-a"));

    let tags = [scenario.node_tag()];
    scenario.live(WEBHOOKS, patch(json!({"targetTags": tags})));
    scenario.declared(WEBHOOKS, patch(json!({"target_tags": tags})));
    scenario.finds(&[], &[]);
}

#[test]
fn a_rule_is_known_by_its_source_whatever_its_name() {
    let scenario = Scenario::new();
    let fields = json!({"sourceRanges": ["172.16.0.0/28"]});
    scenario.live(SSH, patch(fields));
    scenario.declared(SSH, patch(json!({"source_ranges": ["172.16.0.0/28"]})));
    scenario.finds(&[], &["warning ineffective allow-ssh"]);
}

#[test]
fn an_edit_that_breaks_the_rule_is_one_ticket() {
    let scenario = Scenario::new();
    scenario.live(WEBHOOKS, patch(json!({"sourceRanges": ["10.0.0.0/28"]})));
    let report = scenario.finds(
        &[],
        &["warning changed gke-web-webhooks source_ranges", "info ineffective gke-web-webhooks"],
    );
    assert!(summary(&report).contains("the control plane of web can no longer reach its nodes"));
}

#[test]
fn only_a_deny_that_wins_shadows_it() {
    let denies = [
        (deny(1000, json!({})), true),
        (
            deny(
                900,
                json!({
                    "denied": [{"IPProtocol": "tcp", "ports": ["9443"]}],
                    "targetTags": ["gke-web"],
                }),
            ),
            true,
        ),
        (deny(900, json!({"destinationRanges": ["10.0.0.0/8"]})), true),
        (deny(900, json!({"destinationRanges": ["192.168.0.0/16"]})), false),
        (deny(1001, json!({})), false),
        (deny(900, json!({"disabled": true})), false),
        (deny(900, json!({"targetTags": ["db"]})), false),
        (deny(900, json!({"sourceRanges": ["10.0.0.0/8"]})), false),
        (deny(900, json!({"denied": [{"IPProtocol": "udp"}]})), false),
    ];
    for (rule, wins) in denies {
        let scenario = Scenario::new();
        scenario.add_rule("lockdown", rule);
        let report = scenario.check(&[]).report();
        let is_blocked =
            summary(&report).ends_with("the deny rule lockdown blocks the traffic first");
        assert_eq!(is_blocked, wins, "{report}");
        assert_eq!(report.to_string().contains("cuts the nodes of web off"), wins, "{report}");
    }
}

#[test]
fn a_stronger_allow_gets_past_the_deny() {
    let scenario = Scenario::new();
    scenario.add_rule("lockdown", deny(900, json!({})));
    let allow = json!({
        "priority": 800,
        "sourceRanges": ["172.16.0.0/16"],
        "allowed": [{"IPProtocol": "tcp"}],
        "targetTags": null,
    });
    scenario.add_rule("exception", allow);
    scenario.finds(&[], &["info unmanaged exception", "info unmanaged lockdown"]);
}

#[test]
fn a_policy_shadows_it_only_if_it_is_evaluated_first() {
    let scenario = Scenario::new();
    let blocking = policy_rule(100, "deny", "172.16.0.0/12", "8443");
    let (own, inherited) = (
        "projects/shop-prod/regions/us-central1/firewallPolicies/own",
        "locations/global/firewallPolicies/7",
    );
    scenario.cloud.edit(|world| {
        world.insert(&policy(own, &[&blocking]));
        world.attach(own, NETWORK);
    });
    let is_blocked_by = |rule: &str| {
        let report = scenario.check(&[]).report();
        let mut findings = report["findings"].as_array().unwrap().iter();
        let ineffective = findings.find(|finding| finding["kind"] == "ineffective");
        ineffective.is_some_and(|finding| finding["summary"].as_str().unwrap().contains(rule))
    };
    assert!(!is_blocked_by(""));

    let order = |order: &str| {
        json!({
            "name": "main",
            "selfLink": NETWORK,
            "networkFirewallPolicyEnforcementOrder": order,
        })
    };
    scenario.cloud.edit(|world| world.insert(&order("BEFORE_CLASSIC_FIREWALL")));
    assert!(is_blocked_by("rule 100 of firewall policy own"));

    let inherit = |rules: &[&Value]| {
        scenario.cloud.edit(|world| {
            world.insert(&order("AFTER_CLASSIC_FIREWALL"));
            world.insert(&policy(inherited, rules));
            world.attach(inherited, "folders/1");
            world.set_parent("projects/shop-prod", "folders/1");
        });
    };
    inherit(&[&blocking]);
    assert!(is_blocked_by("rule 100 of firewall policy 7"));
    inherit(&[&blocking, &policy_rule(50, "goto_next", "172.16.0.0/12", "8443")]);
    assert!(!is_blocked_by(""));
}

#[test]
fn effective_firewalls_are_asked_for_once_and_do_not_wait_for_the_lists() {
    let scenario = Scenario::new();
    let asked = || scenario.cloud.requests("/getEffectiveFirewalls").len();
    scenario.finds(&[], &[]);
    assert_eq!(asked(), 1);

    // With no list of clusters, only the state can have named the network.
    scenario.cloud.fault(Fault::on("/clusters", Effect::denied("container.clusters.list")));
    scenario.has_gap(&[], "container.clusters.list", &[]);
    assert_eq!(asked(), 2);
}
