//! Tells what a command that names no inputs means by the folder that it is run in.

use std::fs;
use std::path::{Path, PathBuf};

use super::terragrunt;
use super::var_files::VarFiles;
use super::walk::walk;
use crate::terraform::code::{Disk, git_top, is_root};

/// Whether the folder is to be read as a repository: it has Terragrunt's configuration, or it holds
/// roots and is none itself.
pub(crate) fn is_repository(folder: &Path) -> Result<bool, String> {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    if entries.any(|entry| terragrunt::is_config_file(&entry.file_name().to_string_lossy())) {
        return Ok(true);
    }
    let Ok(folder) = folder.canonicalize() else { return Ok(false) };
    let top = git_top(&folder).unwrap_or_else(|| folder.clone());
    if is_root(&folder, &top) {
        return Ok(false);
    }
    let files = walk(&folder, |_| false).map_err(|error| {
        format!("this folder is no root, and {error}; name the repository or root to check")
    })?;
    Ok(!files.terragrunt.is_empty() || files.code_folders.iter().any(|it| is_root(it, &top)))
}

/// The var file that this workspace of the root would take in a repository.
pub(crate) fn workspace_var_file(root: &Path, workspace: &str) -> Option<PathBuf> {
    let bounds = Disk::default();
    bounds.allow(git_top(root).as_deref().unwrap_or(root)).ok()?;
    VarFiles::find(root, &bounds, root).of(workspace).map(|file| root.join(file))
}
