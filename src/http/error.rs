//! Why a request failed, in terms that do not depend on the service that was asked.

use std::error::Error;
use std::time::{Duration, SystemTime};
use std::{fmt, iter};

use http::{HeaderMap, StatusCode, header};

/// The most characters of outside text that a message repeats.
const MAX_QUOTED: usize = 300;

/// The kind of a failure, which decides whether it is retried and which fix is offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ErrorClass {
    /// The caller lacks a permission.
    Denied,
    /// The API is switched off. No status says so by itself: only a service's own client can tell.
    ApiDisabled,
    /// The request was refused for a reason that no permission cures, such as a bad argument.
    Rejected,
    NotFound,
    Throttled,
    /// There are no credentials, or they were not accepted.
    Unauthenticated,
    /// The server failed, the connection broke or the time ran out.
    Unavailable,
    /// The reply is not one that the service would give.
    BadReply,
    /// The reply is past one of the [`Limits`](super::Limits).
    TooLarge,
}

impl ErrorClass {
    /// Whether asking again may help.
    pub(crate) fn is_transient(self) -> bool {
        matches!(self, Self::Throttled | Self::Unavailable)
    }

    fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 => Self::Unauthenticated,
            403 => Self::Denied,
            404 => Self::NotFound,
            429 => Self::Throttled,
            408 | 500 | 502..=599 => Self::Unavailable,
            400..=499 => Self::Rejected,
            _ => Self::BadReply,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RequestError {
    pub class: ErrorClass,
    pub status: Option<StatusCode>,
    /// One short line with no secret in it.
    pub message: String,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
    /// What to do about it, where that is known better than the class alone can say.
    pub fix: Option<String>,
}

impl RequestError {
    pub(crate) fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        let message = one_line(&message.to_string());
        Self { class, status: None, message, retry_after: None, fix: None }
    }

    /// Describes an unwanted reply by its status and headers. Its body may echo credentials.
    pub(crate) fn of_status(status: StatusCode, headers: &HeaderMap) -> Self {
        let reason = status.canonical_reason().unwrap_or("no reason given");
        Self {
            status: Some(status),
            retry_after: retry_after(headers),
            ..Self::new(ErrorClass::of_status(status), reason)
        }
    }

    pub(crate) fn bad_reply(why: impl fmt::Display) -> Self {
        Self::new(ErrorClass::BadReply, format_args!("unusable reply: {why}"))
    }

    pub(crate) fn too_large(max_bytes: usize) -> Self {
        let limit = match max_bytes >> 20 {
            0 => format!("{max_bytes} bytes"),
            mebibytes => format!("{mebibytes} MiB"),
        };
        Self::new(ErrorClass::TooLarge, format!("larger than the limit of {limit}"))
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{}: {}", status.as_u16(), self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl Error for RequestError {}

/// Reads `Retry-After`, which holds either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    date.duration_since(SystemTime::now()).ok()
}

/// Makes outside text one line of bounded length, with no control characters.
pub(crate) fn one_line(text: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || c.is_control();
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(MAX_QUOTED).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

/// Returns the innermost cause of an error. The outer ones repeat the URL, which may be signed.
pub(crate) fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
