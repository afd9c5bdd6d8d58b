//! What the scanner tells the history, and gets back from it after a restart.

use std::sync::Arc;

use crate::lifecycle::{DigestKey, Event, Memory};
use crate::model::{Ending, Finding, ResourceName};

/// Something that happened to a finding.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    pub finding: Arc<Finding>,
    pub event: Event,
    pub memory: Option<Arc<Memory>>,
}

impl Change {
    /// The finding, unless the change was its last. An ignored finding is still tracked.
    pub(super) fn tracked(&self) -> Option<TrackedFinding> {
        let is_over = match self.event {
            Event::Opened | Event::Changed | Event::Amended => false,
            Event::Ended(ending) => ending != Ending::Ignored,
            Event::Dropped => true,
        };
        (!is_over)
            .then(|| TrackedFinding { finding: self.finding.clone(), memory: self.memory.clone() })
    }
}

/// A finding that is open or ignored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TrackedFinding {
    pub finding: Arc<Finding>,
    /// `None` for a finding that was last stored in schema 1.
    pub memory: Option<Arc<Memory>>,
}

/// Identifies a state through all its revisions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StateKey {
    /// The configured source in which the state was found.
    pub source: Arc<str>,
    pub url: Arc<str>,
    pub lineage: Arc<str>,
}

/// What must be known of a state in order to miss it when it vanishes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct StoredState {
    pub key: StateKey,
    pub resources: Vec<ResourceName>,
}

#[derive(Clone, Debug)]
pub(crate) enum StateChange {
    Put(Arc<StoredState>),
    Remove(StateKey),
}

impl StateChange {
    pub(super) fn key(&self) -> &StateKey {
        match self {
            Self::Put(state) => &state.key,
            Self::Remove(key) => key,
        }
    }
}

/// All that a restart takes up again.
#[derive(Debug, Default)]
pub(crate) struct SavedWork {
    pub findings: Vec<TrackedFinding>,
    pub states: Vec<Arc<StoredState>>,
    /// The key of the digests in the findings' memories.
    pub key: DigestKey,
}
