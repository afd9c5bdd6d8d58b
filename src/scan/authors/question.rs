//! What the audit log is asked about a finding, and what it answers.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::catalog;
use crate::model::{Attribution, Finding};

/// Allows for two clocks that differ, and for the time that a scan or a firewall change takes.
pub(super) const SLACK: SignedDuration = SignedDuration::from_mins(2);
/// A GKE operation may show its effect this long after the call.
const LONGEST_OPERATION: SignedDuration = SignedDuration::from_hours(3);
/// How far back to search for a difference that was there from the first scan.
const LOOKBACK: SignedDuration = SignedDuration::from_hours(30 * 24);

pub(crate) struct Question {
    pub finding: Arc<Finding>,
    /// The first scan that showed the finding as it is now.
    pub seen_at: Timestamp,
    /// The last scan that showed it otherwise, if there was one.
    pub absent_at: Option<Timestamp>,
}

/// A later answer about a finding replaces an earlier one.
pub(crate) type Answer = (Arc<Finding>, Attribution);

impl Question {
    /// The earliest that a call could have caused the finding.
    pub(super) fn earliest(&self) -> Timestamp {
        let descriptor = catalog::descriptor(self.finding.resource.resource_type());
        let reach = match self.absent_at {
            None => LOOKBACK,
            Some(_) if descriptor.has_slow_operations => LONGEST_OPERATION,
            Some(_) => SLACK,
        };
        self.earliest_sighting().checked_sub(reach).unwrap_or(Timestamp::MIN)
    }

    /// Whether a call at this time came just before the difference could first have shown.
    pub(super) fn is_recent(&self, call: Timestamp) -> bool {
        self.earliest_sighting().duration_since(call) <= SLACK
    }

    /// Whether the daemon saw the difference begin.
    pub(super) fn was_watched(&self) -> bool {
        self.absent_at.is_some()
    }

    fn earliest_sighting(&self) -> Timestamp {
        self.absent_at.unwrap_or(self.seen_at)
    }
}
