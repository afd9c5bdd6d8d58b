//! The SQLite file: opening it, migrating it, writing to it and trimming it.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, params};

use super::{Change, EventType, Level, lock, stored};
use crate::model::{Attribution, Ending, Finding};

const FILE: &str = "history.sqlite3";
const LOCK_FILE: &str = "history.lock";

/// Each step takes the schema one version on; `PRAGMA user_version` counts those applied.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];

const MAX_AGE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// Of events, of ended findings and of levels, each.
const MAX_ROWS: u32 = 250_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}. Make the folder writable and free some space, or choose another with --data-dir")]
    Io(#[from] io::Error),
    #[error("another gke-drift is using this folder. Give each its own --data-dir")]
    InUse,
    #[error(
        "{FILE} is damaged ({0}) and has been left as it is. Move it away, and a new one will be started"
    )]
    Damaged(String),
    #[error(
        "{FILE} has schema {0}, from a newer gke-drift, and has been left as it is. Upgrade, or move it away"
    )]
    Newer(u32),
    #[error("{FILE} was removed. A new one will be started")]
    Removed,
    #[error(
        "{FILE}: {0}. Make the folder writable and free some space, or choose another with --data-dir"
    )]
    Sqlite(rusqlite::Error),
    #[error("a finding could not be encoded: {0}")]
    Encode(#[from] serde_json::Error),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Sqlite(error),
        }
    }
}

/// Changes that happened together, and how many findings they left open.
pub struct Batch {
    pub changes: Vec<Change>,
    pub level: Level,
}

pub struct Store {
    writer: Arc<Mutex<Connection>>,
    pub reader: Arc<Mutex<Connection>>,
    /// The database's path and the lock on its folder, which the system releases however the process ends.
    file: Option<(PathBuf, File)>,
}

impl Store {
    pub fn in_memory() -> Result<Self, Error> {
        let mut connection = Connection::open_in_memory()?;
        migrate(&mut connection, 0)?;
        let writer = Arc::new(Mutex::new(connection));
        Ok(Self { reader: Arc::clone(&writer), writer, file: None })
    }

    pub fn open(dir: &Path) -> Result<Self, Error> {
        create_private_dir(dir)?;
        let guard = open_private(&dir.join(LOCK_FILE))?;
        guard.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse,
            TryLockError::Error(error) => Error::Io(error),
        })?;
        // Absolute, so that SQLite cannot take it for a URI. Its side files take their mode from this one.
        let path = std::path::absolute(dir.join(FILE))?;
        if !path.exists() {
            open_private(&path)?;
        }

        let mut writer = Connection::open(&path)?;
        let version = usable_version(&writer)?;
        // A commit then survives the death of the process, and a power cut can cost the last ones but not the file.
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608;",
        )?;
        migrate(&mut writer, version)?;
        let reader = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok(Self {
            writer: Arc::new(writer.into()),
            reader: Arc::new(reader.into()),
            file: Some((path, guard)),
        })
    }

    pub fn open_findings(&self) -> Result<Vec<Finding>, Error> {
        let connection = lock(&self.writer);
        let mut statement =
            connection.prepare("SELECT id, body FROM findings WHERE ended_at IS NULL")?;
        let mut findings = Vec::new();
        for row in statement
            .query_map([], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))?
        {
            let (id, body) = row?;
            match stored::decode(&body) {
                Ok(finding) => findings.push(finding),
                Err(error) => tracing::error!(
                    "finding {id} could not be read from history, and starts anew: {error}"
                ),
            }
        }
        Ok(findings)
    }

    /// Writes the batches, then stores `open` as it is, all in one transaction.
    pub fn write<'a>(
        &self,
        batches: impl Iterator<Item = &'a Batch>,
        open: &[Arc<Finding>],
    ) -> Result<(), Error> {
        if self.file.as_ref().is_some_and(|(path, _)| !path.exists()) {
            return Err(Error::Removed);
        }
        let mut connection = lock(&self.writer);
        let transaction = connection.transaction()?;
        let mut latest = None;
        for Batch { changes, level } in batches {
            changes.iter().try_for_each(|change| apply(&transaction, level.at, change))?;
            transaction.prepare_cached("REPLACE INTO levels VALUES (?, ?, ?, ?)")?.execute(
                params![level.at.as_millisecond(), level.critical, level.warning, level.info],
            )?;
            latest = Some(level.at);
        }
        open.iter().try_for_each(|finding| put(&transaction, finding, None))?;
        if let Some(now) = latest {
            trim(&transaction, now.as_duration() - MAX_AGE, MAX_ROWS)?;
        }
        Ok(transaction.commit()?)
    }
}

fn create_private_dir(dir: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

/// The schema's version, once it is certain that writing to the file will not make anything worse.
fn usable_version(connection: &Connection) -> Result<u32, Error> {
    let version: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    if version as usize > MIGRATIONS.len() {
        return Err(Error::Newer(version));
    }
    match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
        verdict if verdict == "ok" => Ok(version),
        verdict => Err(Error::Damaged(verdict.replace('\n', " "))),
    }
}

fn migrate(connection: &mut Connection, from: u32) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for (version, step) in (1u32..).zip(MIGRATIONS).skip(from as usize) {
        transaction.execute_batch(step)?;
        transaction.pragma_update(None, "user_version", version)?;
    }
    transaction.commit()
}

fn apply(transaction: &Transaction, at: Timestamp, change: &Change) -> Result<(), Error> {
    let finding = change.finding();
    let (event, ending) = match change {
        Change::Opened(_) => (Some(EventType::Opened), None),
        Change::Changed(_) => (Some(EventType::Changed), None),
        Change::Amended(_) => (None, None),
        Change::Ended(_, ending) => (Some(EventType::Ended), Some(*ending)),
    };
    put(transaction, finding, ending.map(|ending| (at, ending)))?;

    // Whoever opened a finding is not thereby the one who changed it again or ended it. An event has no room for a
    // caveat, so it names only an author who is certain.
    let author = match (&finding.author, change) {
        (Some(Attribution::Found(author)), Change::Opened(_) | Change::Amended(_)) => Some(author),
        _ => None,
    };
    let principal = author.filter(|author| author.caveat.is_none()).map(|author| &author.principal);
    if let Some(event) = event {
        transaction
            .prepare_cached("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                at.as_millisecond(),
                <&str>::from(event),
                ending.map(<&str>::from),
                finding.id.as_str(),
                <&str>::from(finding.severity),
                <&str>::from(finding.kind),
                <&str>::from(finding.check),
                finding.resource.project(),
                finding.resource.as_str(),
                finding.attribute.as_deref(),
                finding.summary,
                principal,
            ])?;
    } else if let Some(author) = author {
        // The event that a call explains is the first one after it, give or take the two clocks.
        let sql = "UPDATE events SET principal = ?1 WHERE event != 'ended' AND sequence = (
            SELECT min(sequence) FROM events WHERE finding = ?2 AND at >= max(?3 - 5000, ?4))";
        let (called, opened) = (author.at.as_millisecond(), finding.first_seen.as_millisecond());
        transaction.prepare_cached(sql)?.execute(params![
            principal,
            finding.id.as_str(),
            called,
            opened
        ])?;
    }
    Ok(())
}

fn put(
    transaction: &Transaction,
    finding: &Finding,
    end: Option<(Timestamp, Ending)>,
) -> Result<(), Error> {
    transaction.prepare_cached("REPLACE INTO findings VALUES (?, ?, ?, ?)")?.execute(params![
        finding.id.as_str(),
        stored::encode(finding)?,
        end.map(|(at, _)| at.as_millisecond()),
        end.map(|(_, ending)| <&str>::from(ending)),
    ])?;
    Ok(())
}

/// Drops what is older than `cutoff` or beyond the newest `rows`. An open finding is never dropped.
fn trim(transaction: &Transaction, cutoff: SignedDuration, rows: u32) -> rusqlite::Result<()> {
    let by_age = [
        "DELETE FROM events WHERE at < ?",
        "DELETE FROM findings WHERE ended_at < ?",
        // The last level before the cutoff still holds at the cutoff.
        "DELETE FROM levels WHERE at < (SELECT max(at) FROM levels WHERE at < ?)",
    ];
    let by_count = [
        "DELETE FROM events WHERE sequence <= (SELECT max(sequence) FROM events) - ?",
        "DELETE FROM findings WHERE rowid IN (
            SELECT rowid FROM findings WHERE ended_at NOT NULL ORDER BY ended_at DESC LIMIT -1 OFFSET ?)",
        "DELETE FROM levels WHERE at <= (SELECT at FROM levels ORDER BY at DESC LIMIT 1 OFFSET ?)",
    ];
    for (statements, bound) in [(by_age, cutoff.as_secs() * 1000), (by_count, rows.into())] {
        for sql in statements {
            transaction.prepare_cached(sql)?.execute([bound])?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Kind, ResourceName};

    fn batch(second: i64, change: impl Fn(Arc<Finding>) -> Change) -> Batch {
        let at = Timestamp::from_second(second).unwrap();
        let rule = ResourceName::firewall("acme", &format!("rule-{second}")).unwrap();
        let finding = Finding::new(&rule, Kind::Missing, None, at);
        Batch { changes: vec![change(finding.into())], level: Level { at, ..Level::default() } }
    }

    fn rows(connection: &Connection) -> [u32; 3] {
        let count = |table| {
            connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))
        };
        ["events", "findings", "levels"].map(|table| count(table).unwrap())
    }

    #[test]
    fn only_the_newest_rows_and_open_findings_are_kept() {
        let store = Store::in_memory().unwrap();
        let mut batches = vec![batch(0, Change::Opened)];
        batches.extend(
            (1..10).map(|second| batch(second, |finding| Change::Ended(finding, Ending::Reverted))),
        );
        store.write(batches.iter(), &[]).unwrap();

        let mut connection = lock(&store.writer);
        let transaction = connection.transaction().unwrap();
        trim(&transaction, SignedDuration::ZERO, 3).unwrap();
        assert_eq!(rows(&transaction), [3, 4, 3]);
    }

    #[test]
    fn a_full_disk_loses_nothing_that_was_written() {
        let store = Store::in_memory().unwrap();
        store.write([batch(0, Change::Opened)].iter(), &[]).unwrap();
        lock(&store.writer).pragma_update(None, "max_page_count", 1).unwrap();

        let batches: Vec<Batch> = (1..200).map(|second| batch(second, Change::Opened)).collect();
        let error = store.write(batches.iter(), &[]).unwrap_err().to_string();
        assert!(error.contains("disk is full") && error.contains("free some space"), "{error}");
        assert_eq!(rows(&lock(&store.writer)), [1, 1, 1]);
    }
}
