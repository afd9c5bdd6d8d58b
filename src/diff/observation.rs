//! What Google's APIs said about one project, or why they did not.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::model::{ResourceName, ResourceType};
use crate::projection::{Attributes, LiveCluster, LiveFirewall, LivePolicyRule, LivePool};

/// The APIs that a project is read through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    Container,
    Compute,
}

/// Why something could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unread {
    pub reason: String,
    pub fix: String,
    /// The API is off, as it is in most projects of an organisation.
    pub api_is_off: bool,
}

pub type Listing<T> = Result<Arc<Listed<T>>, Unread>;

#[derive(Debug, PartialEq)]
pub struct Listed<T> {
    pub items: BTreeMap<ResourceName, T>,
    /// Items that made no sense: their name if they have one, and what is wrong.
    pub garbled: Vec<(Option<ResourceName>, String)>,
    /// Zones or regions that did not answer.
    pub silent_zones: Vec<String>,
    /// The networks to which a firewall policy is attached.
    pub networks: Vec<String>,
}

impl<T> Default for Listed<T> {
    fn default() -> Self {
        Self {
            items: BTreeMap::new(),
            garbled: Vec::new(),
            silent_zones: Vec::new(),
            networks: Vec::new(),
        }
    }
}

/// What a list says about one resource.
#[derive(Debug)]
pub(super) enum Sighting<'a, T> {
    Live(&'a T),
    Absent,
    Unknown,
}

impl<'a, T> Sighting<'a, T> {
    pub(super) fn of(listing: &'a Listing<T>, name: &ResourceName) -> Self {
        let Ok(listed) = listing else { return Self::Unknown };
        match listed.items.get(name) {
            Some(item) => Self::Live(item),
            None if listed
                .garbled
                .iter()
                .any(|(garbled, _)| garbled.as_ref().is_none_or(|it| it == name)) =>
            {
                Self::Unknown
            }
            None if listed.silent_zone_of(name).is_some() => Self::Unknown,
            None => Self::Absent,
        }
    }

    fn and_then<U>(self, inner: impl FnOnce(&'a T) -> Option<&'a U>) -> Sighting<'a, U> {
        match self {
            Self::Live(item) => inner(item).map_or(Sighting::Absent, Sighting::Live),
            Self::Absent => Sighting::Absent,
            Self::Unknown => Sighting::Unknown,
        }
    }
}

impl<T> Listed<T> {
    /// A place that did not answer, and in which the cluster may be.
    pub(super) fn silent_zone_of(&self, cluster: &ResourceName) -> Option<&str> {
        let location = cluster.location()?;
        let overlaps = |zone: &&str| {
            *zone == location || region_of(zone) == location || region_of(location) == *zone
        };
        self.silent_zones.iter().map(String::as_str).find(overlaps)
    }
}

/// `us-central1`, of that region or of a zone in it.
pub fn region_of(location: &str) -> &str {
    location.match_indices('-').nth(1).map_or(location, |(dash, _)| &location[..dash])
}

/// A firewall policy that is evaluated before a network's own rules.
#[derive(Debug, PartialEq)]
pub struct PrecedingPolicy {
    pub name: String,
    /// In order of priority.
    pub rules: Vec<LivePolicyRule>,
}

#[derive(Debug)]
pub struct Observation {
    pub clusters: Listing<LiveCluster>,
    pub firewalls: Listing<LiveFirewall>,
    /// By the policy's full name. One that has been deleted holds no rules.
    pub policies: BTreeMap<String, Listing<LivePolicyRule>>,
    /// The nodes in each zone, of the pools whose size is declared.
    pub pool_sizes: HashMap<ResourceName, Result<u32, Unread>>,
    /// By network and region, where a control plane needs a rule to reach its nodes.
    pub preceding_policies: BTreeMap<(String, String), Result<Vec<PrecedingPolicy>, Unread>>,
}

impl Observation {
    pub(super) fn pool(&self, name: &ResourceName) -> Sighting<'_, LivePool> {
        let Some(cluster) = name.cluster_of_pool() else { return Sighting::Unknown };
        Sighting::of(&self.clusters, &cluster)
            .and_then(|cluster| cluster.pools.iter().find(|pool| pool.name == name.leaf()))
    }

    pub(super) fn attributes(&self, name: &ResourceName) -> Sighting<'_, Attributes> {
        match name.resource_type() {
            ResourceType::Cluster => {
                Sighting::of(&self.clusters, name).and_then(|it| Some(&it.attributes))
            }
            ResourceType::NodePool => self.pool(name).and_then(|it| Some(&it.attributes)),
            ResourceType::Firewall => {
                Sighting::of(&self.firewalls, name).and_then(|it| Some(&it.attributes))
            }
            ResourceType::PolicyRule => {
                match name.parent().and_then(|policy| self.policies.get(policy)) {
                    Some(rules) => Sighting::of(rules, name).and_then(|it| Some(&it.attributes)),
                    None => Sighting::Unknown,
                }
            }
        }
    }
}
