//! Fetched folders on disk, which any number of processes may share.
//!
//! A folder is filled as a draft, gets its name by a rename, and never changes after that. Whoever
//! reads one holds a shared lock on its lease file, and only a folder that nobody holds is removed.
//! A lock on the whole cache is taken for the moment in which a name is looked up or changed.

mod quota;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempDir};

pub(super) use self::quota::Quota;
use super::fetch_error::FetchError;
use super::size::Size;

const FILES: &str = "files";
/// It holds the size of the files, and was last modified when they were last in use.
const LEASE: &str = "lease";
const DRAFTS: &str = "drafts";
const FOLDERS: &str = "folders";
const RECORDS: &str = "records";
/// A draft that nobody has locked by this age was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// Turns any content into a file name that reveals nothing of it.
pub(super) fn name_for(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Runs work on the disk off the async threads.
pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels the work, and it drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

#[derive(Clone)]
pub(super) struct FolderCache {
    top: Arc<Path>,
}

/// A folder that stays as it is for as long as this value lives.
#[derive(Debug)]
pub(super) struct HeldFolder {
    pub name: String,
    pub path: PathBuf,
    _lease: Lease,
}

/// A folder that is being filled. It is removed unless it is published.
pub(super) struct Draft {
    folder: TempDir,
    lease: Lease,
}

/// A note that leads from what the user asked for to a folder.
#[derive(Serialize, serde::Deserialize)]
struct Record<T> {
    folder: String,
    details: T,
}

#[derive(Debug)]
struct Lease(File);

impl Drop for Lease {
    fn drop(&mut self) {
        _ = self.0.set_modified(SystemTime::now());
        // Closing would not be enough while a child that is being started has a copy of the file.
        _ = self.0.unlock();
    }
}

impl HeldFolder {
    /// A crash of the machine or a cleaner of old files may have taken a part of the folder.
    fn is_whole(&self) -> bool {
        self.path.parent().and_then(written_size) == Some(Size::of_folder(&self.path))
    }
}

impl Draft {
    /// The folder to fill.
    pub(super) fn files(&self) -> PathBuf {
        self.folder.path().join(FILES)
    }

    /// A place for work in progress, which is not published.
    pub(super) fn scratch(&self) -> PathBuf {
        self.folder.path().join("scratch")
    }
}

impl FolderCache {
    pub(super) fn new(top: &Path) -> Self {
        Self { top: std::path::absolute(top).unwrap_or_else(|_| top.to_owned()).into() }
    }

    /// Holds the folder of this name, if there is one and it is whole.
    pub(super) fn open(&self, name: &str) -> Option<Arc<HeldFolder>> {
        let held = self.with_names_locked(|| self.hold(name)).ok()?;
        held.is_whole().then(|| Arc::new(held))
    }

    pub(super) fn draft(&self) -> Result<Draft, FetchError> {
        self.on_disk(|| {
            let folder = TempDir::new_in(self.made(DRAFTS)?)?;
            let lease = Lease(File::create(folder.path().join(LEASE))?);
            lease.0.lock_shared()?;
            let draft = Draft { folder, lease };
            fs::create_dir(draft.files())?;
            fs::create_dir(draft.scratch())?;
            Ok(draft)
        })
    }

    /// Gives a draft its name. If another process was first, that one's folder is the answer.
    pub(super) fn publish(&self, draft: Draft, name: &str) -> Result<Arc<HeldFolder>, FetchError> {
        self.on_disk(|| {
            fs::remove_dir_all(draft.scratch())?;
            serde_json::to_writer(&draft.lease.0, &Size::of_folder(&draft.files()))?;
            let folder = self.made(FOLDERS)?.join(name);
            if let Some(held) = self.open(name) {
                return Ok(held);
            }
            self.remove_unless_held(&folder);
            let held = self.with_names_locked(|| {
                if !folder.exists() {
                    fs::rename(draft.folder.path(), &folder)?;
                }
                self.hold(name)
            })?;
            if !held.is_whole() {
                return Err(io::Error::other("a folder that is in use has been changed"));
            }
            Ok(Arc::new(held))
        })
    }

    /// Notes that `key` leads to this folder, for later runs.
    pub(super) fn record(
        &self,
        key: &str,
        folder: &HeldFolder,
        details: impl Serialize,
    ) -> Result<(), FetchError> {
        self.on_disk(|| {
            let mut file = NamedTempFile::new_in(self.made(DRAFTS)?)?;
            file.write_all(&serde_json::to_vec(&Record { folder: folder.name.clone(), details })?)?;
            file.persist(self.made(RECORDS)?.join(name_for(key)))?;
            Ok(())
        })
    }

    /// Holds the folder that was last recorded for `key`.
    pub(super) fn recorded<T: DeserializeOwned>(&self, key: &str) -> Option<(Arc<HeldFolder>, T)> {
        let record: Record<T> = read_json(&self.top.join(RECORDS).join(name_for(key)))?;
        Some((self.open(&record.folder)?, record.details))
    }

    /// Removes folders that nobody holds, those longest unused first, until the rest take at most
    /// `max_bytes`. Returns what the rest take.
    fn trim_to(&self, max_bytes: u64) -> u64 {
        let mut folders = self.listed(FOLDERS);
        folders.sort_by_cached_key(|folder| last_used(folder));
        let mut total: u64 = folders.iter().map(|folder| bytes_on_disk(folder)).sum();
        for folder in &folders {
            let bytes = bytes_on_disk(folder);
            if total > max_bytes && self.remove_unless_held(folder) {
                total = total.saturating_sub(bytes);
            }
        }
        self.remove_leftovers();
        total
    }

    /// Removes the folders that nobody holds, but for those that a record leads to and that were in
    /// use within `max_idle`.
    pub(super) fn remove_replaced(&self, max_idle: Duration) {
        let recorded = self.listed(RECORDS);
        let recorded: HashSet<_> = recorded.iter().filter_map(|it| self.target_of(it)).collect();
        for folder in self.listed(FOLDERS) {
            if !recorded.contains(&folder) || is_older(last_used(&folder), max_idle) {
                self.remove_unless_held(&folder);
            }
        }
        self.remove_leftovers();
    }

    fn remove_leftovers(&self) {
        for draft in self.listed(DRAFTS) {
            if is_older(modified(&draft), ABANDONED_AFTER) {
                self.remove_unless_held(&draft);
            }
        }
        for record in self.listed(RECORDS) {
            if !self.target_of(&record).is_some_and(|folder| folder.exists()) {
                _ = fs::remove_file(record);
            }
        }
    }

    /// The folder is first moved away, so that nobody finds a part of it.
    fn remove_unless_held(&self, folder: &Path) -> bool {
        let Ok(bin) = self.made(DRAFTS).and_then(TempDir::new_in) else { return false };
        let moved = self.with_names_locked(|| {
            if let Ok(lease) = File::open(folder.join(LEASE)) {
                lease.try_lock()?;
                lease.unlock()?;
            }
            fs::rename(folder, bin.path().join("removed"))
        });
        moved.is_ok()
    }

    fn hold(&self, name: &str) -> io::Result<HeldFolder> {
        let folder = self.top.join(FOLDERS).join(name);
        let lease = Lease(File::open(folder.join(LEASE))?);
        lease.0.lock_shared()?;
        let path = folder.join(FILES).canonicalize()?;
        Ok(HeldFolder { name: name.to_owned(), path, _lease: lease })
    }

    fn with_names_locked<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let lock = File::open(&self.top)?;
        lock.lock()?;
        let outcome = work();
        lock.unlock()?;
        outcome
    }

    fn target_of(&self, record: &Path) -> Option<PathBuf> {
        let record: Record<serde::de::IgnoredAny> = read_json(record)?;
        Some(self.top.join(FOLDERS).join(record.folder))
    }

    fn listed(&self, part: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.top.join(part)).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    }

    /// Private code is kept here, so only the owner may look.
    fn made(&self, part: &str) -> io::Result<PathBuf> {
        let folder = self.top.join(part);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        Ok(folder)
    }

    fn on_disk<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, FetchError> {
        work().map_err(|error| FetchError::of_disk(&self.top, &error))
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn written_size(folder: &Path) -> Option<Size> {
    read_json(&folder.join(LEASE))
}

/// Even an empty file takes room, so each is charged half a block beyond its length.
fn bytes_on_disk(folder: &Path) -> u64 {
    written_size(folder).map_or(0, |size| size.bytes + size.files * 2048)
}

fn last_used(folder: &Path) -> Option<SystemTime> {
    modified(&folder.join(LEASE))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

fn is_older(time: Option<SystemTime>, age: Duration) -> bool {
    time.is_none_or(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}
