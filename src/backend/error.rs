//! Why a source could not be listed or a state read.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::google::ApiError;
use crate::http::{ErrorClass, RequestError};

const SPLIT_THE_STATE: &str = "check that this is a state, and split it if so";

/// A cause, which `Display` shows, and its fix. The caller knows which state it asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct BackendError {
    cause: String,
    fix: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Failed,
    Gone,
    NoState,
}

impl BackendError {
    pub(crate) fn new(cause: impl fmt::Display, fix: impl Into<String>) -> Self {
        Self { cause: cause.to_string(), fix: fix.into(), kind: Kind::Failed }
    }

    pub(crate) fn gone() -> Self {
        let cause = "the state was replaced or deleted while it was being read";
        Self { kind: Kind::Gone, ..Self::new(cause, "try again") }
    }

    pub(crate) fn no_state(source: impl fmt::Display, fix: &str) -> Self {
        Self { kind: Kind::NoState, ..Self::new(format!("{source} holds no state"), fix) }
    }

    pub(super) fn too_large(max_bytes: usize) -> Self {
        Self::new(RequestError::too_large(max_bytes), SPLIT_THE_STATE)
    }

    pub(super) fn of_file(path: &Path, error: &io::Error) -> Self {
        let fix = match error.kind() {
            _ if is_missing(error) => "check the path; for a remote backend, give its URL",
            ErrorKind::PermissionDenied => "let the user that runs gke-drift read it",
            _ => "check the file and its disk",
        };
        Self::new(format!("cannot read {}: {error}", path.display()), fix)
    }

    /// Describes a failed request. `access_fix` says how to give this backend its credentials.
    pub(super) fn of_request(error: &RequestError, access_fix: &str) -> Self {
        if let Some(fix) = &error.fix {
            return Self::new(error, fix);
        }
        let fix = match error.class {
            ErrorClass::TooLarge => SPLIT_THE_STATE,
            ErrorClass::Throttled => "scan less often",
            ErrorClass::Unavailable => {
                "try again; if it lasts, check the address, the network and HTTPS_PROXY"
            }
            ErrorClass::BadReply => {
                "check the address, and that no proxy or login page answers in its place"
            }
            ErrorClass::NotFound => &format!("check the name, or {access_fix}"),
            _ => access_fix,
        };
        Self::new(error, fix)
    }

    /// Says that this error was met on a state's lock, and not on the state itself.
    pub(super) fn on_lock(self) -> Self {
        Self::new(format!("cannot read the state's lock: {}", self.cause), self.fix)
    }

    /// Whether the state is no longer what was listed. If so, list its source again.
    pub(crate) fn is_gone(&self) -> bool {
        self.kind == Kind::Gone
    }

    /// Whether the source answered, and holds no state, as before a root's first apply.
    pub(crate) fn is_no_state(&self) -> bool {
        self.kind == Kind::NoState
    }

    pub(crate) fn fix(&self) -> &str {
        &self.fix
    }
}

impl From<ApiError> for BackendError {
    fn from(error: ApiError) -> Self {
        Self::new(&error, error.fix())
    }
}

pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
