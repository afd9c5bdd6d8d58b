//! A cached value that many jobs want to be recent, and that only one of them fetches at a time.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use tokio::sync::Mutex;
use tokio::time::Instant;

pub(crate) struct SingleFlight<T> {
    /// The value, and when its fetch began.
    latest: ArcSwapOption<(Instant, T)>,
    fetching: Mutex<()>,
}

impl<T> Default for SingleFlight<T> {
    fn default() -> Self {
        Self { latest: ArcSwapOption::empty(), fetching: Mutex::new(()) }
    }
}

impl<T: Clone> SingleFlight<T> {
    pub(crate) fn latest(&self) -> Option<T> {
        self.latest.load().as_ref().map(|latest| latest.1.clone())
    }

    /// When the fetch of the cached value began.
    pub(crate) fn fetched_at(&self) -> Option<Instant> {
        self.latest.load().as_ref().map(|latest| latest.0)
    }

    /// A value whose fetch began no earlier than `since`. If the cached one is that recent, this
    /// does not wait for a fetch that is under way.
    pub(crate) async fn since(&self, since: Instant, fetch: impl Future<Output = T>) -> T {
        let recent = || {
            self.latest
                .load()
                .as_ref()
                .filter(|latest| latest.0 >= since)
                .map(|latest| latest.1.clone())
        };
        if let Some(value) = recent() {
            return value;
        }
        let _turn = self.fetching.lock().await;
        if let Some(value) = recent() {
            return value;
        }
        let began = Instant::now();
        let value = fetch.await;
        self.latest.store(Some(Arc::new((began, value.clone()))));
        value
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn callers_share_a_fetch_only_if_it_began_late_enough() {
        let cached = &SingleFlight::default();
        let fetches = &AtomicU32::new(0);
        let ask = |at: u64| async move {
            tokio::time::sleep(Duration::from_secs(at)).await;
            let fetch = async {
                tokio::time::sleep(Duration::from_secs(10)).await;
                fetches.fetch_add(1, Ordering::Relaxed) + 1
            };
            cached.since(Instant::now(), fetch).await
        };
        assert_eq!(tokio::join!(ask(0), ask(0), ask(3), ask(4)), (1, 1, 2, 2));
    }
}
