//! When each finding opened, changed and ended, kept in SQLite.
//!
//! History is a convenience and detection is not, so nothing here fails or blocks the scanner. When the file cannot be
//! used, [`History::problem`] says why, the file is left as it is, and changes wait in memory until it can.

mod queries;
mod store;
mod stored;
mod writer;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Connection;

pub use queries::{End, Event, EventFilter, EventType, Level, Recorded};
use writer::{Message, Writer};

use crate::model::{Ending, Finding, FindingId};

/// How long a shutdown waits for a disk that does not answer.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(20);

/// Something that happened to a finding.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Opened(Arc<Finding>),
    /// Its values or its severity moved.
    Changed(Arc<Finding>),
    /// More is known about it, such as its author. It is stored, but is no event.
    Amended(Arc<Finding>),
    Ended(Arc<Finding>, Ending),
}

impl Change {
    pub fn finding(&self) -> &Arc<Finding> {
        let (Self::Opened(finding)
        | Self::Changed(finding)
        | Self::Amended(finding)
        | Self::Ended(finding, _)) = self;
        finding
    }
}

/// A query that could not be answered.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

/// A handle on the history. Clones share it, and the last one to be dropped writes what is still waiting.
#[derive(Clone)]
pub struct History {
    // Fields drop in order: the channel closes, which ends the thread, which is then joined.
    messages: mpsc::Sender<Message>,
    shared: Arc<Shared>,
    _thread: Arc<JoinOnDrop>,
}

/// What the writer shows to everyone else.
#[derive(Default)]
struct Shared {
    open: Mutex<HashMap<FindingId, Arc<Finding>>>,
    problem: Mutex<Option<String>>,
    reader: Mutex<Option<Arc<Mutex<Connection>>>>,
}

impl History {
    /// The history in this folder, which is created if need be.
    pub fn open(dir: impl AsRef<Path>) -> Self {
        Self::start(Some(dir.as_ref()))
    }

    /// A history that lasts as long as the process.
    pub fn in_memory() -> Self {
        Self::start(None)
    }

    fn start(dir: Option<&Path>) -> Self {
        let shared = Arc::new(Shared::default());
        let writer = Writer::restore(dir.map(Path::to_owned), Arc::clone(&shared));
        let (messages, inbox) = mpsc::channel();
        let thread =
            std::thread::Builder::new().name("history".into()).spawn(move || writer.run(&inbox));
        let thread = thread
            .inspect_err(|error| shared.fail(format!("its thread could not start: {error}")))
            .ok();
        Self { messages, shared, _thread: Arc::new(JoinOnDrop(thread)) }
    }

    /// The findings that have not ended, in no order. Straight after [`Self::open`], those that the last run left.
    pub fn open_findings(&self) -> Vec<Finding> {
        lock(&self.shared.open).values().map(|finding| Finding::clone(finding)).collect()
    }

    /// Queues the changes, to be written together. It returns at once.
    pub fn record(&self, at: Timestamp, changes: Vec<Change>) {
        if !changes.is_empty() && self.messages.send(Message::Record(at, changes)).is_err() {
            self.shared.fail("its thread has stopped. Restart gke-drift".into());
        }
    }

    /// Blocks until everything recorded so far has been written, or has failed to be.
    pub fn flush(&self) {
        let (done, wait) = mpsc::channel();
        if self.messages.send(Message::Flush(done)).is_err()
            || wait.recv_timeout(FLUSH_TIMEOUT).is_err()
        {
            tracing::error!(
                "the latest changes may be missing from history: the disk did not answer"
            );
        }
    }

    /// Why history is not being kept, with the fix.
    pub fn problem(&self) -> Option<String> {
        lock(&self.shared.problem).clone()
    }

    /// Runs a query on the calling thread. Readers of a file never wait for the writer.
    fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Unavailable> {
        let reader = lock(&self.shared.reader).clone();
        let reader = reader.ok_or_else(|| Unavailable(self.problem().unwrap_or_default()))?;
        query(&lock(&reader))
            .map_err(|error| Unavailable(format!("history could not be read: {error}")))
    }
}

impl Shared {
    fn fail(&self, cause: String) {
        let problem = format!("history is not being kept: {cause}");
        if lock(&self.problem).replace(problem.clone()).as_ref() != Some(&problem) {
            tracing::error!("{problem}");
        }
    }

    fn recover(&self) {
        if lock(&self.problem).take().is_some() {
            tracing::info!("history is being kept again");
        }
    }
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if self.0.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the history thread ended in a panic");
        }
    }
}

/// Every value behind these locks is whole between statements, so a panic elsewhere leaves it usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
