//! What the roots of one configuration share.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use super::disk::{Disk, lock};
use super::error::CodeError;
use super::folder::{CodeFile, Contents, ModuleFolder};
use super::source::RemoteSource;
use super::store::ModuleStore;

/// The name and contents of each file of a folder.
type FolderIdentity = Vec<(Arc<str>, Contents)>;

/// Where remote modules come from, and the folders that have been parsed. Roots that are loaded
/// with one library parse a module that they have in common only once.
pub(crate) struct ModuleLibrary {
    pub(super) store: Arc<dyn ModuleStore>,
    pub(super) checkouts: Vec<(RemoteSource, PathBuf)>,
    /// A folder lasts as long as some loaded code has it.
    parsed: Mutex<HashMap<FolderIdentity, Weak<ModuleFolder>>>,
}

impl ModuleLibrary {
    /// `checkouts` maps a module's source to a folder with a copy of it.
    pub(crate) fn new(
        store: Arc<dyn ModuleStore>,
        checkouts: &BTreeMap<String, PathBuf>,
    ) -> Arc<Self> {
        let checkouts =
            checkouts.iter().map(|(source, folder)| (RemoteSource::parse(source), folder.clone()));
        Arc::new(Self { store, checkouts: checkouts.collect(), parsed: Mutex::default() })
    }

    pub(crate) fn store(&self) -> &dyn ModuleStore {
        &*self.store
    }

    /// The module that these files make up. Each Terragrunt unit adds a few files of its own to a
    /// source that many use, so the two parts are parsed apart wherever neither touches the other.
    pub(super) fn folder(
        &self,
        disk: &Disk,
        files: &[CodeFile],
    ) -> Result<Arc<ModuleFolder>, CodeError> {
        let (own, shared): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.is_own);
        if !own.is_empty()
            && !shared.is_empty()
            && files.iter().all(|file| file.unread().is_none() || !file.overrides)
        {
            let shared = self.parsed_once(disk, &shared)?;
            let own = ModuleFolder::read(disk, &own)?;
            if let Some(module) = shared.module.joined(own.module) {
                let unread = [shared.unread.clone(), own.unread].concat();
                return Ok(Arc::new(ModuleFolder { module, unread, _shared: Some(shared) }));
            }
        }
        self.parsed_once(disk, &files.iter().collect::<Vec<_>>())
    }

    fn parsed_once(
        &self,
        disk: &Disk,
        files: &[&CodeFile],
    ) -> Result<Arc<ModuleFolder>, CodeError> {
        let identity: FolderIdentity = files.iter().map(|file| file.identity()).collect();
        if let Some(folder) = lock(&self.parsed).get(&identity).and_then(Weak::upgrade) {
            return Ok(folder);
        }
        let folder = Arc::new(ModuleFolder::read(disk, files)?);
        let mut parsed = lock(&self.parsed);
        // Sweeping only when the table would grow keeps the cost of a sweep constant on average.
        if parsed.len() == parsed.capacity() {
            parsed.retain(|_, folder| folder.strong_count() > 0);
            let in_use = parsed.len();
            parsed.reserve(in_use);
        }
        parsed.insert(identity, Arc::downgrade(&folder));
        Ok(folder)
    }
}
