//! The limit on what one checkout or module may hold.

use std::path::Path;

use walkdir::WalkDir;

use super::fetch_error::FetchError;

/// An amount of files. Folders and links count as files, since they too fill a disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Size {
    pub files: u64,
    pub bytes: u64,
}

impl Size {
    pub(super) const LIMIT: Self = Self { files: 200_000, bytes: 512 << 20 };

    /// Measures what is below a folder. Whatever vanishes meanwhile is not counted.
    pub(super) fn of_folder(folder: &Path) -> Self {
        let mut size = Self::default();
        for entry in WalkDir::new(folder).min_depth(1).into_iter().flatten() {
            size.files += 1;
            if entry.file_type().is_file() {
                size.bytes += entry.metadata().map_or(0, |file| file.len());
            }
        }
        size
    }
}

/// Counts files against a limit before they are written.
pub(super) struct SizeBudget {
    limit: Size,
    spent: Size,
}

impl SizeBudget {
    pub(super) fn new(limit: Size) -> Self {
        Self { limit, spent: Size::default() }
    }

    pub(super) fn limit(&self) -> Size {
        self.limit
    }

    pub(super) fn spend_on_file(&mut self, bytes: u64) -> Result<(), FetchError> {
        self.spent.files += 1;
        self.spent.bytes = self.spent.bytes.saturating_add(bytes);
        if self.spent.files > self.limit.files || self.spent.bytes > self.limit.bytes {
            return Err(self.exceeded());
        }
        Ok(())
    }

    pub(super) fn exceeded(&self) -> FetchError {
        let Size { files, bytes } = self.limit;
        let mebibytes = bytes >> 20;
        FetchError::past_limit(format!("it is past the limit of {mebibytes} MiB or {files} files"))
    }
}
