//! Runs work on code that may turn out to need remote modules.

use std::sync::Arc;
use std::time::Duration;

use super::limits::{SLOW_CALL, Workers, within};
use crate::repository::ModuleCache;
use crate::terraform::code::ModuleRequest;

/// How long the daemon waits for the modules of code that it has never loaded. Without them its
/// first report would be judged from the state alone.
const FIRST_FETCH: Duration = Duration::from_secs(60);
/// Each round fetches one more level of modules. The loader refuses deeper nesting than this.
const MAX_ROUNDS: usize = 64;

#[derive(Clone)]
pub(super) struct ModuleFetcher {
    pub cache: Arc<ModuleCache>,
    pub workers: Workers,
    /// A single scan has to wait for everything anyway, so only a daemon gives up on slow fetches.
    pub is_daemon: bool,
}

impl ModuleFetcher {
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
            if lacking.is_empty() || rounds > MAX_ROUNDS {
                return result;
            }
            let cache = self.cache.clone();
            if within(patience, async move { cache.fetch(&lacking).await }).await.is_none() {
                return result;
            }
        }
    }
}
