//! Which files the settings of a repository's root may name.

use std::path::Path;

/// Whether the path, or the nearest folder above it that exists, really lies in the repository and
/// outside Git's own files. Without a repository, any path may be read.
pub(super) fn may_read(repository: Option<&Path>, path: &Path) -> bool {
    let Some(repository) = repository else { return true };
    let is_inside = || {
        let top = Path::new(".").join(repository).canonicalize().ok()?;
        let path = Path::new(".").join(path);
        let existing = path.ancestors().find(|path| path.symlink_metadata().is_ok())?;
        let real = existing.canonicalize().ok()?;
        let mut below = real.strip_prefix(top).ok()?.iter();
        Some(below.all(|name| !name.eq_ignore_ascii_case(".git")))
    };
    is_inside().unwrap_or(false)
}
