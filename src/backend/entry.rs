//! One state that a source was found to hold.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::error::BackendError;
use super::lock::Lock;

/// A state as it was when its source was listed.
#[derive(Clone, Debug)]
pub(crate) struct StateEntry {
    /// The name that people see: a URL without credentials or query, or a path as they wrote it.
    pub url: String,
    /// A key that is the same however the state is reached, be it by two sources or by a link.
    pub identity: String,
    pub workspace: String,
    /// The state's folder relative to the source, or `.`.
    pub path: String,
    pub revision: Revision,
    /// The lock that the listing saw. Failing to read one lock does not cost the whole listing.
    pub lock: Result<Option<Lock>, BackendError>,
    pub remote: Option<RemoteWorkspace>,
    pub(super) handle: Arc<dyn StateHandle>,
}

impl StateEntry {
    /// Marks the entry as the state of one of a root's own workspaces.
    pub(super) fn of_workspace(self, workspace: &str) -> Self {
        Self { workspace: workspace.to_owned(), path: ".".to_owned(), ..self }
    }
}

/// A workspace of HCP Terraform, as the server describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RemoteWorkspace {
    pub name: String,
    /// Whether the server is known to hold only the state, and to run nothing.
    pub runs_locally: bool,
}

/// A version of a state. Equal revisions of one state have equal content.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Revision(String);

impl Revision {
    pub(crate) fn new(version: impl Into<String>) -> Self {
        Self(version.into())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// A state's revision and lock at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StateStatus {
    pub revision: Revision,
    pub lock: Option<Lock>,
}

/// The way back to one listed state. Each backend has its own.
#[async_trait]
pub(super) trait StateHandle: Send + Sync {
    /// Reads the content, which must still be at the revision `listed`.
    async fn read(&self, listed: &Revision, max_bytes: usize) -> Result<Bytes, BackendError>;

    async fn status(&self) -> Result<StateStatus, BackendError>;
}

/// A handle shows nothing of itself, because it can hold a password or a signed URL.
impl fmt::Debug for dyn StateHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

#[cfg(test)]
mod in_memory {
    use super::*;
    use crate::model::backend::DEFAULT_WORKSPACE;

    struct InMemoryState {
        revision: Revision,
        content: Bytes,
    }

    impl StateEntry {
        /// Makes an unlocked entry of the default workspace, which is read and rechecked with no
        /// I/O.
        pub(crate) fn in_memory(url: &str, revision: Revision, content: impl Into<Bytes>) -> Self {
            Self {
                url: url.to_owned(),
                identity: url.to_owned(),
                workspace: DEFAULT_WORKSPACE.to_owned(),
                path: ".".to_owned(),
                revision: revision.clone(),
                lock: Ok(None),
                remote: None,
                handle: Arc::new(InMemoryState { revision, content: content.into() }),
            }
        }
    }

    #[async_trait]
    impl StateHandle for InMemoryState {
        async fn read(&self, _: &Revision, _: usize) -> Result<Bytes, BackendError> {
            Ok(self.content.clone())
        }

        async fn status(&self) -> Result<StateStatus, BackendError> {
            Ok(StateStatus { revision: self.revision.clone(), lock: None })
        }
    }
}
