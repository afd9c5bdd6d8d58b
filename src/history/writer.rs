//! The thread that owns the store, and keeps trying it when it fails.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::store::{Batch, Error, Store};
use super::{Change, Level, Shared, lock};

/// Changes that may wait for a failing disk. Past it the oldest events are lost, but no open finding.
const MAX_WAITING: usize = 100_000;
/// How long a start waits for another daemon to let go of the folder.
const HANDOVER: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub enum Message {
    Record(Timestamp, Vec<Change>),
    Flush(Sender<()>),
}

pub struct Writer {
    dir: Option<PathBuf>,
    shared: Arc<Shared>,
    store: Option<Store>,
    level: Level,
    waiting: VecDeque<Batch>,
    /// While the store is failing: when to try it next, and the pause that led there.
    retry: Option<(Instant, Duration)>,
}

impl Writer {
    /// Opens the store and loads the findings that were open in it.
    pub fn restore(dir: Option<PathBuf>, shared: Arc<Shared>) -> Self {
        let mut writer = Self {
            dir,
            shared,
            store: None,
            level: Level::default(),
            waiting: [].into(),
            retry: None,
        };
        // Giving up at once on a daemon that is just leaving would cost every finding its age.
        let deadline = Instant::now() + HANDOVER;
        let restored = loop {
            match writer.store().and_then(Store::open_findings) {
                Err(Error::InUse) if Instant::now() < deadline => std::thread::sleep(HANDOVER / 40),
                outcome => break outcome,
            }
        };
        match restored {
            Ok(findings) => findings
                .into_iter()
                .for_each(|finding| writer.track(&Change::Opened(finding.into()))),
            Err(error) => writer.fail(&error),
        }
        writer
    }

    pub fn run(mut self, inbox: &Receiver<Message>) {
        loop {
            let pause = self
                .retry
                .map_or(Duration::MAX, |(due, _)| due.saturating_duration_since(Instant::now()));
            match inbox.recv_timeout(pause) {
                Ok(Message::Record(at, changes)) => {
                    changes.iter().for_each(|change| self.track(change));
                    self.waiting.push_back(Batch { changes, level: Level { at, ..self.level } });
                    if self.retry.is_none_or(|(due, _)| due <= Instant::now()) {
                        self.write();
                    }
                }
                Ok(Message::Flush(done)) => {
                    self.write();
                    // Nobody is listening if the caller has given up.
                    done.send(()).ok();
                }
                Err(RecvTimeoutError::Timeout) => self.write(),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.write();
        // With the reader gone, the writer is the last to close and folds the write-ahead log into the file.
        lock(&self.shared.reader).take();
    }

    /// Keeps the open findings and their count, whatever becomes of the disk.
    fn track(&mut self, change: &Change) {
        let finding = change.finding();
        let mut open = lock(&self.shared.open);
        let before = if let Change::Ended(..) = change {
            open.remove(&finding.id)
        } else {
            *self.level.of(finding.severity) += 1;
            open.insert(finding.id.clone(), Arc::clone(finding))
        };
        if let Some(before) = before {
            *self.level.of(before.severity) -= 1;
        }
    }

    fn store(&mut self) -> Result<&Store, Error> {
        let store = match self.store.take() {
            Some(store) => store,
            None => self.dir.as_deref().map_or_else(Store::in_memory, Store::open)?,
        };
        *lock(&self.shared.reader) = Some(Arc::clone(&store.reader));
        Ok(self.store.insert(store))
    }

    fn write(&mut self) {
        if self.waiting.is_empty() && self.retry.is_none() {
            return;
        }
        // After a failure the file may be a new one, or events may have been dropped.
        let open = if self.retry.is_some() {
            lock(&self.shared.open).values().cloned().collect()
        } else {
            Vec::new()
        };
        let waiting = std::mem::take(&mut self.waiting);
        match self.store().and_then(|store| store.write(waiting.iter(), &open)) {
            Ok(()) => {
                self.retry = None;
                self.shared.recover();
            }
            Err(error) => {
                self.waiting = newest(waiting);
                self.fail(&error);
            }
        }
    }

    fn fail(&mut self, error: &Error) {
        // A full disk can still be read. A file that is damaged or gone must be let go of, to be replaced.
        if matches!(error, Error::Damaged(_) | Error::Removed) {
            lock(&self.shared.reader).take();
            self.store = None;
        }
        let pause = self.retry.map_or(FIRST_PAUSE, |(_, pause)| LONGEST_PAUSE.min(pause * 2));
        self.retry = Some((Instant::now() + pause, pause));
        let place = self.dir.as_ref().map_or("memory".into(), |dir| dir.display().to_string());
        self.shared.fail(format!("in {place}, {error}"));
    }
}

fn newest(mut batches: VecDeque<Batch>) -> VecDeque<Batch> {
    let mut changes: usize = batches.iter().map(|batch| batch.changes.len()).sum();
    while changes > MAX_WAITING && batches.len() > 1 {
        changes -= batches.pop_front().map_or(0, |batch| batch.changes.len());
    }
    batches
}
