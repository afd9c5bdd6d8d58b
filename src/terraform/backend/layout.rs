//! How Terraform and Terragrunt name their files: which are states, and of which workspace and folder.

use globset::{GlobBuilder, GlobSet};

use super::error::BackendError;

pub(super) const DEFAULT_WORKSPACE: &str = "default";
/// The local backend's folder of workspaces.
const WORKSPACES_FOLDER: &str = "terraform.tfstate.d";
/// The s3 backend's default `workspace_key_prefix`, and what the azurerm backend puts between key and workspace.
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
    pub fn is_state(self, name: &str) -> bool {
        let key = if self == Self::Azure {
            azure_workspace(name).map_or(name, |(key, _)| key)
        } else {
            name
        };
        key.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("tfstate"))
    }

    pub fn workspace(self, name: &str) -> &str {
        let mut upwards = name.rsplit('/');
        let file = upwards.next().unwrap_or_default();
        let named = match self {
            Self::Local => upwards.next().filter(|_| upwards.next() == Some(WORKSPACES_FOLDER)),
            Self::Gcs => file.strip_suffix(".tfstate"),
            Self::S3 => s3_workspace(name).map(|(workspace, _)| workspace),
            Self::Azure => azure_workspace(file).map(|(_, workspace)| workspace),
        };
        named.unwrap_or(DEFAULT_WORKSPACE)
    }

    /// The folder of the state `name` below `root`, without the parts that only hold workspaces or a cache.
    pub fn folder(self, root: &str, name: &str) -> String {
        let mut below = name.strip_prefix(root).unwrap_or(name);
        if let (Self::S3, Some((_, key))) = (self, s3_workspace(name)) {
            below = if key.len() < below.len() { key } else { below };
        }
        let folders = below.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
        let own =
            folders.take_while(|folder| ![WORKSPACES_FOLDER, ".terragrunt-cache"].contains(folder));
        let own: Vec<_> = own.filter(|folder| !["", ".", ".."].contains(folder)).collect();
        if own.is_empty() { ".".to_owned() } else { own.join("/") }
    }
}

fn s3_workspace(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix(WORKSPACE_MARK)?.strip_prefix('/')?.split_once('/')
}

fn azure_workspace(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once(WORKSPACE_MARK).filter(|(_, workspace)| !workspace.contains('/'))
}

/// Folders that a search does not enter. `.terraform` has a `terraform.tfstate` that holds backend settings, and
/// Kubernetes keeps a second copy of a mounted volume under `..`-names.
pub(super) fn is_skipped_folder(name: &str) -> bool {
    [".terraform", ".git"].contains(&name) || name.starts_with("..")
}

/// Files that lie beside states, which a glob such as `prod/*` does not mean.
pub(super) fn is_companion(name: &str) -> bool {
    [".backup", ".tflock", ".lock.info"].iter().any(|suffix| name.ends_with(suffix))
}

/// A pattern as its fixed folders, with their last slash, and the glob below them. None if it is no glob.
pub(super) fn split_glob(pattern: &str) -> Option<(&str, &str)> {
    let wildcard = pattern.find(['*', '?', '[', '{'])?;
    Some(pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1)))
}

pub(super) fn compile(glob: &str) -> Result<GlobSet, BackendError> {
    let built = GlobBuilder::new(glob.trim_end_matches('/'))
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    // A lone matcher would panic on a pattern too large to compile.
    built
        .and_then(|glob| GlobSet::new([glob]))
        .map_err(|error| BackendError::new(error, "correct the pattern"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_too_large_to_compile_is_an_error() {
        assert_eq!(compile(&"*a".repeat(100_000)).unwrap_err().fix(), "correct the pattern");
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
            assert_eq!(
                (layout.workspace(name), layout.folder(root, name).as_str()),
                (workspace, folder),
                "{name}"
            );
        }
    }
}
