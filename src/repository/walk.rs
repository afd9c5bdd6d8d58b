//! Lists the folders and files of a checkout that may make up roots.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{FetchError, terragrunt, var_files};
use crate::terraform::code::is_code_file;

const MAX_ENTRIES: usize = 500_000;

/// The folders that tools fill with copies of code.
const SKIPPED: [&str; 6] =
    [".git", ".gke-drift", ".terraform", ".terragrunt-cache", ".terragrunt-stack", "node_modules"];

/// Two of these are equal unless something has changed that could change the roots.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Files {
    /// The folders with Terraform code. This list and the next two are sorted.
    pub code_folders: Vec<PathBuf>,
    pub terragrunt: Vec<PathBuf>,
    pub states: Vec<PathBuf>,
    /// The folders that could not be listed, and why.
    pub unreadable: Vec<(PathBuf, String)>,
    /// A digest of the names, sizes and times of the files that roots are worked out from.
    stamp: u64,
}

/// Follows no link to a folder, since whatever that may lead to is found under its own name.
pub(super) fn walk(
    folder: &Path,
    is_left_out: impl Fn(&Path) -> bool,
) -> Result<Files, FetchError> {
    let mut files = Files::default();
    let mut stamp = DefaultHasher::new();
    let mut entries = WalkDir::new(folder).min_depth(1).into_iter();
    let mut stamped = Vec::new();
    for count in 0.. {
        let Some(entry) = entries.next() else { break };
        if count == MAX_ENTRIES {
            let cause = format!("it is past the limit of {MAX_ENTRIES} files and folders");
            return Err(FetchError::new(cause, "`exclude` the folders that hold no Terraform"));
        }
        match entry {
            Err(error) => files.add_unreadable(folder, &error),
            Ok(entry) if !entry.file_type().is_dir() => stamped.extend(files.add_file(entry)),
            Ok(entry) => {
                if entry.file_name() == ".terraform" {
                    stamped.push(entry.path().join("terraform.tfstate"));
                }
                let is_skipped = SKIPPED.iter().any(|name| entry.file_name() == *name);
                if is_skipped || is_left_out(entry.path()) {
                    entries.skip_current_dir();
                }
            }
        }
    }
    for paths in [&mut files.code_folders, &mut files.terragrunt, &mut files.states, &mut stamped] {
        paths.sort_unstable();
        paths.dedup();
    }
    for path in stamped {
        let file = fs::metadata(&path).ok();
        (path, file.map(|it| (it.len(), it.ino(), it.ctime(), it.ctime_nsec()))).hash(&mut stamp);
    }
    Ok(Files { stamp: stamp.finish(), ..files })
}

impl Files {
    /// Returns the file's path if its content bears on where a root's states are.
    fn add_file(&mut self, entry: DirEntry) -> Option<PathBuf> {
        let name = entry.file_name().to_string_lossy();
        if is_code_file(&name) {
            self.code_folders.extend(entry.path().parent().map(Path::to_owned));
        } else if terragrunt::is_config_file(&name) {
            self.terragrunt.push(entry.path().to_owned());
        } else if name.ends_with(".tfstate") {
            self.states.push(entry.into_path());
            return None;
        } else if var_files::workspace_of(&name).is_none() && !entry.path_is_symlink() {
            return None;
        }
        Some(entry.into_path())
    }

    /// A folder that has just been deleted holds no root any more.
    fn add_unreadable(&mut self, top: &Path, error: &walkdir::Error) {
        if let Some(cause) = error.io_error().filter(|it| it.kind() != std::io::ErrorKind::NotFound)
        {
            self.unreadable.push((error.path().unwrap_or(top).to_owned(), cause.to_string()));
        }
    }
}
