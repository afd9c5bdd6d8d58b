//! A cluster and its node pools, as GKE describes them.

use compact_str::CompactString;

use super::attributes::Family;
use super::json::Node;
use super::read::{AttributeReader, Dialect, items};
use super::{Attributes, ProjectionError, Result};
use crate::catalog::keys::{cluster, pool};
use crate::model::{AddressSet, ResourceType, Value};

/// These fields are never parsed. One holds credentials, and the other repeats the first pool's.
pub(super) const SKIPPED_FIELDS: &[&str] = &["masterAuth", "nodeConfig"];

const IP_ENDPOINTS: &str = "controlPlaneEndpointsConfig.ipEndpointsConfig";

/// A live cluster. Text that the reply leaves out is empty.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LiveCluster {
    pub name: CompactString,
    pub location: CompactString,
    pub id: CompactString,
    pub status: CompactString,
    pub master_version: CompactString,
    pub initial_version: CompactString,
    /// `UNSPECIFIED` when the cluster is on no channel.
    pub release_channel: CompactString,
    /// A link from `projects/` on.
    pub network: CompactString,
    /// Whether the control plane reaches the nodes over VPC peering, and so through the firewall.
    pub peering: bool,
    pub master_range: Option<AddressSet>,
    pub private_endpoint: Option<AddressSet>,
    pub public_endpoint: Option<AddressSet>,
    pub autopilot: bool,
    /// The network tags of Autopilot and auto-provisioned nodes.
    pub auto_tags: Vec<CompactString>,
    /// The service account of those nodes.
    pub auto_service_account: CompactString,
    pub attributes: Attributes,
    pub pools: Vec<LivePool>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LivePool {
    pub name: CompactString,
    pub status: CompactString,
    pub autoprovisioned: bool,
    pub autoscaled: bool,
    pub tags: Vec<CompactString>,
    pub service_account: CompactString,
    pub instance_group_urls: Vec<CompactString>,
    pub attributes: Attributes,
}

impl LiveCluster {
    /// Whether GKE is working on neither the cluster nor any of its pools.
    pub(crate) fn is_steady(&self) -> bool {
        !is_transient(&self.status) && self.pools.iter().all(LivePool::is_steady)
    }

    /// Whether GKE makes nodes by itself, for Autopilot or by auto-provisioning.
    pub(crate) fn makes_nodes_itself(&self) -> bool {
        self.autopilot || !self.attributes.get_or_zero(&cluster::AUTO_PROVISIONING).is_zero()
    }

    pub(super) fn read(json: Node) -> Result<Self> {
        let name = name_of(json)?;
        Self::read_named(name, json).map_err(|error| error.within(name))
    }

    fn read_named(name: &str, json: Node) -> Result<Self> {
        let location = json.text_at("location").or(json.text_at("zone"));
        let location = location.ok_or(ProjectionError::Lacks("location"))?;
        let attributes = read_both_families(json, location)?;
        let has_private_nodes = !attributes.get_or_zero(&cluster::PRIVATE_NODES).is_zero();
        let pools = items("nodePools", json.get("nodePools"))?
            .map(|pool| LivePool::read(pool, has_private_nodes))
            .collect::<Result<_>>()?;
        let endpoint = |field: &str| {
            let mut families = [IP_ENDPOINTS, "privateClusterConfig"].into_iter();
            families.find_map(|family| json.at(family)?.text_at(field)?.parse().ok())
        };
        let public_endpoint =
            endpoint("publicEndpoint").or_else(|| json.text_at("endpoint")?.parse().ok());
        let auto_account = "autoscaling.autoprovisioningNodePoolDefaults.serviceAccount";
        Ok(Self {
            name: name.into(),
            location: location.into(),
            id: text(json, "id"),
            status: text(json, "status"),
            master_version: text(json, "currentMasterVersion"),
            initial_version: text(json, "initialClusterVersion"),
            release_channel: json.text_at("releaseChannel.channel").unwrap_or("UNSPECIFIED").into(),
            network: attributes.get_or_zero(&cluster::NETWORK).as_text().into(),
            peering: json.text_at("privateClusterConfig.peeringName").is_some(),
            master_range: attributes.get_or_zero(&cluster::MASTER_RANGE).as_text().parse().ok(),
            private_endpoint: endpoint("privateEndpoint"),
            public_endpoint,
            autopilot: !attributes.get_or_zero(&cluster::AUTOPILOT).is_zero(),
            auto_tags: texts(attributes.get_or_zero(&cluster::AUTO_NETWORK_TAGS)),
            auto_service_account: text(json, auto_account),
            attributes,
            pools,
        })
    }
}

/// Reads the current and the former control-plane fields. A reply may have either or both.
fn read_both_families(json: Node, location: &str) -> Result<Attributes> {
    if json.at(IP_ENDPOINTS).is_none() {
        return read_family(json, location, Dialect::FormerApi);
    }
    let mut current = read_family(json, location, Dialect::Api)?;
    let former_fields = ["privateClusterConfig", "masterAuthorizedNetworksConfig"];
    if former_fields.iter().any(|field| json.get(field).is_some()) {
        let former = read_family(json, location, Dialect::FormerApi)?;
        if former != current {
            current.set_family(Family::Both(Box::new(former)));
        }
    }
    Ok(current)
}

fn read_family(json: Node, location: &str, dialect: Dialect) -> Result<Attributes> {
    let mut attributes = AttributeReader::new(dialect).resource(ResourceType::Cluster, json)?;
    attributes.drop_own_zone(location);
    // A membership that was made through the Fleet API belongs to that API.
    if json.is_true_at("fleet.preRegistered") {
        attributes.leave_alone(&cluster::FLEET);
    }
    // With no IP endpoint at all, the settings of those endpoints are neither kept nor in force.
    if json.at(IP_ENDPOINTS).is_some_and(|endpoints| !endpoints.is_true_at("enabled")) {
        attributes.forget(&cluster::PRIVATE_ENDPOINT_ONLY);
        attributes.forget(&cluster::GLOBAL_ACCESS);
        attributes.forget(&cluster::PRIVATE_ENDPOINT_SUBNETWORK);
        attributes.forget(&cluster::AUTHORIZED_NETWORKS);
    }
    Ok(attributes.finish())
}

impl LivePool {
    /// Whether GKE is not creating, changing or deleting the pool.
    pub(crate) fn is_steady(&self) -> bool {
        !is_transient(&self.status)
    }

    fn read(json: Node, in_private_cluster: bool) -> Result<Self> {
        let name = name_of(json)?;
        let mut reader = AttributeReader::new(Dialect::Api);
        let mut attributes =
            reader.resource(ResourceType::NodePool, json).map_err(|error| error.within(name))?;
        // Such a pool inherits the cluster's setting, and a state may hold either value.
        if in_private_cluster && json.at("networkConfig.enablePrivateNodes").is_none() {
            attributes.forget(&pool::PRIVATE_NODES);
        }
        let groups = reader.texts("instanceGroupUrls", json.get("instanceGroupUrls"))?;
        Ok(Self {
            name: name.into(),
            status: text(json, "status"),
            autoprovisioned: json.is_true_at("autoscaling.autoprovisioned"),
            autoscaled: !attributes.get_or_zero(&pool::AUTOSCALING).is_zero(),
            tags: texts(attributes.get_or_zero(&pool::NETWORK_TAGS)),
            service_account: text(json, "config.serviceAccount"),
            instance_group_urls: groups,
            attributes: attributes.finish(),
        })
    }
}

fn name_of(json: Node<'_>) -> Result<&str> {
    json.text_at("name").ok_or(ProjectionError::Lacks("name"))
}

fn text(json: Node, path: &str) -> CompactString {
    json.text_at(path).unwrap_or_default().into()
}

fn texts(set: &Value) -> Vec<CompactString> {
    set.members().iter().map(|member| member.as_text().into()).collect()
}

fn is_transient(status: &str) -> bool {
    matches!(status, "PROVISIONING" | "RECONCILING" | "STOPPING")
}
