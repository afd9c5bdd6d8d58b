//! Keeps a repository's checkout current, and finds its roots.

use std::sync::Arc;

use tokio::time::Instant;

use super::modules::ModuleFetcher;
use super::outputs::OutputCache;
use crate::http::SingleFlight;
use crate::model::Gap;
use crate::repository::{Checkout, CheckoutUpdate, FetchError, Survey, Surveyor};

/// One fetch of a repository.
#[derive(Clone)]
pub(crate) struct Surveyed {
    pub began: std::time::Instant,
    /// After a failure, the roots of the last checkout that could be searched.
    pub survey: Option<Arc<Survey>>,
    pub gap: Option<Gap>,
}

#[derive(Clone)]
pub(super) struct RepositoryReader {
    surveyor: Arc<Surveyor>,
    modules: ModuleFetcher,
    memory: Arc<Memory>,
}

/// What lasts through a reload, so that one made while Git is down loses nothing.
struct Memory {
    checkout: Checkout,
    latest: SingleFlight<Surveyed>,
    outputs: OutputCache,
}

impl RepositoryReader {
    pub(super) fn new(surveyor: Surveyor, modules: ModuleFetcher, earlier: &[Self]) -> Self {
        let Surveyor { repository, config, .. } = &surveyor;
        let same = earlier.iter().find(|it| it.surveyor.repository.key() == repository.key());
        let new_memory = || {
            Arc::new(Memory {
                checkout: repository.checkout(&config.cache_dir, &config.environment),
                latest: SingleFlight::default(),
                outputs: OutputCache::default(),
            })
        };
        let memory = same.map_or_else(new_memory, |same| same.memory.clone());
        Self { surveyor: Arc::new(surveyor), modules, memory }
    }

    pub(super) fn is_remote(&self) -> bool {
        self.surveyor.repository.is_remote()
    }

    pub(super) fn outputs(&self) -> &OutputCache {
        &self.memory.outputs
    }

    pub(super) fn latest(&self) -> Option<Surveyed> {
        self.memory.latest.latest()
    }

    /// A fetch that began no earlier than `since`. Those who ask at once share one.
    pub(super) async fn since(self, since: Instant) -> Surveyed {
        self.memory.latest.since(since, self.fetch()).await
    }

    async fn fetch(&self) -> Surveyed {
        let began = Instant::now().into_std();
        let CheckoutUpdate { snapshot, mut error } = if self.surveyor.config.may_fetch {
            self.memory.checkout.update().await
        } else {
            self.memory.checkout.update_offline().await
        };
        let mut survey = self.latest().and_then(|latest| latest.survey);
        if let Some(snapshot) = snapshot {
            let surveyor = self.surveyor.clone();
            let previous = survey.clone();
            let work = move || {
                let found = surveyor.survey(&snapshot, previous.as_ref());
                let lacking = found.as_ref().map(|it| it.unfetched()).unwrap_or_default();
                (found, lacking)
            };
            match self.modules.run(survey.is_none(), work).await {
                Ok(found) => self.memory.outputs.keep_wanted(survey.insert(found)),
                Err(failure) => error = error.or(Some(failure)),
            }
        }
        Surveyed { began, gap: error.map(|error| self.gap(&error, survey.as_deref())), survey }
    }

    fn gap(&self, error: &FetchError, in_use: Option<&Survey>) -> Gap {
        let commit = in_use.filter(|_| self.is_remote()).and_then(Survey::commit);
        let reason = match commit {
            Some(commit) => format!("{error}; commit {commit:.12} stays in use"),
            None => error.to_string(),
        };
        Gap::new(self.surveyor.repository.name(), reason, error.fix())
    }
}
