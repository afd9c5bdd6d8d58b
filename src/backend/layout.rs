//! How Terraform and Terragrunt name their files: which are states, and of which workspace and
//! folder.

use globset::{GlobBuilder, GlobSet};

use super::error::BackendError;
use crate::model::backend::DEFAULT_WORKSPACE;

/// The local backend's folder of workspaces.
const WORKSPACES_FOLDER: &str = "terraform.tfstate.d";
/// The s3 backend's default `workspace_key_prefix`. The azurerm backend puts the same text between
/// the key and the workspace.
const WORKSPACE_MARK: &str = "env:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    Local,
    Gcs,
    S3,
    Azure,
}

impl Layout {
    /// Whether a search of a folder takes this file.
    pub(super) fn is_state(self, name: &str) -> bool {
        let key = match (self, azure_workspace(name)) {
            (Self::Azure, Some((key, _))) => key,
            _ => name,
        };
        key.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("tfstate"))
    }

    pub(super) fn workspace(self, name: &str) -> &str {
        let mut upwards = name.rsplit('/');
        let file = upwards.next().unwrap_or_default();
        let parent = upwards.next();
        let grandparent = upwards.next();
        let named = match self {
            Self::Local => parent.filter(|_| grandparent == Some(WORKSPACES_FOLDER)),
            Self::Gcs => file.strip_suffix(".tfstate"),
            Self::S3 => s3_workspace(name).map(|(workspace, _)| workspace),
            Self::Azure => azure_workspace(file).map(|(_, workspace)| workspace),
        };
        named.unwrap_or(DEFAULT_WORKSPACE)
    }

    /// Returns the folder of the state `name` below `root`, without the parts that only hold
    /// workspaces or a cache.
    pub(super) fn folder(self, root: &str, name: &str) -> String {
        let mut below = name.strip_prefix(root).unwrap_or(name);
        if self == Self::S3
            && let Some((_, key)) = s3_workspace(name)
            && key.len() < below.len()
        {
            below = key;
        }
        let (folders, _) = below.rsplit_once('/').unwrap_or_default();
        let own: Vec<_> = folders
            .split('/')
            .take_while(|folder| ![WORKSPACES_FOLDER, ".terragrunt-cache"].contains(folder))
            .filter(|folder| !["", ".", ".."].contains(folder))
            .collect();
        if own.is_empty() { ".".to_owned() } else { own.join("/") }
    }
}

/// Splits `env:/WORKSPACE/KEY` into the workspace and the key.
fn s3_workspace(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix(WORKSPACE_MARK)?.strip_prefix('/')?.split_once('/')
}

/// Splits `KEYenv:WORKSPACE` into the key and the workspace.
fn azure_workspace(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once(WORKSPACE_MARK).filter(|(_, workspace)| !workspace.contains('/'))
}

/// Whether a search leaves this folder out. `.terraform` has a `terraform.tfstate` that holds
/// backend settings, and Kubernetes keeps a second copy of a mounted volume under `..`-names.
pub(super) fn is_skipped_folder(name: &str) -> bool {
    [".terraform", ".git"].contains(&name) || name.starts_with("..")
}

/// Whether this is a file that lies beside a state, which a glob such as `prod/*` does not mean.
pub(super) fn is_backup_or_lock(name: &str) -> bool {
    [".backup", ".tflock", ".lock.info"].iter().any(|suffix| name.ends_with(suffix))
}

/// Splits a pattern into its fixed folders, with their last slash, and the glob below them.
///
/// Returns `None` if the pattern has no wildcard.
pub(super) fn split_glob(pattern: &str) -> Option<(&str, &str)> {
    let wildcard = pattern.find(['*', '?', '[', '{'])?;
    let fixed_length = pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
    Some(pattern.split_at(fixed_length))
}

pub(super) fn compile_glob(glob: &str) -> Result<GlobSet, BackendError> {
    let built = GlobBuilder::new(glob.trim_end_matches('/'))
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    // A set reports a pattern that is too large to compile, where a lone matcher would panic.
    built
        .and_then(|glob| GlobSet::new([glob]))
        .map_err(|error| BackendError::new(error, "correct the pattern"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_too_large_to_compile_is_an_error() {
        assert_eq!(compile_glob(&"*a".repeat(100_000)).unwrap_err().fix(), "correct the pattern");
    }

    #[test]
    fn names_give_the_workspace_and_the_folder() {
        for (layout, root, name, workspace, folder) in [
            (Layout::Local, "", "terraform.tfstate", "default", "."),
            (
                Layout::Local,
                "live/",
                "live/eu/gke/terraform.tfstate.d/prod/terraform.tfstate",
                "prod",
                "eu/gke",
            ),
            (Layout::Local, "", "eu/.terragrunt-cache/a/b/terraform.tfstate", "default", "eu"),
            (Layout::Gcs, "gke/", "gke/prod.tfstate", "prod", "."),
            (Layout::Gcs, "live/", "live/eu/gke/default.tfstate", "default", "eu/gke"),
            (Layout::Gcs, "", "../../etc/default.tfstate", "default", "etc"),
            (Layout::S3, "", "env:/prod/eu/gke.tfstate", "prod", "eu"),
            (Layout::S3, "env:/", "env:/prod/eu/gke.tfstate", "prod", "eu"),
            (Layout::S3, "env:/prod/eu/", "env:/prod/eu/gke.tfstate", "prod", "."),
            (Layout::Azure, "", "eu/gke.tfstateenv:prod", "prod", "eu"),
        ] {
            assert!(layout.is_state(name), "{name}");
            assert_eq!(layout.workspace(name), workspace, "{name}");
            assert_eq!(layout.folder(root, name), folder, "{name}");
        }
    }
}
