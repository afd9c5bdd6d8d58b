//! References to resources and data sources, and the matching of code to state.

use serde_json::{Value, json};

use super::{Project, UNKNOWN};

const NETWORK: &str = r#"
    variable "unset" {}
    data "google_netblock_ip_ranges" "iap" { range_type = "iap-forwarders" }
    data "terraform_remote_state" "net" {}
    resource "google_compute_subnetwork" "nodes" {
      name          = "nodes"
      network       = "vpc"
      ip_cidr_range = "10.0.0.0/24"
      description   = var.unset
      purpose       = "PRIVATE"
      secondary_ip_range {
        range_name    = "pods"
        ip_cidr_range = "10.4.0.0/14"
      }
      lifecycle { ignore_changes = [purpose] }
    }
    resource "google_compute_address" "nat" { count = 2 }"#;

fn applied(expression: &str) -> Project {
    let edited_by_hand = json!({
        "id": "subnetworks/nodes",
        "name": "nodes",
        "network": "https://www.googleapis.com/compute/v1/projects/p/global/networks/vpc",
        "ip_cidr_range": "10.0.0.0/8",
        "description": "from the pipeline",
        "purpose": "OTHER",
        "secondary_ip_range": [
            {"range_name": "pods", "ip_cidr_range": "10.0.0.0/9", "reserved_internal_range": "r"},
        ],
    });
    let outputs =
        json!({"value": {"tags": ["a"]}, "type": ["object", {"tags": ["set", "string"]}]});
    Project::probing(expression, NETWORK)
        .holding("google_compute_subnetwork.nodes", edited_by_hand)
        .holding("data.google_netblock_ip_ranges.iap", json!({"cidr_blocks": ["35.235.240.0/20"]}))
        .holding("data.terraform_remote_state.net", json!({"outputs": outputs}))
        .holding("google_compute_address.nat[0]", json!({"address": "203.0.113.1"}))
        .holding("google_compute_address.nat[1]", json!({"address": "203.0.113.2"}))
        .holding("google_compute_address.nat[2]", json!({"address": "203.0.113.3"}))
}

#[test]
fn a_reference_takes_the_state_unless_the_code_says_otherwise() {
    let link = "https://www.googleapis.com/compute/v1/projects/p/global/networks/vpc";
    // The expression, its value with the state, and its value before the first apply.
    let cases = [
        (
            "data.google_netblock_ip_ranges.iap.cidr_blocks",
            json!(["35.235.240.0/20"]),
            json!(UNKNOWN),
        ),
        (
            "[for k, v in data.terraform_remote_state.net.outputs.tags : k]",
            json!(["a"]),
            json!(UNKNOWN),
        ),
        (
            "google_compute_address.nat[*].address",
            json!(["203.0.113.1", "203.0.113.2"]),
            json!(UNKNOWN),
        ),
        ("length(google_compute_address.nat)", json!(2), json!(2)),
        ("SUBNET.id", json!("subnetworks/nodes"), json!(UNKNOWN)),
        ("SUBNET.name", json!("nodes"), json!("nodes")),
        ("SUBNET.network", json!(link), json!("vpc")),
        ("SUBNET.ip_cidr_range", json!("10.0.0.0/24"), json!("10.0.0.0/24")),
        ("SUBNET.description", json!("from the pipeline"), json!(UNKNOWN)),
        ("SUBNET.purpose", json!("OTHER"), json!("PRIVATE")),
        (
            "SUBNET.secondary_ip_range[*].ip_cidr_range",
            json!(["10.4.0.0/14"]),
            json!(["10.4.0.0/14"]),
        ),
        (
            "try(SUBNET.secondary_ip_range[0].reserved_internal_range, 1)",
            json!("r"),
            json!(UNKNOWN),
        ),
        ("lookup(SUBNET, \"id\", 1)", json!("subnetworks/nodes"), json!(UNKNOWN)),
        ("try(SUBNET.added_by_a_later_provider, 1)", json!(UNKNOWN), json!(UNKNOWN)),
    ];
    for (expression, with_state, without) in cases {
        let expression = expression.replace("SUBNET", "google_compute_subnetwork.nodes");
        assert_eq!(applied(&expression).probe(), with_state, "{expression}");
        assert_eq!(Project::probing(&expression, NETWORK).probe(), without, "{expression}");
    }
}

#[test]
fn what_the_state_marks_sensitive_stays_so() {
    let mut project = applied("google_compute_subnetwork.nodes.id");
    project.state[0]["instances"][0]["sensitive_attributes"] =
        json!([[{"type": "get_attr", "value": "id"}]]);
    assert!(project.resource("google_compute_firewall.probe").body["value"].sensitive);
}

/// Addresses in the code, each with the one in the state that it matches.
const MOVED: [(&str, Option<&str>); 10] = [
    ("RULE.counted[0]", Some("RULE.counted")),
    ("RULE.keyed[\"a\"]", Some("RULE.keyed[0]")),
    ("RULE.keyed[\"b\"]", None),
    ("RULE.single", Some("RULE.single[0]")),
    ("RULE.third[0]", Some("RULE.first[0]")),
    ("RULE.third[1]", Some("RULE.first[1]")),
    ("module.after[0].module.right.RULE.new", Some("module.before[0].module.left.RULE.old")),
    ("module.after[1].module.right.RULE.new", Some("module.before[1].module.right.RULE.new")),
    ("module.wrapped.RULE.new", Some("RULE.loose")),
    ("module.zone[\"a\"].RULE.new", Some("module.zone.RULE.old")),
];

fn spelt_out(address: &str) -> String {
    address.replace("RULE", "google_compute_firewall")
}

pub(super) fn moves() -> Project {
    let held = MOVED.iter().filter_map(|(_, held)| held.map(spelt_out));
    held.fold(Project::fixture("moves"), |project, address| {
        project.holding(&address, json!({"id": "a"}))
    })
}

#[test]
fn moved_blocks_match_code_to_state() {
    let found: Vec<_> =
        moves().evaluate().resources.into_iter().map(|it| (it.address, it.state_address)).collect();
    assert_eq!(found, MOVED.map(|(address, held)| (spelt_out(address), held.map(spelt_out))));
}

#[test]
fn a_move_that_terraform_would_refuse_loses_nothing() {
    let moved = |from, to| spelt_out(&format!("moved {{\n from = {from}\n to = {to}\n}}\n"));
    let cycle = moved("RULE.a", "RULE.b") + &moved("RULE.b", "RULE.a");
    let rest = cycle + &moved("RULE.old", "RULE.probe") + &moved("module.m", "module.m.module.m");
    let project = ["RULE.a", "RULE.old", "RULE.probe", "module.m.RULE.a"]
        .iter()
        .fold(Project::probing("1", &rest), |project, address| {
            project.holding(&spelt_out(address), Value::Null)
        });
    assert_eq!(project.evaluate().resources[0].state_address, Some(spelt_out("RULE.probe")));
}
