//! The commands that remedies offer, run by the real gcloud against the simulator.

use serde_json::{Value as Json, json};

use super::provider::{POLICIES, ROUTER, SUBNET, create, create_rules, firewall_rule};
use super::{drift, finding, live, merged};
use crate::model::{Finding, Kind, ResourceName};
use crate::remedy;
use crate::simulator::{Effect, Fault, TOKEN};
use crate::testing::{Outcome, Scenario};

const CLUSTER: &str = "projects/acme/locations/us-east1/clusters/prod";
const POOL: &str = "projects/acme/locations/us-east1/clusters/prod/nodePools/main";
const SSH: &str = "projects/acme/global/firewalls/ssh";

fn cloud() -> Scenario {
    let mut scenario = Scenario::empty();
    let url = scenario.cloud.url();
    let host = scenario.variables["GCE_METADATA_HOST"].clone();
    let configuration = scenario.folder().join("gcloud").display().to_string();
    scenario
        .set("CLOUDSDK_CONFIG", configuration)
        .set("CLOUDSDK_AUTH_ACCESS_TOKEN", TOKEN)
        .set("CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER", format!("{url}/"))
        .set("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", format!("{url}/compute/v1/"))
        .set("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false")
        .set("GCE_METADATA_ROOT", host)
        .set("CLOUDSDK_CORE_DISABLE_PROMPTS", "true")
        .set("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true")
        .set("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true");
    let version = "1.33.5-gke.1";
    let pools = [json!({"name": "main", "version": version})];
    let fields = json!({
        "location": "us-east1",
        "zone": "us-east1",
        "status": "RUNNING",
        "currentMasterVersion": version,
        "nodePools": pools,
    });
    let endpoints = json!({
        "ipEndpointsConfig": {"enabled": true, "authorizedNetworksConfig": {"enabled": true}},
    });
    create(&scenario, CLUSTER, merged(fields, json!({"controlPlaneEndpointsConfig": endpoints})));
    create_rules(&scenario);
    scenario
}

/// Runs the command that reverts a finding, and returns the method, target and body of the one
/// write that it made.
fn revert(scenario: &Scenario, finding: &Finding) -> String {
    let command =
        remedy::for_finding(finding, &Default::default()).revert.unwrap().snippet.unwrap();
    let before = scenario.cloud.writes().len();
    let outcome = Outcome::of(scenario.program("sh").args(["-c", &command]));
    assert!(command.starts_with("gcloud ") && outcome.status == 0, "{command}\n{}", outcome.stderr);
    let [write] = &scenario.cloud.writes()[before..] else {
        panic!("{command} did not make one write\n{}", outcome.stderr)
    };
    format!("{} {} {}", write.method, write.target, write.json())
}

/// gcloud reads back what an operation says that it changed.
fn link_operations_to(scenario: &Scenario, target: &str) {
    let link = format!("https://www.googleapis.com/compute/v1/{target}");
    // It knows an organisation's operation by its name.
    let name = if target.starts_with("projects/") { "done" } else { "org-1-done" };
    let scope = link.rsplitn(3, '/').last().unwrap();
    let own_link = format!("{scope}/operations/{name}");
    let region = scope.contains("/regions/").then_some(scope);
    let done = json!({
        "name": name,
        "operationType": "patch",
        "status": "DONE",
        "selfLink": own_link,
        "targetLink": link,
        "region": region,
    });
    scenario.cloud.clear_faults();
    for call in [
        "/firewalls?",
        "/addRule",
        "/patchRule",
        "/removeRule",
        "/removeAssociation",
        "/operations/",
    ] {
        scenario.cloud.fault(Fault::on(call, Effect::reply(200, done.to_string())));
    }
}

#[track_caller]
fn assert_sent(write: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| write.contains(part)), "{parts:?} are not all in {write}");
}

fn changed(name: &str, state: Json, now: Json) -> Finding {
    let resource_type = name.parse::<ResourceName>().unwrap().resource_type();
    finding(name, drift(resource_type, state, now).remove(0))
}

fn whole(name: &str, kind: Kind, attribute: Option<&str>, declared: Json, live: Json) -> Finding {
    Finding {
        declared,
        live,
        ..Finding::new(&name.parse().unwrap(), kind, attribute, Default::default())
    }
}

#[test]
#[ignore = "needs gcloud"]
fn control_plane_access_is_restored() {
    let scenario = cloud();
    let flags = [
        (
            "private_cluster_config.master_global_access_config.enabled",
            true,
            r#""globalAccess":true"#,
        ),
        ("private_cluster_config.enable_private_endpoint", true, r#""enablePublicEndpoint":false"#),
        ("private_cluster_config.enable_private_nodes", true, r#"PrivateNodes":true"#),
        (
            "master_authorized_networks_config.gcp_public_cidrs_access_enabled",
            false,
            r#"CidrsAccessEnabled":false"#,
        ),
        (
            "master_authorized_networks_config.private_endpoint_enforcement_enabled",
            true,
            r#"EnforcementEnabled":true"#,
        ),
        (
            "control_plane_endpoints_config.ip_endpoints_config.enabled",
            false,
            r#""ipEndpointsConfig":{"enabled":false"#,
        ),
        (
            "control_plane_endpoints_config.dns_endpoint_config.allow_external_traffic",
            false,
            r#"ExternalTraffic":false"#,
        ),
        (
            "control_plane_endpoints_config.dns_endpoint_config.enable_k8s_tokens_via_dns",
            false,
            r#"TokensViaDns":false"#,
        ),
        (
            "control_plane_endpoints_config.dns_endpoint_config.enable_k8s_certs_via_dns",
            false,
            r#"CertsViaDns":false"#,
        ),
        ("enable_legacy_abac", false, ":setLegacyAbac"),
    ];
    for (path, declared, sent) in flags {
        let write = revert(
            &scenario,
            &whole(CLUSTER, Kind::Changed, Some(path), json!(declared), json!(!declared)),
        );
        assert_sent(&write, &[CLUSTER, sent]);
    }
    let ranges = [json!({"cidr_block": "10.0.0.0/8"}), json!({"cidr_block": "198.51.100.0/24"})];
    let off = changed(
        CLUSTER,
        json!({"master_authorized_networks_config": [{"cidr_blocks": ranges}]}),
        json!({}),
    );
    let blocks = r#"[{"cidrBlock":"10.0.0.0/8"},{"cidrBlock":"198.51.100.0/24"}]"#;
    let sent = format!(r#""cidrBlocks":{blocks},"enabled":true"#);
    assert_sent(&revert(&scenario, &off), &[&sent]);
    let closed = json!({"cidr_blocks": ranges, "gcp_public_cidrs_access_enabled": false});
    let off = changed(CLUSTER, json!({"master_authorized_networks_config": [closed]}), json!({}));
    assert_sent(&revert(&scenario, &off), &[&sent, r#"CidrsAccessEnabled":false"#]);
    let identity = changed(
        CLUSTER,
        json!({"workload_identity_config": [{"workload_pool": "acme.svc.id.goog"}]}),
        json!({}),
    );
    assert_sent(&revert(&scenario, &identity), &[r#""workloadPool":"acme.svc.id.goog""#]);
}

#[test]
#[ignore = "needs gcloud"]
fn versions_and_pools_are_restored() {
    let scenario = cloud();
    let cases: [(_, &[&str]); 4] = [
        (
            whole(
                CLUSTER,
                Kind::Changed,
                Some("master_version"),
                json!("1.34"),
                json!("1.33.5-gke.1"),
            ),
            &[CLUSTER, r#""desiredMasterVersion":"1.34""#],
        ),
        (
            changed(POOL, json!({"version": "1.33.2-gke.7"}), json!({"version": "1.33.5-gke.1"})),
            &["main", r#"Version":"1.33.2-gke.7""#],
        ),
        (
            whole(POOL, Kind::Changed, Some("node_count"), json!(3), json!(5)),
            &[POOL, r#""nodeCount":3"#],
        ),
        (whole(POOL, Kind::Unmanaged, None, Json::Null, Json::Null), &["DELETE", POOL]),
    ];
    for (finding, sent) in cases {
        assert_sent(&revert(&scenario, &finding), sent);
    }
}

#[test]
#[ignore = "needs gcloud"]
fn a_firewall_rule_is_restored() {
    let scenario = cloud();
    let cases = [
        (
            json!({"source_ranges": ["10.1.0.0/16", "10.3.0.0/16"]}),
            r#""sourceRanges":["10.1.0.0/16","10.3.0.0/16"]"#,
        ),
        (
            json!({"allow": [{"protocol": "udp", "ports": ["53"]}]}),
            r#""allowed":[{"IPProtocol":"udp","ports":["53"]}]"#,
        ),
        (json!({"target_tags": []}), r#""targetTags":[]"#),
        (json!({"disabled": true}), r#""disabled":true"#),
        (json!({"log_config": []}), r#""enable":false"#),
    ];
    for (state, sent) in cases {
        assert_sent(
            &revert(&scenario, &changed(SSH, state, firewall_rule())),
            &["PATCH", SSH, sent],
        );
    }
}

#[test]
#[ignore = "needs gcloud"]
fn every_kind_of_rule_is_created_changed_and_deleted() {
    let scenario = cloud();
    for (name, mut fields) in create_rules(&scenario) {
        // A block of several ports is left to Terraform, since gcloud would split it.
        if let Some(ports) = fields.pointer_mut("/allowed/0/ports") {
            *ports = json!(["80-90"]);
        }
        link_operations_to(&scenario, name.parent().unwrap_or(SSH));
        let declared = live(name.resource_type(), fields);
        let created = revert(
            &scenario,
            &whole(name.as_str(), Kind::Missing, None, declared.render_all(), Json::Null),
        );
        let body: Json = serde_json::from_str(created.splitn(3, ' ').nth(2).unwrap()).unwrap();
        assert_eq!(live(name.resource_type(), body).render_all(), declared.render_all());
        let deleted =
            revert(&scenario, &whole(name.as_str(), Kind::Unmanaged, None, Json::Null, Json::Null));
        match name.parent() {
            Some(policy) => {
                assert_sent(&deleted, &[&format!("{policy}/removeRule"), "priority=100"])
            }
            None => assert_sent(&deleted, &["DELETE", SSH]),
        }
    }
    for policy in POLICIES {
        link_operations_to(&scenario, policy);
        let state = json!({"match": [{"src_ip_ranges": ["10.1.0.0/16"]}]});
        let opened = changed(
            &format!("{policy}/rules/100"),
            state,
            json!({"match": {"srcIpRanges": ["0.0.0.0/0"]}}),
        );
        assert_sent(
            &revert(&scenario, &opened),
            &[&format!("{policy}/patchRule"), r#""srcIpRanges":["10.1.0.0/16"]"#],
        );
    }
}

#[test]
#[ignore = "needs gcloud"]
fn every_kind_of_association_is_deleted() {
    let scenario = cloud();
    for policy in POLICIES {
        link_operations_to(&scenario, policy);
        let name = format!("{policy}/associations/on");
        let finding = whole(&name, Kind::Unmanaged, None, Json::Null, Json::Null);
        let sent = [&format!("{policy}/removeAssociation"), "name=on"];
        assert_sent(&revert(&scenario, &finding), &sent);
    }
}

#[test]
#[ignore = "needs gcloud"]
fn a_subnet_is_restored() {
    let scenario = cloud();
    create(&scenario, SUBNET, json!({}));
    let logs = json!({
        "aggregation_interval": "INTERVAL_10_MIN",
        "flow_sampling": 0.25,
        "metadata": "CUSTOM_METADATA",
        "metadata_fields": ["src_instance"],
        "filter_expr": "a == 'b'",
    });
    let sent_logs = [
        r#""enable":true"#,
        "INTERVAL_10_MIN",
        r#""flowSampling":0.25"#,
        "CUSTOM_METADATA",
        r#"["src_instance"]"#,
        "a == 'b'",
    ];
    let outbound = "ENABLE_OUTBOUND_VM_ACCESS_TO_GOOGLE";
    let cases: [(_, _, &[&str]); 6] = [
        ("private_ip_google_access", json!(true), &[r#""privateIpGoogleAccess":true"#]),
        ("private_ipv6_google_access", json!(outbound), &[outbound]),
        ("allow_subnet_cidr_routes_overlap", json!(false), &[r#"RoutesOverlap":false"#]),
        ("log_config", logs, &sent_logs),
        ("log_config", json!(false), &[r#""enable":false"#]),
        ("log_config.flow_sampling", json!(0.5), &[r#""flowSampling":0.5"#]),
    ];
    for (path, declared, sent) in cases {
        let finding = whole(SUBNET, Kind::Changed, Some(path), declared, Json::Null);
        assert_sent(&revert(&scenario, &finding), &[&[SUBNET], sent].concat());
    }
}

#[test]
#[ignore = "needs gcloud"]
fn a_nat_is_restored_and_its_neighbour_kept() {
    let scenario = cloud();
    create(&scenario, ROUTER, json!({"nats": [{"name": "egress"}, {"name": "neighbour"}]}));
    let nat = format!("{ROUTER}/nats/egress");
    let cases = [
        ("min_ports_per_vm", json!(128), r#""minPortsPerVm":128"#),
        ("max_ports_per_vm", json!(512), r#""maxPortsPerVm":512"#),
        ("icmp_idle_timeout_sec", json!(31), r#""icmpIdleTimeoutSec":31"#),
        ("udp_idle_timeout_sec", json!(32), r#""udpIdleTimeoutSec":32"#),
        ("tcp_established_idle_timeout_sec", json!(33), r#""tcpEstablishedIdleTimeoutSec":33"#),
        ("tcp_transitory_idle_timeout_sec", json!(34), r#""tcpTransitoryIdleTimeoutSec":34"#),
        ("tcp_time_wait_timeout_sec", json!(35), r#""tcpTimeWaitTimeoutSec":35"#),
        (
            "log_config",
            json!({"enable": false, "filter": "ALL"}),
            r#"{"enable":false,"filter":"ALL"}"#,
        ),
    ];
    for (path, declared, sent) in cases {
        let finding = whole(&nat, Kind::Changed, Some(path), declared, Json::Null);
        assert_sent(&revert(&scenario, &finding), &[ROUTER, "neighbour", sent]);
    }
}
