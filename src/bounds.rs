//! Which paths may be read, wherever their links lead.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

/// No system opens a longer path.
const LONGEST_PATH: usize = 4096;

/// The folders that may be read, less Git's own, which hold the checkout's credentials.
#[derive(Default)]
pub(crate) struct Bounds {
    /// These are real paths.
    allowed: HashSet<PathBuf>,
    /// The real path of each folder met so far, so that a file in it costs one system call.
    real_folders: HashMap<PathBuf, PathBuf>,
    git_folders: HashMap<PathBuf, bool>,
}

pub(crate) fn is_git_name(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

/// Whether a root's settings may name this path. Without a repository, they may name any.
pub(crate) fn may_read(repository: Option<&Path>, path: &Path) -> bool {
    repository.is_none_or(|top| Bounds::default().is_below(path, top))
}

impl Bounds {
    /// Returns the folder's real path.
    pub(crate) fn allow(&mut self, folder: &Path) -> io::Result<PathBuf> {
        let real = folder.canonicalize()?;
        self.real_folders.insert(folder.to_owned(), real.clone());
        self.allowed.insert(real.clone());
        Ok(real)
    }

    pub(crate) fn contain(&mut self, path: &Path) -> bool {
        let Some(real) = self.real_path(path) else { return false };
        let allowed = real.ancestors().find(|folder| self.allowed.contains(*folder));
        allowed.is_some_and(|top| !self.is_gits_own(path, &real, top))
    }

    /// Whether the path lies in this one folder, which need not be an allowed one.
    pub(crate) fn is_below(&mut self, path: &Path, top: &Path) -> bool {
        let Some(top) = self.real_path(top) else { return false };
        let Some(real) = self.real_path(path) else { return false };
        real.starts_with(&top) && !self.is_gits_own(path, &real, &top)
    }

    /// Where the path leads, or would if it existed. A link that leads nowhere gives `None`.
    pub(crate) fn real_path(&mut self, path: &Path) -> Option<PathBuf> {
        if path.as_os_str().len() > LONGEST_PATH {
            return None;
        }
        if let Some(real) = self.real_folders.get(path) {
            return Some(real.clone());
        }
        let Some(parent) = path.parent() else {
            let real = Path::new(".").join(path).canonicalize().ok()?;
            self.real_folders.insert(path.to_owned(), real.clone());
            return Some(real);
        };
        let mut real = self.real_path(parent)?;
        let Some(name) = path.file_name() else {
            if path.ends_with("..") {
                real.pop();
            }
            return Some(real);
        };
        real.push(name);
        match real.symlink_metadata() {
            Ok(entry) if entry.is_symlink() => return real.canonicalize().ok(),
            Ok(entry) if entry.is_dir() => {
                self.real_folders.insert(path.to_owned(), real.clone());
            }
            _ => {}
        }
        Some(real)
    }

    /// Git's folder is known by its name, and by what it holds, since `.git` may only point at it.
    fn is_gits_own(&mut self, path: &Path, real: &Path, top: &Path) -> bool {
        let mut folders = real.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        path.iter().chain(real).any(is_git_name) || folders.any(|it| self.is_git_folder(it))
    }

    fn is_git_folder(&mut self, folder: &Path) -> bool {
        if let Some(known) = self.git_folders.get(folder) {
            return *known;
        }
        let is_git = ["HEAD", "objects", "refs"].iter().all(|name| folder.join(name).exists());
        self.git_folders.insert(folder.to_owned(), is_git);
        is_git
    }
}
