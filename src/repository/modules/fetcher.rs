//! Brings one package onto the disk, from wherever its source leads.

use std::sync::Arc;
use std::time::Duration;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::archive::{self, Format};
use super::registry::{Download, RegistryClient};
use super::source::{self, Location, Package, RegistryModule};
use super::version::Constraint;
use crate::config::Environment;
use crate::hosts::Service;
use crate::http::Memo;
use crate::repository::cache::{FolderCache, HeldFolder, Quota, blocking, name_for};
use crate::repository::fetch_error::FetchError;
use crate::repository::git::{Git, GitLimits, GitRef, GitUrl};
use crate::repository::size::{Size, SizeBudget};

/// The pages that may lead to one another before the package is reached.
const MAX_HOPS: usize = 3;
/// Sources that lead to the same list or download within this time share it.
const SHARED_FOR: Duration = Duration::from_secs(10);

/// A package on disk.
#[derive(Clone)]
pub(super) struct Fetched {
    pub files: Arc<HeldFolder>,
    pub details: Details,
}

/// What is kept about a package for later runs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Details {
    /// Where the module starts in the files, as a registry or a page said.
    pub folder: String,
    pub version: Option<String>,
    /// Whether the source always means these files, so that it need not be looked up again.
    pub is_pinned: bool,
}

type Outcome = Result<Fetched, FetchError>;

pub(super) struct Fetcher {
    cache: FolderCache,
    quota: Arc<Quota>,
    git: Git,
    registry: RegistryClient,
    versions: Memo<RegistryModule, Result<Arc<[Version]>, FetchError>>,
    releases: Memo<(RegistryModule, Version), Outcome>,
    commits: Memo<(GitUrl, String), Result<Arc<HeldFolder>, FetchError>>,
}

impl Fetched {
    fn whole(files: Arc<HeldFolder>, is_pinned: bool) -> Self {
        Self { files, details: Details { folder: ".".into(), version: None, is_pinned } }
    }

    fn below(mut self, folder: &str) -> Self {
        self.details.folder = format!("{}/{folder}", self.details.folder);
        self
    }
}

impl Fetcher {
    pub(super) fn new(cache: FolderCache, max_cache_bytes: u64, environment: &Environment) -> Self {
        Self {
            quota: Arc::new(Quota::new(cache.clone(), max_cache_bytes)),
            cache,
            git: Git::new(environment, GitLimits::default()),
            registry: RegistryClient::new(environment),
            versions: Memo::new(|_| SHARED_FOR),
            releases: Memo::new(|_| SHARED_FOR),
            commits: Memo::new(|_| SHARED_FOR),
        }
    }

    /// What this or an earlier run fetched for the package.
    pub(super) async fn cached(&self, package: &Package) -> Option<Fetched> {
        self.recorded(package.key()).await
    }

    pub(super) async fn fetch(&self, package: &Package) -> Outcome {
        let fetched = match package {
            Package::Registry(module, constraint) => self.newest(module, constraint).await?,
            Package::Direct(location) => self.download(location.clone(), None).await?,
        };
        self.cache.record(&package.key(), &fetched.files, &fetched.details)?;
        Ok(fetched)
    }

    /// Lets go of shared answers, which would keep their folders from being removed.
    pub(super) fn prune(&self) {
        self.versions.prune();
        self.releases.prune();
        self.commits.prune();
    }

    /// Has the next download count what other processes have put in the cache.
    pub(super) async fn forget_cache_size(&self) {
        let quota = self.quota.clone();
        blocking(move || quota.forget_size()).await;
    }

    async fn recorded(&self, key: String) -> Option<Fetched> {
        let cache = self.cache.clone();
        let (files, details) = blocking(move || cache.recorded(&key)).await?;
        Some(Fetched { files, details })
    }

    async fn newest(&self, module: &RegistryModule, constraint: &Constraint) -> Outcome {
        let registry = self.registry.service(module).await?;
        let listing = self.registry.versions(&registry, module);
        let versions = self.versions.get(module.clone(), listing).await?;
        let version = constraint.newest(&versions).ok_or_else(|| {
            let cause = format!("the registry has no version that meets `{constraint}`");
            FetchError::new(cause, "correct the version; a prerelease must be named exactly")
        })?;
        let release = self.release(&registry, module, version);
        let mut fetched = self.releases.get((module.clone(), version.clone()), release).await?;
        fetched.details.is_pinned = constraint.exact().is_some();
        Ok(fetched)
    }

    async fn release(
        &self,
        registry: &Service,
        module: &RegistryModule,
        version: &Version,
    ) -> Outcome {
        if let Some(fetched) = self.recorded(module.key(version)).await {
            return Ok(fetched);
        }
        let source = self.registry.location(registry, module, version).await?;
        let download = async {
            let (location, folder) = Location::parse(&source)?;
            Ok(self.download(location, Some(registry)).await?.below(&folder))
        };
        let mut fetched = download.await.map_err(|error: FetchError| {
            error.within(format_args!("the download of version {version}"))
        })?;
        fetched.details.version = Some(version.to_string());
        fetched.details.is_pinned = true;
        self.cache.record(&module.key(version), &fetched.files, &fetched.details)?;
        Ok(fetched)
    }

    /// `registry` is the one that gave the location, if one did.
    async fn download(&self, mut location: Location, registry: Option<&Service>) -> Outcome {
        let mut folder = String::new();
        // A page may lead to another tag tomorrow, so the first address decides.
        let is_pinned = match &location {
            Location::Web(url) => Some(source::names_a_release(url)),
            Location::Git(..) => None,
        };
        for _ in 0..=MAX_HOPS {
            let mut fetched = match &location {
                Location::Git(url, reference) => self.commit(url, reference).await?,
                Location::Web(url) => {
                    if url.scheme() != "https" && !registry.is_some_and(|it| it.may_lead_to(url)) {
                        return Err(source::unsupported());
                    }
                    match self.registry.download(url, registry).await? {
                        Download::Archive(format, bytes) => self.unpack(format, bytes).await?,
                        Download::Elsewhere(source) => {
                            let (next, below) = Location::parse(&source)?;
                            location = next;
                            folder = format!("{below}/{folder}");
                            continue;
                        }
                    }
                }
            };
            fetched.details.is_pinned = is_pinned.unwrap_or(fetched.details.is_pinned);
            return Ok(fetched.below(&folder));
        }
        let cause = format!("its address leads through more than {MAX_HOPS} others");
        Err(FetchError::new(cause, "check the source"))
    }

    async fn commit(&self, url: &GitUrl, reference: &GitRef) -> Outcome {
        let revision = self.git.resolve(url, reference).await?;
        let download = async {
            let (files, _) = self.git.files(&self.cache, url, &revision).await?;
            self.admit(files).await
        };
        let files = self.commits.get((url.clone(), revision.commit.clone()), download).await?;
        Ok(Fetched::whole(files, revision.is_pinned()))
    }

    async fn unpack(&self, format: Format, bytes: Vec<u8>) -> Outcome {
        let cache = self.cache.clone();
        let files = blocking(move || {
            let name = name_for(&bytes);
            if let Some(files) = cache.open(&name) {
                return Ok(files);
            }
            let draft = cache.draft()?;
            archive::unpack(format, &bytes, &draft.files(), SizeBudget::new(Size::LIMIT))?;
            cache.publish(draft, &name)
        });
        Ok(Fetched::whole(self.admit(files.await?).await?, false))
    }

    async fn admit(&self, files: Arc<HeldFolder>) -> Result<Arc<HeldFolder>, FetchError> {
        let quota = self.quota.clone();
        blocking(move || quota.admit(files)).await
    }
}
