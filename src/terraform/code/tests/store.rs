//! A store of modules that a test fills by hand.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use crate::terraform::code::{FetchedModule, ModuleLookup, ModuleRequest, ModuleStore};

/// The answer for each source, with `@` and the version constraint after it if it has one.
#[derive(Default)]
pub(super) struct FakeStore(Mutex<BTreeMap<String, ModuleLookup>>);

pub(super) fn name(request: &ModuleRequest) -> String {
    match &request.version {
        Some(version) => format!("{}@{version}", request.source),
        None => request.source.clone(),
    }
}

impl FakeStore {
    pub(super) fn answer(&self, name: &str, answer: ModuleLookup) {
        self.0.lock().unwrap().insert(name.into(), answer);
    }
}

/// A module of certain version.
pub(super) fn fetched(package: &Path, folder: &str, version: Option<&str>) -> FetchedModule {
    FetchedModule {
        folder: package.join(folder),
        package: package.into(),
        version: version.map(Into::into),
        is_version_certain: true,
    }
}

impl ModuleStore for FakeStore {
    fn lookup(&self, request: &ModuleRequest) -> ModuleLookup {
        self.0.lock().unwrap().get(&name(request)).cloned().unwrap_or(ModuleLookup::NotFetched)
    }
}
