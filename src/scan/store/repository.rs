//! What is known of one repository: its last fetch, and the roots that it holds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::polled::Polled;
use crate::lifecycle::Now;
use crate::repository::{Repository, Survey};
use crate::scan::job::StackId;
use crate::scan::read::Surveyed;

pub(super) struct WatchedRepository {
    pub repository: Arc<Repository>,
    pub fetch: Polled<()>,
    /// The roots of the last checkout that could be searched.
    pub survey: Option<Arc<Survey>>,
    /// When the latest fetch that was taken in began.
    fetched_at: Option<Instant>,
    /// Each root's stack, by the root's ID.
    pub stacks: BTreeMap<Arc<str>, StackId>,
    /// The states in the buckets that the roots use, whoever they belong to.
    pub bucket_states: Vec<Arc<str>>,
}

impl WatchedRepository {
    pub(super) fn new(repository: Arc<Repository>, now: &Now) -> Self {
        Self {
            repository,
            fetch: Polled::new(now.instant),
            survey: None,
            fetched_at: None,
            stacks: BTreeMap::new(),
            bucket_states: Vec::new(),
        }
    }

    /// Takes in a fetch, and gives its survey if that is a new one. Several jobs bring fetches, so
    /// one may arrive twice, or after a later one.
    pub(super) fn on_fetched(&mut self, surveyed: Surveyed, now: &Now) -> Option<Arc<Survey>> {
        if self.fetched_at.is_some_and(|at| at >= surveyed.began) {
            return None;
        }
        self.fetched_at = Some(surveyed.began);
        self.fetch.update(surveyed.gap.map_or(Ok(()), Err), surveyed.began, now);
        let survey = surveyed.survey?;
        let earlier = self.survey.replace(survey.clone());
        earlier.is_none_or(|earlier| !Arc::ptr_eq(&earlier, &survey)).then_some(survey)
    }
}
