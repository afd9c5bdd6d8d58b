//! Which node pools should exist, and who owns each.
//!
//! A cluster's `node_pool` list in the state mirrors every pool that was live at the last refresh,
//! whoever made it. An entry counts as a declaration only where nothing says that the cluster's
//! pools are managed another way.

use super::comparer::{Comparer, is_wanted};
use crate::diff::drift::{Detail, Unmanaged};
use crate::model::{ResourceName, Standing};
use crate::projection::{LiveCluster, LivePool};
use crate::resolve::{
    ClusterFacts, DEFAULT_POOL, Declaration, Fate, InstanceStatus, OrphanCause, Owners,
};

/// What Terraform has for the cluster around a pool.
struct Parent<'a> {
    owner: Option<&'a Declaration>,
    has_standalone_pools: bool,
}

impl<'a> Parent<'a> {
    fn new(comparer: &Comparer<'a>, cluster: &ResourceName) -> Self {
        Self {
            owner: comparer.input.declared.owner(cluster),
            has_standalone_pools: comparer.with_standalone_pools.contains(cluster.as_str()),
        }
    }

    fn facts(&self) -> Option<&'a ClusterFacts> {
        self.owner?.cluster.as_deref()
    }

    fn is_current(&self) -> bool {
        self.owner.is_some_and(|owner| owner.status == InstanceStatus::Current)
    }

    /// Whether the cluster's state lists all the pools that were live when it was written.
    fn records_pools(&self) -> bool {
        self.is_current() && self.facts().is_some_and(|facts| !facts.skips_pools)
    }

    /// Whether an inline pool is only what a refresh happened to see.
    fn only_mirrors(&self, pool: &Declaration) -> bool {
        let removes_default = self.facts().is_some_and(|facts| facts.removes_default_pool);
        pool.is_inline()
            && !pool.is_written_in_code()
            && pool.fate != Fate::Orphaned(OrphanCause::BlockDropped)
            && (removes_default || self.has_standalone_pools)
    }

    /// Whether the cluster was born with this pool, and Terraform was not told to remove it.
    fn keeps_as_default(&self, pool: &ResourceName) -> bool {
        pool.leaf() == DEFAULT_POOL && self.facts().is_some_and(|facts| !facts.removes_default_pool)
    }
}

/// Adds the live pools of one cluster.
pub(super) fn add_live<'a>(
    comparer: &mut Comparer<'a>,
    cluster_name: &ResourceName,
    cluster: &'a LiveCluster,
) {
    let parent = Parent::new(comparer, cluster_name);
    for pool in &cluster.pools {
        let Ok(name) = ResourceName::node_pool(cluster_name, &pool.name) else { continue };
        let owners = comparer.input.declared.resources.get(&name);
        let is_made_by_gke = cluster.autopilot || pool.autoprovisioned;
        if is_made_by_gke && owners.is_none_or(|owners| owners.first().is_inline()) {
            comparer.list(&name, Standing::GkeManaged, None);
            continue;
        }
        let Some(owners) = owners else {
            add_undeclared(comparer, &parent, &name, pool);
            continue;
        };
        if parent.only_mirrors(owners.first()) && !parent.keeps_as_default(&name) {
            comparer.add(&name, Some(owners), Detail::Unmanaged(Unmanaged::MirroredPool));
        } else {
            comparer.orphan(owners);
        }
        comparer.declared(&name, owners, &pool.attributes);
    }
}

fn add_undeclared<'a>(
    comparer: &mut Comparer<'a>,
    parent: &Parent<'_>,
    name: &ResourceName,
    pool: &'a LivePool,
) {
    let live = &pool.attributes;
    if parent.keeps_as_default(name) && !parent.records_pools() {
        // The cluster declares this pool, but its state has nothing to compare it with.
        let cluster = name.cluster_of_pool();
        let owners = cluster.and_then(|cluster| comparer.input.declared.resources.get(&cluster));
        comparer.list(name, Standing::Unknown, owners);
        comparer.attributes(name, None, live);
    } else if parent.records_pools() || (parent.is_current() && parent.has_standalone_pools) {
        comparer.unmanaged(name, Unmanaged::NewPool, live);
    } else if parent.owner.is_some() || parent.has_standalone_pools {
        comparer.unmanaged(name, Unmanaged::Plain, live);
    } else {
        // The whole cluster is unmanaged, and its finding covers its pools.
        comparer.list(name, Standing::Unmanaged, None);
        comparer.attributes(name, None, live);
    }
}

/// Adds a declared pool that is certainly not live.
pub(super) fn add_absent<'a>(comparer: &mut Comparer<'a>, owners: &'a Owners) {
    let pool = owners.first();
    let Some(cluster_name) = pool.name.cluster_of_pool() else { return };
    let parent = Parent::new(comparer, &cluster_name);
    let cluster = comparer.input.live.live_cluster(&cluster_name);
    // The state does not record that a pool was auto-provisioned, so its name has to tell.
    let was_made_by_gke =
        cluster.is_some_and(|cluster| cluster.autopilot) || pool.name.leaf().starts_with("nap-");
    if (pool.is_inline() && was_made_by_gke) || !is_wanted(owners) {
        return;
    }
    if cluster.is_none() && parent.owner.is_some() {
        // The whole cluster is missing, and its finding covers its pools.
        comparer.list(&pool.name, Standing::Missing, Some(owners));
    } else if parent.only_mirrors(pool) {
        comparer.add(&pool.name, Some(owners), Detail::MissingMirror);
    } else {
        comparer.missing(owners);
    }
}
