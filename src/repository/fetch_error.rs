//! Why a repository or a module could not be fetched.

use std::path::Path;
use std::{fmt, io};

/// A cause, which `Display` shows, and its fix. Neither holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct FetchError {
    cause: String,
    fix: String,
}

impl FetchError {
    pub(super) fn new(cause: impl fmt::Display, fix: impl Into<String>) -> Self {
        Self { cause: cause.to_string(), fix: fix.into() }
    }

    pub(super) fn of_disk(path: &Path, error: &io::Error) -> Self {
        Self::new(
            format!("cannot use {}: {error}", path.display()),
            "give --data-dir a folder that can be written and has room",
        )
    }

    /// Says which step or part failed, before the cause.
    pub(super) fn within(self, context: impl fmt::Display) -> Self {
        Self { cause: format!("{context}: {}", self.cause), ..self }
    }

    /// Adds another way out to the fix.
    pub(super) fn or_else(self, fix: &str) -> Self {
        Self { fix: format!("{}; or {fix}", self.fix), ..self }
    }

    pub(crate) fn fix(&self) -> &str {
        &self.fix
    }
}
