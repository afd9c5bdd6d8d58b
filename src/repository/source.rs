//! A repository as the configuration names it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::GlobSet;

use super::{Checkout, FetchError, GitRef, GitUrl};
use crate::config::{Environment, RepositoryConfig};
use crate::hcl::clean_path;

pub(crate) struct Repository {
    pub(super) config: RepositoryConfig,
    pub(super) location: Location,
    name: Arc<str>,
    key: String,
    exclusions: GlobSet,
}

pub(super) enum Location {
    Folder(PathBuf),
    Remote(GitUrl, GitRef),
}

impl Repository {
    /// Gives each repository once, since one that is named twice would have two roots for each of
    /// its states. It reads nothing of them.
    pub(crate) fn all_of(configs: &[RepositoryConfig]) -> Result<Vec<Arc<Self>>, FetchError> {
        let mut all: Vec<Arc<Self>> = Vec::new();
        for config in configs {
            let repository = Self::new(config)?;
            let is_alike = |other: &RepositoryConfig| {
                other.exclude == config.exclude && other.environment == config.environment
            };
            match all.iter().find(|earlier| earlier.key == repository.key) {
                None => all.push(Arc::new(repository)),
                Some(earlier) if is_alike(&earlier.config) => {}
                Some(_) => {
                    let name = repository.name;
                    let cause =
                        format!("{name} is named twice, with another `exclude` or `environment`");
                    return Err(FetchError::new(cause, "name it once"));
                }
            }
        }
        for outer in &all {
            if let Some(inner) = all.iter().find(|inner| outer.searches(inner)) {
                let cause = format!("{} lies in {}, which is named too", inner.name, outer.name);
                return Err(FetchError::new(cause, "name only one, or `exclude` it in the other"));
            }
        }
        Ok(all)
    }

    /// Whether the other is a folder below this one that is not excluded.
    fn searches(&self, other: &Self) -> bool {
        let below = Path::new(&other.key).strip_prefix(&self.key);
        let is_searched = |below: &Path| !self.excludes_path(below);
        !self.is_remote() && self.key != other.key && below.is_ok_and(is_searched)
    }

    fn new(config: &RepositoryConfig) -> Result<Self, FetchError> {
        let location = Location::of(config)?;
        let name = match (&location, &config.reference) {
            (Location::Folder(folder), _) => clean_path(&folder.to_string_lossy()),
            (Location::Remote(url, _), None) => url.to_string(),
            (Location::Remote(url, _), Some(reference)) => format!("{url}?ref={reference}"),
        };
        let key = match &location {
            // Every repository is `.` to a daemon that is started in it.
            Location::Folder(_) => std::path::absolute(&name)
                .map_or_else(|_| name.clone(), |folder| clean_path(&folder.to_string_lossy())),
            Location::Remote(..) => name.clone(),
        };
        let exclusions = GlobSet::new(&config.exclude)
            .map_err(|error| FetchError::new(error, "shorten the patterns in `exclude`"))?;
        Ok(Self { config: config.clone(), location, name: name.into(), key, exclusions })
    }

    /// The folder as it was written, or the URL without credentials.
    pub(crate) fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// What tells it from other repositories, through reloads and restarts.
    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    /// The same for one of its roots.
    pub(super) fn key_of_root(&self, root_id: &str) -> Arc<str> {
        format!("{}#{root_id}", self.key).into()
    }

    /// The ID in the key of a root, if that is one of this repository's.
    pub(crate) fn root_of_key<'a>(&self, key: &'a str) -> Option<&'a str> {
        key.strip_prefix(&self.key)?.strip_prefix('#')
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.location, Location::Remote(..))
    }

    pub(crate) fn checkout(&self, cache_dir: &Path, environment: &Environment) -> Checkout {
        match &self.location {
            Location::Folder(folder) => Checkout::local(folder),
            Location::Remote(url, reference) => {
                Checkout::remote(url.clone(), reference.clone(), cache_dir, environment)
            }
        }
    }

    /// Whether the path, which starts at the source, is or lies in a folder that is excluded.
    pub(super) fn excludes_path(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().filter(|folder| !folder.as_os_str().is_empty());
        folders.any(|folder| self.excludes(folder))
    }

    /// Whether a pattern matches this very folder, whose path starts at the source.
    fn excludes(&self, folder: &Path) -> bool {
        // With the slash, `examples/**` matches `examples` itself.
        self.exclusions.is_match(folder) || self.exclusions.is_match(folder.join(""))
    }
}

impl Location {
    fn of(config: &RepositoryConfig) -> Result<Self, FetchError> {
        if GitUrl::is_url(&config.source) {
            let reference = config.reference.as_deref().map(GitRef::parse).transpose()?;
            let url = GitUrl::parse(&config.source)?;
            return Ok(Self::Remote(url, reference.unwrap_or_default()));
        }
        let folder = config.base_dir.join(&config.source);
        if config.reference.is_some() {
            let cause = format!("{} has a `ref`, but a folder is read as it is", folder.display());
            return Err(FetchError::new(cause, "remove `ref`, or give the repository's Git URL"));
        }
        Ok(Self::Folder(folder))
    }
}
