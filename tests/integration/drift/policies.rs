//! The rules of firewall policies, judged as classic rules are.

use gke_drift::testing::{Effect, Fault, STATE_FILE, Scenario};
use serde_json::{Value, json};

use super::brief;
use crate::binary::Binary;

pub const NETWORK: &str = "projects/shop-prod/global/networks/main";

pub fn policy_rule(priority: u32, action: &str, source: &str, port: &str) -> Value {
    let matching =
        json!({"srcIpRanges": [source], "layer4Configs": [{"ipProtocol": "tcp", "ports": [port]}]});
    json!({"priority": priority, "action": action, "direction": "INGRESS", "match": matching})
}

pub fn policy(name: &str, rules: &[&Value]) -> Value {
    json!({"name": name.rsplit('/').next(), "selfLink": name, "rules": rules})
}

/// One rule on both sides, in each of Terraform's six forms for it, with its policy's name.
fn each_form(action: &str) -> impl Iterator<Item = (Scenario, &'static str)> {
    let scopes = [
        ("", "locations/global/firewallPolicies/7"),
        ("network_", "projects/shop-prod/global/firewallPolicies/7"),
        ("region_network_", "projects/shop-prod/regions/us-central1/firewallPolicies/7"),
    ];
    let forms = scopes.into_iter().flat_map(|scope| [(scope, "rule"), (scope, "with_rules")]);
    forms.map(move |((prefix, name), form)| {
        let layer4 = if form == "rule" { "layer4_configs" } else { "layer4_config" };
        let matching = json!([{
            "src_ip_ranges": ["10.0.0.0/8"],
            layer4: [{"ip_protocol": "tcp", "ports": ["22"]}],
        }]);
        let rule = json!({
            "priority": 100,
            "action": action,
            "direction": "INGRESS",
            "disabled": false,
            "match": matching,
        });
        let mut attributes = if form == "rule" { rule } else { json!({"rule": [rule]}) };
        attributes["id"] = json!(name);
        let kind = format!("google_compute_{prefix}firewall_policy_{form}");
        let resource = json!({
            "mode": "managed",
            "type": kind,
            "name": "ssh",
            "instances": [{"attributes": attributes}],
        });
        let scenario = Scenario::empty();
        scenario.write(STATE_FILE, json!({"version": 4, "resources": [resource]}).to_string());
        set_rules(&scenario, name, &[&policy_rule(100, action, "10.0.0.0/8", "22")]);
        (scenario, name)
    })
}

fn set_rules(scenario: &Scenario, name: &str, rules: &[&Value]) {
    let predefined = policy_rule(2_147_483_647, "goto_next", "0.0.0.0/0", "1");
    scenario.cloud.edit(|world| world.insert(&policy(name, &[rules, &[&predefined]].concat())));
}

#[test]
fn an_opened_or_added_rule_is_seen() {
    for (scenario, name) in each_form("allow") {
        scenario.finds(&[], &[]);
        set_rules(
            &scenario,
            name,
            &[
                &policy_rule(100, "allow", "0.0.0.0/0", "22"),
                &policy_rule(90, "allow", "0.0.0.0/0", "80"),
            ],
        );
        let report = scenario
            .finds(&[], &["critical changed 100 match.src_ip_ranges", "warning unmanaged 90"]);
        let [opened, added] =
            [0, 1].map(|position| report["findings"][position]["address"].as_str());
        assert_eq!(added, opened.filter(|address| address.contains("with_rules")));
    }
}

#[test]
fn a_deny_that_is_weakened_or_deleted_pages() {
    for (scenario, name) in each_form("deny") {
        set_rules(&scenario, name, &[&policy_rule(100, "goto_next", "10.0.0.0/8", "22")]);
        scenario.finds(&[], &["critical changed 100 action"]);
        scenario.delete(name);
        scenario.finds(&[], &["critical missing 100"]);
    }
}

#[test]
fn a_rule_whose_priority_the_code_has_changed_is_orphaned() {
    for (scenario, _) in each_form("deny") {
        let kind = scenario.state()["resources"][0]["type"].take();
        let has_blocks = kind.to_string().contains("with_rules");
        let finds = |priority: &str, expected: &[&str]| {
            let rule = format!("priority = {priority}");
            let body = if has_blocks { format!("rule {{\n{rule}\n}}") } else { rule };
            let code = format!("variable \"unset\" {{}}\nresource {kind} \"ssh\" {{\n{body}\n}}");
            scenario.write("code/main.tf", code);
            let report = scenario.check(&["--code", "code"]).report();
            let mut orphans = brief(&report["findings"]);
            orphans.retain(|finding| finding.contains("orphaned"));
            assert_eq!(orphans, expected, "{kind}");
        };
        finds("100", &[]);
        finds("var.unset", &[]);
        finds("200", &["warning orphaned 100"]);
    }
}

#[test]
fn a_policy_that_cannot_be_read_is_a_gap() {
    for (scenario, _) in each_form("deny") {
        scenario
            .cloud
            .fault(Fault::on("firewallPolicies", Effect::denied("compute.firewallPolicies.get")));
        scenario.has_gap(&[], "irewallPolicies.get", &[]);
    }
}

#[test]
fn a_project_that_is_not_found_has_not_lost_its_rules() {
    let (scenario, _) = each_form("deny").nth(2).unwrap();
    scenario
        .cloud
        .fault(Fault::on("projects/shop-prod", Effect::error(404, "notFound", "No such project.")));
    scenario.has_gap(&[], "404", &[]);
}
