//! Finds the Git repository that a folder lies in.

use std::path::{Path, PathBuf};

/// Returns the real path of the nearest folder with a `.git`, which is a file in a worktree.
pub(crate) fn git_top(folder: &Path) -> Option<PathBuf> {
    let real = Path::new(".").join(folder).canonicalize().ok()?;
    real.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}
