//! Modules from Git and from registries, in a cache under the data folder.
//!
//! Loading code only looks modules up here. The caller fetches those that were missing and loads
//! again, and the daemon calls [`ModuleCache::refresh`] to follow ranges and branches.

mod archive;
mod fetcher;
mod registry;
mod source;
#[cfg(test)]
mod tests;
mod version;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use globset::Glob;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use self::fetcher::{Fetched, Fetcher};
use self::source::{ModuleSource, Package};
pub(super) use self::version::satisfies;
use super::cache::FolderCache;
use super::fetch_error::FetchError;
use crate::config::Environment;
use crate::http::one_line;
use crate::model::{Notice, NoticeKind};
use crate::terraform::code::{FetchedModule, ModuleLookup, ModuleRequest, ModuleStore};

const MAX_CACHE_BYTES: u64 = 1 << 30;
const FETCHES_AT_ONCE: usize = 6;
/// The time after which a range or a branch is looked up again.
const LOOK_UP_AFTER: Duration = Duration::from_secs(300);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// Trying a package that is past a limit may download all that the limit allows.
const RETRY_LARGE_AFTER: Duration = Duration::from_secs(3600);
/// A package that no code has asked for in this time is let go, and may then be removed.
const MAX_IDLE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fetching {
    On,
    /// Only what is already in the cache is used.
    Off,
}

pub(crate) struct ModuleCache {
    fetcher: Fetcher,
    fetching: Fetching,
    turns: Semaphore,
    packages: Mutex<HashMap<Package, PackageEntry>>,
}

struct PackageEntry {
    /// This is `None` until the first fetch has ended.
    outcome: Option<Result<Fetched, FetchError>>,
    /// Why the outcome is an earlier copy of a package that may have changed since.
    outdated_because: Option<FetchError>,
    /// When to fetch again. This is `None` for a package that cannot change.
    due: Option<Instant>,
    last_used: Instant,
    /// Whoever fetches the package holds this, so that the others wait and share the outcome.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// What one attempt at a package came to. The fields are those of its entry.
struct Obtained {
    outcome: Result<Fetched, FetchError>,
    outdated_because: Option<FetchError>,
}

impl PackageEntry {
    fn new() -> Self {
        let now = Instant::now();
        Self {
            outcome: None,
            outdated_because: None,
            due: Some(now),
            last_used: now,
            turn: Arc::default(),
        }
    }

    fn is_due(&self) -> bool {
        let is_lost = matches!(&self.outcome, Some(Ok(fetched)) if !fetched.files.path.exists());
        is_lost || self.due.is_some_and(|due| due <= Instant::now())
    }
}

impl ModuleCache {
    /// Does no I/O.
    pub(crate) fn new(data_dir: &Path, environment: &Environment, fetching: Fetching) -> Self {
        let cache = FolderCache::new(&data_dir.join("modules"));
        Self {
            fetcher: Fetcher::new(cache, MAX_CACHE_BYTES, environment),
            fetching,
            turns: Semaphore::new(FETCHES_AT_ONCE),
            packages: Mutex::default(),
        }
    }

    /// Afterwards a lookup of each request finds its module or says why it cannot.
    pub(crate) async fn fetch(&self, requests: &[ModuleRequest]) {
        let sources = requests.iter().filter_map(|request| ModuleSource::of(request).ok());
        self.update_all(sources.map(|source| source.package).collect()).await;
    }

    /// Looks ranges and branches up again, and retries failures, where either is due.
    pub(crate) async fn refresh(&self) {
        self.fetcher.prune();
        self.fetcher.forget_cache_size().await;
        let in_use = {
            let mut packages = self.packages();
            packages.retain(|_, entry| entry.last_used.elapsed() < MAX_IDLE);
            packages.keys().cloned().collect()
        };
        self.update_all(in_use).await;
    }

    /// One for each range or branch that could not be looked up, and whose last copy is in use.
    pub(crate) fn notices(&self) -> Vec<Notice> {
        let notice = |(package, entry): (&Package, &PackageEntry)| {
            let error = entry.outdated_because.as_ref()?;
            Some(Notice {
                kind: NoticeKind::NotChecked,
                scope: package.to_string(),
                message: format!(
                    "the copy of this module that was last fetched is in use, and may be out of \
                     date: {error}; {}",
                    error.fix()
                ),
            })
        };
        self.packages().iter().filter_map(notice).collect()
    }

    async fn update_all(&self, packages: HashSet<Package>) {
        join_all(packages.iter().map(|package| self.update(package))).await;
    }

    async fn update(&self, package: &Package) {
        let turn = self.with_entry(package, |entry| Arc::clone(&entry.turn));
        let _turn = turn.lock().await;
        if !self.with_entry(package, |entry| entry.is_due()) {
            return;
        }
        let _permit = self.turns.acquire().await;
        let Obtained { outcome, outdated_because } = self.obtain(package).await;
        let wait = match &outcome {
            _ if self.fetching == Fetching::Off => None,
            Ok(fetched) if fetched.details.is_pinned => None,
            Ok(_) => Some(LOOK_UP_AFTER),
            Err(error) if error.is_past_limit() => Some(RETRY_LARGE_AFTER),
            Err(_) => Some(RETRY_AFTER),
        };
        self.with_entry(package, |entry| {
            entry.outcome = Some(outcome);
            entry.outdated_because = outdated_because;
            entry.due = wait.map(|wait| Instant::now() + wait);
        });
    }

    async fn obtain(&self, package: &Package) -> Obtained {
        let cached = self.fetcher.cached(package).await;
        let offline = |cause| Err(FetchError::new(cause, "run without --no-fetch"));
        let fetched = match (&cached, self.fetching) {
            (Some(pinned), _) if pinned.details.is_pinned => Ok(pinned.clone()),
            (_, Fetching::On) => self.fetcher.fetch(package).await,
            (Some(_), Fetching::Off) => offline("fetching is turned off"),
            (None, Fetching::Off) => offline("it is not in the cache"),
        };
        match (fetched, cached) {
            (Err(error), Some(copy)) => {
                Obtained { outcome: Ok(copy), outdated_because: Some(error) }
            }
            (outcome, _) => Obtained { outcome, outdated_because: None },
        }
    }

    fn find(&self, request: &ModuleRequest) -> Result<Option<FetchedModule>, FetchError> {
        let ModuleSource { package, folder } = ModuleSource::of(request)?;
        let outcome = self.packages().get_mut(&package).and_then(|entry| {
            entry.last_used = Instant::now();
            entry.outcome.clone()
        });
        let module = outcome.map(|outcome| module_in(&outcome?, &folder)).transpose();
        module.map_err(|error| error.within(format_args!("cannot fetch {package}")))
    }

    fn with_entry<T>(&self, package: &Package, work: impl FnOnce(&mut PackageEntry) -> T) -> T {
        work(self.packages().entry(package.clone()).or_insert_with(PackageEntry::new))
    }

    fn packages(&self) -> MutexGuard<'_, HashMap<Package, PackageEntry>> {
        self.packages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ModuleStore for ModuleCache {
    fn lookup(&self, request: &ModuleRequest) -> ModuleLookup {
        match self.find(request) {
            Ok(Some(module)) => ModuleLookup::Found(module),
            Ok(None) => ModuleLookup::NotFetched,
            Err(error) => ModuleLookup::Failed(format!("{error}; {}", error.fix()).into()),
        }
    }
}

fn module_in(fetched: &Fetched, folder: &str) -> Result<FetchedModule, FetchError> {
    let package = &fetched.files.path;
    let path = source::inner_path(&format!("{}/{folder}", fetched.details.folder))?;
    let found = path.split('/').try_fold(package.clone(), |parent, name| child(&parent, name));
    let real = found.and_then(|folder| folder.canonicalize().ok());
    let folder =
        real.filter(|real| real.starts_with(package) && real.is_dir()).ok_or_else(|| {
            let cause = format!("it has no folder `{}`", one_line(&path));
            FetchError::new(cause, "check the folder after `//` in the source, and the version")
        })?;
    Ok(FetchedModule {
        folder,
        package: package.clone(),
        version: fetched.details.version.clone(),
        is_version_certain: fetched.details.is_pinned,
    })
}

/// A name with `*` stands for the one entry that matches, such as the top folder of an archive.
fn child(parent: &Path, name: &str) -> Option<PathBuf> {
    if !name.contains('*') {
        return Some(parent.join(name));
    }
    let pattern = Glob::new(name).ok()?.compile_matcher();
    let entries = fs::read_dir(parent).ok()?.flatten();
    let mut matches = entries.filter(|entry| pattern.is_match(entry.file_name()));
    matches.next().filter(|_| matches.next().is_none()).map(|entry| entry.path())
}
