//! Picks the credentials out of a block's settings, and keeps the files that they name in bounds.

use std::path::{Path, PathBuf};

use crate::bounds::may_read;
use crate::config::Environment;
use crate::model::backend::Settings;
use crate::model::identity::{GoogleIdentity, GoogleSecret};

/// Where the files that a root's settings name may be.
#[derive(Clone, Copy)]
pub(crate) struct RootPlace<'a> {
    pub folder: &'a Path,
    pub repository: Option<&'a Path>,
    /// Only `HOME` is read.
    pub environment: &'a Environment,
}

impl RootPlace<'_> {
    /// Returns the path of a file that exists and may be read. A daemon seldom has the files that
    /// a person's code names, so the lack of one is no error.
    pub(super) fn file(&self, name: &str) -> Option<PathBuf> {
        let path = match name.strip_prefix("~/") {
            Some(below) => Path::new(self.environment.get("HOME")?).join(below),
            None => self.folder.join(name),
        };
        let is_usable = may_read(self.repository, &path) && path.is_file();
        // One file has one path, so that the roots which name it share a token.
        is_usable.then(|| path.canonicalize().ok())?
    }

    /// Returns the identity that a gcs backend, a google provider or a gcp_kms key provider names.
    pub(crate) fn google_identity(&self, settings: &Settings) -> Option<GoogleIdentity> {
        let token = settings.known("access_token").map(|token| token.trim().to_owned());
        let file = || match settings.known("credentials")?.trim_start_matches('\u{feff}').trim() {
            json if json.starts_with('{') => Some(GoogleSecret::Json(json.to_owned())),
            path => self.file(path).map(GoogleSecret::File),
        };
        let secret = token.map(GoogleSecret::AccessToken).or_else(file);
        let impersonate = settings.known("impersonate_service_account").map(str::to_owned);
        let delegates = settings.list("impersonate_service_account_delegates").unwrap_or_default();
        let names_one = secret.is_some() || impersonate.is_some();
        names_one.then(|| GoogleIdentity { impersonate, delegates: delegates.to_vec(), secret })
    }
}
