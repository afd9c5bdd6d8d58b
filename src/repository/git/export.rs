//! Downloads a commit and writes its files, with those of its submodules.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::address::{GitUrl, is_commit_id};
use super::run::{GitCommand, GitFailure};
use super::{Git, Revision};
use crate::http::one_line;
use crate::repository::fetch_error::FetchError;
use crate::repository::size::{Size, SizeBudget};

const MAX_SUBMODULES: usize = 100;
const MEASURE_EVERY: Duration = Duration::from_millis(100);
/// This outranks the repository's `.gitattributes`, so no filter runs and no file changes size.
const PLAIN_ATTRIBUTES: &str = "* -filter -text -ident -working-tree-encoding\n";

/// The writing of one commit. Its submodules count against the same limits.
pub(super) struct Export<'a> {
    git: &'a Git,
    scratch: PathBuf,
    budget: SizeBudget,
    repositories: usize,
}

/// The empty repository that one commit is fetched into.
struct ScratchRepository<'a> {
    git: &'a Git,
    folder: PathBuf,
    url: &'a GitUrl,
}

/// A submodule's place in the tree, and the commit that belongs there.
struct Gitlink {
    path: String,
    commit: String,
}

impl<'a> Export<'a> {
    pub(super) fn new(git: &'a Git, scratch: PathBuf, budget: SizeBudget) -> Self {
        Self { git, scratch, budget, repositories: 0 }
    }

    /// Fills the empty folder `into`, and returns the commit's whole id.
    pub(super) async fn write(
        &mut self,
        url: &GitUrl,
        revision: &Revision,
        into: &Path,
    ) -> Result<String, FetchError> {
        if self.repositories > MAX_SUBMODULES {
            let cause = format!("it is past the limit of {MAX_SUBMODULES} submodules");
            return Err(FetchError::past_limit(cause));
        }
        self.repositories += 1;
        let folder = self.scratch.join(self.repositories.to_string());
        let repository = ScratchRepository { git: self.git, folder, url };
        repository.init(revision).await?;
        let commit = tokio::select! {
            commit = repository.download(revision) => commit?,
            () = self.outgrown() => return Err(self.budget.exceeded()),
        };
        let gitlinks = self.measure(&repository, &commit).await?;
        repository.check_out(&commit, into).await?;
        if !gitlinks.is_empty() && into.join(".gitmodules").is_file() {
            let addresses = repository.submodule_addresses(&commit).await?;
            for link in gitlinks {
                // Git also leaves a link empty if `.gitmodules` does not say where it leads.
                let Some(address) = addresses.get(&link.path) else { continue };
                self.write_submodule(url, address, &link, into).await.map_err(|error| {
                    error
                        .within(format_args!("its submodule {}", one_line(&link.path)))
                        .or_else("set `update = none` for it in .gitmodules")
                })?;
            }
        }
        Ok(commit)
    }

    async fn write_submodule(
        &mut self,
        parent: &GitUrl,
        address: &str,
        link: &Gitlink,
        top: &Path,
    ) -> Result<(), FetchError> {
        let folder = top.join(&link.path);
        let real = |path: &Path| path.canonicalize().map_err(|it| FetchError::of_disk(path, &it));
        if real(&folder)? != real(top)?.join(&link.path) {
            return Err(FetchError::new("its path leads through a link", "move it"));
        }
        let url = parent.join(address)?;
        Box::pin(self.write(&url, &Revision::of_commit(&link.commit), &folder)).await?;
        Ok(())
    }

    /// Ends once the downloads are past the limit, since Git has no setting for that.
    async fn outgrown(&self) {
        while Size::of_folder(&self.scratch).bytes <= self.budget.limit().bytes {
            tokio::time::sleep(MEASURE_EVERY).await;
        }
    }

    /// Counts the files before any is written, since a small download can hold a huge tree.
    async fn measure(
        &mut self,
        repository: &ScratchRepository<'_>,
        commit: &str,
    ) -> Result<Vec<Gitlink>, FetchError> {
        let listing = repository.run(&["ls-tree", "-r", "-t", "--long", "-z", commit]).await?;
        let mut gitlinks = Vec::new();
        for entry in String::from_utf8_lossy(&listing).split_terminator('\0') {
            let (details, path) = entry.split_once('\t').unwrap_or_default();
            let details: Vec<_> = details.split_whitespace().collect();
            let [_mode, kind, id, bytes] = details[..] else { continue };
            self.budget.spend_on_file(bytes.parse().unwrap_or(0))?;
            if kind == "commit" && is_commit_id(id) {
                gitlinks.push(Gitlink { path: path.to_owned(), commit: id.to_owned() });
            }
        }
        Ok(gitlinks)
    }
}

impl ScratchRepository<'_> {
    async fn init(&self, revision: &Revision) -> Result<(), FetchError> {
        let hash = if revision.commit.len() == 64 { "sha256" } else { "sha1" };
        let format = format!("--object-format={hash}");
        self.run(&["init", "--quiet", "--bare", "--template=", &format]).await?;
        let info = self.folder.join("info");
        fs::create_dir_all(&info)
            .and_then(|()| fs::write(info.join("attributes"), PLAIN_ATTRIBUTES))
            .map_err(|error| FetchError::of_disk(&info, &error))
    }

    /// Fetches the revision, and returns its commit's whole id.
    async fn download(&self, revision: &Revision) -> Result<String, FetchError> {
        let wanted = if let Some(name) = &revision.name {
            self.fetch(&["--depth=1"], &[name]).await?;
            "FETCH_HEAD"
        } else {
            self.fetch_commit(&revision.commit).await?;
            &revision.commit
        };
        match self.run(&["rev-parse", "--verify", &format!("{wanted}^{{commit}}")]).await {
            Ok(id) => Ok(String::from_utf8_lossy(&id).trim().to_owned()),
            Err(GitFailure::Refused(_)) => Err(FetchError::new(
                format!("it has no branch, tag or commit `{}`", revision.commit),
                "correct the ref, or push it",
            )),
            Err(failure) => Err(failure.into()),
        }
    }

    /// No server takes a shortened id, and some take no id at all. Then it takes the whole history.
    async fn fetch_commit(&self, commit: &str) -> Result<(), GitFailure> {
        if is_commit_id(commit) {
            match self.fetch(&["--depth=1"], &[commit]).await {
                Err(GitFailure::Refused(_)) => {}
                outcome => return outcome,
            }
        }
        self.fetch(&[], &["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]).await
    }

    async fn fetch(&self, options: &[&str], refs: &[&str]) -> Result<(), GitFailure> {
        let command = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        let url = self.url.to_string();
        self.run(&[&command, options, &["--", &url], refs].concat()).await.map(drop)
    }

    /// `read-tree` refuses paths such as `..` and `.git`, and Git never writes through a link.
    async fn check_out(&self, commit: &str, into: &Path) -> Result<(), GitFailure> {
        for step in [["read-tree", commit], ["checkout-index", "--all"]] {
            self.command().work_tree(into).args(step).run(self.git.limits.step).await?;
        }
        Ok(())
    }

    /// The address for each path in `.gitmodules`, but for those that ask not to be fetched.
    async fn submodule_addresses(
        &self,
        commit: &str,
    ) -> Result<BTreeMap<String, String>, GitFailure> {
        let blob = format!("--blob={commit}:.gitmodules");
        let listing = self.run(&["config", "--no-includes", "--null", "--list", &blob]).await?;
        let listing = String::from_utf8_lossy(&listing);
        let settings: BTreeMap<_, _> =
            listing.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
        let addresses = settings.iter().filter_map(|(key, path)| {
            let submodule = key.strip_suffix(".path")?;
            let setting = |name| settings.get(format!("{submodule}.{name}").as_str()).copied();
            let address = setting("url").filter(|_| setting("update") != Some("none"))?;
            Some(((*path).to_owned(), address.to_owned()))
        });
        Ok(addresses.collect())
    }

    async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, GitFailure> {
        self.command().args(arguments).run(self.git.limits.step).await
    }

    fn command(&self) -> GitCommand<'_> {
        self.git.command(&self.folder, self.url)
    }
}
