//! One checkout of a repository, and the names by which people know the paths in it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::source::Location;
use super::{Repository, Snapshot};
use crate::config::{Config, Environment};
use crate::hcl::clean_path;
use crate::terraform::code::git_top;

/// The files that other Terragrunt files include, under their usual names.
const TERRAGRUNT_PARENTS: [&str; 2] = ["root.hcl", "terragrunt.hcl"];

/// It keeps a fetched checkout on disk for as long as it lives.
pub(super) struct Tree {
    pub repository: Arc<Repository>,
    pub snapshot: Snapshot,
    /// The real path of the folder that is searched for roots.
    pub searched: PathBuf,
    /// The real path of the repository's top, which may lie above that. Nothing outside is read.
    pub top: PathBuf,
    /// What its roots' variables are given: the shell's environment where that counts, and over it
    /// the repository's own.
    pub variables: Arc<Environment>,
}

impl Tree {
    pub(super) fn new(
        repository: Arc<Repository>,
        snapshot: Snapshot,
        config: &Config,
    ) -> io::Result<Self> {
        let searched = snapshot.folder().canonicalize()?;
        let above = || git_top(&searched).or_else(|| terragrunt_top(&searched));
        let top = if repository.is_remote() { None } else { above() };
        let top = top.unwrap_or_else(|| searched.clone());
        let of_shell = config.environment.iter().filter(|_| config.tf_var_environment);
        let variables = Arc::new(of_shell.chain(repository.config.environment.iter()).collect());
        Ok(Self { repository, snapshot, searched, top, variables })
    }

    /// Whether both are the same folder at the same commit, under the same configuration.
    pub(super) fn is_same_checkout(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.repository, &other.repository)
            && self.searched == other.searched
            && self.snapshot.commit() == other.snapshot.commit()
    }

    /// The path from the top, which is the same at every commit.
    pub(super) fn path_of(&self, path: &Path) -> String {
        path_from(&self.top, path)
    }

    /// A name for the path that also says which repository it is in.
    pub(super) fn name_of(&self, path: &Path) -> String {
        let name = self.repository.name();
        if let Location::Remote(..) = self.repository.location {
            return format!("{name}//{}", self.path_of(path));
        }
        let mut folders = self.searched.ancestors().enumerate();
        let way = folders.find_map(|(up, folder)| Some((up, path.strip_prefix(folder).ok()?)));
        let (up, down) = way.unwrap_or((0, path));
        clean_path(&Path::new(&**name).join("../".repeat(up)).join(down).to_string_lossy())
    }

    /// Whether the path lies outside what is searched, or in a folder that is excluded.
    pub(super) fn is_excluded(&self, path: &Path) -> bool {
        let Ok(below) = path.strip_prefix(&self.searched) else { return true };
        self.repository.excludes_path(below)
    }

    /// Takes the checkout's folder out of a message, since that changes with every commit.
    pub(super) fn without_top(&self, message: impl ToString) -> String {
        let top = self.top.to_string_lossy();
        match self.top.parent() {
            Some(_) => message.to_string().replace(&format!("{top}/"), "").replace(&*top, "."),
            None => message.to_string(),
        }
    }
}

/// A path that does not lie in the folder stays as it is.
pub(super) fn path_from(folder: &Path, path: &Path) -> String {
    clean_path(&path.strip_prefix(folder).unwrap_or(path).to_string_lossy())
}

/// Without Git to say where a tree begins, it begins at the outermost file that units may include.
fn terragrunt_top(folder: &Path) -> Option<PathBuf> {
    let has_parent = |it: &&Path| TERRAGRUNT_PARENTS.iter().any(|name| it.join(name).is_file());
    folder.ancestors().filter(has_parent).last().map(Path::to_owned)
}
