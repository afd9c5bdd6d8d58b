//! Keeps one token fresh for any number of calls.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::error::RequestError;
use super::limits::Limits;

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(180);

/// A credential that has just been issued.
#[derive(Clone)]
pub(crate) struct Token<T> {
    pub value: T,
    pub lifetime: Duration,
}

/// Remembers the last token and the last failure to get one.
///
/// Its times are on the monotonic clock, so a jump of the wall clock changes nothing.
pub(crate) struct TokenCache<T> {
    /// The lock is held while a token is fetched, so that a thousand calls make one request.
    last: Mutex<LastFetch<T>>,
    short_pause: Duration,
    long_pause: Duration,
}

struct LastFetch<T> {
    token: Option<CachedToken<T>>,
    error: Option<CachedError>,
}

struct CachedToken<T> {
    value: T,
    renew_at: Instant,
    expires_at: Instant,
}

/// An error is repeated for a while, or each waiting call would ask the token service in turn.
struct CachedError {
    error: RequestError,
    retry_at: Instant,
}

impl<T: Clone + PartialEq> TokenCache<T> {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            last: Mutex::new(LastFetch { token: None, error: None }),
            short_pause: limits.first_retry,
            long_pause: limits.first_retry * 100,
        }
    }

    /// Makes a cache for an identity that calls can do without. Any failure is kept for long, so
    /// that an account which is not ours to use neither slows the calls nor floods an audit log.
    pub(crate) fn optional(limits: &Limits) -> Self {
        let pause = limits.first_retry * 1200;
        Self { short_pause: pause, long_pause: pause, ..Self::new(limits) }
    }

    /// Returns the cached token, and calls `fetch` first if that is due for renewal or `refused`.
    pub(crate) async fn get_or_fetch<F>(
        &self,
        refused: Option<&T>,
        fetch: impl FnOnce() -> F,
    ) -> Result<T, RequestError>
    where
        F: Future<Output = Result<Token<T>, RequestError>>,
    {
        let mut last = self.last.lock().await;
        let now = Instant::now();
        last.token.take_if(|token| Some(&token.value) == refused || token.expires_at <= now);
        if let Some(token) = last.token.as_ref().filter(|token| now < token.renew_at) {
            return Ok(token.value.clone());
        }
        if let Some(cached) = last.error.as_ref().filter(|cached| now < cached.retry_at) {
            return last.token_or(cached.error.clone());
        }
        match fetch().await {
            Ok(Token { value, lifetime }) => {
                let expires_at = now + lifetime;
                let renew_at = expires_at - RENEW_BEFORE_EXPIRY.min(lifetime / 2);
                last.token = Some(CachedToken { value: value.clone(), renew_at, expires_at });
                last.error = None;
                Ok(value)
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

impl<T: Clone> LastFetch<T> {
    /// A token that could not be renewed early is still good until it expires.
    fn token_or(&self, error: RequestError) -> Result<T, RequestError> {
        self.token.as_ref().map(|token| token.value.clone()).ok_or(error)
    }
}
