//! Why a repository or a module could not be fetched.

use std::path::Path;
use std::{fmt, io};

/// A cause, which `Display` shows, and its fix. Neither holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct FetchError {
    cause: String,
    fix: String,
    is_past_limit: bool,
}

impl FetchError {
    pub(super) fn new(cause: impl fmt::Display, fix: impl Into<String>) -> Self {
        Self { cause: cause.to_string(), fix: fix.into(), is_past_limit: false }
    }

    pub(super) fn past_limit(cause: impl fmt::Display) -> Self {
        let fix = "keep a copy of it yourself, and name that folder in the configuration";
        Self { is_past_limit: true, ..Self::new(cause, fix) }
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

    /// Whether the same download would only be refused again.
    pub(super) fn is_past_limit(&self) -> bool {
        self.is_past_limit
    }

    pub(crate) fn fix(&self) -> &str {
        &self.fix
    }
}
