//! Subnets and Cloud NAT.

use gke_drift::testing::{Effect, Fault, STATE_FILE, Scenario, Terraform};
use serde_json::{Value, json};

use super::patch;
use super::policies::NETWORK;
use crate::binary::Binary;

const SUBNET: &str = "projects/shop-prod/regions/us-central1/subnetworks/nodes";
const ROUTER: &str = "projects/shop-prod/regions/us-central1/routers/edge";
const NAT_ID: &str = "shop-prod/us-central1/edge/egress";
const ADDRESS: &str = "projects/shop-prod/regions/us-central1/addresses/first";
const GKE_RANGE: &str = "gke-web-pods-5d3f9a1c";
const WITH_CODE: &[&str] = &["--code", "."];

const CODE: &str = r#"
resource "google_compute_subnetwork" "it" {
  name          = "nodes"
  project       = "shop-prod"
  region        = "us-central1"
  network       = "main"
  ip_cidr_range = "10.0.0.0/20"
  secondary_ip_range {
    range_name    = "pods"
    ip_cidr_range = "10.8.0.0/14"
  }
}

resource "google_compute_router_nat" "it" {
  name                               = "egress"
  project                            = "shop-prod"
  region                             = "us-central1"
  router                             = "edge"
  nat_ip_allocate_option             = "MANUAL_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"
}
"#;

fn entry(terraform_type: &str, mut attributes: Value) -> Value {
    patch(json!({"project": "shop-prod", "region": "us-central1"}))(&mut attributes);
    json!({
        "mode": "managed",
        "type": terraform_type,
        "name": "it",
        "provider": "provider[\"registry.terraform.io/hashicorp/google\"]",
        "instances": [{"attributes": attributes}],
    })
}

/// A subnet and a NAT on both sides, each beside a live one that nothing declares. The state is as
/// provider 4 writes it, and the replies have what Google fills in.
fn network() -> Scenario {
    let scenario = Scenario::empty();
    let subnet = json!({
        "id": SUBNET,
        "name": "nodes",
        "network": NETWORK,
        "ip_cidr_range": "10.0.0.0/20",
        "private_ip_google_access": true,
        "purpose": "PRIVATE",
        "stack_type": "",
        "log_config": [],
        "secondary_ip_range": [{"range_name": "pods", "ip_cidr_range": "10.8.0.0/14"}],
    });
    let nat = json!({
        "id": NAT_ID,
        "name": "egress",
        "router": "edge",
        "nat_ip_allocate_option": "MANUAL_ONLY",
        "nat_ips": [ADDRESS],
        "source_subnetwork_ip_ranges_to_nat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
        "udp_idle_timeout_sec": 30,
        "tcp_established_idle_timeout_sec": 1200,
        "max_ports_per_vm": 0,
        "log_config": [],
    });
    let resources =
        [entry("google_compute_subnetwork", subnet), entry("google_compute_router_nat", nat)];
    let state = json!({"version": 4, "serial": 1, "lineage": "net", "resources": resources});
    scenario.write(STATE_FILE, state.to_string());

    let subnet = json!({
        "name": "nodes",
        "selfLink": SUBNET,
        "region": "us-central1",
        "network": format!("https://www.googleapis.com/compute/v1/{NETWORK}"),
        "ipCidrRange": "10.0.0.0/20",
        "privateIpGoogleAccess": true,
        "privateIpv6GoogleAccess": "DISABLE_GOOGLE_ACCESS",
        "purpose": "PRIVATE",
        "stackType": "IPV4_ONLY",
        "logConfig": {"enable": false, "flowSampling": 0.5},
        "secondaryIpRanges": [{"rangeName": "pods", "ipCidrRange": "10.8.0.0/14"}],
    });
    let nat = json!({
        "name": "egress",
        "type": "PUBLIC",
        "endpointTypes": ["ENDPOINT_TYPE_VM"],
        "natIpAllocateOption": "MANUAL_ONLY",
        "natIps": [format!("https://www.googleapis.com/compute/v1/{ADDRESS}")],
        "sourceSubnetworkIpRangesToNat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
        "udpIdleTimeoutSec": 30,
    });
    scenario.cloud.edit(|world| {
        world.insert(&subnet);
        world.insert(&json!({"name": "other", "selfLink": SUBNET.replace("nodes", "other")}));
        world.insert(&json!({"name": "edge", "selfLink": ROUTER, "nats": [nat, {"name": "other"}]}))
    });
    scenario
}

fn edit_nat(scenario: &Scenario, fields: Value) {
    scenario.live(ROUTER, |router| patch(fields)(&mut router["nats"][0]));
}

fn add_range(scenario: &Scenario, name: &str) {
    let range = json!({"rangeName": name, "ipCidrRange": "10.16.0.0/14"});
    scenario.live(SUBNET, |it| it["secondaryIpRanges"].as_array_mut().unwrap().push(range));
}

fn aggregated_calls(scenario: &Scenario) -> usize {
    scenario.cloud.requests("/subnetworks").len() + scenario.cloud.requests("/routers").len()
}

#[test]
fn what_is_as_declared_is_counted_and_the_rest_is_left_alone() {
    let scenario = network();
    let report = scenario.finds(&[], &[]);
    assert_eq!(aggregated_calls(&scenario), 2);
    let resources = report["coverage"]["resources"].as_object().unwrap();
    assert!(resources.keys().eq(["google_compute_router_nat", "google_compute_subnetwork"]));
    scenario.write("main.tf", CODE);
    scenario.finds(WITH_CODE, &[]);
}

#[test]
fn a_project_that_declares_neither_is_not_asked() {
    let scenario = Scenario::new();
    let config = "expect: [{resource: 'projects/**', attributes: {log_config: false}}]";
    scenario.write("gke-drift.yaml", config);
    scenario.finds(&["--config", "gke-drift.yaml", "--state", STATE_FILE], &[]);
    assert_eq!(aggregated_calls(&scenario), 0);
}

#[test]
fn an_edit_is_a_warning_with_its_command() {
    let scenario = network();
    scenario.live(SUBNET, patch(json!({"privateIpGoogleAccess": false})));
    edit_nat(&scenario, json!({"tcpEstablishedIdleTimeoutSec": 60}));
    let expected = [
        "warning changed egress tcp_established_idle_timeout_sec",
        "warning changed nodes private_ip_google_access",
    ];
    let report = scenario.finds(&[], &expected);
    let commands = [0, 1].map(|at| &report["findings"][at]["remedy"]["revert"]["snippet"]);
    assert_eq!(
        commands,
        [
            "gcloud compute routers nats update egress --router=edge --region=us-central1 \
             --project=shop-prod --tcp-established-idle-timeout=1200",
            "gcloud compute networks subnets update nodes --region=us-central1 \
             --project=shop-prod --enable-private-ip-google-access",
        ]
    );
}

#[test]
fn what_is_deleted_is_missing() {
    let scenario = network();
    scenario.live(ROUTER, |router| router["nats"] = json!([]));
    scenario.finds(&[], &["warning missing egress"]);
    scenario.delete(ROUTER);
    scenario.delete(SUBNET);
    scenario.finds(&[], &["warning missing egress", "warning missing nodes"]);
}

#[test]
fn only_a_range_that_must_shrink_replaces_its_subnet() {
    for (live, is_replaced) in [("10.0.0.0/19", true), ("10.0.0.0/21", false)] {
        let scenario = network();
        scenario.live(SUBNET, patch(json!({"ipCidrRange": live})));
        let report = scenario.finds(&[], &["warning changed nodes ip_cidr_range"]);
        assert_eq!(report["findings"][0]["forces_replacement"], is_replaced);
    }
}

#[test]
fn the_ranges_of_gke_come_and_go_quietly() {
    let scenario = network();
    scenario.write("main.tf", CODE);
    add_range(&scenario, GKE_RANGE);
    scenario.finds(&[], &["info changed nodes secondary_ip_range"]);
    scenario.finds(WITH_CODE, &["info changed nodes secondary_ip_range"]);
    add_range(&scenario, "gke-by-hand");
    scenario.finds(WITH_CODE, &["warning changed nodes secondary_ip_range"]);

    let scenario = network();
    let range = json!({"range_name": GKE_RANGE, "ip_cidr_range": "10.16.0.0/14"});
    scenario.declared(SUBNET, |it| it["secondary_ip_range"].as_array_mut().unwrap().push(range));
    scenario.finds(&[], &["info changed nodes secondary_ip_range"]);
}

#[test]
fn code_without_ranges_declares_none_only_if_it_says_so() {
    let scenario = network();
    let (before, rest) = CODE.split_once("secondary_ip_range {").unwrap();
    let (_, after) = rest.split_once('}').unwrap();
    let no_blocks = "dynamic \"secondary_ip_range\" {\nfor_each = []\ncontent {}\n}";
    let emptied: &[&str] = &["warning changed nodes secondary_ip_range"];
    let cases = [
        ("", &[][..]),
        (no_blocks, &[]),
        ("secondary_ip_range = []", emptied),
        ("send_secondary_ip_range_if_empty = true", emptied),
    ];
    for (line, expected) in cases {
        scenario.write("main.tf", format!("{before}{line}{after}"));
        scenario.finds(WITH_CODE, expected);
    }
}

#[test]
fn addresses_that_another_resource_owns_are_not_the_nats() {
    let moved = || {
        let scenario = network();
        edit_nat(&scenario, json!({"natIps": [ADDRESS.replace("first", "second")]}));
        scenario
    };
    moved().finds(&[], &["warning changed egress nat_ips"]);

    let marked = moved();
    marked.declared(NAT_ID, patch(json!({"initial_nat_ips": [ADDRESS]})));
    marked.finds(&[], &[]);

    let beside = moved();
    let owner = json!({"router": "edge", "router_nat": "egress"});
    let owner = entry("google_compute_router_nat_address", owner);
    beside.edit_state(|state| state["resources"].as_array_mut().unwrap().push(owner));
    let report = beside.finds(&[], &[]);
    assert!(report.to_string().contains("google_compute_router_nat_address"), "{report:#}");
}

#[test]
fn values_that_mean_the_default_are_no_warning() {
    let scenario = network();
    edit_nat(&scenario, json!({"logConfig": {"enable": false, "filter": "ALL"}}));
    scenario.finds(&[], &[]);
    edit_nat(&scenario, json!({"maxPortsPerVm": 65536}));
    scenario.finds(&[], &["info changed egress max_ports_per_vm"]);
}

#[test]
fn expectations_reach_undeclared_ones_and_ignore_rules_apply() {
    let scenario = network();
    let config = "
expect:
  - {resource: 'projects/*/regions/*/subnetworks/*', attributes: {private_ip_google_access: true}}
  - {resource: '**/nats/*', attributes: {log_config: {enable: true}}}
ignore:
  - {resource: 'projects/*/regions/*/routers/*/nats/egress', attribute: log_config, reason: cost}
";
    scenario.write("gke-drift.yaml", config);
    scenario.finds(
        &["--config", "gke-drift.yaml", "--state", STATE_FILE],
        &["warning changed other log_config", "warning changed other private_ip_google_access"],
    );
}

#[test]
fn a_missing_permission_is_a_gap_with_its_cure() {
    for collection in ["subnetworks", "routers"] {
        let scenario = network();
        assert!(scenario.run(&["doctor", "--state", STATE_FILE]).stdout.contains("NAT gateways"));
        let permission = format!("compute.{collection}.list");
        scenario.cloud.fault(Fault::on(collection, Effect::denied(&permission)));
        let report = scenario.has_gap(&[], &permission, &[]);
        let fix = report["gaps"][0]["fix"].as_str().unwrap();
        assert!(fix.contains("add-iam-policy-binding shop-prod"), "{fix}");
        let doctor = scenario.run(&["doctor", "--state", STATE_FILE]);
        assert!(doctor.status != 0 && doctor.stdout.contains(&permission), "{}", doctor.stdout);
    }
}

#[test]
fn a_partial_list_makes_nothing_missing() {
    let answering = |reply: Value| {
        let scenario = network();
        scenario.cloud.fault(Fault::on("subnetworks", Effect::reply(200, reply.to_string())));
        scenario
    };
    let silent = |region: &str| json!({"items": {region: {"warning": {"code": "UNREACHABLE"}}}});
    answering(silent("regions/us-central1")).has_gap(&[], "subnets in us-central1", &[]);
    answering(json!({"unreachables": ["regions/us-central1"]})).has_gap(&[], "us-central1", &[]);
    answering(silent("regions/us-east1")).finds(&[], &["warning missing nodes"]);
}

/// The number of resources that the real provider would change.
fn planned(terraform: &Terraform<'_>) -> usize {
    terraform.run(&["plan"]).matches("will be updated in-place").count()
}

#[test]
#[ignore = "needs terraform"]
fn the_code_that_adopts_a_change_leaves_nothing_to_plan() {
    let scenario = network();
    let terraform = Terraform::init(&scenario, CODE);
    terraform.refresh();
    assert_eq!(planned(&terraform), 0);
    scenario.finds(WITH_CODE, &[]);

    let logs = json!({
        "enable": true,
        "aggregationInterval": "INTERVAL_5_SEC",
        "flowSampling": 0.1,
        "metadata": "EXCLUDE_ALL_METADATA",
        "filterExpr": "true",
    });
    scenario.live(SUBNET, patch(json!({"logConfig": logs})));
    let rule =
        json!({"ruleNumber": 0, "match": "true", "action": {"sourceNatActiveIps": [ADDRESS]}});
    let logs = json!({"enable": false, "filter": "ERRORS_ONLY"});
    edit_nat(&scenario, json!({"logConfig": logs, "rules": [rule], "icmpIdleTimeoutSec": 45}));
    terraform.refresh();
    assert_eq!(planned(&terraform), 2);

    let mut code = CODE.to_owned();
    for finding in scenario.check(WITH_CODE).report()["findings"].as_array().unwrap() {
        let header = format!("resource {} \"it\" {{", finding["resource_type"]);
        let snippet = finding["remedy"]["adopt"]["snippet"].as_str().unwrap();
        code = code.replace(&header, &format!("{header}\n{snippet}"));
    }
    scenario.write("main.tf", &code);
    assert_eq!(planned(&terraform), 0, "{code}");
    scenario.finds(WITH_CODE, &[]);

    add_range(&scenario, GKE_RANGE);
    assert_eq!(planned(&terraform), 1);
    scenario.finds(WITH_CODE, &["info changed nodes secondary_ip_range"]);
}
