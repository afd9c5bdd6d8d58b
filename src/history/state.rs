//! What the handles on a history share with its writer. Nobody holds it while using the disk.

use std::collections::HashMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rusqlite::Connection;

use super::backlog::{Backlog, Batch};
use super::{Change, Level};
use crate::model::{Finding, FindingId};

/// A write that takes longer than this is reported as a disk that does not answer.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct State {
    pub backlog: Backlog,
    /// The callers of `flush`, each waiting to be told that the next write is over.
    pub flushes: Vec<Sender<()>>,
    /// When the write that is under way began.
    pub writing_since: Option<Instant>,
    /// The connection for queries, or `None` while the file cannot be used.
    pub reader: Option<Arc<Mutex<Connection>>>,
    open: HashMap<FindingId, Arc<Finding>>,
    level: Level,
    problem: Option<String>,
}

impl State {
    pub fn open_findings(&self) -> Vec<Arc<Finding>> {
        self.open.values().cloned().collect()
    }

    pub fn record(&mut self, at: Timestamp, changes: Vec<Change>) {
        for change in &changes {
            self.track(change);
        }
        self.backlog.push(Batch { changes, level: Level { at, ..self.level } });
    }

    /// Keeps the open findings and their count up to date, whatever becomes of the disk.
    pub fn track(&mut self, change: &Change) {
        let finding = change.finding();
        let previous = if let Change::Ended(..) = change {
            self.open.remove(&finding.id)
        } else {
            *self.level.count_mut(finding.severity) += 1;
            self.open.insert(finding.id.clone(), Arc::clone(finding))
        };
        if let Some(previous) = previous {
            *self.level.count_mut(previous.severity) -= 1;
        }
    }

    pub fn is_stalled(&self) -> bool {
        self.writing_since.is_some_and(|since| since.elapsed() > STALL_TIMEOUT)
    }

    /// A stalled writer cannot report itself, so whoever asks does it.
    pub fn problem(&mut self) -> Option<String> {
        if self.is_stalled() {
            self.set_problem("the disk does not answer. Check the volume that holds --data-dir");
        }
        self.problem.clone()
    }

    pub fn set_problem(&mut self, cause: &str) {
        let problem = format!("history is not being kept: {cause}");
        if self.problem.as_ref() != Some(&problem) {
            tracing::error!("{problem}");
            self.problem = Some(problem);
        }
    }

    pub fn clear_problem(&mut self) {
        if self.problem.take().is_some() {
            tracing::info!("history is being kept again");
        }
    }
}
