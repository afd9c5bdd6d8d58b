//! The Google accounts that code names, in a backend, a provider or a key provider.

use std::fmt;
use std::path::PathBuf;

use super::ProjectId;

/// Credentials, an account to impersonate, or both.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GoogleIdentity {
    pub impersonate: Option<String>,
    /// The accounts through which `impersonate` is reached, in order.
    pub delegates: Vec<String>,
    /// `None` stands for the credentials in the environment.
    pub secret: Option<GoogleSecret>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum GoogleSecret {
    AccessToken(String),
    /// The text of a credentials file.
    Json(String),
    File(PathBuf),
}

impl fmt::Debug for GoogleSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// The identity of one `google` provider block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProviderIdentity {
    /// The block's own `project`.
    pub project: Option<ProjectId>,
    pub identity: GoogleIdentity,
}
