//! One Shared VPC that carries every cluster, with ten rules to a cluster.
//!
//! Each cluster has its declared webhook rule, and GKE's rule for a public Service. The other eight
//! are untargeted denies: half are declared, and of each half, half lie apart by address and half
//! by port.

use std::net::Ipv4Addr;

use gke_drift::testing::sample::Sample;
use gke_drift::testing::{World, hosted, patch};
use serde_json::{Value, json};

pub const CLUSTERS_PER_PROJECT: usize = 10;
const DENIES_PER_PROJECT: usize = 8 * CLUSTERS_PER_PROJECT;
/// Each Service's rule and each undeclared deny is a finding, and so is one deny that is disabled.
pub const FINDINGS_PER_PROJECT: usize = CLUSTERS_PER_PROJECT + DENIES_PER_PROJECT / 2 + 1;
const HOST: &str = "network-host";

/// Adds one service project and its share of the host's rules. Gives the entries of its state.
pub fn add_project(world: &mut World, sample: &Sample, number: usize) -> Vec<Value> {
    let id = format!("guest-{number:04}");
    let project = (0..CLUSTERS_PER_PROJECT).fold(sample.project(&id), |project, cluster| {
        project.cluster(&format!("p{number}c{cluster}"), &["a"])
    });
    let own_block = format!("172.{}.{}.", 16 + number / 256, number % 256);
    let guest = hosted(project, &id, HOST).to_string().replace("172.16.0.", &own_block);
    let guest: Value = serde_json::from_str(&guest).unwrap();
    let mut entries = guest["state"]["resources"].as_array().unwrap().clone();
    for live in guest["live"].as_array().unwrap() {
        world.insert(live);
    }
    let clusters = guest["live"].as_array().unwrap().iter().filter(|it| it["nodePools"].is_array());
    for (position, cluster) in clusters.enumerate() {
        world.insert(&service_rule(sample, cluster, number * CLUSTERS_PER_PROJECT + position));
    }
    for deny_number in number * DENIES_PER_PROJECT..(number + 1) * DENIES_PER_PROJECT {
        let (mut live, entry) = deny(sample, deny_number);
        if deny_number % DENIES_PER_PROJECT == 0 {
            live["disabled"] = true.into();
        }
        world.insert(&live);
        entries.extend((deny_number % 4 < 2).then_some(entry));
    }
    entries
}

/// A rule of the host's, as the API returns it and as a state's entry.
fn rule(sample: &Sample, name: &str) -> (Value, Value) {
    let mut host = sample.project(HOST).rule(name);
    (host.live.pop().unwrap(), host.resources.pop().unwrap())
}

/// Every other address from the first of a block on, so that no two make one range.
fn address(block: u8, number: usize) -> String {
    let first = Ipv4Addr::new(block, 0, 0, 0).to_bits();
    format!("{}/32", Ipv4Addr::from_bits(first + 2 * u32::try_from(number).unwrap()))
}

fn service_rule(sample: &Sample, cluster: &Value, number: usize) -> Value {
    let name = cluster["name"].as_str().unwrap();
    let hash = &cluster["id"].as_str().unwrap()[..8];
    let (mut live, _) = rule(sample, &format!("k8s2-{hash}-default-web"));
    patch(json!({
        "sourceRanges": ["0.0.0.0/0"],
        "destinationRanges": [address(34, number)],
        "targetTags": [format!("gke-{name}-{hash}-node")],
        "allowed": [{"IPProtocol": "tcp", "ports": ["443"]}],
    }))(&mut live);
    live
}

fn deny(sample: &Sample, number: usize) -> (Value, Value) {
    let (source, ports) = match number % 2 {
        0 => (address(93, number), vec![]),
        _ => ("0.0.0.0/0".to_owned(), vec![(20_000 + number).to_string()]),
    };
    let (mut live, mut entry) = rule(sample, &format!("deny-{number}"));
    patch(json!({
        "priority": 900,
        "sourceRanges": [source],
        "targetTags": null,
        "allowed": null,
        "denied": [{"IPProtocol": "tcp", "ports": ports}],
    }))(&mut live);
    patch(json!({
        "priority": 900,
        "source_ranges": [source],
        "target_tags": [],
        "allow": [],
        "deny": [{"protocol": "tcp", "ports": ports}],
    }))(&mut entry["instances"][0]["attributes"]);
    (live, entry)
}
