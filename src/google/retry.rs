//! The one retry layer, bounded by count and by time.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::{Instant, timeout};

use super::failure::{ErrorClass, Failure};
use super::settings::Limits;
use super::slots::Slots;

/// Retries after server and connection errors. Throttling is bounded by time alone.
const MAX_RETRIES: u32 = 7;
/// How many times longer than usual to wait when throttled.
const THROTTLE_FACTOR: u32 = 3;

/// What a request fetches, which sets how long one try may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    Reply,
    State,
}

pub(crate) struct Retrier {
    limits: Limits,
    slots: Slots,
}

impl Retrier {
    pub fn new(limits: Limits) -> Self {
        Self { slots: Slots::new(&limits), limits }
    }

    /// Repeats `attempt` until it works, fails for good or runs out of budget.
    pub async fn run<T, F>(
        &self,
        scope: &str,
        payload: Payload,
        attempt: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let budget = Mutex::new(Budget {
            limits: &self.limits,
            spent: Duration::ZERO,
            errors: 0,
            throttled: false,
        });
        let budget = || budget.lock().unwrap_or_else(PoisonError::into_inner);
        let timed = || async {
            let allowed =
                if payload == Payload::State { self.limits.download } else { budget().left() };
            let started = Instant::now();
            // Boxed so that the thousands of calls that wait for a slot stay small.
            let outcome = timeout(allowed, Box::pin(attempt())).await;
            budget().spent += started.elapsed();
            outcome.unwrap_or_else(|_| {
                let message = format!("no complete reply within {:.0?}", budget().spent);
                Err(Failure::new(ErrorClass::Unavailable, message))
            })
        };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(self.limits.first_retry)
            .with_max_delay(self.limits.first_retry * 64)
            .with_jitter()
            .without_max_times();
        (|| self.slots.run(scope, timed()))
            .retry(backoff)
            .when(|failure| failure.class.is_transient())
            .adjust(|failure, wait| budget().wait_after(failure, wait?))
            .notify(|failure, wait| tracing::debug!(scope, %failure, ?wait, "retrying"))
            .await
    }
}

struct Budget<'a> {
    limits: &'a Limits,
    spent: Duration,
    errors: u32,
    throttled: bool,
}

impl Budget<'_> {
    fn left(&self) -> Duration {
        let total = if self.throttled { self.limits.throttled_call } else { self.limits.call };
        total.saturating_sub(self.spent)
    }

    /// How long to wait before the next try, if there is to be one.
    fn wait_after(&mut self, failure: &Failure, mut wait: Duration) -> Option<Duration> {
        if failure.class == ErrorClass::Throttled {
            self.throttled = true;
            wait *= THROTTLE_FACTOR;
        } else {
            self.errors += 1;
        }
        wait = wait.max(failure.retry_after.unwrap_or_default());
        // A try with no time to finish would only replace the real cause with a timeout.
        let worthwhile =
            self.errors <= MAX_RETRIES && wait.saturating_add(self.limits.call / 10) < self.left();
        worthwhile.then(|| {
            self.spent += wait;
            wait
        })
    }
}
