//! The key of the history's digests. It has a file of its own, so that a copy of the database gives
//! no way to guess a hidden value.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::lifecycle::DigestKey;

const FILE: &str = "history.key";

/// Returns `None` if there is no usable key. The digests are then made afresh.
pub(super) fn read(dir: &Path) -> Option<DigestKey> {
    std::fs::read(dir.join(FILE)).ok()?.try_into().ok().map(DigestKey)
}

pub(super) fn write(dir: &Path, key: DigestKey) -> io::Result<()> {
    // A temporary file is private to its user.
    let mut file = NamedTempFile::new_in(dir)?;
    file.write_all(&key.0)?;
    file.persist(dir.join(FILE))?;
    Ok(())
}
