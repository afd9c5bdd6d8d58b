//! Which node pools should exist, and whether each is as declared.
//!
//! A cluster's `node_pool` list in state is no declaration in itself: it mirrors every pool that was live at the last
//! refresh, whoever made it. It counts as one only where nothing says that the pools are managed another way.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Verdict;
use super::observation::{Service, Sighting};
use super::sheet::Sheet;
use crate::model::{Finding, Kind, ResourceName, ResourceType, Severity, Standing};
use crate::projection::{LiveCluster, LivePool};
use crate::resolve::{Claim, Declaration, Declared, Ownership};

const DEFAULT_POOL: &str = "default-pool";
const NODE_COUNT: &str = "node_count";

struct Pools<'a> {
    declared: &'a Declared,
    /// The clusters that have a pool in a resource of its own.
    with_standalone: HashSet<&'a str>,
}

pub(super) fn judge(sheet: &mut Sheet<'_>) {
    let (declared, live) = (sheet.evidence.declared, sheet.evidence.live);
    let standalone =
        declared.of_type(ResourceType::NodePool).filter(|(_, it)| !it.first().is_inline_pool());
    let pools = Pools {
        declared,
        with_standalone: standalone.filter_map(|(name, _)| name.parent()).collect(),
    };

    for (cluster_name, cluster) in live.clusters.iter().flat_map(|listed| &listed.items) {
        for pool in &cluster.pools {
            if let Ok(name) = ResourceName::node_pool(cluster_name, &pool.name) {
                pools.judge_live(sheet, cluster_name, cluster, &name, pool);
            }
        }
    }
    for (name, ownership) in declared.of_type(ResourceType::NodePool) {
        if let Ownership::Owned(owners) = ownership {
            sheet.conflict(owners);
        }
        match (live.pool(name), ownership) {
            (Sighting::Live(_), _) => {}
            (Sighting::Absent, Ownership::Owned(owners)) => pools.judge_absent(sheet, &owners[0]),
            _ => sheet.list(name, Standing::Unknown, Some(ownership.first())),
        }
    }
    quieten_echoes(&mut sheet.judgement.verdicts);
}

/// GKE passes these changes to a cluster on to its pools. One change is one ticket, so the pools' findings are info.
fn quieten_echoes(verdicts: &mut [Verdict]) {
    const PASSED_ON: [(&str, &str); 2] = [
        ("node_locations", "node_locations"),
        ("private_cluster_config.enable_private_nodes", "network_config.enable_private_nodes"),
    ];
    let tickets = verdicts.iter().map(|verdict| &verdict.finding).filter(|finding| {
        finding.resource.resource_type() == ResourceType::Cluster
            && finding.severity > Severity::Info
            && finding.ignored_because.is_none()
    });
    let passed_on: HashMap<_, _> = tickets
        .filter_map(|finding| {
            let (_, on_pool) = PASSED_ON
                .iter()
                .find(|(on_cluster, _)| finding.attribute.as_deref() == Some(on_cluster))?;
            Some((
                (finding.resource.clone(), *on_pool),
                (finding.gained.clone(), finding.lost.clone()),
            ))
        })
        .collect();
    for Verdict { finding, if_witnessed } in verdicts.iter_mut().filter(|_| !passed_on.is_empty()) {
        let path = PASSED_ON
            .iter()
            .map(|(_, on_pool)| *on_pool)
            .find(|path| finding.attribute.as_deref() == Some(path));
        let change =
            finding.resource.cluster_of_pool().zip(path).and_then(|key| passed_on.get(&key));
        if change.is_some_and(|(gained, lost)| (gained, lost) == (&finding.gained, &finding.lost)) {
            (finding.severity, *if_witnessed) = (Severity::Info, Severity::Info);
            finding.summary.push_str(", following its cluster");
        }
    }
}

impl Pools<'_> {
    fn cluster_owner(&self, cluster: &ResourceName) -> Option<&Declaration> {
        self.declared.resources.get(cluster).map(|ownership| &**ownership.first())
    }

    /// Whether an inline pool is only what a refresh happened to see.
    fn is_mirror(&self, pool: &Declaration, cluster: &ResourceName) -> bool {
        let facts = self.cluster_owner(cluster).and_then(|owner| owner.cluster.as_ref());
        let removes_default = facts.is_some_and(|facts| facts.removes_default_pool);
        let is_written = pool.code.as_ref().is_some_and(|code| code.is_written);
        pool.is_inline_pool()
            && !is_written
            && (removes_default || self.with_standalone.contains(cluster.as_str()))
    }

    /// Whether it is the pool that a cluster is born with, and that Terraform was not told to remove.
    fn is_kept_default(&self, name: &ResourceName, cluster: &ResourceName) -> bool {
        let facts = self.cluster_owner(cluster).and_then(|owner| owner.cluster.as_ref());
        name.leaf() == DEFAULT_POOL && facts.is_some_and(|facts| !facts.removes_default_pool)
    }

    fn judge_live(
        &self,
        sheet: &mut Sheet<'_>,
        cluster_name: &ResourceName,
        cluster: &LiveCluster,
        name: &ResourceName,
        pool: &LivePool,
    ) {
        let ownership = self.declared.resources.get(name);
        let owner = ownership.map(|ownership| &**ownership.first());
        if (cluster.autopilot || pool.autoprovisioned)
            && owner.is_none_or(Declaration::is_inline_pool)
        {
            return sheet.list(name, Standing::GkeManaged, None);
        }
        match ownership {
            None => self.judge_undeclared(sheet, cluster_name, name, pool),
            Some(Ownership::Owned(owners)) if self.is_mirror(&owners[0], cluster_name) => {
                // Its real owner may be in the state that is unread, and this copy long out of date.
                if self.declared.may_be_incomplete {
                    return sheet.list(name, Standing::Unknown, owner);
                }
                if !self.is_kept_default(name, cluster_name) {
                    let draft = sheet.draft(name, Kind::Unmanaged, None, owner);
                    let summary = format!(
                        "node pool {} is in its cluster's state, but no resource owns it",
                        name.short()
                    );
                    let finding =
                        Finding { severity: Severity::Info, summary, declared_by: None, ..draft };
                    sheet.add_watched(finding, Severity::Warning);
                }
                compare(sheet, name, owners, pool);
            }
            Some(Ownership::Owned(owners)) if owners[0].claim != Claim::Deposed => {
                compare(sheet, name, owners, pool)
            }
            Some(_) => sheet.list(name, Standing::Unknown, owner),
        }
    }

    fn judge_undeclared(
        &self,
        sheet: &mut Sheet<'_>,
        cluster: &ResourceName,
        name: &ResourceName,
        pool: &LivePool,
    ) {
        let owner = self.cluster_owner(cluster);
        let records_pools = |owner: &Declaration| {
            owner.claim == Claim::Current
                && owner.cluster.as_ref().is_some_and(|facts| !facts.skips_pools)
        };
        if self.is_kept_default(name, cluster) && !owner.is_some_and(records_pools) {
            return sheet.list(name, Standing::Unknown, owner);
        }
        let Some(mut finding) = sheet.draft_unmanaged(name) else { return };
        let has_standalone = self.with_standalone.contains(cluster.as_str());
        if owner.is_some_and(|owner| {
            records_pools(owner) || (owner.claim == Claim::Current && has_standalone)
        }) {
            finding.witnessed = true;
            sheet.add_watched(finding, Severity::Warning);
        } else if has_standalone || owner.is_some() {
            sheet.add(finding);
        }
        // Otherwise the finding on its cluster says it all.
        sheet.compare(name, &[], &pool.attributes);
    }

    fn judge_absent(&self, sheet: &mut Sheet<'_>, pool: &Declaration) {
        let Some(cluster_name) = pool.name.cluster_of_pool() else { return };
        let cluster = match Sighting::of(&sheet.evidence.live.clusters, &cluster_name) {
            Sighting::Live(cluster) => Some(cluster),
            _ => None,
        };
        // State does not record that a pool was auto-provisioned, so the name has to tell.
        let was_gkes = cluster.is_some_and(|cluster| cluster.autopilot)
            || pool.name.leaf().starts_with("nap-");
        if pool.is_inline_pool() && was_gkes {
            return;
        }
        if cluster.is_none() && self.cluster_owner(&cluster_name).is_some() {
            // The finding on its cluster says it all.
            sheet.list(&pool.name, Standing::Missing, Some(pool));
        } else if self.is_mirror(pool, &cluster_name) {
            let draft = sheet.draft(&pool.name, Kind::Missing, None, Some(pool));
            let summary = format!(
                "node pool {} is gone; only its cluster's state still lists it",
                pool.name.short()
            );
            sheet.add(Finding { severity: Severity::Info, summary, ..draft });
        } else {
            sheet.missing(pool);
        }
    }
}

fn compare(
    sheet: &mut Sheet<'_>,
    name: &ResourceName,
    owners: &[Arc<Declaration>],
    pool: &LivePool,
) {
    sheet.list(name, Standing::Managed, owners.first().map(Arc::as_ref));
    match sheet.evidence.live.pool_sizes.get(name) {
        Some(Ok(size)) => {
            let mut sized = pool.clone();
            sized.set_node_count(*size);
            return sheet.compare(name, owners, &sized.attributes);
        }
        Some(Err(unread)) => {
            sheet.gap(
                Service::Compute,
                format!("projects/{} node pool sizes", name.scope_label()),
                unread,
            );
            sheet.leave_undecided(name, Kind::Changed, Some(NODE_COUNT));
        }
        // Its size is not read while GKE works on it, since an upgrade can double its instance groups.
        None if !pool.autoscaled && !pool.is_steady() => {
            sheet.leave_undecided(name, Kind::Changed, Some(NODE_COUNT))
        }
        None => {}
    }
    sheet.compare(name, owners, &pool.attributes);
}
