//! The clusters on each of a project's networks, whatever their own projects, and which of their
//! nodes a rule reaches.

use std::collections::{HashMap, HashSet};

use compact_str::CompactString;

use super::rule::Rule;
use crate::catalog::keys;
use crate::diff::input::DiffInput;
use crate::diff::snapshot::Sighting;
use crate::model::{AddressSet, ResourceName, ResourceType, Value};
use crate::projection::LiveCluster;

#[derive(Default)]
pub(crate) struct Networks<'a>(HashMap<String, Network<'a>>);

/// One network's clusters. They are indexed, since it can carry thousands, and as many rules.
#[derive(Default)]
pub(crate) struct Network<'a> {
    /// The hash of every live cluster, declared or not.
    hashes: HashSet<&'a str>,
    declared_by_target: HashMap<Target<'a>, &'a ResourceName>,
    any_declared: Option<&'a ResourceName>,
    pub has_declared_rules: bool,
    /// It carries a cluster of another project.
    pub is_shared: bool,
    /// A declared cluster on it could not be read, so it is not known which tags its nodes have.
    pub has_unread_cluster: bool,
}

/// Nodes that a rule reaches all together or not at all.
pub(crate) struct NodeGroup<'a> {
    /// A pool's name, or `None` for the nodes of an Autopilot cluster.
    pub pool: Option<&'a str>,
    /// Each target that picks these nodes.
    pub targets: Vec<Target<'a>>,
}

/// One way in which a rule picks instances.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Target<'a> {
    Tag(&'a str),
    /// The node tag of the cluster that has this hash.
    NodesOf(&'a str),
    Account(&'a str),
}

impl<'a> Target<'a> {
    fn tag(tag: &'a str) -> Self {
        hash_in_tag(tag).map_or(Self::Tag(tag), Self::NodesOf)
    }

    /// A rule spells out Compute's default account, which a pool calls `default`.
    fn account(account: &'a str) -> Self {
        let is_default =
            account.is_empty() || account.ends_with("-compute@developer.gserviceaccount.com");
        Self::Account(if is_default { "default" } else { account })
    }

    pub(crate) fn all_of(rule: &Rule<'a>) -> impl Iterator<Item = Self> + use<'a> {
        let accounts = rule.target_accounts.iter().map(Value::as_text).map(Self::account);
        rule.target_tags.iter().map(Value::as_text).map(Self::tag).chain(accounts)
    }
}

/// The part of a cluster's ID that GKE puts into the names of its own rules and node tag.
fn hash_of(cluster: &LiveCluster) -> &str {
    cluster.id.get(..8).unwrap_or_default()
}

/// The tag that GKE gives every node, and lists on no pool.
pub(crate) fn node_tag(cluster: &LiveCluster) -> String {
    format!("gke-{}-{}-node", cluster.name, hash_of(cluster))
}

/// The hash in a tag that has the form of a node tag.
pub(super) fn hash_in_tag(tag: &str) -> Option<&str> {
    let (_, hash) = tag.strip_prefix("gke-")?.strip_suffix("-node")?.rsplit_once('-')?;
    (hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(hash)
}

/// The addresses that a cluster's pods have.
pub(super) fn pod_ranges(cluster: &LiveCluster) -> AddressSet {
    let of_pools =
        cluster.pools.iter().map(|pool| pool.attributes.get_or_zero(&keys::pool::POD_RANGE));
    let of_cluster = cluster.attributes.get_or_zero(&keys::cluster::POD_RANGE);
    let ranges = of_pools.chain([of_cluster]).filter(|range| !range.is_zero());
    AddressSet::parse(ranges.map(Value::as_text)).unwrap_or_default()
}

pub(crate) fn node_groups<'a>(cluster: &'a LiveCluster) -> Vec<NodeGroup<'a>> {
    let group = |pool, tags: [&'a [CompactString]; 2], account| {
        let tags = tags.into_iter().flatten().map(|tag| Target::tag(tag));
        let implicit = [Target::NodesOf(hash_of(cluster)), Target::account(account)];
        NodeGroup { pool, targets: tags.chain(implicit).collect() }
    };
    if cluster.autopilot {
        return vec![group(None, [&cluster.auto_tags, &[]], &cluster.auto_service_account)];
    }
    let groups = cluster.pools.iter().map(|pool| {
        let automatic = if pool.autoprovisioned { &cluster.auto_tags[..] } else { &[] };
        group(Some(&pool.name), [&pool.tags, automatic], &pool.service_account)
    });
    groups.collect()
}

impl NodeGroup<'_> {
    pub(crate) fn is_target_of(&self, rule: &Rule<'_>) -> bool {
        rule.targets_everything() || Target::all_of(rule).any(|it| self.targets.contains(&it))
    }
}

impl<'a> Networks<'a> {
    pub(crate) fn new(input: &DiffInput<'a>) -> Self {
        let DiffInput { declared, live, .. } = *input;
        let mut networks = Self::default();
        for (name, cluster) in live.readable().flat_map(|(_, list)| list.clusters()) {
            let network = networks.entry(&cluster.network);
            network.hashes.insert(hash_of(cluster));
            network.is_shared |= name.scope() != declared.scope;
        }
        let service_clusters = declared.service_clusters.iter().map(|cluster| &**cluster);
        for owner in declared.of_type(ResourceType::Cluster).chain(service_clusters) {
            match (live.cluster(&owner.name), owner.network()) {
                (Sighting::Live(cluster), _) => {
                    networks.entry(&cluster.network).add_declared(&owner.name, cluster);
                }
                (Sighting::Unknown, Some(network)) => {
                    let network = networks.entry(&network);
                    network.has_unread_cluster = true;
                    network.any_declared.get_or_insert(&owner.name);
                }
                (Sighting::Unknown, None) | (Sighting::Absent, _) => {}
            }
        }
        for network in declared.of_type(ResourceType::Firewall).filter_map(|rule| rule.network()) {
            networks.entry(&network).has_declared_rules = true;
        }
        networks
    }

    fn entry(&mut self, network: &str) -> &mut Network<'a> {
        self.0.entry(network.to_owned()).or_default()
    }

    pub(crate) fn get(&self, network: &str) -> Option<&Network<'a>> {
        self.0.get(network)
    }
}

impl<'a> Network<'a> {
    fn add_declared(&mut self, name: &'a ResourceName, cluster: &'a LiveCluster) {
        self.any_declared.get_or_insert(name);
        for target in node_groups(cluster).into_iter().flat_map(|group| group.targets) {
            self.declared_by_target.entry(target).or_insert(name);
        }
    }

    pub(crate) fn has_live_clusters(&self) -> bool {
        !self.hashes.is_empty()
    }

    pub(crate) fn has_live_cluster(&self, hash: &str) -> bool {
        self.hashes.contains(hash)
    }

    /// A declared cluster whose nodes are among the rule's targets.
    pub(crate) fn declared_cluster_reached_by(&self, rule: &Rule<'_>) -> Option<&'a ResourceName> {
        if rule.targets_everything() {
            return self.any_declared;
        }
        let declared: &HashMap<Target<'_>, &'a ResourceName> = &self.declared_by_target;
        Target::all_of(rule).find_map(|target| declared.get(&target).copied())
    }
}
