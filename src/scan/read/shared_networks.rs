//! Which networks carry a cluster of another project than their own, across the whole fleet.
//!
//! A rule of GKE's whose cluster is not to be seen is a leftover only on a network that is not
//! shared. Each scan notes its own project's part, so the answer seldom costs a call.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::limits::Workers;
use super::lists::Lists;
use crate::diff::List;
use crate::http::SingleFlight;
use crate::model::{ProjectId, ResourceType};
use crate::resolve::Collection;

const PROJECTS_AT_ONCE: usize = 32;

/// The networks of other projects that one project's clusters are on.
pub(super) type BorrowedNetworks = Arc<[String]>;

pub(super) fn borrowed_networks(clusters: &List) -> BorrowedNetworks {
    let borrowing =
        clusters.clusters().filter(|(name, it)| it.network.split('/').nth(1) != name.project());
    borrowing.map(|(_, cluster)| cluster.network.to_string()).collect()
}

#[derive(Default)]
pub(super) struct SharedNetworks {
    by_project: Mutex<HashMap<ProjectId, (Instant, BorrowedNetworks)>>,
    refreshed: SingleFlight<()>,
}

impl SharedNetworks {
    pub(super) fn note(&self, project: &ProjectId, networks: BorrowedNetworks) {
        self.by_project().insert(project.clone(), (Instant::now(), networks));
    }

    /// Lists the clusters of each project that has not been noted since `since`.
    pub(super) async fn refresh(
        &self,
        projects: &[ProjectId],
        since: Instant,
        lists: &Lists,
        workers: &Workers,
    ) {
        let refresh_one = async |project: &ProjectId| {
            if self.by_project().get(project).is_some_and(|(at, _)| *at >= since) {
                return;
            }
            let collection = Collection::in_project(ResourceType::Cluster, project);
            let fetched = lists.fetch(&collection, since).await;
            lists.release(&collection);
            match fetched {
                Ok(reply) => {
                    self.note(project, workers.run(move || borrowed_networks(&reply.list())).await);
                }
                // A project that cannot be listed counts as one that is not scanned.
                Err(_) => {
                    self.by_project().entry(project.clone()).or_insert((since, Arc::default()));
                }
            }
        };
        let all = stream::iter(projects).for_each_concurrent(PROJECTS_AT_ONCE, refresh_one);
        self.refreshed.since(since, all).await;
    }

    /// The shared networks, by what was last known of each project. `None` while one of them has
    /// never answered.
    pub(super) fn known(&self, projects: &[ProjectId]) -> Option<HashSet<String>> {
        let by_project = self.by_project();
        let mut shared = HashSet::new();
        for project in projects {
            shared.extend(by_project.get(project)?.1.iter().cloned());
        }
        Some(shared)
    }

    fn by_project(&self) -> MutexGuard<'_, HashMap<ProjectId, (Instant, BorrowedNetworks)>> {
        self.by_project.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
