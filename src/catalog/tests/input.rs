//! Names, facts and faults in states and replies.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::to_raw_value;
use serde_json::{Value as Json, json};
use strum::IntoEnumIterator;

use super::sample::Sample;
use super::{identified, live_cluster, only_resource, project, terraform_type, try_live, types};
use crate::catalog;
use crate::model::ResourceType::{self, Cluster, Firewall, NodePool};
use crate::projection::{ProjectionError, Stored, from_state};

fn name(of: &str, attributes: Json) -> Result<String, String> {
    let projected = project(of, &attributes, &[]).map_err(|error| error.to_string())?;
    Ok(only_resource(projected.resource).name.to_string())
}

#[test]
fn every_era_and_type_is_named() {
    const CLUSTER: &str = "projects/p/locations/l/clusters/c";
    let pool = format!("{CLUSTER}/nodePools/n");
    let container = "https://container.googleapis.com/v1";
    let cases = [
        (
            types::CLUSTER,
            json!({"id": "c", "name": "c", "project": "p", "zone": null, "region": "l"}),
            CLUSTER,
        ),
        (
            types::CLUSTER,
            json!({"self_link": format!("{container}/projects/p/zones/l/clusters/c")}),
            CLUSTER,
        ),
        (
            types::NODE_POOL,
            json!({"id": "l/c/n", "name": "n", "cluster": "c", "project": "p", "zone": "l"}),
            &pool,
        ),
        (
            types::NODE_POOL,
            json!({"name": "n", "cluster": CLUSTER, "project": "other", "location": "other"}),
            &pool,
        ),
        (
            types::FIREWALL,
            json!({"id": "projects/p/global/firewalls/f"}),
            "projects/p/global/firewalls/f",
        ),
        (
            types::HIERARCHICAL_RULE,
            json!({
                "firewall_policy": "locations/global/firewallPolicies/42",
                "priority": 2_147_483_000,
            }),
            "locations/global/firewallPolicies/42/rules/2147483000",
        ),
        (
            types::HIERARCHICAL_POLICY,
            json!({"policy_id": "42", "short_name": "edge", "rule": [{"priority": 0}]}),
            "locations/global/firewallPolicies/42/rules/0",
        ),
        (
            types::REGIONAL_POLICY,
            json!({
                "project": "p",
                "region": "https://www.googleapis.com/compute/v1/projects/p/regions/r",
                "name": "e",
                "rule": [{"priority": 5}],
            }),
            "projects/p/regions/r/firewallPolicies/e/rules/5",
        ),
    ];
    for (of, attributes, expected) in cases {
        assert_eq!(name(of, attributes).unwrap(), expected);
    }
    assert!(
        name(types::FIREWALL, json!({"id": "f", "name": "f"}))
            .unwrap_err()
            .starts_with("it has no project")
    );
}

#[test]
fn what_is_set_and_not_compared_is_listed() {
    let pool = json!({
        "name": "a",
        "node_config": [{"host_maintenance_policy": [{"maintenance_interval": "PERIODIC"}]}],
    });
    let attributes = json!({
        "future": true,
        "future_but_empty": [{"enabled": false}],
        "endpoint": "203.0.113.1",
        "addons_config": [{"istio_config": [{"disabled": true}]}],
        "node_pool": [pool, pool],
    });
    assert_eq!(
        project(types::CLUSTER, &identified(Cluster, attributes), &[]).unwrap().not_checked,
        ["addons_config.istio_config", "future", "node_pool.node_config.host_maintenance_policy"]
    );
}

#[test]
fn only_the_wanted_inline_pools_are_projected_and_credentials_never() {
    let attributes = json!({
        "master_auth": [{"client_key": "hush"}],
        "node_pool": [
            {"name": "mirror", "node_count": "broken"},
            {"name": "own", "node_count": 2, "autoscaling": []},
        ],
    });
    let raw = to_raw_value(&identified(Cluster, attributes)).unwrap();
    let projected =
        from_state(types::CLUSTER.parse().unwrap(), &raw, &[], |pool| pool.leaf() == "own")
            .unwrap();
    assert!(
        !format!("{projected:?}{:?}", live_cluster(json!({"masterAuth": {"clientKey": "hush"}})))
            .contains("hush")
    );
    let Stored::Cluster(cluster) = projected.resource else { panic!("not a cluster") };
    assert_eq!(cluster.pools.iter().map(|pool| pool.name.leaf()).collect::<Vec<_>>(), ["own"]);
}

#[test]
fn a_wrong_type_is_an_error_that_names_the_attribute() {
    let cases = [
        (
            Cluster,
            json!({"legacyAbac": {"enabled": "yes"}}),
            "enable_legacy_abac of prod: expected true or false, found text",
        ),
        (
            Cluster,
            json!({"legacyAbac": true}),
            "enable_legacy_abac of prod: expected an object, found a boolean",
        ),
        (
            NodePool,
            json!({"config": {"diskSizeGb": "big"}}),
            "node_config.disk_size_gb of main of prod: expected a number, found text",
        ),
        (
            Firewall,
            json!({"sourceRanges": "0.0.0.0/0"}),
            "source_ranges of ssh: expected a list, found text",
        ),
        (
            Firewall,
            json!({"sourceRanges": ["10.0/8"]}),
            "source_ranges of ssh: \"10.0/8\" is not an IP address or CIDR range",
        ),
        (
            Firewall,
            json!({"allowed": [{"ports": ["22"]}]}),
            "allow of ssh: an entry has no protocol",
        ),
    ];
    for (resource_type, fields, message) in cases {
        assert_eq!(try_live(resource_type, fields).unwrap_err().to_string(), message);
    }
    let broken = identified(Firewall, json!({"source_ranges": ["hush"]}));
    let error = project(types::FIREWALL, &broken, &["source_ranges"]).unwrap_err().to_string();
    assert_eq!(error, "source_ranges: its value, which is sensitive, is not valid");
}

/// Replaces the value that `steps` lead to, taking each step modulo the number of ways on.
/// Returns the keys on the way to it.
fn replace(json: &mut Json, steps: &[usize], with: Json) -> Vec<String> {
    let mut children: Vec<(Option<&String>, &mut Json)> = match json {
        Json::Array(items) => items.iter_mut().map(|item| (None, item)).collect(),
        Json::Object(members) => members.iter_mut().map(|(key, it)| (Some(key), it)).collect(),
        _ => Vec::new(),
    };
    let Some((step, rest)) = steps.split_first().filter(|_| !children.is_empty()) else {
        *json = with;
        return Vec::new();
    };
    let (key, child) = children.swap_remove(step % children.len());
    key.cloned().into_iter().chain(replace(child, rest, with)).collect()
}

/// The API's keys on the way to the attribute or block at a Terraform path.
fn api_keys(resource_type: ResourceType, path: &str) -> Vec<String> {
    let mut keys = Vec::new();
    let mut nodes = catalog::tree(resource_type);
    for name in path.split('.') {
        let node = nodes.iter().find(|node| node.name == name);
        let node = node.unwrap_or_else(|| panic!("{path} is not in the catalog"));
        keys.extend(node.api.split_terminator('.').map(String::from));
        if !node.is_block() {
            break;
        }
        nodes = &node.children;
    }
    keys
}

/// Asserts that the error blames the damaged place, or something that holds it or lies in it.
fn assert_blames(
    error: ProjectionError,
    damaged: &[String],
    keys_of: impl Fn(&str) -> Vec<String>,
) {
    match &error {
        ProjectionError::Invalid { attribute, problem } => {
            let path = attribute.split(" of ").next().unwrap();
            let is_related = keys_of(path).iter().zip(damaged).all(|(a, b)| a == b);
            assert!(is_related, "{damaged:?} was damaged, but: {error}");
            let is_explained = problem.starts_with("expected ") && problem.contains(", found ")
                || problem.contains(" is not a")
                || problem == "an entry has no protocol";
            assert!(is_explained, "{error}");
        }
        ProjectionError::Lacks(argument) => assert_eq!(damaged, [*argument], "{error}"),
        ProjectionError::Json(_) | ProjectionError::Name(_) => panic!("{damaged:?}: {error}"),
    }
}

/// Values that are of the wrong type or out of range nearly everywhere.
fn misfits() -> Vec<Json> {
    json!([null, true, -1e300, "é", [null], [[]], {}]).as_array().unwrap().clone()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 256,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_resource_is_read_or_refused_with_the_place_of_the_damage(
        resource_type in prop::sample::select(ResourceType::iter().collect::<Vec<_>>()),
        steps in prop::collection::vec(any::<usize>(), 1..6),
        with in prop::sample::select(misfits()),
    ) {
        let sample = Sample::of(resource_type);

        let mut state = identified(resource_type, sample.state());
        let damaged = replace(&mut state, &steps, with.clone());
        if let Err(error) = project(terraform_type(resource_type), &state, &[]) {
            assert_blames(error, &damaged, |path| path.split('.').map(String::from).collect());
        }

        let mut reply = sample.api();
        let damaged = replace(&mut reply, &steps, with);
        if let Err(error) = try_live(resource_type, reply) {
            assert_blames(error, &damaged, |path| api_keys(resource_type, path));
        }
    }
}
