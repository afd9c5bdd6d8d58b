//! Finds what is on each of a scope's networks.

use std::collections::{BTreeMap, HashMap};

use compact_str::CompactString;
use itertools::Itertools;

use super::nodes::hash_of;
use crate::diff::input::DiffInput;
use crate::diff::list::Sighting;
use crate::model::{ResourceName, ResourceType};
use crate::projection::LiveCluster;

/// What is on one network, whatever its own project.
#[derive(Default)]
pub(crate) struct Tenants<'a> {
    /// Every live cluster, declared or not, by its hash.
    pub(super) live: HashMap<&'a str, &'a LiveCluster>,
    /// The declared clusters. One that could not be read is `None`.
    pub(super) declared: Vec<(&'a ResourceName, Option<&'a LiveCluster>)>,
    pub has_declared_rules: bool,
    /// It carries a cluster of another project.
    pub is_shared: bool,
}

impl Tenants<'_> {
    pub(crate) fn has_live_clusters(&self) -> bool {
        !self.live.is_empty()
    }

    /// A declared cluster on it could not be read, so it is not known which tags its nodes have.
    pub(crate) fn has_unread_cluster(&self) -> bool {
        self.declared.iter().any(|(_, live)| live.is_none())
    }
}

/// The scope's own networks that carry a cluster or a declared rule.
pub(super) fn by_network<'a>(input: &DiffInput<'a>) -> BTreeMap<CompactString, Tenants<'a>> {
    let DiffInput { declared, live, .. } = *input;
    let mut networks: BTreeMap<CompactString, Tenants<'a>> = BTreeMap::new();
    for (name, cluster) in live.readable().flat_map(|(_, list)| list.clusters()) {
        let tenants = networks.entry(cluster.network.as_str().into()).or_default();
        tenants.live.insert(hash_of(cluster), cluster);
        tenants.is_shared |= name.scope() != declared.scope;
    }
    for owner in declared.clusters() {
        let (network, cluster) = match (live.cluster(&owner.name), owner.network()) {
            (Sighting::Live(cluster), _) => (cluster.network.as_str().into(), Some(cluster)),
            (Sighting::Unknown, Some(network)) => (network.into(), None),
            (Sighting::Unknown, None) | (Sighting::Absent, _) => continue,
        };
        networks.entry(network).or_default().declared.push((&owner.name, cluster));
    }
    let of_rules = declared.of_type(ResourceType::Firewall).filter_map(|rule| rule.network());
    for network in of_rules.dedup() {
        networks.entry(network.into()).or_default().has_declared_rules = true;
    }
    networks.retain(|network, _| declared.scope.has_network(network));
    networks
}
