//! The catalog itself: a file for each resource type, and for each topic of the large ones.

mod cluster;
mod control_plane;
mod features;
mod firewall;
mod maintenance;
mod nat;
mod networking;
mod node_config;
mod node_pool;
mod node_system;
mod policy_association;
mod policy_rule;
mod provisioning;
mod security;
mod subnet;

pub(crate) use maintenance::exclusions_in_force;

use super::row::{client_side, identity};
use super::{Attribute, Delegate, Descriptor};
use crate::model::ResourceType;

pub(crate) static DELEGATES: &[&Delegate] = &[&nat::ADDRESSES];

pub(crate) fn descriptor(resource_type: ResourceType) -> &'static Descriptor {
    match resource_type {
        ResourceType::Cluster => &cluster::DESCRIPTOR,
        ResourceType::NodePool => &node_pool::DESCRIPTOR,
        ResourceType::Firewall => &firewall::DESCRIPTOR,
        ResourceType::PolicyRule => &policy_rule::DESCRIPTOR,
        ResourceType::PolicyAssociation => &policy_association::DESCRIPTOR,
        ResourceType::Subnet => &subnet::DESCRIPTOR,
        ResourceType::Nat => &nat::DESCRIPTOR,
    }
}

/// The rows of a type, followed by those that every Terraform resource has.
pub(super) fn of(resource_type: ResourceType) -> Vec<Attribute> {
    let mut rows = (descriptor(resource_type).rows)();
    rows.extend([
        identity("id"),
        identity("project"),
        client_side("timeouts"),
        client_side("deletion_policy"),
    ]);
    rows
}
