//! Finds the commit that a local folder has checked out.
//!
//! It reads Git's files and does not run Git, which need not be installed, and which would obey
//! the settings of a repository that is not ours.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::repository::git::is_commit_id;

const MAX_FILE_BYTES: u64 = 64 << 20;

pub(super) fn commit_of(folder: &Path) -> Option<String> {
    let git_dir = git_dir_of(&folder.canonicalize().ok()?)?;
    let head = read(&git_dir.join("HEAD"))?;
    let commit = match head.strip_prefix("ref: ") {
        Some(branch) => commit_of_branch(&git_dir, branch)?,
        None => head,
    };
    is_commit_id(&commit).then_some(commit)
}

/// In a linked work tree or a submodule, `.git` is a file that names the real folder.
fn git_dir_of(folder: &Path) -> Option<PathBuf> {
    let top = folder.ancestors().find(|folder| folder.join(".git").exists())?;
    match read(&top.join(".git")) {
        Some(link) => Some(top.join(link.strip_prefix("gitdir: ")?)),
        None => Some(top.join(".git")),
    }
}

fn commit_of_branch(git_dir: &Path, branch: &str) -> Option<String> {
    let common = git_dir.join(read(&git_dir.join("commondir")).unwrap_or_default());
    read(&common.join(branch)).or_else(|| {
        let packed = read(&common.join("packed-refs"))?;
        let mut refs = packed.lines().filter_map(|line| line.split_once(' '));
        refs.find(|(_, name)| *name == branch).map(|(commit, _)| commit.to_owned())
    })
}

fn read(path: &Path) -> Option<String> {
    // Opening a pipe would block.
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_string(&mut text).ok()?;
    Some(text.trim().to_owned())
}
