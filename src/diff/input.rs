//! All that a comparison of one scope rests on.

use std::sync::Arc;

use jiff::Timestamp;

use super::snapshot::Snapshot;
use crate::resolve::{Declared, Needs, Policy};

#[derive(Clone, Copy)]
pub(crate) struct DiffInput<'a> {
    pub declared: &'a Declared,
    /// What was declared at earlier scans, newest first. It shows which side has just moved.
    pub earlier_declared: &'a [Arc<Declared>],
    /// Some state that was not read may declare more here, so nothing is certainly unmanaged.
    pub has_unread_state: bool,
    pub needs: &'a Needs,
    pub live: &'a Snapshot,
    pub policy: &'a Policy,
    pub now: Timestamp,
}
