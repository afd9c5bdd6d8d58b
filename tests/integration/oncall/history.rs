//! The history on a real disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gke_drift::history::{Change, EventFilter, EventType, History};
use gke_drift::model::{Attribution, Author, Ending, Finding, Severity};
use jiff::{SignedDuration, Timestamp};
use tempfile::tempdir;

use crate::web::{NOW, finding};

const FILE: &str = "history.sqlite3";

fn rule(name: &str, severity: Severity) -> Arc<Finding> {
    Arc::new(Finding { first_seen: NOW, ..finding("acme", name, severity) })
}

fn minute(minutes: i64) -> Timestamp {
    NOW + SignedDuration::from_mins(minutes)
}

fn write(history: &History, at: Timestamp, changes: impl IntoIterator<Item = Change>) {
    history.record(at, changes.into_iter().collect());
    history.flush();
}

fn open_names(history: &History) -> Vec<String> {
    let mut names: Vec<String> =
        history.open_findings().iter().map(|finding| finding.resource.short()).collect();
    names.sort();
    names
}

/// A closed history in which `ssh` is open, among enough others to fill many pages.
fn fill(dir: &Path) {
    let others = (0..200)
        .map(|n| Change::Ended(rule(&format!("rule-{n}"), Severity::Info), Ending::Reverted));
    write(
        &History::open(dir),
        NOW,
        others.chain([Change::Opened(rule("ssh", Severity::Critical))]),
    );
}

#[test]
fn a_finding_s_life_survives_a_restart() {
    let dir = tempdir().unwrap();
    let (ssh, web) = (rule("ssh", Severity::Warning), rule("web", Severity::Info));
    let by = |principal: &str, at| {
        let author = Author {
            principal: principal.into(),
            at,
            tool: "gcloud".into(),
            method: "patch".into(),
            user_agent: None,
            caveat: None,
        };
        Arc::new(Finding { author: Some(Attribution::Found(author)), ..Finding::clone(&ssh) })
    };
    let (first, second) =
        (by("first@example.com", minute(-1)), by("second@example.com", minute(4)));
    let history = History::open(dir.path());
    history.record(NOW, vec![Change::Opened(ssh.clone()), Change::Opened(web.clone())]);
    history.record(minute(1), vec![Change::Amended(first.clone())]);
    history.record(
        minute(5),
        vec![Change::Changed(first), Change::Ended(web.clone(), Ending::Adopted)],
    );
    history.record(minute(6), vec![Change::Amended(second.clone())]);
    drop(history);

    let history = History::open(dir.path());
    assert_eq!((history.open_findings(), history.problem()), (vec![Finding::clone(&second)], None));
    let timeline = history.timeline(ssh.id.as_str(), 10).unwrap();
    assert_eq!(
        Vec::from_iter(timeline.iter().map(|event| (
            event.event,
            event.at,
            event.principal.as_deref()
        ))),
        [
            (EventType::Changed, minute(5), Some("second@example.com")),
            (EventType::Opened, NOW, Some("first@example.com"))
        ]
    );
    let end = history.finding(web.id.as_str()).unwrap().unwrap().end.unwrap();
    assert_eq!((end.at, end.ending), (minute(5), Ending::Adopted));
}

#[test]
fn levels_carry_forward_and_keep_spikes() {
    let history = History::in_memory();
    let (lasting, brief) = (rule("lasting", Severity::Warning), rule("brief", Severity::Critical));
    history.record(minute(15), vec![Change::Opened(lasting)]);
    history.record(minute(31), vec![Change::Opened(brief.clone())]);
    write(&history, minute(32), [Change::Ended(brief, Ending::Reverted)]);
    let from =
        |start| {
            let levels = history.levels(minute(start), SignedDuration::from_mins(10), 5).unwrap();
            Vec::from_iter(levels.iter().map(|level| {
                (level.at.duration_since(NOW).as_mins(), level.critical, level.warning)
            }))
        };
    assert_eq!(from(0), [(10, 0, 1), (20, 0, 1), (30, 1, 1), (40, 0, 1)]);
    assert_eq!(from(100)[0], (100, 0, 1));
}

#[test]
fn old_events_go_and_open_findings_stay() {
    let dir = tempdir().unwrap();
    fill(dir.path());
    write(
        &History::open(dir.path()),
        minute(91 * 24 * 60),
        [Change::Opened(rule("web", Severity::Info))],
    );
    let history = History::open(dir.path());
    assert_eq!(history.events(&EventFilter::default(), 1000).unwrap().len(), 1);
    assert_eq!(history.finding(rule("rule-0", Severity::Info).id.as_str()).unwrap(), None);
    assert_eq!(open_names(&history), ["ssh", "web"]);
}

#[test]
fn files_are_private_and_untouched_while_nothing_changes() {
    let parent = tempdir().unwrap();
    let dir = parent.path().join("new/data");
    fill(&dir);
    let before = fs::read(dir.join(FILE)).unwrap();
    let history = History::open(&dir);
    write(&history, minute(1), []);
    for path in fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path()).chain([dir.clone()])
    {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    drop(history);
    assert!(fs::read(dir.join(FILE)).unwrap() == before);
}

#[test]
fn an_unusable_file_is_kept_until_it_is_moved_away() {
    type Spoil = fn(&mut Vec<u8>);
    let cases: [(Spoil, &str); 4] = [
        (|bytes| bytes.fill(b'x'), "damaged"),
        (|bytes| bytes.truncate(bytes.len() / 2), "damaged"),
        (|bytes| bytes[60_000..70_000].fill(0xff), "damaged"),
        // The last byte of `user_version` in SQLite's header.
        (|bytes| bytes[63] = 99, "newer gke-drift"),
    ];
    for (spoil, expected) in cases {
        let dir = tempdir().unwrap();
        let file = dir.path().join(FILE);
        fill(dir.path());
        let mut bytes = fs::read(&file).unwrap();
        spoil(&mut bytes);
        fs::write(&file, &bytes).unwrap();

        let history = History::open(dir.path());
        write(&history, minute(1), [Change::Opened(rule("web", Severity::Warning))]);
        let problem = history.problem().expect(expected);
        assert!(
            problem.contains(expected) && problem.contains(dir.path().to_str().unwrap()),
            "{problem}"
        );
        assert!(fs::read(&file).unwrap() == bytes, "{problem}");

        fs::rename(&file, dir.path().join("aside")).unwrap();
        history.flush();
        assert_eq!(
            (history.problem(), history.events(&EventFilter::default(), 10).unwrap().len()),
            (None, 1)
        );
    }
}

#[test]
fn a_second_daemon_waits_its_turn_and_loses_nothing() {
    let dir = tempdir().unwrap();
    let first = History::open(dir.path());
    write(&first, NOW, [Change::Opened(rule("ssh", Severity::Critical))]);
    let second = History::open(dir.path());
    write(&second, minute(1), [Change::Opened(rule("web", Severity::Warning))]);
    assert!(second.problem().unwrap().contains("another gke-drift"));
    assert_eq!(first.events(&EventFilter::default(), 10).unwrap().len(), 1);

    drop(first);
    let recovered = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        second.problem().is_none()
    });
    assert!(recovered, "{:?}", second.problem());
    drop(second);
    assert_eq!(open_names(&History::open(dir.path())), ["ssh", "web"]);
}

#[test]
fn a_start_waits_for_a_daemon_that_is_leaving() {
    let dir = tempdir().unwrap();
    fill(dir.path());
    let leaving = History::open(dir.path());
    std::thread::scope(|scope| {
        let next = scope.spawn(|| History::open(dir.path()));
        std::thread::sleep(Duration::from_millis(50));
        drop(leaving);
        assert_eq!(open_names(&next.join().unwrap()), ["ssh"]);
    });
}

#[test]
fn a_removed_folder_is_filled_again() {
    let dir = tempdir().unwrap();
    fill(dir.path());
    let history = History::open(dir.path());
    fs::remove_dir_all(dir.path()).unwrap();
    write(&history, minute(1), [Change::Opened(rule("web", Severity::Warning))]);
    drop(history);
    assert_eq!(open_names(&History::open(dir.path())), ["ssh", "web"]);
}
