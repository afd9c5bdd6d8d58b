//! A repository's files: a local folder as it is, or a copy of a remote one that is kept current.

mod head;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::cache::{FolderCache, HeldFolder, blocking};
use super::fetch_error::FetchError;
use super::git::{Git, GitLimits, GitRef, GitUrl};
use crate::config::Environment;

/// The last checkout of a repository that is no longer asked for is removed after this time.
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) struct Checkout(Place);

enum Place {
    Local(PathBuf),
    Remote(Box<Remote>),
}

struct Remote {
    url: GitUrl,
    reference: GitRef,
    git: Git,
    cache: FolderCache,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    latest: Option<Snapshot>,
    /// A commit that is past a limit, which is not downloaded again at every interval.
    refused: Option<(String, FetchError)>,
}

/// A repository's files. Those of a remote one stay as they are while a clone of this lives.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    folder: PathBuf,
    commit: Option<String>,
    _held: Option<Arc<HeldFolder>>,
}

/// Both fields are set when a fetch failed and the last checkout stays in use.
#[derive(Debug)]
pub(crate) struct CheckoutUpdate {
    pub snapshot: Option<Snapshot>,
    pub error: Option<FetchError>,
}

impl Snapshot {
    fn fetched((held, commit): (Arc<HeldFolder>, String)) -> Self {
        Self { folder: held.path.clone(), commit: Some(commit), _held: Some(held) }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// A local folder may have no commit, and may have been edited since the one that it has.
    pub(crate) fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }
}

impl Checkout {
    pub(crate) fn local(folder: impl Into<PathBuf>) -> Self {
        Self(Place::Local(folder.into()))
    }

    /// Does no I/O.
    pub(crate) fn remote(
        url: GitUrl,
        reference: GitRef,
        data_dir: &Path,
        environment: &Environment,
    ) -> Self {
        Self(Place::Remote(Box::new(Remote {
            url,
            reference,
            git: Git::new(environment, GitLimits::default()),
            cache: FolderCache::new(&data_dir.join("checkouts")),
            progress: Mutex::default(),
        })))
    }

    /// For a remote repository whose commit is unchanged, this costs one question to its server.
    pub(crate) async fn update(&self) -> CheckoutUpdate {
        match &self.0 {
            Place::Local(folder) => {
                let folder = folder.clone();
                blocking(move || look_at(folder)).await
            }
            Place::Remote(remote) => remote.update().await,
        }
    }

    /// The same with no network: a remote repository stays as it was last fetched.
    pub(crate) async fn update_offline(&self) -> CheckoutUpdate {
        let Place::Remote(remote) = &self.0 else { return self.update().await };
        let snapshot = remote.last_fetched().await;
        let cause = format!("{} has not been fetched yet", remote.url);
        let error = snapshot.is_none().then(|| FetchError::new(cause, "run without --no-fetch"));
        CheckoutUpdate { snapshot, error }
    }
}

fn look_at(folder: PathBuf) -> CheckoutUpdate {
    if let Err(error) = folder.read_dir() {
        let cause = format!("cannot read {}: {error}", folder.display());
        let fix = "check the path; for a remote repository, give its https or ssh URL";
        return CheckoutUpdate { snapshot: None, error: Some(FetchError::new(cause, fix)) };
    }
    let commit = head::commit_of(&folder);
    CheckoutUpdate { snapshot: Some(Snapshot { folder, commit, _held: None }), error: None }
}

impl Remote {
    async fn update(&self) -> CheckoutUpdate {
        let mut progress = self.progress.lock().await;
        if progress.latest.as_ref().is_none_or(|snapshot| !snapshot.folder.exists()) {
            progress.latest = self.last_fetched().await;
        }
        let fetched = self.fetch(&mut progress).await;
        let cache = self.cache.clone();
        blocking(move || cache.remove_replaced(MAX_IDLE)).await;
        let error = fetched.err().map(|it| it.within(format_args!("cannot fetch {}", self.url)));
        CheckoutUpdate { snapshot: progress.latest.clone(), error }
    }

    async fn last_fetched(&self) -> Option<Snapshot> {
        let cache = self.cache.clone();
        let key = self.key();
        blocking(move || cache.recorded(&key)).await.map(Snapshot::fetched)
    }

    async fn fetch(&self, progress: &mut Progress) -> Result<(), FetchError> {
        let revision = self.git.resolve(&self.url, &self.reference).await?;
        let held = progress.latest.as_ref().and_then(Snapshot::commit);
        if held.is_some_and(|commit| commit.starts_with(&revision.commit)) {
            return Ok(());
        }
        if let Some((commit, error)) = &progress.refused
            && *commit == revision.commit
        {
            return Err(error.clone());
        }
        let files = self.git.files(&self.cache, &self.url, &revision).await;
        let refusal = files.as_ref().err().filter(|error| error.is_past_limit());
        progress.refused = refusal.map(|error| (revision.commit, error.clone()));
        let (folder, commit) = files?;
        self.cache.record(&self.key(), &folder, &commit)?;
        progress.latest = Some(Snapshot::fetched((folder, commit)));
        Ok(())
    }

    /// The key has no credentials, so that a new token finds the same checkout.
    fn key(&self) -> String {
        format!("{} {}", self.url, self.reference.as_str())
    }
}
