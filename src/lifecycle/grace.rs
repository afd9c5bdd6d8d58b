//! The time that a change which was applied has to be merged.
//!
//! Many teams apply from a branch and merge afterwards. In between, live departs from the code just
//! as it does after a hand edit, so a page would be a false alarm.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// It holds only its start, so that a reload with another `merge_grace` applies at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Grace {
    pub since: Timestamp,
}

impl Grace {
    /// `None` once it has run out. A clock that jumps back ends it too, and so cannot stretch it.
    pub(super) fn time_left(self, merge_grace: Duration, now: Timestamp) -> Option<Duration> {
        let passed = Duration::try_from(now.duration_since(self.since)).ok()?;
        merge_grace.checked_sub(passed).filter(|left| !left.is_zero())
    }
}
