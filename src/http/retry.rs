//! The one retry layer, bounded by count and by time.

use std::borrow::Borrow;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::{Instant, timeout};

use super::error::{ErrorClass, RequestError};
use super::limits::Limits;
use super::slots::Slots;

/// How many times longer than usual to wait when throttled.
const THROTTLE_FACTOR: u32 = 3;

/// What a request fetches, which sets how long one attempt may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    Reply,
    State,
}

pub(super) struct Retrier {
    limits: Limits,
    slots: Slots,
}

impl Retrier {
    pub(super) fn new(limits: Limits) -> Self {
        Self { slots: Slots::new(&limits), limits }
    }

    pub(super) async fn run<T, E, F>(
        &self,
        group: &str,
        payload: Payload,
        attempt: impl Fn() -> F,
    ) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
        E: From<RequestError> + Borrow<RequestError>,
    {
        let budget = Mutex::new(RetryBudget::new(&self.limits));
        let budget = || budget.lock().unwrap_or_else(PoisonError::into_inner);
        let timed_attempt = || async {
            let allowed = match payload {
                Payload::Reply => budget().time_left(),
                Payload::State => self.limits.download,
            };
            let started = Instant::now();
            // The attempt is boxed so that the thousands of calls that wait for a slot stay small.
            let outcome = timeout(allowed, Box::pin(attempt())).await;
            budget().spent += started.elapsed();
            outcome.unwrap_or_else(|_| {
                let message = format!("no complete reply within {:.0?}", budget().spent);
                Err(RequestError::new(ErrorClass::Unavailable, message).into())
            })
        };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(self.limits.first_retry)
            .with_max_delay(self.limits.first_retry * 64)
            .with_jitter()
            .without_max_times();
        (|| self.slots.run(group, timed_attempt()))
            .retry(backoff)
            .when(|error: &E| error.borrow().class.is_transient())
            .adjust(|error: &E, wait| budget().wait_after(error.borrow(), wait?))
            .notify(|error: &E, wait| {
                let error: &RequestError = error.borrow();
                tracing::debug!(group, %error, ?wait, "retrying");
            })
            .await
    }
}

/// The time and the retries that one request has used.
struct RetryBudget<'a> {
    limits: &'a Limits,
    spent: Duration,
    errors: u32,
    throttled: bool,
}

impl<'a> RetryBudget<'a> {
    fn new(limits: &'a Limits) -> Self {
        Self { limits, spent: Duration::ZERO, errors: 0, throttled: false }
    }

    fn time_left(&self) -> Duration {
        let total = if self.throttled { self.limits.throttled_call } else { self.limits.call };
        total.saturating_sub(self.spent)
    }

    /// Returns how long to wait before the next attempt, or `None` to give up.
    fn wait_after(&mut self, error: &RequestError, mut wait: Duration) -> Option<Duration> {
        if error.class == ErrorClass::Throttled {
            self.throttled = true;
            wait *= THROTTLE_FACTOR;
        } else {
            self.errors += 1;
        }
        wait = wait.max(error.retry_after.unwrap_or_default());
        // An attempt with no time to finish would only replace the real cause with a timeout.
        let time_needed = wait.saturating_add(self.limits.call / 10);
        if self.errors > self.limits.retries || time_needed >= self.time_left() {
            return None;
        }
        self.spent += wait;
        Some(wait)
    }
}
