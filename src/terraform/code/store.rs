//! How loading asks for the modules that are not in the user's own folders.

use std::path::PathBuf;
use std::sync::Arc;

/// Holds the Git and registry modules that have been fetched.
pub(crate) trait ModuleStore: Send + Sync {
    /// Answers at once and never uses the network. It is asked again whenever code is checked for
    /// changes, and a different answer makes that code load again.
    fn lookup(&self, request: &ModuleRequest) -> ModuleLookup;
}

/// A remote module as a call names it. It has no `Debug`, since `source` may hold a credential.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ModuleRequest {
    /// The `source` in Terraform's syntax, with its `//folder` and `?ref=`. Terragrunt's `tfr://`
    /// addresses arrive as registry addresses.
    pub source: String,
    /// The constraint on the version of a registry module.
    pub version: Option<String>,
    /// OpenTofu has a default registry of its own.
    pub is_tofu: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ModuleLookup {
    Found(FetchedModule),
    NotFetched,
    /// Why the module cannot be had, and what to do about that. Users see this text, so it must
    /// hold no credential.
    Failed(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FetchedModule {
    /// The module's own folder, at or below `package`.
    pub folder: PathBuf,
    /// The top of what was fetched. The module may read nothing outside it.
    pub package: PathBuf,
    /// The release that a registry gave.
    pub version: Option<String>,
    /// This is false for a range or a branch, of which Terraform may have taken another version.
    pub is_version_certain: bool,
}

/// The store for code whose remote modules are of no interest.
pub(crate) struct NoModules;

impl ModuleStore for NoModules {
    fn lookup(&self, _: &ModuleRequest) -> ModuleLookup {
        ModuleLookup::Failed("fetching is turned off; run without --no-fetch".into())
    }
}
