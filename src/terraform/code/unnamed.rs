//! Finds the var files that lie in or near the root, and that nobody named.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::disk::Disk;
use super::folder::{RootPath, is_code_file};
use super::root::UNIT_FILE;

/// How many folders below the root are searched, which is enough for `env/prod/main.tfvars`.
const DEPTH: usize = 2;

fn is_var_file(name: &str) -> bool {
    name.trim_end_matches(".json").ends_with(".tfvars")
}

/// Terraform reads a file of this name in the root unasked.
pub(super) fn is_automatic(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// Whether Terraform may take a file of this name for part of a root.
pub(crate) fn is_root_file(name: &str) -> bool {
    is_var_file(name) || is_code_file(name)
}

/// A name without a dot may be a folder's. Other names are passed over, so that a new state or
/// plan is no reason to load the code again.
fn is_of_interest(name: &str) -> bool {
    !name.contains('.') || is_root_file(name) || name == UNIT_FILE
}

/// The paths of the files, from the root. `chosen` has the real path of each folder in which a var
/// file was named. The others there, and in the folders beside it, are for other environments.
pub(super) fn unnamed_var_files(
    disk: &Disk,
    root: &RootPath,
    chosen: &BTreeSet<PathBuf>,
) -> Vec<String> {
    let real_root = root.join(".").canonicalize().unwrap_or_default();
    let mut found = Vec::new();
    let mut pending = vec![(".".to_owned(), 0)];
    while let Some((folder, depth)) = pending.pop() {
        let path = root.join(&folder);
        let real = path.canonicalize().unwrap_or_default();
        let is_root = real == real_root;
        let leads_to_chosen = chosen.iter().any(|chosen| chosen.starts_with(&real));
        if !path.is_dir() || !disk.is_within_bounds(&path) || (leads_to_chosen && !is_root) {
            continue;
        }
        let names = disk.list(&path, "unnamed var files", is_of_interest).unwrap_or_default();
        // A folder with code is a module or another root, and its var files are its own.
        if depth > 0 && names.iter().any(|name| is_code_file(name) || name == UNIT_FILE) {
            continue;
        }
        for name in names {
            let inner = format!("{folder}/{name}");
            if is_var_file(&name) {
                let is_accounted_for = is_root && (is_automatic(&name) || chosen.contains(&real));
                found.extend((!is_accounted_for).then_some(inner));
            } else if depth < DEPTH {
                pending.push((inner, depth + 1));
            }
        }
    }
    found.sort();
    found
}
