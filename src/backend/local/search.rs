//! Finds state files in a tree of folders.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::GlobSet;
use walkdir::{DirEntry, WalkDir};

use crate::backend::error::BackendError;
use crate::backend::layout::{self, Layout};

/// Drops a leading `./` and repeated slashes, so that one file is always shown the same way.
pub(super) fn tidy(path: &Path) -> PathBuf {
    path.strip_prefix(".").unwrap_or(path).components().collect()
}

/// Finds the states at any depth below a folder.
pub(super) fn states_below(folder: &Path) -> Result<Vec<PathBuf>, BackendError> {
    let mut files = Vec::new();
    walk(folder, usize::MAX, |found| {
        if found.file_type().is_file() && is_state(found.path()) {
            files.push(found.path().to_owned());
        }
        Ok(Descend::Yes)
    })?;
    Ok(files)
}

/// Finds the files that a glob matches, and the states in the folders that it matches.
pub(super) fn matches_below(
    root: &Path,
    glob: &str,
    matcher: &GlobSet,
) -> Result<Vec<PathBuf>, BackendError> {
    let segments = glob.trim_end_matches('/').split('/').count();
    let depth = if glob.contains("**") { usize::MAX } else { segments };
    let takes_files = !glob.ends_with('/');
    let mut files = Vec::new();
    walk(root, depth, |found| {
        let path = found.path();
        if !path.strip_prefix(root).is_ok_and(|below| matcher.is_match(below)) {
            return Ok(Descend::Yes);
        }
        if found.file_type().is_dir() {
            files.extend(states_below(path)?);
        } else if takes_files
            && found.file_type().is_file()
            && !layout::is_backup_or_lock(&path.to_string_lossy())
        {
            files.push(path.to_owned());
        }
        Ok(Descend::No)
    })?;
    Ok(files)
}

fn is_state(path: &Path) -> bool {
    Layout::Local.is_state(&path.to_string_lossy())
}

/// Whether a walk goes into the folder that it has just visited.
#[derive(PartialEq, Eq)]
enum Descend {
    Yes,
    No,
}

/// Calls `visit` for everything below `root`, except in the folders that no search enters.
fn walk(
    root: &Path,
    depth: usize,
    mut visit: impl FnMut(&DirEntry) -> Result<Descend, BackendError>,
) -> Result<(), BackendError> {
    let mut walker =
        WalkDir::new(root).follow_links(true).min_depth(1).max_depth(depth).into_iter();
    while let Some(found) = walker.next() {
        let found = match found {
            Ok(found) => found,
            Err(error) => {
                check_hides_no_state(root, &error)?;
                continue;
            }
        };
        let is_folder = found.file_type().is_dir();
        let is_skipped =
            is_folder && layout::is_skipped_folder(&found.file_name().to_string_lossy());
        let descend = if is_skipped { Descend::No } else { visit(&found)? };
        if is_folder && descend == Descend::No {
            walker.skip_current_dir();
        }
    }
    Ok(())
}

/// Passes over a loop of links, and a broken link whose name is not a state's.
fn check_hides_no_state(root: &Path, error: &walkdir::Error) -> Result<(), BackendError> {
    // A loop is the only error that has no I/O error behind it.
    let Some(cause) = error.io_error() else { return Ok(()) };
    let path = error.path().unwrap_or(root);
    if cause.kind() == ErrorKind::NotFound && path != root && !is_state(path) {
        return Ok(());
    }
    Err(BackendError::of_file(&tidy(path), cause))
}
