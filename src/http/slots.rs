//! Shares out the requests in flight so that no project can hold up the others.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::limits::Limits;

/// The permits to send a request. A slot is held for one attempt, never while backing off.
///
/// One group (a project, a bucket or a host) may hold an eighth of the slots. An attempt that turns
/// out slow moves to a second, larger pool and frees its slot.
pub(super) struct Slots {
    quick: Semaphore,
    slow: Semaphore,
    slow_after: Duration,
    slots_per_group: usize,
    shares: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl Slots {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            quick: Semaphore::new(limits.in_flight),
            slow: Semaphore::new(limits.slow_in_flight),
            slow_after: limits.slow_after,
            slots_per_group: limits.in_flight.div_ceil(8),
            shares: Mutex::default(),
        }
    }

    /// Starts `work` once there is room for it.
    pub(super) async fn run<T>(&self, group: &str, work: impl Future<Output = T>) -> T {
        let share = self.share_of(group);
        // The semaphores are never closed, so each result holds a permit.
        let _share = share.acquire().await;
        let quick = self.quick.acquire().await;
        let mut work = pin!(work);
        let turned_slow = async {
            tokio::time::sleep(self.slow_after).await;
            self.slow.acquire().await
        };
        tokio::select! {
            done = &mut work => done,
            _slow = turned_slow => {
                drop(quick);
                work.await
            }
        }
    }

    fn share_of(&self, group: &str) -> Arc<Semaphore> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        let share = shares.entry(group.to_owned());
        Arc::clone(share.or_insert_with(|| Arc::new(Semaphore::new(self.slots_per_group))))
    }
}
