//! What the roots of one configuration share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::store::ModuleStore;

/// Where remote modules come from, and the folders that have been parsed. Roots that are loaded
/// with one library parse a module that they have in common only once.
pub(crate) struct ModuleLibrary {
    pub(super) store: Arc<dyn ModuleStore>,
    pub(super) checkouts: BTreeMap<String, PathBuf>,
}

impl ModuleLibrary {
    /// `checkouts` maps a module's source to a folder with a copy of it.
    pub(crate) fn new(
        store: Arc<dyn ModuleStore>,
        checkouts: &BTreeMap<String, PathBuf>,
    ) -> Arc<Self> {
        Arc::new(Self { store, checkouts: checkouts.clone() })
    }
}
