//! Finds the var file of each of a root's workspaces.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::tree::path_from;
use crate::terraform::code::{Disk, is_code_file};

/// The paths start at the top of the repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum VarFiles {
    /// The files in the root or one folder below it, by the workspace that they are named after.
    ByWorkspace(BTreeMap<String, Vec<String>>),
    /// The backend depends on variables, and this file is the one that chose it.
    OfBackend(String),
}

impl Default for VarFiles {
    fn default() -> Self {
        Self::ByWorkspace(BTreeMap::new())
    }
}

/// Returns `prod` for `prod.tfvars` or `prod.tfvars.json`.
pub(super) fn workspace_of(file_name: &str) -> Option<&str> {
    file_name.strip_suffix(".json").unwrap_or(file_name).strip_suffix(".tfvars")
}

impl VarFiles {
    /// `bounds` says what lies in the repository, since any file or folder may be a link.
    pub(super) fn find(top: &Path, bounds: &Disk, root: &Path) -> Self {
        let in_root = entries_of(root);
        let folders = in_root.iter().filter(|it| it.is_dir() && bounds.is_within_bounds(it));
        // A folder with code is a module or another root, and its var files are its own.
        let below = folders
            .map(|folder| entries_of(folder))
            .filter(|entries| !entries.iter().any(|entry| is_code_file(name_of(entry))));
        let below: Vec<PathBuf> = below.flatten().collect();
        let mut found: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for file in in_root.iter().chain(&below) {
            if let Some(workspace) = workspace_of(name_of(file))
                && bounds.is_within_bounds(file)
            {
                found.entry(workspace.to_owned()).or_default().push(path_from(top, file));
            }
        }
        Self::ByWorkspace(found)
    }

    pub(crate) fn candidates(&self, workspace: &str) -> &[String] {
        match self {
            Self::ByWorkspace(files) => files.get(workspace).map_or(&[], Vec::as_slice),
            Self::OfBackend(file) => std::slice::from_ref(file),
        }
    }

    /// A workspace takes a file only if there is exactly one, since a choice would be a guess.
    pub(super) fn of(&self, workspace: &str) -> Option<&str> {
        match self.candidates(workspace) {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// What is not hidden, in order. Loading the code reports a root that cannot be listed.
fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = entries.filter(|it| !name_of(it).starts_with('.')).collect();
    entries.sort();
    entries
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
