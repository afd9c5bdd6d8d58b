//! Keeps one token fresh for any number of calls.

use std::time::Duration;

use http::HeaderValue;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::token::AccessToken;
use crate::http::{Limits, RequestError};

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(180);

/// Remembers the last token and the last failure to get one.
///
/// Its times are on the monotonic clock, so a jump of the wall clock changes nothing.
pub(super) struct TokenCache {
    /// The lock is held while a token is fetched, so that a thousand calls make one request.
    last: Mutex<LastFetch>,
    short_pause: Duration,
    long_pause: Duration,
}

#[derive(Default)]
struct LastFetch {
    token: Option<CachedToken>,
    error: Option<CachedError>,
}

struct CachedToken {
    header: HeaderValue,
    renew_at: Instant,
    expires_at: Instant,
}

/// An error is repeated for a while, or each waiting call would ask the token service in turn.
struct CachedError {
    error: RequestError,
    retry_at: Instant,
}

impl TokenCache {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            last: Mutex::default(),
            short_pause: limits.first_retry,
            long_pause: limits.first_retry * 100,
        }
    }

    /// Returns the cached token, and calls `fetch` first if that is due for renewal or `refused`.
    pub(super) async fn get_or_fetch<F>(
        &self,
        refused: Option<&HeaderValue>,
        fetch: impl FnOnce() -> F,
    ) -> Result<HeaderValue, RequestError>
    where
        F: Future<Output = Result<AccessToken, RequestError>>,
    {
        let mut last = self.last.lock().await;
        let now = Instant::now();
        last.token.take_if(|token| Some(&token.header) == refused || token.expires_at <= now);
        if let Some(token) = last.token.as_ref().filter(|token| now < token.renew_at) {
            return Ok(token.header.clone());
        }
        if let Some(cached) = last.error.as_ref().filter(|cached| now < cached.retry_at) {
            return last.token_or(cached.error.clone());
        }
        match fetch().await {
            Ok(AccessToken { header, lifetime }) => {
                let expires_at = now + lifetime;
                let renew_at = expires_at - RENEW_BEFORE_EXPIRY.min(lifetime / 2);
                last.token = Some(CachedToken { header: header.clone(), renew_at, expires_at });
                last.error = None;
                Ok(header)
            }
            Err(error) => {
                let is_urgent = error.class.is_transient() && last.token.is_none();
                let pause = if is_urgent { self.short_pause } else { self.long_pause };
                let retry_at = Instant::now() + pause;
                last.error = Some(CachedError { error: error.clone(), retry_at });
                last.token_or(error)
            }
        }
    }
}

impl LastFetch {
    /// A token that could not be renewed early is still good until it expires.
    fn token_or(&self, error: RequestError) -> Result<HeaderValue, RequestError> {
        self.token.as_ref().map(|token| token.header.clone()).ok_or(error)
    }
}
