//! Gets the files of one commit from a remote repository.
//!
//! Each commit is fetched into a new, empty repository that is then thrown away. So there is no
//! state to lock or repair, and the files that are kept have no `.git` beside them.

mod address;
mod export;
mod run;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::address::is_commit_id;
pub(crate) use self::address::{GitRef, GitUrl};
use self::export::Export;
use self::run::{GitCommand, GitFailure};
use super::cache::{FolderCache, HeldFolder, blocking, name_for};
use super::fetch_error::FetchError;
use super::outages::Outages;
use super::size::{Size, SizeBudget};
use crate::config::Environment;

/// The bounds on Git's work. Only tests change them.
#[derive(Clone, Copy)]
pub(super) struct GitLimits {
    /// The time for asking where a ref points.
    pub lookup: Duration,
    /// The time for any other step, of which the download is the longest.
    pub step: Duration,
    pub size: Size,
}

impl Default for GitLimits {
    fn default() -> Self {
        Self { lookup: Duration::from_secs(20), step: Duration::from_secs(300), size: Size::LIMIT }
    }
}

pub(super) struct Git {
    environment: Environment,
    limits: GitLimits,
    outages: Outages,
}

/// What a ref stands for.
#[derive(Clone, Debug)]
pub(super) struct Revision {
    /// The commit's id, which is shortened if the user wrote it so.
    pub commit: String,
    /// The full name of the branch or tag, unless the ref is a commit.
    name: Option<String>,
}

impl Revision {
    fn of_commit(commit: &str) -> Self {
        Self { commit: commit.to_ascii_lowercase(), name: None }
    }

    /// Whether the ref is a tag or a commit, which is not expected to move.
    pub(super) fn is_pinned(&self) -> bool {
        self.name.as_ref().is_none_or(|name| name.starts_with("refs/tags/"))
    }
}

impl Git {
    pub(super) fn new(environment: &Environment, limits: GitLimits) -> Self {
        Self { environment: environment.clone(), limits, outages: Outages::default() }
    }

    /// Asks the server where a ref points now. It downloads no files.
    pub(super) async fn resolve(
        &self,
        url: &GitUrl,
        reference: &GitRef,
    ) -> Result<Revision, FetchError> {
        let names = reference.full_names();
        let listing = self.list_refs(url, &names).await?;
        let listing = String::from_utf8_lossy(&listing);
        let commit_of = |name: &str| {
            let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
            refs.find(|(id, listed)| *listed == name && is_commit_id(id)).map(|(id, _)| id)
        };
        for name in names {
            if let Some(commit) = commit_of(&peeled(&name)).or_else(|| commit_of(&name)) {
                return Ok(Revision { commit: commit.to_owned(), name: Some(name) });
            }
        }
        if reference.may_be_commit() {
            return Ok(Revision::of_commit(reference.as_str()));
        }
        let cause = format!("it has no branch or tag `{}`", reference.as_str());
        Err(FetchError::new(cause, "correct the ref, or push it"))
    }

    async fn list_refs(&self, url: &GitUrl, names: &[String]) -> Result<Vec<u8>, FetchError> {
        self.outages.check(url.server())?;
        // With no repository at all, Git cannot take settings from the one that we run in.
        let mut command = self.command(Path::new("/dev/null"), url).args(["ls-remote"]);
        if names.len() > 1 {
            // The server then leaves out its other refs, such as one for each pull request.
            command = command.args(["--heads", "--tags"]);
        }
        let patterns = names.iter().flat_map(|name| [name.clone(), peeled(name)]);
        let command = command.args(["--", &url.to_string()]).args(patterns);
        command.run(self.limits.lookup).await.map_err(|failure| match failure {
            GitFailure::TimedOut(_) => self.outages.note(url.server(), failure.into()),
            _ => failure.into(),
        })
    }

    /// Returns the files of a revision and its commit, from the cache if they are there.
    pub(super) async fn files(
        &self,
        cache: &FolderCache,
        url: &GitUrl,
        revision: &Revision,
    ) -> Result<(Arc<HeldFolder>, String), FetchError> {
        let name_of = |commit: &str| name_for(format!("{url} {commit}"));
        let open = {
            let cache = cache.clone();
            let name = name_of(&revision.commit);
            move || cache.open(&name)
        };
        if let Some(folder) = blocking(open).await {
            return Ok((folder, revision.commit.clone()));
        }
        let draft = cache.draft()?;
        let mut export = Export::new(self, draft.scratch(), SizeBudget::new(self.limits.size));
        // A branch may have moved since it was resolved, so the name comes from what was fetched.
        let commit = export.write(url, revision, &draft.files()).await?;
        let name = name_of(&commit);
        let cache = cache.clone();
        Ok((blocking(move || cache.publish(draft, &name)).await?, commit))
    }

    fn command<'a>(&self, git_dir: &Path, url: &'a GitUrl) -> GitCommand<'a> {
        GitCommand::new(&self.environment, git_dir, url)
    }
}

/// The name under which Git lists the commit that an annotated tag points to.
fn peeled(name: &str) -> String {
    format!("{name}^{{}}")
}
