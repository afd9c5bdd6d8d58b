//! Lists a project as soon as one state names it, so that the first scan's calls overlap the reading of the other states.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::context::Context;
use super::fleet::is_on_shard;
use crate::diff::Listing;
use crate::model::ProjectId;
use crate::projection::{LiveCluster, LiveFirewall};

pub(super) type BothLists = (Listing<LiveCluster>, Listing<LiveFirewall>);

/// Each project gets one. Its entry is emptied when a scan takes it.
#[derive(Default)]
pub(super) struct HeadStarts(Mutex<HashMap<ProjectId, Option<HeadStart>>>);

struct HeadStart {
    began: Instant,
    lists: JoinHandle<BothLists>,
}

impl Context {
    pub(super) fn give_head_start(self: &Arc<Self>, project: &ProjectId) {
        if !is_on_shard(project, self.config.shard) {
            return;
        }
        let mut given = self.head_starts.0.lock().unwrap_or_else(PoisonError::into_inner);
        given.entry(project.clone()).or_insert_with(|| {
            let (context, project, began) = (self.clone(), project.clone(), Instant::now());
            Some(HeadStart {
                began,
                lists: tokio::spawn(async move { context.list_both(&project, began).await }),
            })
        });
    }

    /// A head start counts only if it began after every state of the project was listed: live must not be older.
    pub(super) async fn both_lists(
        &self,
        project: &ProjectId,
        states_listed: Option<Instant>,
    ) -> BothLists {
        let taken = self
            .head_starts
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(project.clone(), None);
        if let Some(head_start) =
            taken.flatten().filter(|it| states_listed.is_none_or(|listed| it.began >= listed))
            && let Ok(lists) = head_start.lists.await
        {
            return lists;
        }
        self.list_both(project, Instant::now()).await
    }

    async fn list_both(&self, project: &str, since: Instant) -> BothLists {
        tokio::join!(self.clusters(project, since), self.firewalls(project))
    }
}
