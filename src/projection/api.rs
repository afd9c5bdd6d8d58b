//! One object of a reply from GKE or Compute.

use compact_str::CompactString;
use serde_json::value::RawValue;

use super::attributes::Family;
use super::json::{Document, Node};
use super::read::{Dialect, Reader, items, number};
use super::{Attributes, ProjectionError};
use crate::model::{AddressSet, ResourceType, Value};

/// Text that the reply leaves out is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveCluster {
    pub name: CompactString,
    pub location: CompactString,
    pub id: CompactString,
    pub status: CompactString,
    pub master_version: CompactString,
    pub initial_version: CompactString,
    /// `UNSPECIFIED` when it is on none.
    pub release_channel: CompactString,
    /// A link from `projects/` on.
    pub network: CompactString,
    /// The control plane reaches the nodes over VPC peering, and so through the firewall.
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
pub struct LivePool {
    pub name: CompactString,
    pub status: CompactString,
    pub autoprovisioned: bool,
    pub autoscaled: bool,
    pub tags: Vec<CompactString>,
    pub service_account: CompactString,
    pub instance_group_urls: Vec<CompactString>,
    pub attributes: Attributes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveFirewall {
    pub name: CompactString,
    /// A link from `projects/` on.
    pub network: CompactString,
    pub attributes: Attributes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LivePolicyRule {
    pub priority: i64,
    pub attributes: Attributes,
}

type Read<T> = Result<T, ProjectionError>;

const IP_ENDPOINTS: &str = "controlPlaneEndpointsConfig.ipEndpointsConfig";
const DEFAULT_PRIORITY: f64 = 1000.0;
/// Google keeps the priorities from here on for the rules that every policy is born with.
const FIRST_PREDEFINED_PRIORITY: i64 = 2_147_483_548;

fn text(json: Node, path: &str) -> CompactString {
    json.text_at(path).unwrap_or_default().into()
}

fn name(json: Node) -> Read<CompactString> {
    json.text_at("name").map(Into::into).ok_or(ProjectionError::Lacks("name"))
}

fn texts(set: &Value) -> Vec<CompactString> {
    set.members().iter().map(|member| member.as_text().into()).collect()
}

/// Says which resource of a long reply is at fault.
fn within<T>(name: &str, read: Read<T>) -> Read<T> {
    read.map_err(|error| match error {
        ProjectionError::Invalid { attribute, problem } => {
            ProjectionError::Invalid { attribute: format!("{attribute} of {name}"), problem }
        }
        error => error,
    })
}

fn is_transient(status: &str) -> bool {
    matches!(status, "PROVISIONING" | "RECONCILING" | "STOPPING")
}

impl LiveCluster {
    /// Whether GKE is working on neither it nor any of its pools.
    pub fn is_steady(&self) -> bool {
        !is_transient(&self.status) && self.pools.iter().all(LivePool::is_steady)
    }

    pub fn parse(raw: &RawValue) -> Read<Self> {
        let document = Document::from_text(raw.get(), &["masterAuth", "nodeConfig"])?;
        let name = name(document.root())?;
        within(&name, Self::read(name.clone(), document.root()))
    }

    fn read(name: CompactString, json: Node) -> Read<Self> {
        let location = json
            .text_at("location")
            .or(json.text_at("zone"))
            .ok_or(ProjectionError::Lacks("location"))?;
        let attributes = both_families(json, location)?;
        let private_nodes = !attributes.at("private_cluster_config.enable_private_nodes").is_zero();
        let endpoint = |field: &str| {
            let mut families = [IP_ENDPOINTS, "privateClusterConfig"].into_iter();
            families.find_map(|family| json.at(family)?.text_at(field)?.parse().ok())
        };
        let pools = items("nodePools", json.get("nodePools"))?
            .map(|pool| LivePool::read(pool, private_nodes));
        Ok(Self {
            name,
            location: location.into(),
            id: text(json, "id"),
            status: text(json, "status"),
            master_version: text(json, "currentMasterVersion"),
            initial_version: text(json, "initialClusterVersion"),
            release_channel: json.text_at("releaseChannel.channel").unwrap_or("UNSPECIFIED").into(),
            network: attributes.at("network").as_text().into(),
            peering: json.text_at("privateClusterConfig.peeringName").is_some(),
            master_range: attributes
                .at("private_cluster_config.master_ipv4_cidr_block")
                .as_text()
                .parse()
                .ok(),
            private_endpoint: endpoint("privateEndpoint"),
            public_endpoint: endpoint("publicEndpoint")
                .or_else(|| json.text_at("endpoint")?.parse().ok()),
            autopilot: json.is_true_at("autopilot.enabled"),
            auto_tags: texts(attributes.at("node_pool_auto_config.network_tags.tags")),
            auto_service_account: text(
                json,
                "autoscaling.autoprovisioningNodePoolDefaults.serviceAccount",
            ),
            pools: pools.collect::<Read<_>>()?,
            attributes,
        })
    }
}

/// Each family stands in for the other where the reply has only one.
fn both_families(json: Node, location: &str) -> Read<Attributes> {
    if json.at(IP_ENDPOINTS).is_none() {
        return cluster_attributes(json, location, Dialect::FormerApi);
    }
    let mut current = cluster_attributes(json, location, Dialect::Api)?;
    if json.get("privateClusterConfig").is_some()
        || json.get("masterAuthorizedNetworksConfig").is_some()
    {
        let former = cluster_attributes(json, location, Dialect::FormerApi)?;
        if former != current {
            current.family = Family::Both(former.into());
        }
    }
    Ok(current)
}

fn cluster_attributes(json: Node, location: &str, dialect: Dialect) -> Read<Attributes> {
    let mut attributes = Reader::new(dialect).resource(ResourceType::Cluster, json)?;
    attributes.drop_own_zone(location);
    // With no IP endpoint at all, the settings of those endpoints are neither kept nor in force.
    if json.at(IP_ENDPOINTS).is_some_and(|endpoints| !endpoints.is_true_at("enabled")) {
        attributes.forget("private_cluster_config.enable_private_endpoint");
        attributes.forget("private_cluster_config.master_global_access_config");
        attributes.forget("private_cluster_config.private_endpoint_subnetwork");
        attributes.forget("master_authorized_networks_config");
    }
    Ok(attributes.finish())
}

impl LivePool {
    fn read(json: Node, in_private_cluster: bool) -> Read<Self> {
        let name = name(json)?;
        let mut reader = Reader::new(Dialect::Api);
        let mut attributes = within(&name, reader.resource(ResourceType::NodePool, json))?;
        // The pool then inherits the cluster's setting, and state may hold either value.
        if in_private_cluster && json.at("networkConfig.enablePrivateNodes").is_none() {
            attributes.forget("network_config.enable_private_nodes");
        }
        Ok(Self {
            name,
            status: text(json, "status"),
            autoprovisioned: json.is_true_at("autoscaling.autoprovisioned"),
            autoscaled: json.is_true_at("autoscaling.enabled"),
            tags: texts(attributes.at("node_config.tags")),
            service_account: text(json, "config.serviceAccount"),
            instance_group_urls: reader
                .texts("instanceGroupUrls", json.get("instanceGroupUrls"))?,
            attributes: attributes.finish(),
        })
    }

    /// Whether GKE is not creating, changing or deleting it.
    pub fn is_steady(&self) -> bool {
        !is_transient(&self.status)
    }

    /// The nodes in each zone. Only the instance groups know, so it is unknown until this is called.
    pub fn set_node_count(&mut self, per_zone: u32) {
        self.attributes.set_at("node_count", Value::number(per_zone.into()));
    }
}

impl LiveFirewall {
    pub fn parse(raw: &RawValue) -> Read<Self> {
        let document = Document::from_text(raw.get(), &[])?;
        let json = document.root();
        let name = name(json)?;
        let mut attributes =
            within(&name, Reader::new(Dialect::Api).resource(ResourceType::Firewall, json))?;
        attributes.imply_any_peer();
        if json.get("priority").is_none() {
            attributes.set_at("priority", Value::number(DEFAULT_PRIORITY));
        }
        Ok(Self {
            name,
            network: attributes.at("network").as_text().into(),
            attributes: attributes.finish(),
        })
    }
}

impl LivePolicyRule {
    pub fn parse(raw: &RawValue) -> Read<Self> {
        let document = Document::from_text(raw.get(), &[])?;
        let json = document.root();
        let priority =
            number("priority", json.get("priority").ok_or(ProjectionError::Lacks("priority"))?)?
                .as_integer();
        let attributes = Reader::new(Dialect::Api).resource(ResourceType::PolicyRule, json);
        Ok(Self { priority, attributes: within(&format!("rule {priority}"), attributes)?.finish() })
    }

    /// Google put it there, and no resource can declare it.
    pub fn is_predefined(&self) -> bool {
        self.priority >= FIRST_PREDEFINED_PRIORITY
    }
}
