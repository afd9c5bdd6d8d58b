//! Where a root's files lie: in its own folder, in Terragrunt's source, or only in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::spec::GeneratedFile;
use crate::hcl::clean_path;

/// The file that makes a folder a Terragrunt unit.
pub(super) const UNIT_FILE: &str = "terragrunt.hcl";

/// The layers of a root, from which paths are built and shown.
pub(crate) struct RootPath {
    folder: PathBuf,
    /// The top of the repository, as it was given and as it really is. Empty if there is none.
    repository: Vec<PathBuf>,
    pub(super) source: Option<SourceLayer>,
    /// The key is the path from the root.
    pub(super) generated: BTreeMap<String, GeneratedFile>,
}

/// What Terragrunt's `source` names.
pub(super) enum SourceLayer {
    Local(PathBuf),
    Fetched(Package),
}

/// A fetched repository or archive, outside which its modules read nothing.
#[derive(Debug)]
pub(super) struct Package {
    pub top: PathBuf,
    /// How paths in it are shown: its address and version, and never the folder of the cache.
    pub name: String,
    pub mount: Mount,
}

/// Where Terraform would see a package, from the root.
#[derive(Debug)]
pub(super) enum Mount {
    /// Its top is at this path, as in `.terraform/modules/network`.
    At(String),
    /// The root is this folder of the package.
    Around(String),
}

/// Whether a clean path leads out of the folder that it starts from.
pub(crate) fn escapes(path: &str) -> bool {
    path == ".." || path.starts_with("../") || Path::new(path).has_root()
}

impl Package {
    /// The path within the package, given a clean one from the root.
    pub(super) fn inner_path(&self, path: &str) -> Option<String> {
        let inner = match &self.mount {
            Mount::At(top) => Path::new(path).strip_prefix(top).ok()?.to_str()?.to_owned(),
            Mount::Around(root) => Path::new(root).join(path).to_str()?.to_owned(),
        };
        Some(clean_path(&inner)).filter(|inner| !escapes(inner))
    }

    pub(super) fn shown(&self, inner_path: &str) -> Arc<str> {
        format!("{}//{inner_path}", self.name).into()
    }
}

impl RootPath {
    pub(crate) fn new(root: &Path) -> Self {
        let folder = if root.as_os_str().is_empty() { ".".into() } else { root.into() };
        Self { folder, repository: Vec::new(), source: None, generated: BTreeMap::new() }
    }

    /// `repository` has each spelling of the repository's top.
    pub(crate) fn within(root: &Path, repository: Vec<PathBuf>) -> Self {
        Self { repository, ..Self::new(root) }
    }

    pub(super) fn repository(&self) -> Option<&Path> {
        self.repository.first().map(PathBuf::as_path)
    }

    pub(super) fn has_repository(&self) -> bool {
        !self.repository.is_empty()
    }

    /// The path in the root's own folder.
    pub(crate) fn join(&self, relative: &str) -> PathBuf {
        if relative == "." { self.folder.clone() } else { self.folder.join(relative) }
    }

    /// A path in the root's own folder, as messages and findings spell it.
    pub(crate) fn shown(&self, relative: &str) -> Arc<str> {
        self.show(&self.join(relative))
    }

    /// A path in the repository is shown from its top, since the checkout may lie in a cache.
    pub(crate) fn show(&self, path: &Path) -> Arc<str> {
        let clean = clean_path(&path.to_string_lossy());
        let mut within = self.repository.iter().map(|top| Path::new(&clean).strip_prefix(top));
        match within.find_map(Result::ok) {
            Some(within) => clean_path(&within.to_string_lossy()).into(),
            None => clean.into(),
        }
    }

    /// The layer of a file of the root or its local modules, by the name under which it is shown.
    pub(super) fn layer_of(&self, shown: &str) -> Layer<'_> {
        let mut generated = self.generated.iter();
        if let Some((_, file)) = generated.find(|(path, file)| *file.shown(path) == *shown) {
            return Layer::Generated(file);
        }
        match &self.source {
            Some(SourceLayer::Fetched(package)) if shown.starts_with(&*package.shown("")) => {
                Layer::Fetched
            }
            _ => Layer::Editable,
        }
    }
}

/// Whose a file is, which decides where a remedy may edit.
pub(super) enum Layer<'a> {
    /// It is the user's: in the root's own folder, or in a source that is a local folder.
    Editable,
    Generated(&'a GeneratedFile),
    Fetched,
}

impl GeneratedFile {
    /// `path` is the file's clean path from the root.
    pub(super) fn shown(&self, path: &str) -> Arc<str> {
        format!("{path} (generated at {})", self.at).into()
    }
}
