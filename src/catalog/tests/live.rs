//! The items of a list from GKE or Compute, and their names.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value as Json, json};

use super::provider::POLICIES;
use crate::catalog::keys;
use crate::model::ResourceType::{self, Cluster, Firewall, PolicyRule};
use crate::model::{ResourceName, Value};
use crate::projection::{LiveResource, ProjectionError, is_predefined_rule};

const PROJECT: &str = "projects/acme";

fn parse(
    listed_type: ResourceType,
    parent: &str,
    item: Json,
) -> Result<(ResourceName, LiveResource), ProjectionError> {
    LiveResource::parse(listed_type, parent, &to_raw_value(&item).unwrap())
}

#[test]
fn an_item_is_named_after_its_parent() {
    let item = json!({"name": "prod", "zone": "us-east1-b"});
    let (name, cluster) = parse(Cluster, PROJECT, item).unwrap();
    assert_eq!(name.as_str(), "projects/acme/locations/us-east1-b/clusters/prod");
    assert_eq!(cluster.as_cluster().unwrap().location, "us-east1-b");

    let (name, firewall) = parse(Firewall, PROJECT, json!({"name": "ssh"})).unwrap();
    assert_eq!(name.as_str(), "projects/acme/global/firewalls/ssh");
    assert_eq!(firewall.as_cluster(), None);

    for policy in POLICIES {
        let (name, _) = parse(PolicyRule, policy, json!({"priority": 0})).unwrap();
        assert_eq!(name.as_str(), format!("{policy}/rules/0"));
    }
}

#[test]
fn a_firewall_rule_has_googles_defaults() {
    let (_, firewall) = parse(Firewall, PROJECT, json!({"name": "ssh"})).unwrap();
    let expected =
        json!({"direction": "INGRESS", "priority": 1000, "source_ranges": ["0.0.0.0/0"]});
    assert_eq!(firewall.attributes().render_all(), expected);
    assert_eq!(firewall.attributes().get(&keys::firewall::DENY), Some(&Value::Zero));
}

#[test]
fn an_item_that_cannot_be_read_keeps_its_name() {
    for fault in [r#""sourceRanges": 7"#, r#""priority": 1e999"#] {
        let raw = RawValue::from_string(format!(r#"{{"name": "ssh", {fault}}}"#)).unwrap();
        assert!(LiveResource::parse(Firewall, PROJECT, &raw).is_err(), "{fault}");
        let name = LiveResource::name_of(Firewall, PROJECT, &raw).unwrap();
        assert_eq!(name.as_str(), "projects/acme/global/firewalls/ssh");
    }
}

#[test]
fn an_item_without_a_usable_name_is_refused() {
    for item in [json!({}), json!({"name": ".."}), json!({"name": "a/b"}), json!([])] {
        let raw = to_raw_value(&item).unwrap();
        assert!(LiveResource::parse(Firewall, PROJECT, &raw).is_err(), "{item}");
        assert_eq!(LiveResource::name_of(Firewall, PROJECT, &raw), None, "{item}");
    }
}

#[test]
fn only_the_last_priorities_of_a_policy_are_predefined() {
    let rule = |priority| ResourceName::policy_rule(POLICIES[0], priority).unwrap();
    assert!(is_predefined_rule(&rule(2_147_483_548)));
    assert!(!is_predefined_rule(&rule(2_147_483_547)));
    assert!(!is_predefined_rule(&ResourceName::firewall("acme", "2147483647").unwrap()));
}
