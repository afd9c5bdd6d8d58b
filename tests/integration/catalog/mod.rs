//! The catalog, through the projections and the attribute diff.

mod code;
mod every_row;
mod expectations;
mod gcloud;
mod input;
mod provider;
mod reference;
mod sample;
mod schema;
mod types;
mod verdicts;

use gke_drift::diff::attributes::{Difference, differences};
use gke_drift::model::{Finding, Kind, ResourceType, Severity};
use gke_drift::projection::{
    Attributes, LiveCluster, LiveFirewall, LivePolicyRule, Projected, ProjectionError, Stored,
    from_state,
};
use gke_drift::resolve::Sources;
use serde_json::value::to_raw_value;
use serde_json::{Value as Json, json};

/// `base`, with the members of `more` added to it at any depth.
fn merged(base: Json, more: Json) -> Json {
    match (base, more) {
        (Json::Object(mut base), Json::Object(more)) => {
            for (key, value) in more {
                let old = base.remove(&key).unwrap_or_default();
                base.insert(key, merged(old, value));
            }
            Json::Object(base)
        }
        (_, more) => more,
    }
}

fn terraform_type(resource_type: ResourceType) -> &'static str {
    match resource_type {
        ResourceType::Cluster => types::CLUSTER,
        ResourceType::NodePool => types::NODE_POOL,
        ResourceType::Firewall => types::FIREWALL,
        ResourceType::PolicyRule => types::NETWORK_RULE,
    }
}

fn project(of: &str, attributes: &Json, sensitive: &[&str]) -> Result<Projected, ProjectionError> {
    from_state(of.parse().unwrap(), &to_raw_value(attributes).unwrap(), &paths(sensitive), |_| true)
}

fn paths(dotted: &[&str]) -> Vec<Vec<String>> {
    dotted.iter().map(|path| path.split('.').map(Into::into).collect()).collect()
}

fn identified(resource_type: ResourceType, attributes: Json) -> Json {
    let identity = match resource_type {
        ResourceType::Cluster => json!({"name": "prod", "location": "us-east1-b"}),
        ResourceType::NodePool => {
            json!({"name": "main", "cluster": "prod", "location": "us-east1-b"})
        }
        ResourceType::Firewall => json!({"name": "ssh"}),
        ResourceType::PolicyRule => json!({"firewall_policy": "edge", "priority": 100}),
    };
    merged(merged(identity, json!({"project": "acme"})), attributes)
}

fn stored_with(resource_type: ResourceType, attributes: Json, sensitive: &[&str]) -> Attributes {
    match project(terraform_type(resource_type), &identified(resource_type, attributes), sensitive)
        .unwrap()
        .resource
    {
        Stored::Cluster(cluster) => cluster.attributes,
        Stored::NodePool(pool) => pool.attributes,
        Stored::Plain(rule) => rule.attributes,
        Stored::Policy(_) => unreachable!(),
    }
}

/// A state that holds just these keys, so that nothing else is compared.
fn stored(resource_type: ResourceType, attributes: Json) -> Attributes {
    stored_with(resource_type, attributes, &[])
}

fn live_cluster(fields: Json) -> Result<LiveCluster, ProjectionError> {
    LiveCluster::parse(
        &to_raw_value(&merged(json!({"name": "prod", "location": "us-east1-b"}), fields)).unwrap(),
    )
}

fn try_live(resource_type: ResourceType, fields: Json) -> Result<Attributes, ProjectionError> {
    let raw = |identity| to_raw_value(&merged(identity, fields.clone())).unwrap();
    Ok(match resource_type {
        ResourceType::Cluster => live_cluster(fields)?.attributes,
        ResourceType::NodePool => {
            live_cluster(json!({"nodePools": [merged(json!({"name": "main"}), fields)]}))?
                .pools
                .remove(0)
                .attributes
        }
        ResourceType::Firewall => LiveFirewall::parse(&raw(json!({"name": "ssh"})))?.attributes,
        ResourceType::PolicyRule => {
            LivePolicyRule::parse(&raw(json!({"priority": 100})))?.attributes
        }
    })
}

fn live(resource_type: ResourceType, fields: Json) -> Attributes {
    try_live(resource_type, fields).unwrap()
}

fn compare(sources: Sources, live: &Attributes) -> Vec<Difference> {
    differences(live.resource_type(), &sources, live, "2030-01-01T00:00:00Z".parse().unwrap())
}

fn drift(resource_type: ResourceType, state: Json, fields: Json) -> Vec<Difference> {
    compare(
        Sources { state: Some(&stored(resource_type, state)), ..Sources::default() },
        &live(resource_type, fields),
    )
}

/// The finding that a difference becomes, as far as a remedy needs it.
fn finding(name: &str, difference: Difference) -> Finding {
    let blank = Finding::new(
        &name.parse().unwrap(),
        Kind::Changed,
        Some(&difference.attribute.path),
        Default::default(),
    );
    Finding { declared: difference.declared_json, live: difference.live_json, ..blank }
}

fn verdicts(differences: &[Difference]) -> Vec<(&'static str, Severity)> {
    differences
        .iter()
        .map(|difference| (&*difference.attribute.path, difference.severity))
        .collect()
}
