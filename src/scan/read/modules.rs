//! Runs work on code that may turn out to need remote modules.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use super::limits::{SLOW_CALL, Workers};
use crate::repository::ModuleCache;
use crate::terraform::code::ModuleRequest;

/// How long the daemon waits for the modules of code that it has never loaded. Without them the
/// root is judged from its state until the next poll, but while it waits no report is ready.
const FIRST_FETCH: Duration = Duration::from_secs(15);
/// Each round fetches one more level of modules. The loader refuses deeper nesting than this.
const MAX_ROUNDS: usize = 64;

#[derive(Clone)]
pub(super) struct ModuleFetcher {
    pub workers: Workers,
    cache: Arc<ModuleCache>,
    /// A single scan has to wait for everything anyway, so only a daemon gives up on slow fetches.
    is_daemon: bool,
    /// The fetches that have been given up on and are still under way. Nobody waits for one twice.
    overdue: Arc<Mutex<HashSet<ModuleRequest>>>,
}

impl ModuleFetcher {
    pub(super) fn new(cache: Arc<ModuleCache>, workers: Workers, is_daemon: bool) -> Self {
        Self { workers, cache, is_daemon, overdue: Arc::default() }
    }

    /// Runs the work, fetches the modules that it lacked, and runs it again until it lacks none. No
    /// worker is held during a fetch. A slow one goes on, and the next poll finds it done.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        is_first: bool,
        work: impl Fn() -> (T, Vec<ModuleRequest>) + Send + Sync + 'static,
    ) -> T {
        let patience = match (self.is_daemon, is_first) {
            (false, _) => Duration::MAX,
            (true, true) => FIRST_FETCH,
            (true, false) => SLOW_CALL,
        };
        let work = Arc::new(work);
        let mut rounds = 0;
        loop {
            let attempt = work.clone();
            let (result, lacking) = self.workers.run(move || attempt()).await;
            rounds += 1;
            if rounds > MAX_ROUNDS || !self.fetch(lacking, patience).await {
                return result;
            }
        }
    }

    /// Returns whether there was something to wait for, and all of that has come.
    async fn fetch(&self, mut requests: Vec<ModuleRequest>, patience: Duration) -> bool {
        requests.retain(|request| !self.overdue().contains(request));
        if requests.is_empty() {
            return false;
        }
        let fetcher = self.clone();
        let (done, in_time) = oneshot::channel();
        tokio::spawn(async move {
            let mut fetch = pin!(fetcher.cache.fetch(&requests));
            if timeout(patience, &mut fetch).await.is_ok() {
                _ = done.send(());
                return;
            }
            fetcher.overdue().extend(requests.iter().cloned());
            drop(done);
            fetch.await;
            fetcher.overdue().retain(|request| !requests.contains(request));
        });
        in_time.await.is_ok()
    }

    fn overdue(&self) -> MutexGuard<'_, HashSet<ModuleRequest>> {
        self.overdue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
