//! State against live: what must be loud, and what must stay quiet.

use serde_json::{Value as Json, json};

use super::{
    Difference, compare, drift, live, live_cluster, merged, stored, stored_with, verdicts,
};
use crate::catalog::keys;
use crate::model::ResourceType::{Cluster, Firewall, NodePool};
use crate::model::Severity::{Critical, Info, Warning};
use crate::model::Value;
use crate::resolve::DeclaredValues;

const GLOBAL_ACCESS: &str = "private_cluster_config.master_global_access_config.enabled";
const AUTHORIZED: &str = "master_authorized_networks_config";
const RANGES: &str = "master_authorized_networks_config.cidr_blocks";
const IP_ENDPOINTS: &str = "control_plane_endpoints_config.ip_endpoints_config.enabled";

/// From a provider that reads the API's current control-plane fields.
fn recent_state(more: Json) -> Json {
    let endpoints =
        json!({"dns_endpoint_config": [{}], "ip_endpoints_config": [{"enabled": true}]});
    merged(json!({"control_plane_endpoints_config": [endpoints]}), more)
}

fn ip_endpoints(fields: Json) -> Json {
    json!({
        "controlPlaneEndpointsConfig": {"ipEndpointsConfig": merged(json!({
            "enabled": true,
        }), fields)},
    })
}

fn node_config(state: Json, config: Json) -> Vec<Difference> {
    drift(NodePool, json!({"node_config": [state]}), json!({"config": config}))
}

#[test]
fn each_provider_is_judged_by_the_fields_that_it_read() {
    let on =
        json!({"private_cluster_config": [{"master_global_access_config": [{"enabled": true}]}]});
    let former = json!({"privateClusterConfig": {"masterGlobalAccessConfig": {"enabled": true}}});
    let disagreeing = merged(former.clone(), ip_endpoints(json!({"globalAccess": false})));
    assert_eq!(drift(Cluster, on.clone(), disagreeing.clone()), []);
    let found = drift(Cluster, recent_state(on.clone()), disagreeing);
    assert_eq!(verdicts(&found), [(GLOBAL_ACCESS, Warning)]);
    assert_eq!(found[0].phrase, "has global access off; declared on");
    // Either family stands in for the other.
    assert_eq!(drift(Cluster, recent_state(on.clone()), former), []);
    assert_eq!(drift(Cluster, on, ip_endpoints(json!({"globalAccess": true}))), []);
}

#[test]
fn authorized_networks_are_judged_by_what_they_admit() {
    let state = recent_state(json!({
        AUTHORIZED: [{
            "cidr_blocks": [{"cidr_block": "198.51.100.0/24", "display_name": "hq"}],
        }],
    }));
    let with = |enabled: bool, ranges: &[&str]| {
        let blocks: Json = ranges.iter().map(|range| json!({"cidrBlock": range})).collect();
        drift(
            Cluster,
            state.clone(),
            ip_endpoints(
                json!({"authorizedNetworksConfig": {"enabled": enabled, "cidrBlocks": blocks}}),
            ),
        )
    };
    assert_eq!(verdicts(&with(true, &["198.51.100.0/25", "198.51.100.128/25"])), [(RANGES, Info)]);
    assert_eq!(verdicts(&with(true, &["198.51.100.0/25", "10.0.0.0/8"])), [(RANGES, Warning)]);
    let widened = with(true, &["198.51.100.0/23"]);
    assert_eq!(
        (verdicts(&widened), &widened[0].gained[..]),
        (vec![(RANGES, Critical)], &["198.51.101.0/24".to_owned()][..])
    );
    let off = with(false, &["198.51.100.0/24"]);
    assert_eq!(verdicts(&off), [(AUTHORIZED, Critical)]);
    assert_eq!(off[0].declared["cidr_blocks"][0]["cidr_block"], "198.51.100.0/24");
}

#[test]
fn turning_authorized_networks_on_is_one_warning() {
    let on = json!({
        "authorizedNetworksConfig": {
            "enabled": true,
            "cidrBlocks": [{"cidrBlock": "203.0.113.0/24"}],
        },
    });
    assert_eq!(
        verdicts(&drift(Cluster, recent_state(json!({AUTHORIZED: []})), ip_endpoints(on))),
        [(AUTHORIZED, Warning)]
    );
}

#[test]
fn a_dns_only_cluster_is_not_public() {
    let private =
        json!({"private_cluster_config": [{"enable_private_endpoint": true}], AUTHORIZED: [{}]});
    let off = ip_endpoints(json!({"enabled": false}));
    assert_eq!(
        verdicts(&drift(Cluster, recent_state(private.clone()), off)),
        [(IP_ENDPOINTS, Warning)]
    );
    let mut dns_only = recent_state(private);
    dns_only["control_plane_endpoints_config"][0]["ip_endpoints_config"][0]["enabled"] =
        json!(false);
    let public = ip_endpoints(json!({"enablePublicEndpoint": true}));
    assert_eq!(verdicts(&drift(Cluster, dns_only, public)), [(IP_ENDPOINTS, Critical)]);
}

#[test]
fn security_settings_know_which_way_is_worse() {
    let severity = |state, fields| drift(Cluster, state, fields)[0].severity;
    assert_eq!(
        severity(json!({"enable_legacy_abac": false}), json!({"legacyAbac": {"enabled": true}})),
        Critical
    );
    assert_eq!(severity(json!({"enable_legacy_abac": true}), json!({"legacyAbac": {}})), Warning);
    let identity =
        json!({"workload_identity_config": [{"identity_namespace": "acme.svc.id.goog"}]});
    assert_eq!(severity(identity, json!({"workloadIdentityConfig": {}})), Critical);
    let private =
        recent_state(json!({"private_cluster_config": [{"enable_private_endpoint": true}]}));
    let found = drift(Cluster, private, ip_endpoints(json!({"enablePublicEndpoint": true})));
    assert_eq!(
        (found[0].severity, found[0].phrase.as_str()),
        (Critical, "has its public endpoint on; declared off")
    );
}

#[test]
fn what_terraform_stores_twice_is_one_finding() {
    let found = node_config(
        json!({"disk_size_gb": 100, "boot_disk": [{"size_gb": 100}]}),
        json!({"diskSizeGb": 200, "bootDisk": {"sizeGb": "200"}}),
    );
    assert_eq!(verdicts(&found), [("node_config.disk_size_gb", Warning)]);
    let logging = json!({
        "logging_service": "logging.googleapis.com/kubernetes",
        "logging_config": [{"enable_components": ["WORKLOADS"]}],
    });
    let found = drift(Cluster, logging, json!({"loggingService": "none"}));
    assert_eq!(verdicts(&found), [("logging_config.enable_components", Warning)]);
}

#[test]
fn a_field_of_something_that_is_off_is_info() {
    let state = json!({"network_policy": [{"enabled": false, "provider": "PROVIDER_UNSPECIFIED"}]});
    let found = drift(Cluster, state, json!({"networkPolicy": {"provider": "CALICO"}}));
    assert_eq!(verdicts(&found), [("network_policy.provider", Info)]);
}

#[test]
fn a_server_default_appearing_is_info() {
    let found = node_config(
        json!({
            "boot_disk": [],
            "kubelet_config": [],
            "logging_variant": "",
            "guest_accelerator": [{"type": "l4", "gpu_driver_installation_config": []}],
        }),
        json!({
            "bootDisk": {"sizeGb": "100"},
            "kubeletConfig": {"insecureKubeletReadonlyPortEnabled": true},
            "loggingConfig": {"variantConfig": {"variant": "DEFAULT"}},
            "accelerators": [{
                "acceleratorType": "l4",
                "gpuDriverInstallationConfig": {"gpuDriverVersion": "DEFAULT"},
            }],
        }),
    );
    assert_eq!(found.iter().map(|difference| difference.severity).collect::<Vec<_>>(), [Info; 3]);
    // Joining a channel is somebody's choice.
    let joined = json!({"releaseChannel": {"channel": "RAPID"}});
    assert_eq!(
        drift(Cluster, json!({"release_channel": [{"channel": "UNSPECIFIED"}]}), joined)[0]
            .severity,
        Warning
    );
}

#[test]
fn labels_and_taints_are_seen_unless_they_are_gkes() {
    let state = json!({"taint": [], "effective_taints": [], "resource_labels": {"team": "a"}});
    let gpu = json!({"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"});
    let by_gke = node_config(
        state.clone(),
        json!({"taints": [gpu], "resourceLabels": {"team": "a", "goog-gke-x": "1"}}),
    );
    assert_eq!(
        verdicts(&by_gke),
        [("node_config.resource_labels", Info), ("node_config.taint", Info)]
    );
    let by_hand = node_config(
        state,
        json!({
            "taints": [gpu, {"key": "mine", "effect": "NO_EXECUTE"}],
            "resourceLabels": {"team": "b", "goog-gke-x": "1"},
        }),
    );
    assert_eq!(
        verdicts(&by_hand),
        [("node_config.resource_labels", Warning), ("node_config.taint", Warning)]
    );
    assert_eq!(
        by_hand[0].phrase,
        "has gained team=b and lost team=a in node_config.resource_labels"
    );
    assert_eq!(by_hand[1].gained, ["mine=:NO_EXECUTE"]);
}

#[test]
fn metrics_that_gke_turns_on_are_info() {
    let with = |components: Json| {
        let state =
            json!({"monitoring_config": [{"enable_components": ["SYSTEM_COMPONENTS", "POD"]}]});
        drift(
            Cluster,
            state,
            json!({"monitoringConfig": {"componentConfig": {"enableComponents": components}}}),
        )[0]
        .severity
    };
    assert_eq!(with(json!(["DCGM", "POD", "SYSTEM_COMPONENTS"])), Info);
    assert_eq!(with(json!(["APISERVER", "POD", "SYSTEM_COMPONENTS"])), Warning);
    assert_eq!(with(json!(["SYSTEM_COMPONENTS"])), Warning);
}

#[test]
fn what_autopilot_decides_is_info() {
    let dns = json!({
        "networkConfig": {
            "dnsConfig": {"clusterDns": "CLOUD_DNS", "clusterDnsScope": "CLUSTER_SCOPE"},
        },
    });
    let severity = |autopilot| {
        verdicts(&drift(
            Cluster,
            json!({"dns_config": []}),
            merged(dns.clone(), json!({"autopilot": {"enabled": autopilot}})),
        ))
    };
    assert_eq!(severity(true), [("dns_config.cluster_dns", Info)]);
    assert_eq!(severity(false), [("dns_config.cluster_dns", Warning)]);
}

#[test]
fn a_pool_may_rise_only_under_auto_upgrade() {
    let severity = |version, automatic| {
        let pool = json!({"version": version, "management": {"autoUpgrade": automatic}});
        drift(NodePool, json!({"version": "1.33.9-gke.100"}), pool)[0].severity
    };
    assert_eq!(severity("1.33.10-gke.1", true), Info);
    assert_eq!(severity("1.33.10-gke.1", false), Warning);
    assert_eq!(severity("1.33.9-gke.99", true), Warning);
}

#[test]
fn only_a_fixed_size_is_compared() {
    let resized = |state: Json, autoscaled: bool| {
        let mut pool = live_cluster(
            json!({"nodePools": [{"name": "main", "autoscaling": {"enabled": autoscaled}}]}),
        )
        .unwrap()
        .pools
        .remove(0);
        let state = stored(NodePool, merged(json!({"node_count": 3, "autoscaling": []}), state));
        let sources = DeclaredValues { state: Some(&state), ..DeclaredValues::default() };
        assert!(
            compare(sources, &pool.attributes)
                .iter()
                .all(|found| found.attribute.name != "node_count")
        );
        pool.attributes.set(&keys::pool::NODE_COUNT, Value::number(5.into()));
        verdicts(&compare(sources, &pool.attributes))
    };
    assert_eq!(resized(json!({}), false), [("node_count", Warning)]);
    assert_eq!(resized(json!({}), true), [("autoscaling", Warning)]);
    assert_eq!(resized(json!({"autoscaling": [{}]}), true), []);
    assert_eq!(resized(json!({"ignore_node_count_changes": true}), false), []);
}

#[test]
fn an_exclusion_counts_until_it_ends() {
    let removed = |end| {
        let exclusion = json!({
            "exclusion_name": "sale",
            "start_time": "2029-01-01T00:00:00Z",
            "end_time": end,
        });
        drift(
            Cluster,
            json!({"maintenance_policy": [{"maintenance_exclusion": [exclusion]}]}),
            json!({}),
        )
        .len()
    };
    assert_eq!((removed("2029-12-31T00:00:00Z"), removed("2030-01-02T00:00:00Z")), (0, 1));
    // The provider does not record exclusions where there is no window.
    let alone = json!({
        "maintenancePolicy": {
            "window": {"maintenanceExclusions": {"sale": {"endTime": "2031-01-01T00:00:00Z"}}},
        },
    });
    assert_eq!(drift(Cluster, json!({"maintenance_policy": []}), alone), []);
}

#[test]
fn older_providers_raise_no_alarm() {
    let state = json!({
        "enable_binary_authorization": true,
        "binary_authorization": [],
        "cluster_autoscaling": [{
            "enabled": false,
            "resource_limits": [],
            "auto_provisioning_defaults": [],
        }],
        "node_locations": ["us-east1-c"],
        "enable_shielded_nodes": true,
    });
    let now = json!({
        "binaryAuthorization": {
            "enabled": true,
            "evaluationMode": "PROJECT_SINGLETON_POLICY_ENFORCE",
        },
        "autoscaling": {
            "resourceLimits": [{"resourceType": "cpu"}],
            "autoprovisioningNodePoolDefaults": {"diskSizeGb": 9},
        },
        "locations": ["us-east1-b", "us-east1-c"],
    });
    assert_eq!(drift(Cluster, state, now), []);
}

#[test]
fn a_rule_with_no_source_admits_every_address() {
    let open = json!({"sourceRanges": ["0.0.0.0/0"]});
    assert_eq!(drift(Firewall, json!({"source_ranges": [], "source_tags": []}), open.clone()), []);
    assert_eq!(drift(Firewall, json!({"source_ranges": ["0.0.0.0/0"]}), json!({})), []);
    let tagged = drift(
        Firewall,
        json!({"source_ranges": [], "source_tags": ["a"]}),
        merged(open, json!({"sourceTags": ["a"]})),
    );
    assert_eq!(tagged[0].gained, ["0.0.0.0/0"]);
}

#[test]
fn secrets_are_named_and_never_shown() {
    let shown = |found: &Difference| {
        json!([found.declared, found.live, found.gained, found.lost, found.summary]).to_string()
    };
    let found = node_config(
        json!({"metadata": {"token": "hush-1"}}),
        json!({"metadata": {"token": "hush-2", "key": "hush-3"}}),
    );
    assert_eq!(found[0].phrase, "has gained key and changed token in node_config.metadata");
    assert!(found[0].redacted && !shown(&found[0]).contains("hush"));

    let state = stored_with(
        Cluster,
        json!({"effective_labels": {"hush-key": "hush-1"}}),
        &["resource_labels.hush-key"],
    );
    let found = compare(
        DeclaredValues { state: Some(&state), ..DeclaredValues::default() },
        &live(Cluster, json!({})),
    );
    assert!(
        found[0].redacted
            && !shown(&found[0]).contains("hush")
            && !state.render_all().to_string().contains("hush")
    );
}
