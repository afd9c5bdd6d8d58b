//! Lists a stack's states, and reads them one by one together with their code.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::code::{CodeReader, StackCode};
use super::limits::{Workers, within};
use super::modules::ModuleFetcher;
use super::parse::{ReadState, ReadTask, read_state, with_document};
use super::repositories::{RepositoryReader, Surveyed};
use super::spec::{ConfiguredSources, StackSpec};
use super::storage::{Downloader, StateStorage};
use crate::backend::{Lock, Revision, StateEntry, StateSource, StateStatus};
use crate::config::{Config, Environment};
use crate::lifecycle::STATE_TIMEOUT;
use crate::model::Gap;
use crate::repository::{ModuleCache, Repository, Survey, Surveyor};
use crate::terraform::code::ModuleLibrary;
use crate::terraform::code::gather_encryption;

type LoadedCode = Result<Arc<StackCode>, Gap>;

pub(crate) struct ListTask {
    pub spec: StackSpec,
    /// The code as it was last loaded.
    pub code: Option<Arc<StackCode>>,
    /// For a root that has been listed before, the revision of each of its states.
    pub revisions: Option<HashMap<Arc<str>, Revision>>,
}

/// One look at a stack.
pub(crate) struct StackListing {
    pub began: std::time::Instant,
    pub entries: Result<Vec<StateEntry>, Gap>,
    /// `None` if the stack has no code.
    pub code: Option<LoadedCode>,
    /// For a root, the position of its repository and the fetch that the code is from.
    pub surveyed: Option<(usize, Surveyed)>,
}

pub(crate) enum ReadFailure {
    /// The state was replaced or deleted since it was listed.
    Gone(Gap),
    /// Another try may work.
    Unavailable(Gap),
    /// The content is at fault, so only another revision can help.
    Invalid(Gap),
}

pub(crate) struct RecheckTask {
    pub spec: StackSpec,
    pub entry: StateEntry,
    pub code: Option<Arc<StackCode>>,
    /// The state was applied so lately that the code of that apply may only now be merged.
    pub may_await_merge: bool,
}

pub(crate) enum Rechecked {
    /// The state's revision and lock at that moment. Its code is still as it was read.
    Answered { at: std::time::Instant, status: StateStatus },
    /// The code has changed, or the state could not be asked. The stack must be listed again.
    Inconclusive,
}

pub(crate) struct StateReader {
    downloader: Arc<Downloader>,
    code: CodeReader,
    /// In the order of the configuration.
    repositories: Vec<RepositoryReader>,
    is_daemon: bool,
}

/// What a [`StateReader`] reads with.
pub(crate) struct StateServices {
    pub storage: Arc<dyn StateStorage>,
    pub modules: Arc<ModuleCache>,
    pub workers: Workers,
    pub is_daemon: bool,
}

impl StateReader {
    /// It takes over the checkouts of the `earlier` reader.
    pub(crate) fn new(
        config: &Arc<Config>,
        sources: &ConfiguredSources,
        services: StateServices,
        earlier: Option<&Self>,
    ) -> Self {
        let StateServices { storage, modules, workers, is_daemon } = services;
        let library = ModuleLibrary::new(modules.clone(), &config.module_checkouts);
        let modules = ModuleFetcher::new(modules, workers.clone(), is_daemon);
        let earlier = earlier.map_or(&[][..], |earlier| &earlier.repositories);
        let reader = |repository: &Arc<Repository>| {
            let repository = repository.clone();
            let surveyor =
                Surveyor { repository, config: config.clone(), library: library.clone() };
            RepositoryReader::new(surveyor, modules.clone(), earlier)
        };
        Self {
            repositories: sources.repositories.iter().map(reader).collect(),
            downloader: Arc::new(Downloader::new(storage, workers, &config.environment)),
            code: CodeReader::new(config.clone(), modules, library),
            is_daemon,
        }
    }

    pub(crate) async fn survey(&self, repository: usize) -> Surveyed {
        self.repositories[repository].clone().since(Instant::now()).await
    }

    /// The states in the buckets that the roots use. Few accounts may list all of each, so a
    /// failure is passed over.
    pub(crate) async fn list_buckets(&self, survey: &Survey) -> Vec<Arc<str>> {
        let buckets = survey.roots().filter_map(|root| root.source.as_ref()?.whole_bucket());
        let buckets: HashMap<String, StateSource> =
            buckets.map(|it| (it.to_string(), it)).collect();
        let listings = join_all(buckets.values().map(|it| self.downloader.storage.list(it))).await;
        listings.into_iter().flatten().flatten().map(|entry| entry.url.into()).collect()
    }

    /// A state that an apply has locked or changed is paired with code that was fetched afterwards.
    /// Otherwise a change that was merged and applied between two fetches would look unmerged.
    pub(crate) async fn list(&self, task: &ListTask) -> StackListing {
        let began = Instant::now();
        // A first listing follows straight on its survey, and may share all that was read since.
        let (spec, mut surveyed) = self.as_last_fetched(&task.spec);
        let first = surveyed.as_ref().filter(|_| task.revisions.is_none());
        let since = first.map_or(began, |(_, fetch)| fetch.began.into());
        let load = self.load_code(&spec, task.code.as_ref(), since);
        let (entries, mut code) = tokio::join!(self.entries(&spec), load);
        if entries.iter().flatten().any(|entry| shows_apply(entry, task)) {
            self.fetch_again(&spec, began).await;
            let (fetched_spec, fetch) = self.as_last_fetched(&spec);
            let held = code.and_then(Result::ok);
            code = self.load_code(&fetched_spec, held.as_ref(), began).await;
            surveyed = fetch;
        }
        // The gap of a root with no known backend says all that is needed.
        let code = code.filter(|code| code.is_ok() || spec.source().is_some());
        StackListing { began: began.into_std(), entries, code, surveyed }
    }

    pub(crate) async fn recheck(&self, task: &RecheckTask) -> Rechecked {
        let began = Instant::now();
        let Ok(status) = self.downloader.storage.recheck(&task.entry).await else {
            return Rechecked::Inconclusive;
        };
        let is_applied = task.may_await_merge || status.lock.as_ref().is_some_and(Lock::is_apply);
        // Looking at a folder again costs next to nothing.
        if self.repository_of(&task.spec).is_some_and(|it| is_applied || !it.is_remote()) {
            self.fetch_again(&task.spec, began).await;
        }
        let (spec, _) = self.as_last_fetched(&task.spec);
        let code = self.load_code(&spec, task.code.as_ref(), began).await.and_then(Result::ok);
        if code.as_ref().map(Arc::as_ptr) != task.code.as_ref().map(Arc::as_ptr) {
            return Rechecked::Inconclusive;
        }
        Rechecked::Answered { at: began.into_std(), status }
    }

    pub(crate) async fn read(&self, task: &Arc<ReadTask>) -> Result<ReadState, ReadFailure> {
        let ReadTask { spec, entry, .. } = &**task;
        if let Some(code) = &task.code {
            self.code.prepare(code, entry, task.previous.is_none()).await;
        }
        let for_keys = task.clone();
        let keys = move |known, environment: &Environment| match &for_keys.code {
            Some(code) => code.encryption(&for_keys.entry, known, environment),
            None => gather_encryption(known, None, environment),
        };
        let task = task.clone();
        let parse = move |bytes: &[u8]| with_document(bytes, |state| read_state(state, &task));
        let parsed = self.downloader.read(spec.source(), entry, keys, parse).await;
        let parsed = parsed.map_err(|error| {
            let gap = spec.gap(&entry.url, &error, error.fix());
            if error.is_gone() { ReadFailure::Gone(gap) } else { ReadFailure::Unavailable(gap) }
        })?;
        parsed.map_err(|error| ReadFailure::Invalid(Gap::new(&entry.url, &error, error.fix())))
    }

    /// A root may have no state yet, but an entry of `stacks` must have one.
    async fn entries(&self, spec: &StackSpec) -> Result<Vec<StateEntry>, Gap> {
        let Some(source) = spec.source() else {
            return spec.root().and_then(|root| root.problem.clone()).map_or(Ok(Vec::new()), Err);
        };
        let mut entries = match self.downloader.storage.list(source).await {
            Err(error) if error.is_no_state() && spec.root().is_some() => Vec::new(),
            listed => listed.map_err(|error| spec.gap(&spec.name(), &error, error.fix()))?,
        };
        if let Some(root) = spec.root() {
            entries.iter_mut().for_each(|entry| root.rename(entry));
        }
        Ok(entries)
    }

    async fn load_code(
        &self,
        spec: &StackSpec,
        held: Option<&Arc<StackCode>>,
        since: Instant,
    ) -> Option<LoadedCode> {
        let StackSpec::Discovered { repository, root } = spec else {
            return self.code.of_stack(spec, held, since).await;
        };
        if let Some(problem) = root.code_problem() {
            return Some(Err(problem.clone()));
        }
        let cache = self.repositories[*repository].outputs();
        let outputs = cache.of(root, since, &self.downloader, self.is_daemon);
        Some(self.code.of_root(spec, root, held, outputs).await)
    }

    fn repository_of(&self, spec: &StackSpec) -> Option<&RepositoryReader> {
        match spec {
            StackSpec::Configured { .. } => None,
            StackSpec::Discovered { repository, .. } => self.repositories.get(*repository),
        }
    }

    /// A root as the latest fetch has it, and that fetch. The store may not have heard of it yet.
    fn as_last_fetched(&self, spec: &StackSpec) -> (StackSpec, Option<(usize, Surveyed)>) {
        let StackSpec::Discovered { repository, root } = spec else { return (spec.clone(), None) };
        let latest = self.repositories[*repository].latest();
        let newer = latest.as_ref().and_then(|it| it.survey.as_ref()?.root(&root.id));
        let root = newer.unwrap_or(root).clone();
        let spec = StackSpec::Discovered { repository: *repository, root };
        (spec, latest.map(|latest| (*repository, latest)))
    }

    /// If the fetch is slow, the last checkout stays in use meanwhile. `check` fetches only once.
    async fn fetch_again(&self, spec: &StackSpec, since: Instant) {
        if let Some(repository) = self.repository_of(spec).filter(|_| self.is_daemon) {
            within(STATE_TIMEOUT, repository.clone().since(since)).await;
        }
    }
}

/// Whether an apply holds the state's lock, or has written the state since it was last listed.
fn shows_apply(entry: &StateEntry, task: &ListTask) -> bool {
    let is_locked = matches!(&entry.lock, Ok(Some(lock)) if lock.is_apply());
    let revisions = task.revisions.as_ref();
    revisions.is_some_and(|known| is_locked || known.get(&*entry.url) != Some(&entry.revision))
}
