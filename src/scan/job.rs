//! What the three parts pass to each other. The scheduler starts a [`Job`], the store turns it into
//! a [`Task`] with all its inputs, and a reader brings back an [`Outcome`].

use std::sync::Arc;
use std::time::Instant;

use super::read::{ReadFailure, ReadState, ReadTask, RecheckTask, Rechecked, StackListing};
use super::read::{Scan, ScanTask};
use crate::backend::StateSource;
use crate::google::ListedProject;
use crate::model::{Gap, ProjectId, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// `check`, which reads live once and waits for everything.
    Once,
    /// The daemon, which reads live twice before it believes it, and waits for nothing for long.
    Watch,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Job {
    /// Lists the states of the stack at this position in the configuration, and loads its code.
    List(usize),
    /// Downloads and parses one state.
    Read(StateId),
    /// Asks whether one state and its code are still as they were read, and for its lock.
    Recheck(StateId),
    /// Lists the projects under the folder or organisation at this position in the configuration.
    Discover(usize),
    /// Starts to list a project's resources while other states are still being read.
    Prefetch(ProjectId),
    /// Reads a scope's live resources, and compares them with its declarations.
    Scan(Scope),
    /// Lets the first scans start without the sources that are still being read.
    EndStartup,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct StateId {
    /// The position of its stack in the configuration.
    pub stack: usize,
    pub url: Arc<str>,
}

/// Asks the scheduler for a job.
pub(super) struct Request {
    pub job: Job,
    pub at: Instant,
}

pub(super) enum Task {
    List(usize, Arc<StateSource>),
    Read(StateId, Arc<ReadTask>),
    Recheck(StateId, Box<RecheckTask>),
    Discover(usize),
    Prefetch(ProjectId),
    Scan(Box<ScanTask>),
}

pub(super) enum Outcome {
    Listed(usize, StackListing),
    Read(StateId, Arc<ReadTask>, Result<ReadState, ReadFailure>),
    Rechecked(StateId, Rechecked),
    Discovered(usize, Instant, Result<Vec<ListedProject>, Gap>),
    Prefetched,
    Scanned(Scope, Arc<Scan>),
    Panicked(Job),
}
