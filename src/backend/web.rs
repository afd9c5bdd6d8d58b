//! What the backends that are web services have in common.

use url::Url;

use super::error::BackendError;
use crate::http::parse_web_url_or_host;

/// Writes a URL without its user, password and query.
pub(super) fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(super) fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Parses the address of a service, for which a bare host means https.
pub(super) fn parse_endpoint(setting: &str, text: &str) -> Result<Url, BackendError> {
    match parse_web_url_or_host(text, "https") {
        Some(url) if !has_credentials(&url) && url.query().is_none() => Ok(url),
        _ => Err(BackendError::new(
            format!("{setting} is not a plain URL"),
            "write it like https://HOST:PORT",
        )),
    }
}
