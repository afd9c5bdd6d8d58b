//! Lists and downloads states, a limited number at a time.

use std::ops::ControlFlow;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::limits::{ConcurrencyLimit, Workers};
use crate::backend::{
    BackendError, Backends, EncryptedState, Encryption, StateEntry, StateSource, StateStatus,
};
use crate::config::Environment;

const DOWNLOADS_AT_ONCE: usize = 32;

type Keys = Result<Encryption, BackendError>;

/// The calls that a scan makes to wherever states live. They form a trait, so that tests need no
/// sockets.
#[async_trait]
pub(crate) trait StateStorage: Send + Sync {
    async fn list(&self, source: &StateSource) -> Result<Vec<StateEntry>, BackendError>;
    async fn read(&self, entry: &StateEntry) -> Result<Bytes, BackendError>;
    async fn recheck(&self, entry: &StateEntry) -> Result<StateStatus, BackendError>;
    async fn decrypt(
        &self,
        state: EncryptedState,
        keys: &Encryption,
    ) -> Result<Bytes, BackendError>;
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

    async fn decrypt(
        &self,
        state: EncryptedState,
        keys: &Encryption,
    ) -> Result<Bytes, BackendError> {
        self.decrypt(state, keys).await
    }
}

pub(super) struct Downloader {
    pub storage: Arc<dyn StateStorage>,
    workers: Workers,
    environment: Arc<Environment>,
    downloads: ConcurrencyLimit,
    files: ConcurrencyLimit,
}

impl Downloader {
    pub(super) fn new(
        storage: Arc<dyn StateStorage>,
        workers: Workers,
        environment: &Environment,
    ) -> Self {
        Self {
            environment: Arc::new(environment.clone()),
            downloads: ConcurrencyLimit::new(DOWNLOADS_AT_ONCE),
            // A file is read in no time, and would only wait in memory for a core.
            files: ConcurrencyLimit::new(workers.count + 1),
            storage,
            workers,
        }
    }

    /// Downloads one of the source's states, and has a worker parse it. If the state is encrypted,
    /// `keys` is asked to add to those of the source.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        source: Option<&StateSource>,
        entry: &StateEntry,
        keys: impl FnOnce(Encryption, &Environment) -> Keys + Send + 'static,
        parse: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> Result<T, BackendError> {
        let is_remote = source.is_some_and(StateSource::is_remote);
        let limit = if is_remote { &self.downloads } else { &self.files };
        // The turn is held while the state waits for a core, since its bytes are in memory.
        let (bytes, _turn) = limit.run(self.storage.read(entry)).await;
        let bytes = bytes?;
        let parse_if_plain = move || match EncryptedState::parse(&bytes) {
            None => ControlFlow::Break(parse(&bytes)),
            Some(encrypted) => ControlFlow::Continue((encrypted, parse)),
        };
        let (encrypted, parse) = match self.workers.run(parse_if_plain).await {
            ControlFlow::Break(parsed) => return Ok(parsed),
            ControlFlow::Continue(rest) => rest,
        };
        let of_source = source.map(StateSource::encryption).cloned().unwrap_or_default();
        let environment = self.environment.clone();
        let keys = self.workers.run(move || keys(of_source, &environment)).await?;
        let plaintext = self.storage.decrypt(encrypted?, &keys).await?;
        Ok(self.workers.run(move || parse(&plaintext)).await)
    }
}
