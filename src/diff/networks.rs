//! The clusters on each of a project's networks, whatever their own projects, and which nodes a rule reaches.

use std::collections::{HashMap, HashSet};

use compact_str::CompactString;

use super::Evidence;
use super::observation::Sighting;
use super::rule::Rule;
use crate::model::{ResourceName, ResourceType, Value};
use crate::projection::LiveCluster;

#[derive(Default)]
pub(super) struct Networks<'a>(HashMap<String, Network<'a>>);

/// Indexed, since one network can carry thousands of clusters and as many rules.
#[derive(Default)]
pub(super) struct Network<'a> {
    /// The hash of every live cluster, declared or not.
    hashes: HashSet<&'a str>,
    declared_by_hash: HashMap<&'a str, &'a ResourceName>,
    declared_by_tag: HashMap<&'a str, &'a ResourceName>,
    declared_by_account: HashMap<&'a str, &'a ResourceName>,
    any_declared: Option<&'a ResourceName>,
    pub has_declared_rules: bool,
    /// It carries a cluster of another project.
    pub is_shared: bool,
    /// A declared cluster on it could not be read, so it is not known which tags its nodes have.
    pub has_unread_cluster: bool,
}

/// Nodes that a rule reaches all together or not at all.
pub(super) struct NodeGroup<'a> {
    /// A pool's name, or nothing for the nodes of an Autopilot cluster.
    pub pool: Option<&'a str>,
    hash: &'a str,
    tags: [&'a [CompactString]; 2],
    account: &'a str,
}

/// What GKE puts into the names of a cluster's own rules and node tag.
pub(super) fn hash_of(cluster: &LiveCluster) -> &str {
    cluster.id.get(..8).unwrap_or_default()
}

/// The tag that GKE gives every node, and lists on no pool.
pub(super) fn node_tag(cluster: &LiveCluster) -> String {
    format!("gke-{}-{}-node", cluster.name, hash_of(cluster))
}

/// The hash in a tag that has the form of a node tag.
pub(super) fn hash_in_tag(tag: &str) -> Option<&str> {
    let (_, hash) = tag.strip_prefix("gke-")?.strip_suffix("-node")?.rsplit_once('-')?;
    (hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(hash)
}

/// A rule spells out Compute's default account, which a pool calls `default`.
fn account_key(account: &str) -> &str {
    if account.is_empty() || account.ends_with("-compute@developer.gserviceaccount.com") { "default" } else { account }
}

pub(super) fn node_groups(cluster: &LiveCluster) -> Vec<NodeGroup<'_>> {
    let (hash, automatic) = (hash_of(cluster), &cluster.auto_tags[..]);
    if cluster.autopilot {
        let account = account_key(&cluster.auto_service_account);
        return vec![NodeGroup { pool: None, hash, tags: [automatic, &[]], account }];
    }
    let groups = cluster.pools.iter().map(|pool| NodeGroup {
        pool: Some(&pool.name),
        hash,
        tags: [&pool.tags, if pool.autoprovisioned { automatic } else { &[] }],
        account: account_key(&pool.service_account),
    });
    groups.collect()
}

impl NodeGroup<'_> {
    pub(super) fn is_target_of(&self, rule: &Rule<'_>) -> bool {
        let has_tag = |tag: &str| {
            hash_in_tag(tag) == Some(self.hash) || self.tags.iter().any(|tags| tags.iter().any(|own| own == tag))
        };
        rule.targets_everything()
            || rule.target_tags.iter().map(Value::as_text).any(has_tag)
            || rule.target_accounts.iter().any(|account| account_key(account.as_text()) == self.account)
    }
}

impl<'a> Networks<'a> {
    pub(super) fn new(evidence: &Evidence<'a>) -> Self {
        let Evidence { declared, live, guests, .. } = *evidence;
        let mut networks = Self::default();
        let listings = guests.values().chain([&live.clusters]);
        for (name, cluster) in listings.flatten().flat_map(|listed| &listed.items) {
            let network = networks.entry(&cluster.network);
            network.hashes.insert(hash_of(cluster));
            network.is_shared |= name.project() != declared.project;
        }
        let own = declared.of_type(ResourceType::Cluster).map(|(_, ownership)| ownership.first());
        for owner in own.chain(&declared.guests) {
            match (evidence.cluster(&owner.name), owner.network()) {
                (Sighting::Live(cluster), _) => networks.entry(&cluster.network).add_declared(&owner.name, cluster),
                (Sighting::Unknown, Some(network)) => {
                    let network = networks.entry(&network);
                    network.has_unread_cluster = true;
                    network.any_declared.get_or_insert(&owner.name);
                }
                _ => {}
            }
        }
        for network in declared.of_type(ResourceType::Firewall).filter_map(|(_, ownership)| ownership.first().network())
        {
            networks.entry(&network).has_declared_rules = true;
        }
        networks
    }

    fn entry(&mut self, network: &str) -> &mut Network<'a> {
        self.0.entry(network.to_owned()).or_default()
    }

    pub(super) fn get(&self, network: &str) -> Option<&Network<'a>> {
        self.0.get(network)
    }
}

impl<'a> Network<'a> {
    fn add_declared(&mut self, name: &'a ResourceName, cluster: &'a LiveCluster) {
        self.any_declared.get_or_insert(name);
        self.declared_by_hash.insert(hash_of(cluster), name);
        for group in node_groups(cluster) {
            self.declared_by_account.entry(group.account).or_insert(name);
            for tag in group.tags.into_iter().flatten() {
                self.declared_by_tag.entry(tag).or_insert(name);
            }
        }
    }

    pub(super) fn has_live_clusters(&self) -> bool {
        !self.hashes.is_empty()
    }

    pub(super) fn has_live_cluster(&self, hash: &str) -> bool {
        self.hashes.contains(hash)
    }

    /// A declared cluster whose nodes are among the rule's targets.
    pub(super) fn declared_cluster_reached_by(&self, rule: &Rule<'_>) -> Option<&'a ResourceName> {
        if rule.targets_everything() {
            return self.any_declared;
        }
        let tagged = |tag: &Value| {
            let by_node_tag = || self.declared_by_hash.get(hash_in_tag(tag.as_text())?);
            self.declared_by_tag.get(tag.as_text()).or_else(by_node_tag)
        };
        let running_as = |account: &Value| self.declared_by_account.get(account_key(account.as_text()));
        rule.target_tags.iter().find_map(tagged).or_else(|| rule.target_accounts.iter().find_map(running_as)).copied()
    }
}

impl<'a> Evidence<'a> {
    /// A cluster of this project, or of one of its guests.
    pub(super) fn cluster(&self, name: &ResourceName) -> Sighting<'a, LiveCluster> {
        let own = (name.project() == self.declared.project).then_some(&self.live.clusters);
        own.or_else(|| self.guests.get(name.project())).map_or(Sighting::Unknown, |listing| Sighting::of(listing, name))
    }
}
