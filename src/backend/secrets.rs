//! Refuses a source whose secrets could not be told apart from the rest of it.
//!
//! A well-formed URL is shown without its user, password and query. A mistyped one would be taken
//! for a path, or its password for a host, and would then be shown whole in every report and log.
//! So it is refused before anything else can hold it.

use std::sync::LazyLock;

use regex::Regex;

use super::error::BackendError;
use crate::http::one_line;

/// Matches `user:password@`, `token@host.example/` and `?name=`.
static SECRETS_OF_A_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s):.*@|^[^/]*@[\w.-]+\.[A-Za-z]{2,}(:\d+)?/|\?.*="));

/// Matches `user:pass/word@host.example`, in which the slash ends the host too early.
static SLASH_IN_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^[^/?]*:[^/?]*/[^?]*@[\w-]+[.:]"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Refuses a path that looks like a URL with secrets. A leading `./`, `../` or `/` vouches for it.
pub(super) fn check_path(text: &str) -> Result<(), BackendError> {
    let is_vouched_for =
        ["./", "../", "/"].iter().any(|start| text.starts_with(start)) && !text.contains("//");
    if is_vouched_for || !SECRETS_OF_A_URL.is_match(text) {
        return Ok(());
    }
    Err(BackendError::new(
        format!(
            "the state source {} looks like a URL with credentials or a query, but has no scheme",
            without_secrets(text)
        ),
        "start it with https://, s3:// or the like; or with ./ if it is a path",
    ))
}

/// Refuses what follows `https://` if a part of its password would be read as the host and path.
pub(super) fn check_http_address(text: &str) -> Result<(), BackendError> {
    if !SLASH_IN_PASSWORD.is_match(text) {
        return Ok(());
    }
    Err(BackendError::new(
        format!("the state's URL {} seems to have a slash in its password", without_secrets(text)),
        "put the password in TF_HTTP_PASSWORD; or write a / in it as %2F, and an @ in the path \
        as %40",
    ))
}

/// Returns text that may be a misplaced source in a form that is safe to print.
pub(crate) fn redact_source(text: &str) -> String {
    if SECRETS_OF_A_URL.is_match(text) { without_secrets(text) } else { text.to_owned() }
}

/// Keeps only what is both after every `@` and before every `?`, which cannot be a secret.
fn without_secrets(text: &str) -> String {
    let start = text.rfind('@').map_or(0, |at| at + 1);
    let end = text.find('?').unwrap_or(text.len());
    let before = if start > 0 { "…@" } else { "" };
    let after = if end < text.len() { "?…" } else { "" };
    format!("{before}{}{after}", one_line(text.get(start..end).unwrap_or_default()))
}
