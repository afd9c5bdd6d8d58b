//! What `exposure` says reaches a cluster.

use gke_drift::testing::sample::Sample;
use gke_drift::testing::{CLUSTER, Effect, Fault, POOL, PROJECT, SSH, STATE_FILE, Scenario};
use gke_drift::testing::{Outcome, hosted, wait_until};
use serde_json::{Value, json};

use super::patch;
use super::policies::{policy, policy_rule};
use super::secrets::mark;
use crate::binary::Binary;

const POLICY: &str = "locations/global/firewallPolicies/7";
const ENDPOINTS: &str = "/controlPlaneEndpointsConfig/ipEndpointsConfig";

fn ask(scenario: &Scenario, arguments: &[&str]) -> Outcome {
    scenario.run(&[&["exposure", "--state", "."], arguments].concat())
}

fn answer(scenario: &Scenario, arguments: &[&str], status: i32) -> Value {
    let outcome = ask(scenario, &[&["--output", "json"], arguments].concat());
    let answer = outcome.report();
    assert_eq!((outcome.status, &answer["complete"]), (status, &json!(status == 0)), "{answer:#}");
    answer
}

/// Each row as `WAY [OWNER] TRAFFIC SOURCES`, with a question mark if it is undetermined.
fn brief(answer: &Value) -> Vec<String> {
    let line = |row: &Value| {
        let way = row["rule"].as_str().or(row["endpoint"].as_str()).unwrap().rsplit('/').next();
        let lists = ["traffic", "sources"].into_iter().flat_map(|it| row[it].as_array().unwrap());
        let words = way.into_iter().chain(row["rule_owner"].as_str());
        let words = words.chain(lists.map(|entry| entry.as_str().unwrap()));
        words.chain((row["undetermined"] == true).then_some("?")).collect::<Vec<_>>().join(" ")
    };
    answer["exposure"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn shows(scenario: &Scenario, arguments: &[&str], expected: &[&str]) -> Value {
    let answer = answer(scenario, arguments, 0);
    assert_eq!(brief(&answer), expected);
    answer
}

/// The declared SSH rule admits this range to every instance, on tcp:22 and tcp:443.
fn open_to(source: &str) -> Scenario {
    let scenario = Scenario::new();
    let ports = ["22", "443"];
    let allowed = json!([{"IPProtocol": "tcp", "ports": ports}]);
    let allow = json!([{"protocol": "tcp", "ports": ports}]);
    let live = json!({"sourceRanges": [source], "targetTags": null, "allowed": allowed});
    let declared = json!({"source_ranges": [source], "target_tags": [], "allow": allow});
    scenario.live(SSH, patch(live));
    scenario.declared(SSH, patch(declared));
    scenario
}

fn inherit(scenario: &Scenario, rules: &[&Value]) {
    scenario.cloud.edit(|world| {
        world.insert(&policy(POLICY, rules));
        world.attach(POLICY, "folders/1");
        world.set_parent(&format!("projects/{PROJECT}"), "folders/1");
    });
}

/// Declares a rule of the inherited policy in a state of its own.
fn declare(scenario: &Scenario, rule: &Value, marks: &Value) {
    let layers =
        json!([{"ip_protocol": "tcp", "ports": rule["match"]["layer4Configs"][0]["ports"]}]);
    let attributes = json!({
        "id": POLICY,
        "priority": rule["priority"],
        "action": rule["action"],
        "direction": "INGRESS",
        "match": [{"src_ip_ranges": rule["match"]["srcIpRanges"], "layer4_configs": layers}],
    });
    let entry = json!({
        "mode": "managed",
        "type": "google_compute_firewall_policy_rule",
        "name": "rule",
        "instances": [{"attributes": attributes, "sensitive_attributes": marks}],
    });
    scenario.write("policy.tfstate", json!({"version": 4, "resources": [entry]}).to_string());
}

fn set_endpoints(scenario: &Scenario, fields: Value) {
    scenario.live(CLUSTER, |cluster| patch(fields)(cluster.pointer_mut(ENDPOINTS).unwrap()));
}

fn authorize(scenario: &Scenario, range: &str, admits_google_cloud: bool) {
    let networks = json!({
        "enabled": true,
        "cidrBlocks": [{"cidrBlock": range}],
        "gcpPublicCidrsAccessEnabled": admits_google_cloud,
    });
    set_endpoints(scenario, json!({"authorizedNetworksConfig": networks}));
}

#[test]
fn the_table_says_what_gets_in_and_what_does_not() {
    let scenario = open_to("0.0.0.0/0");
    inherit(&scenario, &[&policy_rule(1, "deny", "192.0.2.0/24", "22-443")]);
    insta::assert_snapshot!(ask(&scenario, &[]).stdout, @r"
    cluster web in shop-prod/us-central1
    OPEN      nodes: tcp:22, tcp:443 from 0.0.0.0/0 except 192.0.2.0/24
              through   allow-ssh (declared in Terraform)
              pools     general
              note      these nodes have no public IPv4 address
    closed    control plane: nothing gets in

    1 of 1 declared cluster can be reached from public addresses.
    ");
}

#[test]
fn a_row_has_only_what_passes_every_layer_and_was_asked_about() {
    let scenario = open_to("0.0.0.0/0");
    shows(&scenario, &[], &["allow-ssh terraform tcp:22 tcp:443 0.0.0.0/0"]);
    inherit(&scenario, &[&policy_rule(1, "deny", "0.0.0.0/1", "22")]);
    let expected =
        ["allow-ssh terraform tcp:22 tcp:443 128.0.0.0/1", "allow-ssh terraform tcp:443 0.0.0.0/1"];
    shows(&scenario, &[], &expected);
    shows(&scenario, &["--port", "tcp:22"], &["allow-ssh terraform tcp:22 128.0.0.0/1"]);
    shows(&scenario, &["--from", "93.1.1.1"], &["allow-ssh terraform tcp:443 93.1.1.1/32"]);
    shows(&scenario, &["--from", "93.1.1.1", "--port", "tcp:22,80", "--port", "icmp"], &[]);
}

#[test]
fn a_bad_question_is_refused_with_an_example() {
    let scenario = Scenario::new();
    for (question, example) in [
        (["--port", "22"], "such as tcp:22"),
        (["--port", "tcp:70000"], "such as tcp:22"),
        (["--from", "10.0.0.0/33"], "such as 203.0.113.0/24"),
        (["--from", ""], "such as 203.0.113.0/24"),
    ] {
        let outcome = ask(&scenario, &question);
        assert!(outcome.status == 1 && outcome.stderr.contains(example), "{outcome:?}");
    }
}

#[test]
fn each_rule_has_its_owner() {
    let scenario = Scenario::new();
    let public = |port: &str| {
        json!({
            "sourceRanges": ["93.0.0.0/8"],
            "targetTags": [scenario.node_tag()],
            "allowed": [{"IPProtocol": "tcp", "ports": [port]}],
        })
    };
    scenario.add_rule("by-hand", public("1"));
    scenario.add_rule("k8s2-abcd1234-web", public("2"));
    let first = policy_rule(3, "allow", "93.0.0.0/8", "3");
    inherit(&scenario, &[&first, &policy_rule(4, "allow", "93.0.0.0/8", "4")]);
    let owners = || {
        let mut answer = answer(&scenario, &[], 0);
        let rows = answer["exposure"].as_array_mut().unwrap().iter_mut();
        rows.map(|row| row["rule_owner"].take()).collect::<Vec<_>>()
    };
    assert_eq!(owners(), ["another_team", "another_team", "nobody", "gke"]);
    declare(&scenario, &first, &json!([]));
    assert_eq!(owners(), ["terraform", "nobody", "nobody", "gke"]);
}

#[test]
fn pools_share_a_row_only_if_they_are_alike() {
    let scenario = open_to("93.0.0.0/8");
    scenario.add_pool("batch", json!({}));
    scenario.add_pool("edge", json!({"networkConfig": {"enablePrivateNodes": false}}));
    scenario.add_pool("vault", json!({"config": {"tags": ["sealed"]}}));
    let deny = json!({
        "sourceRanges": ["0.0.0.0/0"],
        "targetTags": ["sealed"],
        "allowed": null,
        "denied": [{"IPProtocol": "all"}],
    });
    scenario.add_rule("seal", deny);
    let answer = answer(&scenario, &[], 0);
    let rows = answer["exposure"].as_array().unwrap().iter();
    let pools: Value = rows.map(|row| json!([row["pools"], row["private_nodes"]])).collect();
    assert_eq!(pools, json!([[["general", "batch"], true], [["edge"], false]]));
}

#[test]
fn a_rule_that_cannot_be_resolved_is_named() {
    let scenario = open_to("93.0.0.0/8");
    let mut deny = policy_rule(1, "deny", "0.0.0.0/0", "22");
    deny["targetSecureTags"] = json!([{"name": "tagValues/1"}]);
    inherit(&scenario, &[&deny]);
    let expected =
        ["allow-ssh terraform tcp:443 93.0.0.0/8", "allow-ssh terraform tcp:22 93.0.0.0/8 ?"];
    let answer = shows(&scenario, &[], &expected);
    assert_eq!(answer["exposure"][1]["rule_in_doubt"], format!("{POLICY}/rules/1"));
}

#[test]
fn each_way_into_a_control_plane_is_a_row() {
    let scenario = Scenario::new();
    shows(&scenario, &[], &[]);
    shows(&scenario, &["--from", "10.8.1.0/24"], &["private tcp:443 10.8.1.0/24"]);
    shows(&scenario, &["--from", "10.9.0.0/16"], &["private tcp:443 ?"]);
    authorize(&scenario, "93.1.1.0/24", true);
    let answer = shows(&scenario, &[], &["public tcp:443 93.1.1.0/24", "public tcp:443"]);
    assert_eq!(answer["exposure"][1]["summary"], "tcp:443 from Google Cloud's public addresses");
    shows(&scenario, &["--from", "44.0.0.0/8"], &["public tcp:443 ?"]);
    shows(&scenario, &["--port", "tcp:22"], &[]);
    set_endpoints(&scenario, json!({"authorizedNetworksConfig": {}}));
    shows(&scenario, &[], &["public tcp:443 0.0.0.0/0"]);
    set_endpoints(&scenario, json!({"enablePublicEndpoint": false}));
    shows(&scenario, &[], &[]);
    shows(&scenario, &["--from", "10.9.0.0/16"], &["private tcp:443 10.9.0.0/16"]);
    scenario.live(CLUSTER, |cluster| {
        cluster["controlPlaneEndpointsConfig"] = json!({
            "ipEndpointsConfig": {"enabled": false},
            "dnsEndpointConfig": {"allowExternalTraffic": true},
        });
    });
    shows(&scenario, &[], &["dns tcp:443 0.0.0.0/0 ::/0"]);
    shows(&scenario, &["--from", "10.9.0.0/16"], &["dns tcp:443 10.9.0.0/16"]);
}

#[test]
fn what_was_not_read_is_never_called_closed() {
    for (call, rows) in [
        ("getEffectiveFirewalls", &["allow-ssh terraform tcp:22 tcp:443 93.0.0.0/8 ?"][..]),
        ("global/firewalls", &[]),
        ("clusters", &[]),
    ] {
        let scenario = open_to("93.0.0.0/8");
        scenario.cloud.fault(Fault::on(call, Effect::denied("some.permission")));
        assert_eq!(brief(&answer(&scenario, &[], 1)), rows, "{call}");
        let table = ask(&scenario, &[]).stdout;
        assert!(table.contains("UNKNOWN   nodes") && table.contains("some.permission"), "{table}");
        assert!(!table.contains("closed    nodes"), "{table}");
    }
}

/// No question tells more of a hidden range than that it is public.
#[track_caller]
fn keeps_secret(scenario: &Scenario, status: i32, expected: &[&str]) {
    let whole = answer(scenario, &[], status);
    assert_eq!(brief(&whole), expected);
    assert!(!format!("{whole}{}", ask(scenario, &[]).stdout).contains("93.7."));
    let from = |address| {
        let rows = brief(&answer(scenario, &["--from", address], status));
        rows.join("\n").replace(address, "")
    };
    assert_eq!(from("93.7.7.7"), from("93.8.8.8"));
}

#[test]
fn a_sensitive_allow_stays_hidden() {
    let scenario = open_to("93.7.7.0/24");
    mark(&scenario, SSH, "source_ranges");
    keeps_secret(&scenario, 0, &["allow-ssh terraform ?"]);
}

#[test]
fn a_sensitive_deny_of_the_organisations_leaves_no_outline() {
    let scenario = open_to("93.0.0.0/8");
    let deny = policy_rule(1, "deny", "93.7.7.0/24", "22");
    inherit(&scenario, &[&deny]);
    declare(&scenario, &deny, &json!([[{"type": "get_attr", "value": "match"}]]));
    keeps_secret(&scenario, 0, &["allow-ssh terraform tcp:22 tcp:443 93.0.0.0/8 ?"]);
}

#[test]
fn sensitive_authorized_networks_stay_hidden() {
    let scenario = Scenario::new();
    authorize(&scenario, "93.7.7.0/24", false);
    mark(&scenario, CLUSTER, "master_authorized_networks_config");
    keeps_secret(&scenario, 0, &["public ?"]);
}

#[test]
fn a_rule_that_an_unread_state_may_declare_stays_hidden() {
    let scenario = open_to("93.7.7.0/24");
    scenario.forget(SSH);
    scenario.write("network.tfstate", "{");
    keeps_secret(&scenario, 1, &["allow-ssh unknown ?"]);
}

#[test]
fn gkes_rule_does_not_give_away_a_sensitive_control_plane_range() {
    let scenario = Scenario::new();
    mark(&scenario, CLUSTER, "private_cluster_config.master_ipv4_cidr_block");
    let answer = answer(&scenario, &["--from", "172.16.0.0/12", "--port", "tcp:8443"], 0);
    assert_eq!(brief(&answer), ["gke-web-webhooks terraform ?"]);
}

#[test]
fn a_guest_of_a_shared_vpc_is_behind_its_hosts_rules() {
    let scenario = Scenario::empty();
    let sample = Sample::default();
    let guest = hosted(sample.project(PROJECT).cluster("web", &["general"]), PROJECT, "shop-net");
    scenario.write(STATE_FILE, guest["state"].to_string());
    for live in guest["live"].as_array().unwrap() {
        scenario.cloud.edit(|world| world.insert(live));
    }
    let rule = "projects/shop-net/global/firewalls/gke-web-webhooks";
    scenario.live(rule, patch(json!({"sourceRanges": ["93.0.0.0/8"]})));
    let expected = ["gke-web-webhooks terraform tcp:8443 93.0.0.0/8"];
    let answer = shows(&scenario, &["--port", "tcp:8443"], &expected);
    assert!(answer["exposure"][0]["finding"].is_string());
}

#[test]
fn the_daemon_gives_the_same_rows_and_follows_a_change() {
    let scenario = open_to("93.0.0.0/8");
    authorize(&scenario, "93.1.1.0/24", true);
    let daemon = scenario.serve(&[]);
    assert_eq!(daemon.json("/api/v1/exposure")["exposure"], answer(&scenario, &[], 0)["exposure"]);
    scenario.live(POOL, |pool| pool["networkConfig"]["enablePrivateNodes"] = false.into());
    wait_until("public nodes", || {
        daemon.json("/api/v1/exposure?port=tcp:22")["exposure"][0]["private_nodes"] == false
    });
}
