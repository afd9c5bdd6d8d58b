//! Reads the outputs that Terragrunt units take from the states of their dependencies.
//!
//! They are read here, and not taken from the dependency's own stack. So no unit waits for another
//! to be evaluated, and a dependency need not be among the roots that are checked.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::limits::{SLOW_CALL, within};
use super::parse::with_document;
use super::single_flight::SingleFlight;
use super::storage::Downloader;
use crate::backend::{BackendError, Revision};
use crate::config::Environment;
use crate::repository::terragrunt::{Outputs, OutputsByUnit};
use crate::repository::{Dependency, Root, Survey};
use crate::terraform::code::encryption_of;

/// The outputs of one repository's dependencies, by the path of each.
#[derive(Default)]
pub(super) struct OutputCache(Mutex<HashMap<String, Arc<OutputReader>>>);

struct OutputReader {
    dependency: Arc<Dependency>,
    /// The last good outputs from before the dependency's backend or wanted outputs changed.
    inherited: Option<Arc<Outputs>>,
    latest: SingleFlight<Reading>,
}

#[derive(Clone)]
struct Reading {
    /// `None` if the next look must download the state.
    revision: Option<Revision>,
    /// `None` makes every output unknown.
    outputs: Option<Arc<Outputs>>,
}

impl OutputCache {
    /// The outputs that the root reads, as they were no earlier than `since`. A dependency that
    /// fails, or that is slow to answer the daemon, gives those that it last had.
    pub(super) async fn of(
        &self,
        root: &Root,
        since: Instant,
        downloader: &Arc<Downloader>,
        is_daemon: bool,
    ) -> OutputsByUnit {
        let patience = if is_daemon { SLOW_CALL } else { Duration::MAX };
        let reads = root.dependencies().iter().map(|dependency| async move {
            let reader = self.reader_of(dependency);
            within(patience, reader.clone().refresh(since, downloader.clone())).await;
            Some((dependency.path.clone(), reader.outputs()?))
        });
        join_all(reads).await.into_iter().flatten().collect()
    }

    /// Forgets the outputs that none of the survey's units reads.
    pub(super) fn keep_wanted(&self, survey: &Survey) {
        let dependencies = survey.roots().flat_map(|root| root.dependencies());
        let wanted: HashSet<_> = dependencies.map(|dependency| &dependency.path).collect();
        self.readers().retain(|path, _| wanted.contains(path));
    }

    fn reader_of(&self, dependency: &Arc<Dependency>) -> Arc<OutputReader> {
        let mut readers = self.readers();
        let known = readers.get(&dependency.path);
        if let Some(same) = known.filter(|known| known.dependency == *dependency) {
            return same.clone();
        }
        let reader = Arc::new(OutputReader {
            dependency: dependency.clone(),
            inherited: known.and_then(|known| known.outputs()),
            latest: SingleFlight::default(),
        });
        readers.insert(dependency.path.clone(), reader.clone());
        reader
    }

    fn readers(&self) -> MutexGuard<'_, HashMap<String, Arc<OutputReader>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OutputReader {
    fn outputs(&self) -> Option<Arc<Outputs>> {
        self.latest.latest().map_or_else(|| self.inherited.clone(), |reading| reading.outputs)
    }

    /// A failure is not reported here, since the dependency's own root meets it too.
    async fn refresh(self: Arc<Self>, since: Instant, downloader: Arc<Downloader>) {
        let read = async {
            let failed = || Reading { revision: None, outputs: self.outputs() };
            self.read(&downloader).await.unwrap_or_else(|_| failed())
        };
        self.latest.since(since, read).await;
    }

    async fn read(&self, downloader: &Downloader) -> Result<Reading, BackendError> {
        let source = &self.dependency.source;
        let entries = match downloader.storage.list(source).await {
            Err(error) if error.is_no_state() => Vec::new(),
            listed => listed?,
        };
        // With several workspaces, nothing says which of them Terragrunt reads.
        let [entry] = &entries[..] else { return Ok(Reading { revision: None, outputs: None }) };
        let revision = Some(entry.revision.clone());
        if let Some(same) = self.latest.latest().filter(|held| held.revision == revision) {
            return Ok(same);
        }
        let dependency = self.dependency.clone();
        let parse =
            move |bytes: &[u8]| with_document(bytes, |it| Outputs::of(it, &dependency.wanted));
        let spec = self.dependency.spec.clone();
        let keys = move |known, environment: &Environment| {
            encryption_of(spec.as_ref(), known, environment)
        };
        let parsed = downloader.read(Some(source), entry, keys, parse).await?;
        Ok(Reading { revision, outputs: parsed.ok().map(Arc::new).or_else(|| self.outputs()) })
    }
}
