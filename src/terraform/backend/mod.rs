//! Finds and reads states, wherever Terraform keeps them. It never writes and never takes a lock.

mod azure;
mod bucket;
mod entry;
mod error;
mod hcp;
mod http;
mod layout;
mod local;
mod object_store;
mod s3;
mod source;
mod stream;
mod web;

use std::sync::Arc;

use bytes::Bytes;

use self::entry::Handle;
pub use self::entry::{Lock, Operation, Revision, StateEntry, StateStatus};
pub use self::error::BackendError;
use self::source::Location;
pub use self::source::Source;
use crate::config::Environment;
use crate::google::Google;

/// Every backend. Keep one for the life of the process: it remembers what standard input held. Clones share that.
#[derive(Clone)]
pub struct Backends(Arc<Clients>);

struct Clients {
    max_bytes: usize,
    streams: stream::Streams,
    buckets: bucket::Buckets,
    http: http::Http,
    hcp: hcp::Hcp,
}

impl Backends {
    /// Does no I/O. A backend's settings are checked when it is first used, so those of an unused one do no harm.
    pub fn new(google: Google, environment: &Environment) -> Self {
        Self(Arc::new(Clients {
            max_bytes: google.limits().state_bytes,
            streams: stream::Streams::default(),
            buckets: bucket::Buckets::new(google.clone(), environment.clone()),
            http: http::Http::new(google.clone(), environment.clone()),
            hcp: hcp::Hcp::new(google, environment.clone()),
        }))
    }

    /// The states that a source holds now, sorted by URL. There is at least one.
    pub async fn list(&self, source: &Source) -> Result<Vec<StateEntry>, BackendError> {
        let mut entries = match source.location() {
            Location::Stdin => vec![stream::entry(source.to_string(), None)],
            Location::Local(pattern) => {
                let pattern = pattern.clone();
                blocking(move || pattern.list()).await?
            }
            Location::Bucket(location) => self.0.buckets.list(location).await?,
            Location::Http(url) => vec![self.0.http.list(url).await?],
            Location::Hcp(workspaces) => self.0.hcp.list(workspaces).await?,
        };
        if entries.is_empty() {
            return Err(BackendError::new(
                format!("{source} holds no state"),
                source.location().when_empty(),
            ));
        }
        entries.sort_by(|a, b| a.url.cmp(&b.url));
        Ok(entries)
    }

    /// The content at the entry's revision. If that has been replaced or deleted, [`BackendError::is_gone`].
    pub async fn read(&self, entry: &StateEntry) -> Result<Bytes, BackendError> {
        let (revision, max_bytes) = (&entry.revision, self.0.max_bytes);
        match &entry.handle {
            Handle::Stream(path) => self.0.streams.read(path.as_deref(), max_bytes).await,
            Handle::File(path) => {
                let (path, revision) = (path.clone(), revision.clone());
                blocking(move || local::read(&path, &revision, max_bytes)).await
            }
            Handle::Object(store, object) => store.read(object, max_bytes).await,
            Handle::Http(state) => self.0.http.read(state, revision).await,
            Handle::Hcp(workspace) => self.0.hcp.read(workspace).await,
        }
    }

    /// The present revision and lock of this one state. If it has been deleted, [`BackendError::is_gone`].
    pub async fn recheck(&self, entry: &StateEntry) -> Result<StateStatus, BackendError> {
        match &entry.handle {
            Handle::Stream(_) => Ok(StateStatus { revision: entry.revision.clone(), lock: None }),
            Handle::File(path) => {
                let path = path.clone();
                blocking(move || local::status(&path)).await
            }
            Handle::Object(store, object) => store.status(&object.name).await,
            Handle::Http(state) => self.0.http.status(state).await,
            Handle::Hcp(workspace) => self.0.hcp.status(workspace).await,
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, BackendError> + Send + 'static,
) -> Result<T, BackendError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| BackendError::new(error, "try again"))?
}
