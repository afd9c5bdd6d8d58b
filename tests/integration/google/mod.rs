//! The Google client against the simulator.

mod calls;
mod connections;
mod credentials;
mod faults;
mod redaction;

use std::time::Duration;

use gke_drift::google::Google;
use gke_drift::http::Limits;

use crate::support::Scenario;

/// Retries come at once. The budgets stay long, so that a busy machine changes no result.
pub fn quick() -> Limits {
    Limits { first_retry: Duration::from_millis(1), ..Limits::default() }
}

pub fn client(scenario: &Scenario) -> Google {
    limited(scenario, quick())
}

pub fn limited(scenario: &Scenario, limits: Limits) -> Google {
    Google::with_limits(&scenario.environment(), limits).unwrap()
}
