//! The catalog itself, one file a topic.

mod cluster;
mod control_plane;
mod features;
mod firewall;
mod networking;
mod node_config;
mod node_pool;
mod node_system;
mod provisioning;
mod security;

use super::Attribute;
use super::row::{client_side, identity};
use crate::model::ResourceType;

pub(super) fn of(resource_type: ResourceType) -> Vec<Attribute> {
    let topics = match resource_type {
        ResourceType::Cluster => vec![
            cluster::upgrades(),
            control_plane::access(),
            security::rows(),
            networking::rows(),
            provisioning::rows(),
            features::observability(),
            features::rows(),
            cluster::metadata(),
            cluster::left_out(),
        ],
        ResourceType::NodePool => vec![node_pool::rows(), node_pool::left_out()],
        ResourceType::Firewall => vec![firewall::classic_rule()],
        ResourceType::PolicyRule => vec![firewall::policy_rule()],
    };
    let everywhere = [
        identity("id"),
        identity("project"),
        client_side("timeouts"),
        client_side("deletion_policy"),
    ];
    topics.into_iter().flatten().chain(everywhere).collect()
}
