//! What code declares, and how it ranks against state.

use serde_json::{Value as Json, json};

use super::{
    Difference, compare, compare_ignoring, live, paths, stored, terraform_type, types, verdicts,
};
use crate::catalog::{self, keys};
use crate::model::ResourceType::{self, Cluster, Firewall, NodePool};
use crate::model::Severity::{Critical, Warning};
use crate::model::code::{Argument, Body, CodeLocation, Written};
use crate::model::{DeclaredBy, Value};
use crate::projection::{Coded, Extent, ProviderDefaults, Setting, from_code, name_in_code};
use crate::resolve::DeclaredValues;

/// Makes a block of code from JSON. A list of objects stands for blocks and `"?"` for an unknown
/// value. Text that starts with `hush` is sensitive, and so is the unknown value `"hush?"`.
pub(super) fn body(arguments: &Json) -> Body {
    let argument = |value: &Json| Argument {
        written: match value {
            _ if value == "?" || value == "hush?" => {
                Written::Unknown("it depends on a variable".into())
            }
            Json::Array(blocks) if value[0].is_object() => {
                Written::Blocks(blocks.iter().map(body).collect())
            }
            _ => Written::Value(value.clone()),
        },
        at: CodeLocation { file: "main.tf".into(), line: 7 },
        sensitive: value.as_str().is_some_and(|text| text.starts_with("hush")),
        provisional: false,
    };
    arguments
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name.clone(), argument(value)))
        .collect()
}

fn code_of(terraform_type: &str, arguments: &Json) -> Coded {
    from_code(terraform_type.parse().unwrap(), &body(arguments), Extent::Partial)
}

fn against(resource_type: ResourceType, code: Json, state: Json, fields: Json) -> Vec<Difference> {
    let code = code_of(terraform_type(resource_type), &code);
    let state = stored(resource_type, state);
    compare(
        DeclaredValues { code: Some(&code.attributes), state: Some(&state), expectation: None },
        &live(resource_type, fields),
    )
}

#[test]
fn code_wins_over_a_state_that_absorbed_the_change() {
    let found = against(
        Cluster,
        json!({"enable_legacy_abac": "false"}),
        json!({"enable_legacy_abac": true}),
        json!({"legacyAbac": {"enabled": true}}),
    );
    assert_eq!(verdicts(&found), [("enable_legacy_abac", Critical)]);
    assert_eq!((found[0].declared_by, found[0].state_agrees), (Some(DeclaredBy::Code), true));
    assert_eq!(found[0].code.as_ref().unwrap().to_string(), "main.tf:7");
}

#[test]
fn what_the_provider_or_gke_rewrites_in_a_cluster_is_no_alarm() {
    let code = json!({
        "location": "us-east1-b",
        "node_locations": ["us-east1-b", "us-east1-c"],
        "network": "vpc",
        "ip_allocation_policy": [{
            "cluster_ipv4_cidr_block": "/14",
            "services_ipv4_cidr_block": "",
        }],
        "private_cluster_config": [{"master_ipv4_cidr_block": "172.16.0.0/28"}],
        "database_encryption": [{"state": "ENCRYPTED"}],
        "binary_authorization": [{"enabled": true}],
        "network_policy": [{"enabled": false, "provider": "CALICO"}],
        "addons_config": [{"cloudrun_config": [{"disabled": true}]}],
        "datapath_provider": "DATAPATH_PROVIDER_UNSPECIFIED",
        "resource_labels": {"env": "prod", "tier": 1},
        "maintenance_policy": [{"daily_maintenance_window": [{"start_time": "3:00"}]}],
    });
    let now = json!({
        "locations": ["us-east1-b", "us-east1-c"],
        "networkConfig": {
            "network": "projects/acme/global/networks/vpc",
            "datapathProvider": "LEGACY_DATAPATH",
        },
        "ipAllocationPolicy": {
            "useIpAliases": true,
            "clusterIpv4CidrBlock": "10.8.0.0/14",
            "servicesIpv4CidrBlock": "10.1.0.0/20",
        },
        "databaseEncryption": {"state": "ALL_OBJECTS_ENCRYPTION_ENABLED"},
        "binaryAuthorization": {"evaluationMode": "PROJECT_SINGLETON_POLICY_ENFORCE"},
        "resourceLabels": {"env": "prod", "tier": "1", "from-provider-defaults": "yes"},
        "maintenancePolicy": {"window": {"dailyMaintenanceWindow": {"startTime": "03:00"}}},
    });
    assert_eq!(against(Cluster, code, json!({}), now), []);
}

#[test]
fn what_the_provider_or_gke_rewrites_in_a_pool_is_no_alarm() {
    let config = json!({
        "image_type": "cos_containerd",
        "disk_size_gb": "100",
        "workload_metadata_config": [{"mode": "MODE_UNSPECIFIED"}],
        "oauth_scopes": ["storage-ro"],
        "metadata": {"a": "b"},
        "guest_accelerator": [{"type": "", "count": 0}],
        "kubelet_config": [{"insecure_kubelet_readonly_port_enabled": "FALSE"}],
        "taint": [{"key": "a", "value": true, "effect": "NO_SCHEDULE"}],
    });
    let scopes = ["devstorage.read_only", "monitoring.write"]
        .map(|scope| format!("https://www.googleapis.com/auth/{scope}"));
    let now = json!({"version": "1.33.5-gke.1", "config": {
        "imageType": "COS_CONTAINERD",
        "diskSizeGb": 100,
        "workloadMetadataConfig": {"mode": "GKE_METADATA"},
        "oauthScopes": scopes,
        "metadata": {"a": "b", "disable-legacy-endpoints": "true"},
        "taints": [
            {"key": "a", "value": "true", "effect": "NO_SCHEDULE"},
            {"key": "kubernetes.io/arch", "effect": "NO_SCHEDULE"},
        ],
    }});
    for version in ["1.33", "latest", ""] {
        assert_eq!(
            against(
                NodePool,
                json!({"version": version, "node_config": [config]}),
                json!({}),
                now.clone()
            ),
            []
        );
    }
}

#[test]
fn the_state_speaks_for_what_the_code_leaves_open() {
    let pinned = against(
        NodePool,
        json!({"version": "1.33"}),
        json!({"version": "1.33.5-gke.1"}),
        json!({"version": "1.33.2-gke.1"}),
    );
    assert_eq!((pinned[0].declared_by, pinned[0].severity), (Some(DeclaredBy::State), Warning));
    let rolled_back = json!({"version": "1.32.1-gke.1", "management": {"autoUpgrade": true}});
    let fallen = against(
        NodePool,
        json!({"version": "1.31"}),
        json!({"version": "1.33.5-gke.1"}),
        rolled_back,
    );
    assert_eq!((fallen[0].declared_by, fallen[0].severity), (Some(DeclaredBy::State), Warning));
    let labelled = |now| {
        let code = json!({"resource_labels": {"env": "prod"}});
        let state = json!({"effective_labels": {"env": "dev", "by": "tf"}});
        let found = against(Cluster, code, state, json!({"resourceLabels": now}));
        found
            .into_iter()
            .map(|found| (found.declared_by, found.gained.join(",")))
            .collect::<Vec<_>>()
    };
    assert_eq!(labelled(json!({"env": "prod", "by": "tf"})), []);
    assert_eq!(
        labelled(json!({"env": "dev", "by": "tf"})),
        [(Some(DeclaredBy::Code), "env=dev".into())]
    );
    assert_eq!(
        labelled(json!({"env": "prod", "by": "tf", "x": "y"})),
        [(Some(DeclaredBy::State), "x=y".into())]
    );
}

#[test]
fn empty_sources_beside_unknown_tags_are_no_difference() {
    let tagged = json!({"source_tags": ["a"]});
    let now = json!({"sourceTags": ["a"]});
    assert_eq!(
        against(Firewall, json!({"source_ranges": [], "source_tags": "?"}), tagged, now),
        []
    );
}

#[test]
fn what_cannot_be_evaluated_is_listed_and_left_to_the_state() {
    let code = json!({
        "allow": [{"protocol": "tcp", "ports": "?"}],
        "source_ranges": ["10.0.0/8"],
        "name": "?",
        "priority": 5,
    });
    let coded = code_of(types::FIREWALL, &code);
    let unknown: Vec<_> = coded
        .unknown
        .iter()
        .map(|unknown| (unknown.attribute.as_str(), &*unknown.reason))
        .collect();
    assert_eq!(unknown[0], ("allow", "it depends on a variable"));
    assert!(unknown[1].1.contains("\"10.0.0/8\" is not an IP address") && unknown.len() == 2);
    assert_eq!(coded.attributes.count(), 1);
}

#[test]
fn an_argument_is_unset_unknown_or_known() {
    let code = json!({"allow": "?", "source_ranges": ["10.0.0/8"], "description": "Bastion"});
    let attributes = code_of(types::FIREWALL, &code).attributes;
    assert_eq!(attributes.setting(&keys::firewall::DENY), Setting::Unset);
    assert_eq!(attributes.setting(catalog::find(Firewall, "allow").unwrap()), Setting::Unknown);
    assert_eq!(attributes.setting(&keys::firewall::SOURCE_RANGES), Setting::Unknown);
    let description = attributes.setting(&keys::firewall::DESCRIPTION);
    assert_eq!(description, Setting::Known(&Value::text("Bastion")));
}

#[test]
fn everything_in_an_unknown_or_invalid_block_is_unknown() {
    for (written, is_sensitive) in [("?", false), ("hush?", true), ("not a block", false)] {
        let coded = code_of(types::NODE_POOL, &json!({"autoscaling": written}));
        assert_eq!(coded.unknown[0].attribute, "autoscaling");
        for row in catalog::attributes(NodePool) {
            let is_inside = row.path.starts_with("autoscaling");
            let expected = if is_inside { Setting::Unknown } else { Setting::Unset };
            assert_eq!(coded.attributes.setting(row), expected, "{row:?}");
            assert_eq!(coded.attributes.is_sensitive(row), is_inside && is_sensitive, "{row:?}");
        }
    }
}

#[test]
fn a_minimum_version_can_be_set_but_unknown() {
    let version = |written: &str| {
        let coded = code_of(types::CLUSTER, &json!({"min_master_version": written}));
        coded.cluster.min_master_version.map(|version| version.text)
    };
    assert_eq!(version(""), None);
    assert_eq!(version("?"), Some(None));
    assert_eq!(version("1.33"), Some(Some("1.33".into())));
}

#[test]
fn pools_and_rules_that_cannot_be_told_apart_are_unknown_parts() {
    let cases = [
        (types::CLUSTER, json!({}), false),
        (types::CLUSTER, json!({"node_pool": [{"name": "a", "version": "?"}]}), false),
        (types::CLUSTER, json!({"node_pool": "?"}), true),
        (types::CLUSTER, json!({"node_pool": [{"name": "a"}, {"name": "?"}]}), true),
        (types::CLUSTER, json!({"node_pool": [{"name_prefix": "a"}]}), true),
        (types::NETWORK_POLICY, json!({"rule": [{"priority": 1}]}), false),
        (types::NETWORK_POLICY, json!({"rule": "?"}), true),
        (types::NETWORK_POLICY, json!({"rule": [{"priority": "?"}]}), true),
        (types::NETWORK_POLICY, json!({"rule": [{"priority": "first"}]}), true),
    ];
    for (terraform_type, code, expected) in cases {
        assert_eq!(code_of(terraform_type, &code).has_unknown_parts, expected, "{code}");
    }
}

#[test]
fn what_code_marks_sensitive_is_redacted() {
    let found = against(
        NodePool,
        json!({"node_config": [{"service_account": "hush@acme"}]}),
        json!({}),
        json!({}),
    );
    assert!(found[0].redacted && found[0].declared.is_null() && !found[0].phrase.contains("hush"));
    let coded = code_of(types::CLUSTER, &json!({"cluster_ipv4_cidr": "hush"}));
    assert!(coded.unknown.len() == 1 && !format!("{coded:?}").contains("hush"));
}

#[test]
fn inline_pools_and_rules_are_found_by_name_and_priority() {
    let pools = json!({
        "min_master_version": "latest",
        "node_pool": [{"name": "a", "node_count": 2}, {"name": "?"}],
    });
    let coded = code_of(types::CLUSTER, &pools);
    assert_eq!(
        (
            coded.cluster.pools[0].0.as_str(),
            coded.cluster.pools[0].1.get_or_zero(&keys::pool::NODE_COUNT).as_integer()
        ),
        ("a", 2)
    );
    assert_eq!(coded.unknown[0].attribute, "node_pool.name");
    assert_eq!(coded.cluster.min_master_version.unwrap().text.unwrap(), "latest");

    let rules = json!({
        "rule": [{
            "priority": 9,
            "match": [{"layer4_config": [{"ip_protocol": "tcp", "ports": [22]}]}],
        }],
    });
    let (priority, rule) = code_of(types::NETWORK_POLICY, &rules).rules.remove(0);
    assert_eq!((priority, rule.render_all()), (9, json!({"match.layer4_configs": ["tcp:22"]})));
}

#[test]
fn a_resource_in_code_is_named_only_when_its_arguments_are_known() {
    let defaults = ProviderDefaults { project: Some("acme"), region: Some("us-east1"), zone: None };
    let name = |of: &str, arguments| {
        name_in_code(of.parse().unwrap(), &body(&arguments), defaults).map(|name| name.to_string())
    };
    assert_eq!(
        name(types::FIREWALL, json!({"name": "ssh"})).unwrap(),
        "projects/acme/global/firewalls/ssh"
    );
    assert_eq!(name(types::FIREWALL, json!({"name": "ssh", "project": "?"})), None);
    assert_eq!(name(types::CLUSTER, json!({"name": "prod"})), None);
    assert_eq!(
        name(types::REGIONAL_RULE, json!({"firewall_policy": "edge", "priority": 1})).unwrap(),
        "projects/acme/regions/us-east1/firewallPolicies/edge/rules/1"
    );
}

/// Whether `ignore_changes` with this one path covers the first difference.
fn is_covered(resource_type: ResourceType, state: &Json, fields: Json, path: &str) -> bool {
    let state = stored(resource_type, state.clone());
    let code = code_of(terraform_type(resource_type), &json!({})).attributes;
    let values = DeclaredValues { code: Some(&code), state: Some(&state), expectation: None };
    let found = compare_ignoring(values, &live(resource_type, fields), paths(&[path]));
    found[0].in_ignore_changes.unwrap()
}

#[test]
fn ignore_changes_covers_only_what_it_names() {
    let state = json!({"resource_labels": {"env": "prod"}});
    let covers_labels =
        |now: &Json, path| is_covered(Cluster, &state, json!({"resourceLabels": now}), path);
    let one_key = json!({"env": "prod", "rev": "2"});
    let two_keys = json!({"env": "dev", "rev": "2"});
    assert!(covers_labels(&one_key, "resource_labels.rev"));
    assert!(!covers_labels(&two_keys, "resource_labels.rev"));
    assert!(covers_labels(&two_keys, "resource_labels"));
    assert!(!covers_labels(&two_keys, "description"));

    let state = json!({"autoscaling": [{"max_node_count": 3}]});
    let covers_scaling =
        |now: &Json, path| is_covered(NodePool, &state, json!({"autoscaling": now}), path);
    let raised = json!({"enabled": true, "maxNodeCount": 9});
    assert!(covers_scaling(&raised, "autoscaling.max_node_count"));
    assert!(covers_scaling(&raised, "autoscaling"));
    assert!(!covers_scaling(&json!({}), "autoscaling.max_node_count"));

    let state = json!({"node_config": [{"guest_accelerator": [{"type": "l4", "count": 1}]}]});
    let more =
        json!({"config": {"accelerators": [{"acceleratorType": "l4", "acceleratorCount": "2"}]}});
    assert!(is_covered(NodePool, &state, more.clone(), "node_config.guest_accelerator.count"));
    assert!(!is_covered(NodePool, &state, more, "node_config.guest_accelerator.type"));
}
