//! Our reading of the API against the real provider's, both looking at the simulator.

use std::collections::BTreeSet;

use gke_drift::catalog::{self, Special};
use gke_drift::model::{Finding, Kind, ResourceName, ResourceType};
use gke_drift::projection::{Stored, TerraformType};
use gke_drift::remedy;
use gke_drift::resolve::Sources;
use serde_json::{Value as Json, json};
use strum::IntoEnumIterator;

use super::sample::Sample;
use super::{compare, live, merged, project, types};
use crate::support::{STATE_FILE, Scenario, Terraform};

pub const POLICIES: [&str; 3] = [
    "locations/global/firewallPolicies/123456789012",
    "projects/acme/global/firewallPolicies/edge",
    "projects/acme/regions/us-east1/firewallPolicies/edge",
];

/// Puts a resource in the simulated cloud under this name.
pub fn create(scenario: &Scenario, name: &str, fields: Json) {
    let link = format!("https://www.googleapis.com/compute/v1/{name}");
    let resource = merged(json!({"name": name.rsplit('/').next(), "selfLink": link}), fields);
    scenario.cloud.edit(|world| world.insert(&resource));
}

/// A policy with one rule, at priority 100.
pub fn create_policy(scenario: &Scenario, name: &str, rule: &Json) {
    let rule = merged(rule.clone(), json!({"priority": 100}));
    create(
        scenario,
        name,
        json!({"id": "123456789012", "parent": "organizations/1", "shortName": "edge", "rules": [rule]}),
    );
}

/// Just enough of a resource for a refresh to fill in the rest, as an import does.
fn seed(of: &str, cluster: &str) -> Json {
    let place = json!({"project": "acme", "location": "us-east1"});
    let attributes = match of {
        types::CLUSTER => merged(place, json!({"name": cluster})),
        types::NODE_POOL => merged(place, json!({"name": "main", "cluster": cluster})),
        types::FIREWALL => json!({"project": "acme", "name": "ssh"}),
        types::HIERARCHICAL_RULE => json!({"firewall_policy": "123456789012", "priority": 100}),
        types::NETWORK_RULE => {
            json!({"project": "acme", "firewall_policy": "edge", "priority": 100})
        }
        types::REGIONAL_RULE => {
            json!({"project": "acme", "region": "us-east1", "firewall_policy": "edge", "priority": 100})
        }
        types::HIERARCHICAL_POLICY => json!({"policy_id": "123456789012"}),
        types::NETWORK_POLICY => json!({"project": "acme", "name": "edge"}),
        types::REGIONAL_POLICY => json!({"project": "acme", "region": "us-east1", "name": "edge"}),
        _ => panic!("add the arguments that identify a {of}"),
    };
    let version = match of {
        types::CLUSTER => 2,
        types::NODE_POOL | types::FIREWALL => 1,
        _ => 0,
    };
    let id = json!({"id": format!("projects/acme/locations/us-east1/clusters/{cluster}/nodePools/main")});
    json!({
        "mode": "managed",
        "type": of,
        "name": cluster,
        "provider": "provider[\"registry.terraform.io/hashicorp/google\"]",
        "instances": [{"schema_version": version, "attributes": merged(attributes, id)}],
    })
}

#[test]
#[ignore = "needs terraform"]
fn the_provider_reads_every_row_from_the_same_field() {
    let scenario = Scenario::empty();
    // A cluster has one kind of maintenance window or the other, so there are two.
    let sample = |resource_type, cluster: &str| {
        let without = if cluster == "daily" {
            "maintenance_policy.recurring_window"
        } else {
            "maintenance_policy.daily_maintenance_window"
        };
        Sample { without, ..Sample::of(resource_type) }.api()
    };
    for cluster in ["daily", "recurring"] {
        let pool = merged(
            sample(ResourceType::NodePool, cluster),
            json!({"name": "main", "status": "RUNNING"}),
        );
        let fields = json!({"location": "us-east1", "status": "RUNNING", "nodePools": [pool]});
        let name = format!("projects/acme/locations/us-east1/clusters/{cluster}");
        create(&scenario, &name, merged(sample(ResourceType::Cluster, cluster), fields));
    }
    create(&scenario, "projects/acme/global/firewalls/ssh", sample(ResourceType::Firewall, ""));
    POLICIES
        .iter()
        .for_each(|policy| create_policy(&scenario, policy, &sample(ResourceType::PolicyRule, "")));
    let seeds: Json = TerraformType::iter()
        .map(|of| seed(of.into(), "daily"))
        .chain([seed(types::CLUSTER, "recurring")])
        .collect();
    scenario.write(
        STATE_FILE,
        json!({"version": 4, "serial": 1, "lineage": "catalog", "resources": seeds}).to_string(),
    );
    let state = Terraform::init(&scenario, "").refresh();

    let (mut names, mut recorded) = (BTreeSet::new(), BTreeSet::new());
    for resource in state["resources"].as_array().unwrap() {
        let of: TerraformType = resource["type"].as_str().unwrap().parse().unwrap();
        let projected = project(of.into(), &resource["instances"][0]["attributes"], &[]).unwrap();
        assert_eq!(projected.not_checked, [""; 0], "{of:?}");
        let (name, stored) = match projected.resource {
            Stored::Cluster(cluster) => (cluster.name, cluster.attributes),
            Stored::NodePool(pool) => (pool.name, pool.attributes),
            Stored::Plain(rule) => (rule.name, rule.attributes),
            Stored::Policy(mut policy) => {
                policy.rules.pop().map(|rule| (rule.name, rule.attributes)).unwrap()
            }
        };
        let now = live(
            of.resource_type(),
            sample(of.resource_type(), resource["name"].as_str().unwrap()),
        );
        assert_eq!(
            compare(Sources { state: Some(&stored), ..Sources::default() }, &now),
            [],
            "{of:?}"
        );
        let known =
            catalog::attributes(of.resource_type()).iter().filter(|row| stored.get(row).is_some());
        recorded.extend(known.map(|row| (row.resource_type, &*row.path)));
        names.insert((of.is_policy(), name.to_string()));
    }
    for (policy, in_policy) in POLICIES.iter().flat_map(|policy| [(policy, false), (policy, true)])
    {
        assert!(names.contains(&(in_policy, format!("{policy}/rules/100"))), "{names:#?}");
    }
    for row in ResourceType::iter()
        .flat_map(catalog::attributes)
        .filter(|row| row.special != Some(Special::PoolSize))
    {
        assert!(
            recorded.contains(&(row.resource_type, &*row.path)),
            "the provider never recorded {row:?}"
        );
    }
}

pub fn firewall_rule() -> Json {
    json!({
        "network": "https://www.googleapis.com/compute/v1/projects/acme/global/networks/vpc",
        "description": "It's \"${temporary}\"; $(ask) ops",
        "direction": "INGRESS",
        "priority": 0,
        "allowed": [{"IPProtocol": "tcp", "ports": ["22", "80-90"]}, {"IPProtocol": "icmp"}],
        "sourceRanges": ["10.0.0.0/8", "192.168.0.0/16"],
        "targetTags": ["bastion"],
        "logConfig": {"enable": true, "metadata": "EXCLUDE_ALL_METADATA"},
    })
}

pub fn policy_rule() -> Json {
    json!({
        "action": "deny",
        "direction": "INGRESS",
        "enableLogging": true,
        "match": {"srcIpRanges": ["10.0.0.0/8"], "srcRegionCodes": ["AQ"], "layer4Configs": [{"ipProtocol": "tcp", "ports": ["22"]}]},
        "targetSecureTags": [{"name": "tagValues/7"}],
    })
}

/// A classic rule and one in each kind of policy, now in the cloud.
pub fn create_rules(scenario: &Scenario) -> Vec<(ResourceName, Json)> {
    let classic = "projects/acme/global/firewalls/ssh";
    create(scenario, classic, firewall_rule());
    POLICIES.iter().for_each(|policy| create_policy(scenario, policy, &policy_rule()));
    let in_policies =
        POLICIES.map(|policy| (ResourceName::policy_rule(policy, 100).unwrap(), policy_rule()));
    [(classic.parse().unwrap(), firewall_rule())].into_iter().chain(in_policies).collect()
}

#[test]
#[ignore = "needs terraform"]
fn the_code_offered_for_an_unmanaged_rule_imports_it_unchanged() {
    let scenario = Scenario::empty();
    let snippets = create_rules(&scenario).into_iter().map(|(name, fields)| {
        let blank = Finding::new(&name, Kind::Unmanaged, None, Default::default());
        let finding = Finding { live: live(name.resource_type(), fields).render_all(), ..blank };
        remedy::for_finding(&finding).adopt.unwrap().snippet.unwrap() + "\n"
    });
    let terraform = Terraform::init(&scenario, &snippets.collect::<String>());
    terraform.run(&["fmt", "-check", "-diff", "main.tf"]);
    let plan = terraform.run(&["plan"]);
    assert!(plan.contains("4 to import, 0 to add, 0 to change, 0 to destroy"), "{plan}");
}
