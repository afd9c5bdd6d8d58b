//! The part of a bucket's or a workspace's URL that follows `scheme://`.

use super::error::BackendError;
use crate::http::one_line;

/// A path and its parameters. As in the clouds' own tools, the path has no percent-encoding.
pub(super) struct SourceAddress<'a> {
    pub path: &'a str,
    parameters: Vec<(String, String)>,
}

impl<'a> SourceAddress<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, BackendError> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let (authority, _) = path.split_once('/').unwrap_or((path, ""));
        if authority.contains(['@', ':']) {
            return Err(BackendError::new(
                "a state's URL has a user, a password or a port where a name belongs",
                "put credentials in the variables that Terraform reads; \
                docs/state-backends.md lists them",
            ));
        }
        let parameters = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        Ok(Self { path, parameters })
    }

    /// Refuses any parameter but these. The error does not name it, since it may be a secret.
    pub(super) fn allow_only(&self, known: &[&str]) -> Result<(), BackendError> {
        if self.parameters.iter().all(|(name, _)| known.contains(&name.as_str())) {
            return Ok(());
        }
        let takes = if known.is_empty() { "none".to_owned() } else { known.join(" and ") };
        Err(BackendError::new(
            format!("{} has an unknown parameter after its `?`", one_line(self.path)),
            format!(
                "this backend takes {takes}; credentials go in the variables that Terraform reads"
            ),
        ))
    }

    pub(super) fn parameter(&self, wanted: &str) -> Option<&str> {
        self.parameters.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }
}
