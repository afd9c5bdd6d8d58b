//! The organisation's firewall policy. It keeps the internet off every node port, whatever a
//! project's own rules allow.

use serde_json::{Value, json};

use crate::simulator::World;

/// The name of the policy's state.
pub(super) const STATE: &str = "acme-organization";
pub(super) const POLICY: &str = "locations/global/firewallPolicies/730129";
pub(super) const NODE_PORTS: &str = "30000-32767";
const ORGANIZATION: &str = "organizations/418220";
const DENY_PRIORITY: u32 = 1000;

/// Puts the projects under the policy, and gives the entries of the state that declares it.
pub(super) fn add_to(world: &mut World, projects: &[&str]) -> Vec<Value> {
    for project in projects {
        world.set_parent(&format!("projects/{project}"), ORGANIZATION);
    }
    world.insert(&json!({
        "name": POLICY.rsplit('/').next(),
        "selfLink": POLICY,
        "rules": [node_port_rule(DENY_PRIORITY, "deny")],
        "associations": [{"name": "everywhere", "attachmentTarget": ORGANIZATION}],
    }));
    let deny = json!({
        "id": format!("{POLICY}/rules/{DENY_PRIORITY}"),
        "firewall_policy": POLICY,
        "priority": DENY_PRIORITY,
        "action": "deny",
        "direction": "INGRESS",
        "disabled": false,
        "match": [{
            "src_ip_ranges": ["0.0.0.0/0"],
            "src_network_context": "INTERNET",
            "layer4_configs": [{"ip_protocol": "tcp", "ports": [NODE_PORTS]}],
        }],
    });
    let association = json!({
        "id": format!("{POLICY}/associations/everywhere"),
        "firewall_policy": POLICY,
        "name": "everywhere",
        "attachment_target": ORGANIZATION,
    });
    vec![entry("rule", "no_node_ports", &deny), entry("association", "everywhere", &association)]
}

/// A live rule that matches the internet on the node ports.
pub(super) fn node_port_rule(priority: u32, action: &str) -> Value {
    json!({
        "priority": priority,
        "action": action,
        "direction": "INGRESS",
        "match": {
            "srcIpRanges": ["0.0.0.0/0"],
            "srcNetworkContext": "INTERNET",
            "layer4Configs": [{"ipProtocol": "tcp", "ports": [NODE_PORTS]}],
        },
    })
}

fn entry(part: &str, label: &str, attributes: &Value) -> Value {
    json!({
        "mode": "managed",
        "type": format!("google_compute_firewall_policy_{part}"),
        "name": label,
        "instances": [{"attributes": attributes}],
    })
}
