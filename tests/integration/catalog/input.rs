//! Names, facts and faults in states and replies.

use gke_drift::model::ResourceType::{self, Cluster, Firewall, NodePool};
use gke_drift::projection::{Stored, from_state};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::to_raw_value;
use serde_json::{Value as Json, json};
use strum::IntoEnumIterator;

use super::sample::Sample;
use super::{identified, live_cluster, project, terraform_type, try_live, types};

fn name(of: &str, attributes: Json) -> Result<String, String> {
    Ok(match project(of, &attributes, &[]).map_err(|error| error.to_string())?.resource {
        Stored::Cluster(cluster) => cluster.name.to_string(),
        Stored::NodePool(pool) => pool.name.to_string(),
        Stored::Plain(rule) => rule.name.to_string(),
        Stored::Policy(policy) => policy.rules[0].name.to_string(),
    })
}

#[test]
fn every_era_and_type_is_named() {
    const CLUSTER: &str = "projects/p/locations/l/clusters/c";
    let pool = format!("{CLUSTER}/nodePools/n");
    let cases = [
        (
            types::CLUSTER,
            json!({"id": "c", "name": "c", "project": "p", "zone": null, "region": "l"}),
            CLUSTER,
        ),
        (
            types::CLUSTER,
            json!({"self_link": "https://container.googleapis.com/v1/projects/p/zones/l/clusters/c"}),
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
            json!({"firewall_policy": "locations/global/firewallPolicies/42", "priority": 2_147_483_000}),
            "locations/global/firewallPolicies/42/rules/2147483000",
        ),
        (
            types::HIERARCHICAL_POLICY,
            json!({"policy_id": "42", "short_name": "edge", "rule": [{"priority": 0}]}),
            "locations/global/firewallPolicies/42/rules/0",
        ),
        (
            types::REGIONAL_POLICY,
            json!({"project": "p", "region": "https://www.googleapis.com/compute/v1/projects/p/regions/r", "name": "e", "rule": [{"priority": 5}]}),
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
    let pool = json!({"name": "a", "node_config": [{"host_maintenance_policy": [{"maintenance_interval": "PERIODIC"}]}]});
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
        "node_pool": [{"name": "mirror", "node_count": "broken"}, {"name": "own", "node_count": 2, "autoscaling": []}],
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
fn replace(json: &mut Json, steps: &[usize], with: Json) {
    let mut children: Vec<&mut Json> = match json {
        Json::Array(items) if !steps.is_empty() && !items.is_empty() => items.iter_mut().collect(),
        Json::Object(members) if !steps.is_empty() && !members.is_empty() => {
            members.values_mut().collect()
        }
        _ => return *json = with,
    };
    let chosen = steps[0] % children.len();
    replace(children[chosen], &steps[1..], with);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_resource_is_read_or_refused_in_words(
        resource_type in prop::sample::select(ResourceType::iter().collect::<Vec<_>>()),
        steps in prop::collection::vec(any::<usize>(), 1..6),
        with in prop::sample::select(vec![json!(null), json!(true), json!(-1e300), json!("é"), json!([null]), json!([[]]), json!({})]),
    ) {
        let sample = Sample::of(resource_type);
        let (mut state, mut reply) = (identified(resource_type, sample.state()), sample.api());
        replace(&mut state, &steps, with.clone());
        replace(&mut reply, &steps, with);
        let errors = [project(terraform_type(resource_type), &state, &[]).err(), try_live(resource_type, reply).err()];
        for error in errors.into_iter().flatten().map(|error| error.to_string()) {
            prop_assert!(error.contains(": ") || error.starts_with("it has no "), "{error}");
        }
    }
}
