//! The control plane's version, against the one that was asked for and the one that state last saw.

use std::cmp::Ordering;

use crate::model::{DeclaredBy, Severity, Version};

/// Every version that bears on one control plane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Versions {
    /// An expectation's version, or the floor that code or state sets.
    pub declared: Option<(Version, DeclaredBy)>,
    /// What the control plane ran when the state was written.
    pub recorded: Option<Version>,
    /// What it ran when it was created.
    pub initial: Option<Version>,
    pub live: Version,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Departure {
    pub from: Version,
    pub declared_by: DeclaredBy,
    pub severity: Severity,
    /// Follows the cluster's name in a sentence.
    pub summary: String,
}

impl Versions {
    pub(super) fn departure(&self) -> Option<Departure> {
        self.departure_from_declared().or_else(|| self.departure_from_recorded())
    }

    fn departure_from_declared(&self) -> Option<Departure> {
        let Self { live, .. } = self;
        let (declared, declared_by) = self.declared?;
        let past = |later: &Version, earlier: &Version| {
            later.minor().compare(&earlier.minor()) == Ordering::Greater
        };
        let summary = match live.compare(&declared) {
            Ordering::Equal => return None,
            _ if declared_by == DeclaredBy::Expectation => {
                format!("runs {live}, but {declared} is expected")
            }
            Ordering::Less => format!("runs {live}, below the declared {declared}"),
            Ordering::Greater if !past(live, &declared) => return None,
            Ordering::Greater if self.recorded.is_some_and(|recorded| past(live, &recorded)) => {
                format!("has moved to {live}, a minor version past the declared {declared}")
            }
            Ordering::Greater if self.initial.is_some_and(|initial| past(&initial, &declared)) => {
                format!(
                    "runs {live}, and was created on a minor version past the declared {declared}"
                )
            }
            // A floor that the state has long passed.
            Ordering::Greater => return None,
        };
        Some(Departure { from: declared, declared_by, severity: Severity::Warning, summary })
    }

    fn departure_from_recorded(&self) -> Option<Departure> {
        let (live, recorded) = (self.live, self.recorded?);
        let (severity, summary) = match live.compare(&recorded) {
            Ordering::Equal => return None,
            Ordering::Less => {
                (Severity::Warning, format!("has gone back from {recorded} to {live}"))
            }
            Ordering::Greater => {
                (Severity::Info, format!("was upgraded from {recorded} to {live}"))
            }
        };
        Some(Departure { from: recorded, declared_by: DeclaredBy::State, severity, summary })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::DeclaredBy::{Code, Expectation, State};
    use crate::model::Severity::{Info, Warning};

    fn verdict(
        declared: &str,
        by: DeclaredBy,
        initial: &str,
        recorded: &str,
        live: &str,
    ) -> Option<(Severity, DeclaredBy)> {
        let versions = Versions {
            declared: declared.parse().ok().map(|version| (version, by)),
            recorded: recorded.parse().ok(),
            initial: initial.parse().ok(),
            live: live.parse().unwrap(),
        };
        versions.departure().map(|departure| (departure.severity, departure.declared_by))
    }

    #[test]
    fn each_row_of_the_version_table() {
        // Declared, by, created on, recorded in state, live.
        assert_eq!(
            verdict("1.33", Expectation, "1.31.1", "1.34.1", "1.34.1"),
            Some((Warning, Expectation))
        );
        assert_eq!(verdict("1.33.5", Code, "1.33.1", "1.33.1", "1.33.1"), Some((Warning, Code)));
        assert_eq!(verdict("1.31", Code, "1.31.1", "1.33.2", "1.33.1"), Some((Warning, State)));
        assert_eq!(verdict("1.33", Code, "1.33.1", "1.33.1", "1.34.1"), Some((Warning, Code)));
        assert_eq!(verdict("1.32", Code, "1.33.1", "1.33.1", "1.33.1"), Some((Warning, Code)));
        assert_eq!(verdict("1.33.1", Code, "1.33.1", "1.33.1", "1.33.9"), Some((Info, State)));
        assert_eq!(verdict("1.34", Expectation, "1.33.1", "1.33.1", "1.34.1"), Some((Info, State)));
        assert_eq!(verdict("latest", Code, "1.33.1", "1.33.1", "1.34.1"), Some((Info, State)));
        assert_eq!(verdict("1.31", State, "1.31.4", "1.33.1", "1.33.1"), None);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn patches_never_make_a_ticket_and_falls_always_do(floor in 0u32..9, recorded in 0u32..9, live in 0u32..9) {
            let [floor_text, recorded_text, live_text] = [floor, recorded, live].map(|patch| format!("1.33.{patch}"));
            let severity = verdict(&floor_text, Code, "1.33.0", &recorded_text, &live_text).map(|found| found.0);
            let expected = if live < floor.max(recorded) { Some(Warning) } else { (live > recorded).then_some(Info) };
            prop_assert_eq!(severity, expected);
        }
    }
}
