//! The statements that store findings, events and states, and load what is tracked.

use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Connection, Row, Transaction, params};

use super::backlog::Batch;
use super::change::{Change, StateChange, StateKey, StoredState, TrackedFinding};
use super::queries::EventType;
use super::stored;
use crate::lifecycle::Event;
use crate::model::{Attribution, Author, Ending, Finding};

pub(super) fn tracked_findings(connection: &Connection) -> rusqlite::Result<Vec<TrackedFinding>> {
    let sql = "SELECT id, body, memory FROM findings WHERE ended_at IS NULL OR memory NOT NULL";
    let mut statement = connection.prepare(sql)?;
    let mut rows = statement.query([])?;
    let mut findings = Vec::new();
    while let Some(row) = rows.next()? {
        let id: String = row.get("id")?;
        let memory: Option<String> = row.get("memory")?;
        match decode_tracked(&row.get::<_, String>("body")?, memory.as_deref()) {
            Ok(tracked) => findings.push(tracked),
            Err(error) => {
                tracing::error!(
                    "finding {id} could not be read from history, and starts anew: {error}"
                );
            }
        }
    }
    Ok(findings)
}

fn decode_tracked(body: &str, memory: Option<&str>) -> serde_json::Result<TrackedFinding> {
    Ok(TrackedFinding {
        finding: Arc::new(stored::decode(body)?),
        memory: memory.map(serde_json::from_str).transpose()?,
    })
}

pub(super) fn states(connection: &Connection) -> rusqlite::Result<Vec<Arc<StoredState>>> {
    let state = |row: &Row| {
        let key = StateKey {
            source: row.get("source")?,
            url: row.get("url")?,
            lineage: row.get("lineage")?,
        };
        let resources =
            serde_json::from_str(&row.get::<_, String>("resources")?).map_err(|error| {
                rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into())
            })?;
        Ok(Arc::new(StoredState { key, resources }))
    };
    connection.prepare("SELECT * FROM states")?.query_map([], state)?.collect()
}

pub(super) fn change_state(
    transaction: &Transaction,
    change: &StateChange,
) -> rusqlite::Result<()> {
    match change {
        StateChange::Put(state) => put_state(transaction, state),
        StateChange::Remove(StateKey { source, url, lineage }) => {
            let sql = "DELETE FROM states WHERE source = ? AND url = ? AND lineage = ?";
            transaction.prepare_cached(sql)?.execute([source, url, lineage]).map(drop)
        }
    }
}

pub(super) fn put_state(transaction: &Transaction, state: &StoredState) -> rusqlite::Result<()> {
    let StateKey { source, url, lineage } = &state.key;
    let values = params![source, url, lineage, to_json(&state.resources)?];
    transaction.prepare_cached("REPLACE INTO states VALUES (?, ?, ?, ?)")?.execute(values).map(drop)
}

pub(super) fn put_batch(
    transaction: &Transaction,
    Batch { changes, level }: &Batch,
) -> rusqlite::Result<()> {
    for change in changes {
        put_finding(transaction, level.at, change)?;
        put_event(transaction, level.at, change)?;
    }
    let values = params![level.at.as_millisecond(), level.critical, level.warning, level.info];
    transaction.prepare_cached("REPLACE INTO levels VALUES (?, ?, ?, ?)")?.execute(values).map(drop)
}

pub(super) fn put_finding(
    transaction: &Transaction,
    at: Timestamp,
    change: &Change,
) -> rusqlite::Result<()> {
    let ending = match change.event {
        Event::Ended(ending) => Some(ending),
        _ => change.finding.ignored_because.as_ref().map(|_| Ending::Ignored),
    };
    let memory = change.tracked().and_then(|tracked| tracked.memory);
    // An ignored finding keeps the time at which it came to be ignored.
    let sql = "INSERT INTO findings VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        body = excluded.body, ending = excluded.ending, memory = excluded.memory,
        ended_at = iif(memory NOT NULL AND ending = excluded.ending, ended_at, excluded.ended_at)";
    transaction.prepare_cached(sql)?.execute(params![
        change.finding.id.as_str(),
        to_json(&change.finding)?,
        ending.map(|_| at.as_millisecond()),
        ending.map(<&str>::from),
        memory.as_ref().map(to_json).transpose()?,
    ])?;
    Ok(())
}

/// Stores a finding as it stands, with no event.
pub(super) fn put_tracked(
    transaction: &Transaction,
    tracked: &TrackedFinding,
) -> rusqlite::Result<()> {
    let TrackedFinding { finding, memory } = tracked.clone();
    put_finding(transaction, finding.first_seen, &Change { finding, event: Event::Amended, memory })
}

fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn put_event(transaction: &Transaction, at: Timestamp, change: &Change) -> rusqlite::Result<()> {
    let finding = &change.finding;
    // Whoever opened a finding need not be the one who changed it again or ended it.
    let (event, ending, principal) = match change.event {
        Event::Opened => (EventType::Opened, None, author_of(finding).and_then(certain_principal)),
        Event::Changed => (EventType::Changed, None, None),
        Event::Ended(ending) => (EventType::Ended, Some(ending), None),
        Event::Amended => return attribute_event(transaction, finding),
        Event::Dropped => return Ok(()),
    };
    let sql = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    transaction.prepare_cached(sql)?.execute(params![
        at.as_millisecond(),
        <&str>::from(event),
        ending.map(<&str>::from),
        finding.id.as_str(),
        <&str>::from(finding.severity),
        <&str>::from(finding.kind),
        <&str>::from(finding.check),
        finding.resource.scope_label(),
        finding.resource.as_str(),
        finding.attribute.as_deref(),
        finding.summary,
        principal,
    ])?;
    Ok(())
}

/// Names the finding's author on the first event after the author's call, allowing five seconds
/// of difference between Google's clock and ours.
fn attribute_event(transaction: &Transaction, finding: &Finding) -> rusqlite::Result<()> {
    let Some(author) = author_of(finding) else {
        return Ok(());
    };
    let sql = "UPDATE events SET principal = ?1 WHERE event != 'ended' AND sequence = (
        SELECT min(sequence) FROM events WHERE finding = ?2 AND at >= max(?3 - 5000, ?4))";
    transaction.prepare_cached(sql)?.execute(params![
        certain_principal(author),
        finding.id.as_str(),
        author.at.as_millisecond(),
        finding.first_seen.as_millisecond(),
    ])?;
    Ok(())
}

fn author_of(finding: &Finding) -> Option<&Author> {
    match &finding.author {
        Some(Attribution::Found(author)) => Some(author),
        _ => None,
    }
}

/// An event has no room for a caveat, so it names only an author who has none.
fn certain_principal(author: &Author) -> Option<&str> {
    author.caveat.is_none().then_some(&author.principal)
}
