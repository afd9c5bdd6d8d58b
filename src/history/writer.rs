//! The thread that owns the store, writes the backlog to it, and retries when that fails.

use std::mem;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::backlog::Backlog;
use super::state::State;
use super::store::{Store, StoreError};
use super::{SavedWork, lock};

/// How long a start waits for another daemon to release the folder.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(2);
const HANDOVER_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MIN_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

pub(super) struct Writer {
    /// `None` for a history in memory.
    dir: Option<PathBuf>,
    state: Arc<Mutex<State>>,
    store: Option<Store>,
    /// Set while the store is failing.
    retry: Option<Retry>,
}

#[derive(Clone, Copy)]
struct Retry {
    due: Instant,
    backoff: Duration,
}

impl Writer {
    /// Opens the store, and sends what was tracked in it to the caller who waits for that.
    pub(super) fn restore(
        dir: Option<PathBuf>,
        state: Arc<Mutex<State>>,
        caller: SyncSender<SavedWork>,
    ) -> Self {
        let mut writer = Self { dir, state, store: None, retry: None };
        // Giving up at once on a daemon that is just leaving would cost every finding its age.
        let deadline = Instant::now() + HANDOVER_TIMEOUT;
        let restored = loop {
            match writer.store().and_then(|store| store.load()) {
                Err(StoreError::InUse) if Instant::now() < deadline => {
                    std::thread::sleep(HANDOVER_POLL_INTERVAL);
                }
                outcome => break outcome,
            }
        };
        let sent = restored.and_then(|saved| caller.send(saved).map_err(|_| StoreError::Stalled));
        if let Err(error) = sent {
            writer.fail(&error);
        }
        drop(caller);
        writer
    }

    /// Writes whenever it is woken, until every handle on the history has been dropped.
    pub(super) fn run(mut self, wakeups: &Receiver<()>) {
        while wakeups.recv_timeout(self.time_to_retry()) != Err(RecvTimeoutError::Disconnected) {
            let flushes = mem::take(&mut lock(&self.state).flushes);
            let is_flush = !flushes.is_empty();
            if is_flush || self.retry.is_none() || self.time_to_retry().is_zero() {
                self.write(is_flush);
            }
            for flush in flushes {
                // Nobody is listening if the caller has given up.
                flush.send(()).ok();
            }
        }
        self.write(true);
        self.close();
    }

    fn time_to_retry(&self) -> Duration {
        let remaining = |retry: Retry| retry.due.saturating_duration_since(Instant::now());
        self.retry.map_or(Duration::MAX, remaining)
    }

    /// Writes the backlog, and with `checkpoint` also empties the write-ahead log into the file.
    fn write(&mut self, checkpoint: bool) {
        lock(&self.state).writing_since = Some(Instant::now());
        let mut outcome = self.write_backlog();
        if checkpoint && let Some(store) = &self.store {
            outcome = outcome.and(store.checkpoint());
        }
        lock(&self.state).writing_since = None;
        match outcome {
            Ok(()) => {
                self.retry = None;
                lock(&self.state).clear_problem();
            }
            Err(error) => self.fail(&error),
        }
    }

    fn write_backlog(&mut self) -> Result<(), StoreError> {
        let mut state = lock(&self.state);
        if state.backlog.is_empty() && self.retry.is_none() {
            return Ok(());
        }
        let backlog = mem::take(&mut state.backlog);
        // After a failure the file may be a new one, which lacks all that is tracked.
        let tracked = match self.retry {
            Some(_) => state.saved_work(),
            None => SavedWork { key: state.key, ..SavedWork::default() },
        };
        drop(state);

        let outcome = self.store().and_then(|store| store.write(&backlog, &tracked));
        if outcome.is_err() {
            self.requeue(backlog);
        }
        outcome
    }

    fn requeue(&self, unwritten: Backlog) {
        let mut state = lock(&self.state);
        let newer = mem::replace(&mut state.backlog, unwritten);
        state.backlog.append(newer);
    }

    /// The store, which is opened if need be.
    fn store(&mut self) -> Result<&mut Store, StoreError> {
        let store = match self.store.take() {
            Some(store) => store,
            None => self.dir.as_deref().map_or_else(Store::in_memory, Store::open)?,
        };
        lock(&self.state).reader = Some(Arc::clone(&store.reader));
        Ok(self.store.insert(store))
    }

    fn close(&mut self) {
        // The store still holds the reader, so no connection closes while the state is locked.
        lock(&self.state).reader = None;
        self.store = None;
    }

    fn fail(&mut self, error: &StoreError) {
        // A full disk can still be read, but a damaged or removed file must be closed to be
        // replaced.
        if matches!(error, StoreError::Damaged(_) | StoreError::Removed) {
            self.close();
        }
        let backoff = self.retry.map_or(MIN_BACKOFF, |retry| MAX_BACKOFF.min(retry.backoff * 2));
        self.retry = Some(Retry { due: Instant::now() + backoff, backoff });
        let place = self.dir.as_ref().map_or("memory".into(), |dir| dir.display().to_string());
        lock(&self.state).set_problem(&format!("in {place}, {error}"));
    }
}
