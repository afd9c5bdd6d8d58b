//! Keeps a cache below a size, without measuring all of it for each folder that is added.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{FolderCache, HeldFolder, bytes_on_disk};
use crate::repository::fetch_error::FetchError;

pub(in crate::repository) struct Quota {
    cache: FolderCache,
    max_bytes: u64,
    /// What the cache took when it was last measured, plus all that was admitted since.
    used_bytes: Mutex<Option<u64>>,
}

impl Quota {
    pub(in crate::repository) fn new(cache: FolderCache, max_bytes: u64) -> Self {
        Self { cache, max_bytes, used_bytes: Mutex::default() }
    }

    /// Makes room for a new folder, or removes it again if those in use leave none.
    pub(in crate::repository) fn admit(
        &self,
        folder: Arc<HeldFolder>,
    ) -> Result<Arc<HeldFolder>, FetchError> {
        let added = folder.path.parent().map_or(0, bytes_on_disk);
        let mut used_bytes = self.used_bytes();
        let total = match *used_bytes {
            None => self.cache.trim_to(self.max_bytes),
            Some(used) if used + added <= self.max_bytes => used + added,
            // Spare room keeps a full cache from being measured again for the very next folder.
            Some(_) => self.cache.trim_to(self.max_bytes / 4 * 3),
        };
        if total <= self.max_bytes {
            *used_bytes = Some(total);
            return Ok(folder);
        }
        drop(folder);
        *used_bytes = Some(self.cache.trim_to(self.max_bytes));
        let cause =
            format!("the modules in use are past the limit of {} MiB", self.max_bytes >> 20);
        Err(FetchError::past_limit(cause).or_else("exclude some roots"))
    }

    /// Has the cache be measured for the next folder, since other processes may have added to it.
    pub(in crate::repository) fn forget_size(&self) {
        *self.used_bytes() = None;
    }

    fn used_bytes(&self) -> MutexGuard<'_, Option<u64>> {
        self.used_bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
