//! The drifts that change which rules pick a cluster's nodes: a tag, an account or a new pool.

use compact_str::CompactString;
use itertools::Itertools;

use super::effect::Effect;
use super::effects::Effects;
use super::nodes::{TargetKeys, automatic_nodes, bare_node, nodes_of_pool};
use crate::catalog::Attribute;
use crate::diff::drift::{Changed, Detail, Drift, Unmanaged};
use crate::firewall::{Edit, Instance};
use crate::model::ResourceName;
use crate::projection::LiveCluster;

struct NodeEdit<'a> {
    cluster: ResourceName,
    network: &'a CompactString,
    edit: Edit<Instance>,
}

impl<'a> Effects<'_, 'a> {
    pub(super) fn of_nodes(&self, drift: &Drift<'_>) -> Option<Effect> {
        let NodeEdit { cluster, network, edit } = self.node_edit(drift)?;
        let firewall = self.networks.firewalls.get(network)?;
        let mut effect = Effect::default();
        self.add(&mut effect, firewall, self.worlds(firewall).opening_of_nodes(&cluster, &edit));
        Some(effect)
    }

    /// The network of another project whose firewall it takes to weigh this drift.
    pub(crate) fn host_network(&self, drift: &Drift<'_>) -> Option<CompactString> {
        let network = self.node_edit(drift)?.network;
        self.networks.tenants(network).is_none().then(|| network.clone())
    }

    fn node_edit(&self, drift: &Drift<'_>) -> Option<NodeEdit<'a>> {
        let name = &drift.resource;
        let is_new_pool =
            matches!(drift.detail, Detail::Unmanaged(Unmanaged::NewPool | Unmanaged::MirroredPool));
        let keys = drift.attribute().and_then(TargetKeys::with);
        if keys.is_none() && !is_new_pool {
            return None;
        }
        let cluster_name = name.cluster_of_pool().unwrap_or_else(|| name.clone());
        let cluster = self.input.live.live_cluster(&cluster_name)?;
        let nodes =
            match cluster.pools.iter().find(|it| *name != cluster_name && it.name == name.leaf()) {
                Some(pool) => nodes_of_pool(cluster, pool).instance,
                None if cluster.makes_nodes_itself() => automatic_nodes(cluster).instance,
                None => return None,
            };
        let edit = match (&drift.detail, keys) {
            (Detail::Changed(changed), Some(keys)) => retargeting(nodes, keys, changed),
            _ => {
                let mut declared = self.declared_nodes(&cluster_name, cluster);
                let first = declared.pop().unwrap_or_else(|| bare_node(cluster));
                Edit::whole(first, nodes).accepting(declared)
            }
        };
        Some(NodeEdit { cluster: cluster_name, network: &cluster.network, edit })
    }

    /// The kinds of node that the cluster is declared to have. What reaches one is nothing new.
    fn declared_nodes(&self, name: &ResourceName, cluster: &LiveCluster) -> Vec<Instance> {
        let is_declared = |pool: &str| {
            let pool = ResourceName::node_pool(name, pool).ok();
            let owner = pool.and_then(|pool| self.input.declared.owner(&pool));
            owner.is_some_and(|it| !it.is_inline_pool() || it.is_written_in_code())
        };
        let pools = cluster.pools.iter().filter(|pool| is_declared(&pool.name));
        let automatic = cluster.makes_nodes_itself().then(|| automatic_nodes(cluster));
        let groups = pools.map(|pool| nodes_of_pool(cluster, pool)).chain(automatic);
        groups.map(|group| group.instance).unique().collect()
    }
}

fn retargeting(live: Instance, keys: TargetKeys, changed: &Changed<'_>) -> Edit<Instance> {
    let reverted = |instance: &Instance, attribute: &Attribute| {
        keys.reverted(instance, attribute, &changed.declared, &changed.live)
    };
    let own = changed.change.attribute;
    let other = if own == keys.tags { keys.account } else { keys.tags };
    let with_it_alone = reverted(&live, other);
    Edit::part(reverted(&with_it_alone, own), with_it_alone, reverted(&live, own), live)
}
