//! Shares out the requests in flight so that no project can hold up the others.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::settings::Limits;

/// A slot is held for one try, never while backing off. One scope (a project, a bucket, a host) may hold a quarter of
/// them, and a try that turns out slow moves to a second, larger pool and frees its slot.
pub(super) struct Slots {
    quick: Semaphore,
    slow: Semaphore,
    slow_after: Duration,
    share: usize,
    shares: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl Slots {
    pub fn new(limits: &Limits) -> Self {
        Self {
            quick: Semaphore::new(limits.in_flight),
            slow: Semaphore::new(limits.in_flight * 4),
            slow_after: limits.slow_after,
            share: limits.in_flight.div_ceil(4),
            shares: Mutex::default(),
        }
    }

    /// Starts `work` once there is room for it.
    pub async fn run<T>(&self, scope: &str, work: impl Future<Output = T>) -> T {
        let share = self.share_of(scope);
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

    fn share_of(&self, scope: &str) -> Arc<Semaphore> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(
            shares.entry(scope.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(self.share))),
        )
    }
}
