//! Remembers the servers that did not answer, so that a hundred modules do not each wait for one.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::fetch_error::FetchError;

const REMEMBERED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Outages(Mutex<HashMap<String, (Instant, FetchError)>>);

impl Outages {
    /// Fails at once if the server has just failed to answer.
    pub(super) fn check(&self, server: &str) -> Result<(), FetchError> {
        match self.lock().get(server) {
            Some((at, error)) if at.elapsed() < REMEMBERED_FOR => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Notes the error, and hands it back.
    pub(super) fn note(&self, server: &str, error: FetchError) -> FetchError {
        self.lock().insert(server.to_owned(), (Instant::now(), error.clone()));
        error
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, (Instant, FetchError)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
