//! Lists and downloads states, a limited number at a time.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::limits::{ConcurrencyLimit, Workers};
use crate::backend::{BackendError, Backends, StateEntry, StateSource, StateStatus};

const DOWNLOADS_AT_ONCE: usize = 32;

/// The calls that a scan makes to wherever states live. They form a trait, so that tests need no
/// sockets.
#[async_trait]
pub(crate) trait StateStorage: Send + Sync {
    async fn list(&self, source: &StateSource) -> Result<Vec<StateEntry>, BackendError>;
    async fn read(&self, entry: &StateEntry) -> Result<Bytes, BackendError>;
    async fn recheck(&self, entry: &StateEntry) -> Result<StateStatus, BackendError>;
}

#[async_trait]
impl StateStorage for Backends {
    async fn list(&self, source: &StateSource) -> Result<Vec<StateEntry>, BackendError> {
        self.list(source).await
    }

    async fn read(&self, entry: &StateEntry) -> Result<Bytes, BackendError> {
        self.read(entry).await
    }

    async fn recheck(&self, entry: &StateEntry) -> Result<StateStatus, BackendError> {
        self.recheck(entry).await
    }
}

pub(super) struct Downloader {
    pub storage: Arc<dyn StateStorage>,
    workers: Workers,
    downloads: ConcurrencyLimit,
    files: ConcurrencyLimit,
}

impl Downloader {
    pub(super) fn new(storage: Arc<dyn StateStorage>, workers: Workers) -> Self {
        Self {
            downloads: ConcurrencyLimit::new(DOWNLOADS_AT_ONCE),
            // A file is read in no time, and would only wait in memory for a core.
            files: ConcurrencyLimit::new(workers.count + 1),
            storage,
            workers,
        }
    }

    /// Downloads one of the source's states, and has a worker parse it.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        source: Option<&StateSource>,
        entry: &StateEntry,
        parse: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> Result<T, BackendError> {
        let is_remote = source.is_some_and(StateSource::is_remote);
        let limit = if is_remote { &self.downloads } else { &self.files };
        // The turn is held while the state waits for a core, since its bytes are in memory.
        let (bytes, _turn) = limit.run(self.storage.read(entry)).await;
        let bytes = bytes?;
        Ok(self.workers.run(move || parse(&bytes)).await)
    }
}
