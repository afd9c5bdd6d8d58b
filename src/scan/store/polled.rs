//! A source together with the times of its reads.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use crate::lifecycle::{Now, StateCheck};
use crate::model::{Gap, Source};

#[derive(Clone)]
pub(super) struct Polled<T> {
    /// `None` until the first read has ended.
    source: Option<Source<T>>,
    /// The latest moment at which the source was known to hold what we have of it.
    checked_at: Instant,
    failing_since: Instant,
    pub last_success: Option<Timestamp>,
}

impl<T: Clone> Polled<T> {
    /// Something that has not been read, and that did not matter before this moment.
    pub(super) fn new(since: Instant) -> Self {
        Self { source: None, checked_at: since, failing_since: since, last_success: None }
    }

    /// Takes in the result of a read that began at `began`.
    pub(super) fn update(&mut self, read: Result<T, Gap>, began: Instant, now: &Now) {
        if self.gap().is_none() {
            self.failing_since = now.instant;
        }
        match &mut self.source {
            Some(source) => source.update(read),
            None => self.source = Some(read.map_or_else(Source::Never, Source::Fresh)),
        }
        self.verify(began, now);
    }

    /// Notes that the source still held the fresh value at that moment.
    pub(super) fn verify(&mut self, at: Instant, now: &Now) {
        if self.fresh().is_some() {
            self.checked_at = self.checked_at.max(at);
            self.last_success = Some(now.wall);
        }
    }

    pub(super) fn is_tried(&self) -> bool {
        self.source.is_some()
    }

    pub(super) fn fresh(&self) -> Option<&T> {
        self.source.as_ref()?.fresh()
    }

    pub(super) fn latest(&self) -> Option<&T> {
        self.source.as_ref()?.latest()
    }

    pub(super) fn latest_mut(&mut self) -> Option<&mut T> {
        self.source.as_mut()?.latest_mut()
    }

    pub(super) fn gap(&self) -> Option<&Gap> {
        self.source.as_ref()?.gap()
    }

    pub(super) fn checked_at(&self) -> Instant {
        self.checked_at
    }

    /// How current the value is, under the name that people know the source by.
    pub(super) fn check(&self, name: &Arc<str>) -> StateCheck {
        match self.gap() {
            Some(_) => StateCheck::failing(name.clone(), self.failing_since),
            None => StateCheck::verified(name.clone(), self.checked_at),
        }
    }
}
