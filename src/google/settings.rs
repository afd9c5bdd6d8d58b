//! Limits, and the settings that come from the environment.

use std::time::Duration;

use url::Url;

use crate::config::Environment;

/// How long, how large and how many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For one request with all its retries. Time spent waiting for a free slot does not count.
    pub call: Duration,
    /// The same once the request has been throttled: Compute's quota refills on the minute.
    pub throttled_call: Duration,
    /// For one try at downloading a state, which may be large.
    pub download: Duration,
    /// The silence after which a try is given up.
    pub stall: Duration,
    /// The wait before the first retry. It doubles from there.
    pub first_retry: Duration,
    /// Decoded bytes in one reply, and in all the pages of one list.
    pub reply_bytes: usize,
    pub state_bytes: usize,
    pub pages: usize,
    /// Requests under way at once, slow ones aside.
    pub in_flight: usize,
    /// When a request counts as slow, and makes room for another.
    pub slow_after: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            call: Duration::from_secs(30),
            throttled_call: Duration::from_secs(90),
            download: Duration::from_secs(300),
            stall: Duration::from_secs(15),
            first_retry: Duration::from_millis(50),
            reply_bytes: 256 << 20,
            state_bytes: 1 << 30,
            pages: 2000,
            in_flight: 128,
            slow_after: Duration::from_secs(2),
        }
    }
}

/// Every setting that is wrong, each with its fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", problems.join("\n"))]
pub struct SettingsError {
    pub problems: Vec<String>,
}

/// The first of these variables that is set, and its value without the white space that a paste or a file adds.
pub(crate) fn first_set<'a>(
    environment: &'a Environment,
    names: &[&'static str],
) -> Option<(&'static str, &'a str)> {
    names.iter().find_map(|name| {
        Some((*name, environment.get(name)?.trim())).filter(|(_, value)| !value.is_empty())
    })
}

pub(crate) fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
}

/// An API's base URL. A bad value is not repeated in the message, since a URL can hold a password.
pub(super) fn endpoint(
    environment: &Environment,
    variables: &[&'static str],
    default: &str,
) -> Result<Url, String> {
    let (name, value) =
        first_set(environment, variables).unwrap_or(("the default endpoint", default));
    web_url(value)
        .filter(|url| url.query().is_none() && url.password().is_none())
        .ok_or_else(|| format!("{name} is not a base URL; write it like {default}"))
}

/// `base` with each of `segments` added as exactly one path segment.
pub(crate) fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Keeps a good setting, or notes the problem so that all of them are listed together.
pub(super) fn noting<T>(problems: &mut Vec<String>, setting: Result<T, String>) -> Option<T> {
    setting.map_err(|problem| problems.push(problem)).ok()
}
