//! Why a source could not be listed or a state read.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::google::{ApiError, ErrorClass, Failure, Hint, too_large};

const SPLIT_THE_STATE: &str = "check that this is a state, and split it if so";

/// Its `Display` is the cause. The caller knows which source or state it asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct BackendError {
    cause: String,
    fix: String,
    gone: bool,
}

impl BackendError {
    pub(super) fn new(cause: impl fmt::Display, fix: impl Into<String>) -> Self {
        Self { cause: cause.to_string(), fix: fix.into(), gone: false }
    }

    pub(super) fn gone() -> Self {
        Self {
            gone: true,
            ..Self::new("the state was replaced or deleted while it was being read", "try again")
        }
    }

    pub(super) fn too_large(max_bytes: usize) -> Self {
        Self::new(too_large(max_bytes), SPLIT_THE_STATE)
    }

    pub(super) fn of_file(path: &Path, error: &io::Error) -> Self {
        let fix = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => {
                "check the path; for a remote backend, give its URL"
            }
            ErrorKind::PermissionDenied => "let the user that runs gke-drift read it",
            _ => "check the file and its disk",
        };
        Self::new(format!("cannot read {}: {error}", path.display()), fix)
    }

    /// A failed request. `access` says how this backend is let in.
    pub(super) fn of_request(failure: &Failure, access: &str) -> Self {
        let fix = match (&failure.hint, failure.class) {
            (Some(Hint::Fix(fix)), _) => fix,
            (_, ErrorClass::TooLarge) => SPLIT_THE_STATE,
            (_, ErrorClass::Throttled) => "scan less often",
            (_, ErrorClass::Unavailable) => {
                "try again; if it lasts, check the address, the network and HTTPS_PROXY"
            }
            (_, ErrorClass::BadReply) => {
                "check the address, and that no proxy or login page answers in its place"
            }
            (_, ErrorClass::NotFound) => {
                return Self::new(failure, format!("check the name, or {access}"));
            }
            _ => access,
        };
        Self::new(failure, fix)
    }

    /// The state is no longer what was listed, so list its source again.
    pub fn is_gone(&self) -> bool {
        self.gone
    }

    pub fn fix(&self) -> &str {
        &self.fix
    }
}

impl From<ApiError> for BackendError {
    fn from(error: ApiError) -> Self {
        Self::new(&error, error.fix())
    }
}
