//! States in files: one file, a folder, or a glob.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::{fmt, iter};

use bytes::Bytes;
use walkdir::{DirEntry, WalkDir};

use super::entry::{Handle, Lock, Revision, StateEntry, StateStatus};
use super::error::BackendError;
use super::layout::{self, Layout};
use super::stream;

/// The base is kept apart because it is never a glob, whatever characters it has.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Pattern {
    base: PathBuf,
    text: String,
}

impl Pattern {
    pub fn new(base: &Path, text: &str) -> Self {
        Self { base: base.to_owned(), text: text.to_owned() }
    }

    pub fn list(&self) -> Result<Vec<StateEntry>, BackendError> {
        let path = self.resolve(&self.text);
        let (root, files) = match (fs::metadata(&path), layout::split_glob(&self.text)) {
            (Ok(found), _) if found.is_dir() => (path.clone(), states_below(&path)?),
            (Ok(found), _) if found.is_file() => {
                (path.parent().unwrap_or(&path).to_owned(), vec![path])
            }
            // Such as the pipe that a shell makes of `<(terraform state pull)`.
            (Ok(_), _) => return Ok(vec![stream::entry(self.to_string(), Some(path))]),
            (Err(_), Some((fixed, glob))) => {
                (self.resolve(fixed), matches_below(&self.resolve(fixed), glob)?)
            }
            (Err(error), None) => return Err(BackendError::of_file(&path, &error)),
        };
        let root = slashed(&root);
        // A file that has just been deleted is no longer among the states.
        files
            .into_iter()
            .map(|file| entry(&root, file))
            .filter(|entry| !entry.as_ref().is_err_and(BackendError::is_gone))
            .collect()
    }

    fn resolve(&self, text: &str) -> PathBuf {
        let path = tidy(&self.base.join(text));
        if path.as_os_str().is_empty() { ".".into() } else { path }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.resolve(&self.text).display().fmt(f)
    }
}

fn tidy(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).components().collect()
}

fn slashed(path: &Path) -> String {
    tidy(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn entry(root: &str, file: PathBuf) -> Result<StateEntry, BackendError> {
    let name = slashed(&file);
    let real = fs::canonicalize(&file).map_err(|error| failed(&file, &error))?;
    let StateStatus { revision, lock } = status(&file)?;
    Ok(StateEntry {
        identity: real.display().to_string(),
        workspace: Layout::Local.workspace(&slashed(&real)).to_owned(),
        path: Layout::Local.folder(root, &name),
        url: name,
        revision,
        lock,
        handle: Handle::File(tidy(&file)),
    })
}

fn is_state(path: &Path) -> bool {
    Layout::Local.is_state(&path.to_string_lossy())
}

fn states_below(folder: &Path) -> Result<Vec<PathBuf>, BackendError> {
    let mut files = Vec::new();
    walk(folder, usize::MAX, |found| {
        if found.file_type().is_file() && is_state(found.path()) {
            files.push(found.path().to_owned());
        }
        Ok(true)
    })?;
    Ok(files)
}

/// The files that a glob matches, and the states in the folders that it matches.
fn matches_below(root: &Path, glob: &str) -> Result<Vec<PathBuf>, BackendError> {
    let matcher = layout::compile(glob)?;
    let depth = if glob.contains("**") {
        usize::MAX
    } else {
        glob.trim_end_matches('/').split('/').count()
    };
    let mut files = Vec::new();
    walk(root, depth, |found| {
        let (path, kind) = (found.path(), found.file_type());
        let matches = path.strip_prefix(root).is_ok_and(|below| matcher.is_match(below));
        if matches && kind.is_dir() {
            files.extend(states_below(path)?);
        } else if matches
            && kind.is_file()
            && !glob.ends_with('/')
            && !layout::is_companion(&path.to_string_lossy())
        {
            files.push(path.to_owned());
        }
        Ok(!matches)
    })?;
    Ok(files)
}

/// Shows `visit` everything below `root`; for a folder it answers whether to go in.
fn walk(
    root: &Path,
    depth: usize,
    mut visit: impl FnMut(&DirEntry) -> Result<bool, BackendError>,
) -> Result<(), BackendError> {
    let mut walker =
        WalkDir::new(root).follow_links(true).min_depth(1).max_depth(depth).into_iter();
    while let Some(found) = walker.next() {
        match found {
            Ok(found) => {
                let is_folder = found.file_type().is_dir();
                let skipped =
                    is_folder && layout::is_skipped_folder(&found.file_name().to_string_lossy());
                if (skipped || !visit(&found)?) && is_folder {
                    walker.skip_current_dir();
                }
            }
            Err(error) => {
                let path = error.path().unwrap_or(root);
                // A loop of links, or a broken link to something that is no state, hides nothing.
                let harmless = |cause: &&io::Error| {
                    cause.kind() == ErrorKind::NotFound && path != root && !is_state(path)
                };
                if let Some(cause) = error.io_error().filter(|cause| !harmless(cause)) {
                    return Err(BackendError::of_file(&tidy(path), cause));
                }
            }
        }
    }
    Ok(())
}

pub(super) fn status(file: &Path) -> Result<StateStatus, BackendError> {
    let metadata = fs::metadata(file).map_err(|error| failed(file, &error))?;
    Ok(StateStatus { revision: revision(&metadata), lock: lock(file) })
}

fn lock(file: &Path) -> Option<Lock> {
    let real = fs::canonicalize(file).ok()?;
    iter::once(file).chain([real.as_path()]).find_map(|state| {
        let info = state.with_file_name(format!(".{}.lock.info", state.file_name()?.to_str()?));
        let mut bytes = Vec::new();
        File::open(info).ok()?.take(Lock::MAX_BYTES as u64).read_to_end(&mut bytes).ok()?;
        Lock::parse(&bytes)
    })
}

fn revision(metadata: &Metadata) -> Revision {
    // `cp -p`, rsync and git keep or reset the time of modification; the inode or its time of change still moves.
    #[cfg(unix)]
    let inode = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let inode = metadata.created().ok();
    Revision(format!("{:?}", (metadata.len(), metadata.modified().ok(), inode)))
}

pub(super) fn read(
    path: &Path,
    listed: &Revision,
    max_bytes: usize,
) -> Result<Bytes, BackendError> {
    let failed = |error| failed(path, &error);
    let file = File::open(path).map_err(failed)?;
    let size = usize::try_from(file.metadata().map_err(failed)?.len()).unwrap_or(usize::MAX);
    if size > max_bytes {
        return Err(BackendError::too_large(max_bytes));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|error| failed(error.into()))?;
    (&file).take(size as u64).read_to_end(&mut bytes).map_err(failed)?;
    // Terraform rewrites a local state in place, so only a look afterwards shows that the read was whole.
    if revision(&file.metadata().map_err(failed)?) == *listed {
        Ok(bytes.into())
    } else {
        Err(BackendError::gone())
    }
}

/// A failure on a file that was there a moment ago.
fn failed(path: &Path, error: &io::Error) -> BackendError {
    if error.kind() == ErrorKind::NotFound {
        BackendError::gone()
    } else {
        BackendError::of_file(path, error)
    }
}
