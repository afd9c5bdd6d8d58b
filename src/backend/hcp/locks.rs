//! Dates the locks of workspaces with local execution, for which the server gives no time.
//!
//! Without a date, a lock that was left behind would count as an apply for ever.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

/// When each workspace that is locked now was first seen to be.
#[derive(Default)]
pub(super) struct LocalLocks(Mutex<HashMap<String, Timestamp>>);

impl LocalLocks {
    pub(super) fn first_seen(&self, workspace: String) -> Timestamp {
        *self.times().entry(workspace).or_insert_with(Timestamp::now)
    }

    pub(super) fn release(&self, workspace: &str) {
        self.times().remove(workspace);
    }

    fn times(&self) -> MutexGuard<'_, HashMap<String, Timestamp>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
