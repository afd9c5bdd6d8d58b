//! One project's findings over time: which are new, settling, stale or over.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::diff::{Fate, Findings, Verdict};
use crate::history::Change;
use crate::model::{Attribution, Ending, Finding, FindingId, Severity};
use crate::remedy;

/// How long a finding may wait for an apply. It also bounds the age of a lock: crashes leave locks behind.
pub(super) const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_CRITICAL_WAIT: SignedDuration = SignedDuration::from_mins(15);

/// Work under way that may be about to settle a finding.
#[derive(Debug, Default)]
pub(super) struct Activity {
    /// The states whose lock an apply holds.
    pub applying: HashSet<Arc<str>>,
    /// The clusters that GKE is working on, by full name.
    pub reconciling: HashSet<String>,
}

impl Activity {
    fn excuses(&self, finding: &Finding, waited: SignedDuration) -> bool {
        // An unmanaged resource may be about to appear in any state of its project.
        let applying = finding
            .state
            .as_ref()
            .map_or(!self.applying.is_empty(), |state| self.applying.contains(state));
        // A clock that jumps back must not stretch the wait.
        if waited.is_negative() {
            return false;
        }
        if finding.severity == Severity::Critical {
            return applying && waited < LONGEST_CRITICAL_WAIT;
        }
        let resource = finding.cluster.as_ref().unwrap_or(&finding.resource);
        let reconciling = self.reconciling.contains(resource.parent().unwrap_or(resource.as_str()));
        (applying || reconciling) && waited < LONGEST_WAIT
    }
}

/// Whether a verdict would tell someone something new, and so needs the state to be checked once more.
pub(super) fn is_news(known: &Findings, verdict: &Verdict) -> bool {
    let finding = &verdict.finding;
    let told = |before: &Arc<Finding>| {
        is_open(before) && !before.settling && before.severity >= finding.severity
    };
    is_open(finding) && !known.get(&finding.id).is_some_and(told)
}

pub(super) fn is_open(finding: &Finding) -> bool {
    finding.ignored_because.is_none()
}

#[derive(Debug, Default)]
pub(super) struct Tracker {
    /// Open and ignored. A scan gets a cheap copy to compare with.
    known: Arc<Findings>,
    settling_since: HashMap<FindingId, Timestamp>,
}

impl Tracker {
    pub(super) fn known(&self) -> &Arc<Findings> {
        &self.known
    }

    /// Takes back a finding from history. It is stale until its project has been scanned.
    pub(super) fn restore(&mut self, finding: Finding) {
        if finding.settling {
            self.settling_since.insert(finding.id.clone(), finding.first_seen);
        }
        Arc::make_mut(&mut self.known)
            .insert(finding.id.clone(), Arc::new(Finding { stale: true, ..finding }));
    }

    /// Moves on to a scan's verdicts. `fate` says what became of each known finding that is not among them.
    pub(super) fn update(
        &mut self,
        verdicts: Vec<Verdict>,
        fate: impl Fn(&Finding) -> Fate,
        activity: &Activity,
        now: Timestamp,
    ) -> Vec<Change> {
        let earlier = std::mem::take(&mut self.known);
        let (mut known, mut changes) = (Findings::with_capacity(verdicts.len()), Vec::new());
        for verdict in verdicts {
            let before = earlier.get(&verdict.finding.id);
            let finding = self.carried_forward(verdict, before, activity, now);
            changes.extend(change_between(before, &finding));
            known.insert(finding.id.clone(), finding);
        }
        for (id, before) in earlier.iter() {
            if known.contains_key(id) {
                continue;
            }
            match fate(before) {
                Fate::Unknown => {
                    // What was held back for an apply is released on time, even if it can no longer be checked.
                    let waited =
                        self.settling_since.get(id).map(|since| now.duration_since(*since));
                    let applying = Activity {
                        applying: before.state.iter().cloned().collect(),
                        ..Activity::default()
                    };
                    let settling = waited.is_some_and(|waited| applying.excuses(before, waited));
                    let mut kept = before.clone();
                    if !kept.stale || kept.settling != settling {
                        kept =
                            Arc::new(Finding { stale: true, settling, ..Finding::clone(before) });
                    }
                    known.insert(id.clone(), kept);
                }
                Fate::Ended(_) if !is_open(before) => {}
                // The apply that it was waiting for recorded it.
                Fate::Ended(Ending::Absorbed) if before.settling => {
                    changes.push(Change::Ended(before.clone(), Ending::Adopted));
                }
                Fate::Ended(ending) => changes.push(Change::Ended(before.clone(), ending)),
            }
        }
        self.settling_since.retain(|id, _| known.get(id).is_some_and(|finding| finding.settling));
        self.known = Arc::new(known);
        changes
    }

    pub(super) fn attribute(&mut self, id: &FindingId, author: Attribution) -> Option<Change> {
        let finding =
            Arc::make_mut(&mut self.known).get_mut(id).filter(|finding| is_open(finding))?;
        Arc::make_mut(finding).author = Some(author);
        Some(Change::Amended(finding.clone()))
    }

    /// The verdict, with what only time can tell. An unchanged finding stays the same allocation.
    fn carried_forward(
        &mut self,
        Verdict { mut finding, if_witnessed }: Verdict,
        before: Option<&Arc<Finding>>,
        activity: &Activity,
        now: Timestamp,
    ) -> Arc<Finding> {
        let open_before = before.filter(|before| is_open(before));
        let same_live = before.filter(|before| before.live == finding.live);
        if let Some(before) = before {
            finding.first_seen = before.first_seen;
        }
        if let Some(before) = same_live {
            finding.author.clone_from(&before.author);
        }
        let witnessed_before = same_live.filter(|before| before.witnessed);
        if let Some(before) = witnessed_before {
            finding.severity = finding.severity.max(if_witnessed.min(before.severity));
        }

        // Nobody is alerted to info, so a finding that rises above it is as good as new.
        let is_new = open_before.is_none_or(|before| {
            before.severity == Severity::Info && finding.severity > Severity::Info
        });
        let since = if is_new { Some(now) } else { self.settling_since.get(&finding.id).copied() };
        if let Some(since) = since.filter(|since| {
            is_open(&finding) && activity.excuses(&finding, now.duration_since(*since))
        }) {
            finding.settling = true;
            self.settling_since.insert(finding.id.clone(), since);
        }
        // During an apply live is ahead of state for a while, which is no sign of a change made by hand.
        finding.witnessed = witnessed_before.is_some() || (finding.witnessed && !finding.settling);

        if let Some(before) = before {
            finding.remedy.clone_from(&before.remedy);
            if **before == finding {
                return before.clone();
            }
        }
        finding.remedy = remedy::for_finding(&finding);
        Arc::new(finding)
    }
}

/// What history should hear of a step from `before` to `after`.
fn change_between(before: Option<&Arc<Finding>>, after: &Arc<Finding>) -> Option<Change> {
    let Some(before) = before.filter(|before| is_open(before)) else {
        return is_open(after).then(|| Change::Opened(after.clone()));
    };
    if Arc::ptr_eq(before, after) {
        None
    } else if !is_open(after) {
        Some(Change::Ended(after.clone(), Ending::Ignored))
    } else if (before.severity, &before.declared, &before.live)
        != (after.severity, &after.declared, &after.live)
    {
        Some(Change::Changed(after.clone()))
    } else {
        // Staleness is not stored: every finding is stale after a restart.
        (Finding { stale: false, ..Finding::clone(before) } != **after)
            .then(|| Change::Amended(after.clone()))
    }
}

#[cfg(test)]
mod tests;
