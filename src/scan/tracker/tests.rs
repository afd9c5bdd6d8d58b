use serde_json::json;

use super::*;
use crate::model::Severity::{Critical, Info, Warning};
use crate::model::{Kind, ResourceName};

const STATE: &str = "prod.tfstate";

fn minute(minutes: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minutes)
}

fn cluster() -> ResourceName {
    ResourceName::cluster("acme", "us-east1", "prod").unwrap()
}

/// A change to live that state does not have.
fn live_change(severity: Severity, at: i64) -> Verdict {
    let finding = Finding::new(&cluster(), Kind::Changed, Some("enable_legacy_abac"), minute(at));
    let finding = Finding {
        severity,
        witnessed: true,
        live: json!(true),
        state: Some(STATE.into()),
        ..finding
    };
    Verdict { finding, if_witnessed: severity }
}

/// The same change once state agrees with it, so that only the code differs.
fn absorbed(at: i64) -> Verdict {
    let Verdict { finding, .. } = live_change(Warning, at);
    Verdict {
        finding: Finding { witnessed: false, state_agrees: true, ..finding },
        if_witnessed: Critical,
    }
}

fn applying() -> Activity {
    Activity { applying: [STATE.into()].into(), ..Activity::default() }
}

fn reconciling() -> Activity {
    Activity { reconciling: [cluster().to_string()].into(), ..Activity::default() }
}

fn see(
    tracker: &mut Tracker,
    verdict: Verdict,
    activity: &Activity,
) -> (Arc<Finding>, Vec<Change>) {
    let now = verdict.finding.first_seen;
    let changes = tracker.update(vec![verdict], |_| Fate::Unknown, activity, now);
    (only(tracker), changes)
}

fn only(tracker: &Tracker) -> Arc<Finding> {
    tracker.known().values().next().unwrap().clone()
}

#[test]
fn a_gap_keeps_a_finding_and_writes_no_history() {
    let (mut tracker, calm) = (Tracker::default(), Activity::default());
    assert!(matches!(
        see(&mut tracker, live_change(Critical, 0), &calm).1[..],
        [Change::Opened(_)]
    ));
    assert!(tracker.update(Vec::new(), |_| Fate::Unknown, &calm, minute(1)).is_empty());
    assert!(only(&tracker).stale);

    let (finding, changes) = see(&mut tracker, live_change(Critical, 2), &calm);
    assert!(changes.is_empty() && !finding.stale);
    assert_eq!(finding.first_seen, minute(0));

    let changes = tracker.update(Vec::new(), |_| Fate::Ended(Ending::Reverted), &calm, minute(3));
    assert!(
        matches!(changes[..], [Change::Ended(_, Ending::Reverted)]) && tracker.known().is_empty()
    );
}

#[test]
fn settling_lasts_as_long_as_the_severity_allows() {
    for (severity, activity, released_at) in [
        (Critical, applying(), 15),
        (Warning, applying(), 60),
        (Warning, reconciling(), 60),
        (Critical, reconciling(), 0),
    ] {
        let mut tracker = Tracker::default();
        let released =
            (0..90).find(|at| !see(&mut tracker, live_change(severity, *at), &activity).0.settling);
        assert_eq!(released, Some(released_at), "{severity} with {activity:?}");
    }
}

#[test]
fn a_later_apply_does_not_silence_an_open_finding() {
    let mut tracker = Tracker::default();
    see(&mut tracker, live_change(Warning, 0), &Activity::default());
    assert!(!see(&mut tracker, live_change(Warning, 1), &applying()).0.settling);
}

#[test]
fn a_finding_that_rises_above_info_settles_like_a_new_one() {
    let mut tracker = Tracker::default();
    see(&mut tracker, live_change(Info, 0), &Activity::default());
    assert!(see(&mut tracker, live_change(Warning, 500), &applying()).0.settling);
}

#[test]
fn a_gap_cannot_hold_a_finding_back_for_ever() {
    let mut tracker = Tracker::default();
    see(&mut tracker, live_change(Critical, 0), &applying());
    for (at, settling) in [(14, true), (15, false)] {
        tracker.update(Vec::new(), |_| Fate::Unknown, &Activity::default(), minute(at));
        assert_eq!(only(&tracker).settling, settling);
    }
}

#[test]
fn a_refresh_softens_only_what_was_not_watched_begin() {
    for (during, severity) in [(Activity::default(), Critical), (applying(), Warning)] {
        let mut tracker = Tracker::default();
        see(&mut tracker, live_change(Critical, 0), &during);
        assert_eq!(see(&mut tracker, absorbed(1), &Activity::default()).0.severity, severity);
    }
}

#[test]
fn ignoring_ends_a_finding_and_expiry_opens_it_again() {
    let (mut tracker, calm) = (Tracker::default(), Activity::default());
    see(&mut tracker, live_change(Warning, 0), &calm);
    let mut ignored = live_change(Warning, 1);
    ignored.finding.ignored_because = Some("migration".into());
    assert!(matches!(see(&mut tracker, ignored, &calm).1[..], [Change::Ended(_, Ending::Ignored)]));
    assert!(matches!(see(&mut tracker, live_change(Warning, 2), &calm).1[..], [Change::Opened(_)]));
}
