//! Every look at the disk goes through here, so that it stays within bounds and can be checked for changes.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::{CodeError, limits};
use crate::model::text;

/// What was seen at a path. `None` stands for nothing there.
enum Seen {
    File(Option<Stamp>),
    Folder(fn(&str) -> bool, Option<Vec<String>>),
}

#[derive(PartialEq, Eq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// A checkout can be swapped for one whose files have the same times.
    #[cfg(unix)]
    inode_and_change: (u64, i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path).ok().map(|file: Metadata| Self {
            length: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            inode_and_change: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}

/// Why a path was not read.
#[derive(Debug)]
pub enum Unread {
    /// It is, or links to, something outside the root and its modules.
    Outside,
    Failed(io::Error),
}

#[derive(Default)]
pub struct Disk {
    /// The real paths of the root and its modules.
    bounds: HashSet<PathBuf>,
    /// By path, and by what the look was for: a folder may be listed for its code and again by `fileset`.
    seen: Mutex<HashMap<(PathBuf, &'static str), Seen>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn unreadable(path: &Path, cause: io::Error) -> CodeError {
    CodeError::Unreadable { path: path.display().to_string(), cause }
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Disk {
    /// Makes a module's folder, and all below it, readable.
    pub fn admit(&mut self, folder: &Path) -> io::Result<()> {
        self.bounds.insert(folder.canonicalize()?);
        Ok(())
    }

    /// Whether the path, or the nearest folder above it that exists, really lies within bounds.
    pub fn is_within_bounds(&self, path: &Path) -> bool {
        let existing = path.ancestors().find(|path| path.symlink_metadata().is_ok());
        let real = existing.and_then(|path| path.canonicalize().ok());
        real.is_some_and(|real| real.ancestors().any(|folder| self.bounds.contains(folder)))
    }

    pub fn read_within_bounds(&self, path: &Path) -> Result<String, Unread> {
        if self.is_within_bounds(path) {
            self.read(path).map_err(Unread::Failed)
        } else {
            Err(Unread::Outside)
        }
    }

    /// The text of a file, with Unix line ends.
    pub fn read(&self, path: &Path) -> io::Result<String> {
        lock(&self.seen)
            .entry((path.to_owned(), "text"))
            .or_insert_with(|| Seen::File(Stamp::of(path)));
        // Opening a pipe would block.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        fs::File::open(path)?.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limits::FILE_BYTES {
            return Err(io::Error::other(format!(
                "it is past the limit of {} MiB",
                limits::FILE_BYTES >> 20
            )));
        }
        Ok(text::decode(&bytes).replace("\r\n", "\n"))
    }

    /// The wanted names in a folder, sorted. Only a change among those counts as a change.
    pub fn list(
        &self,
        folder: &Path,
        purpose: &'static str,
        wanted: fn(&str) -> bool,
    ) -> io::Result<Vec<String>> {
        let names = names_in(folder, wanted);
        let seen = || Seen::Folder(wanted, names.as_ref().ok().cloned());
        lock(&self.seen).entry((folder.to_owned(), purpose)).or_insert_with(seen);
        names
    }

    pub fn is_unchanged(&self) -> bool {
        lock(&self.seen).iter().all(|((path, _), seen)| match seen {
            Seen::File(stamp) => Stamp::of(path) == *stamp,
            Seen::Folder(wanted, names) => names_in(path, *wanted).ok() == *names,
        })
    }
}

fn names_in(folder: &Path, wanted: fn(&str) -> bool) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        // A name that is not UTF-8 is kept, so that its file is not passed over in silence.
        let name = entry?.file_name().to_string_lossy().into_owned();
        if wanted(&name) {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}
