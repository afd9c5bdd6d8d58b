//! What makes up one root module.

use std::path::PathBuf;
use std::sync::Arc;

use crate::model::code::CodeLocation;

/// Where a root's files come from. A Terragrunt unit has up to three layers, and a file of a later
/// one hides that of an earlier: its `source`, its own `folder`, and what is `generated`.
///
/// It has no `Debug`, since a source or a generated file may hold a credential.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RootSpec {
    pub folder: PathBuf,
    /// The top of the repository that holds `folder`. Anything in it may be read, and paths are
    /// shown from there. Without one, only the root and its modules may be read.
    pub repository: Option<PathBuf>,
    /// The checkout around a root that the user named by itself. It may be read too, but sets no
    /// bounds to the root's modules, and paths are shown as they were given.
    pub surroundings: Option<PathBuf>,
    /// Terragrunt's `terraform.source`: a path from `folder`, a Git address or a `tfr://` one.
    pub source: Option<String>,
    pub generated: Vec<GeneratedFile>,
}

/// A file that Terragrunt writes into the root before Terraform runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct GeneratedFile {
    /// The path from the root.
    pub path: String,
    /// The text, or why it is not known.
    pub contents: Result<Arc<str>, Arc<str>>,
    pub if_exists: IfExists,
    /// The block that generates it.
    pub at: CodeLocation,
}

/// What Terragrunt does when the root already has a file at the path of a generated one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum IfExists {
    Overwrite,
    /// It overwrites a file that starts with its own signature, and stops at any other.
    OverwriteTerragrunt,
    Skip,
    Error,
}

impl RootSpec {
    /// A folder of plain Terraform code.
    pub(crate) fn plain(folder: impl Into<PathBuf>, repository: Option<PathBuf>) -> Self {
        let folder = folder.into();
        Self { folder, repository, surroundings: None, source: None, generated: Vec::new() }
    }

    /// A folder that `--code` or a stack names, in the checkout `surroundings` if it is in one.
    pub(crate) fn named(folder: impl Into<PathBuf>, surroundings: Option<PathBuf>) -> Self {
        Self { surroundings, ..Self::plain(folder, None) }
    }
}
