//! Terraform code as a declared source, read with no Terraform binary and no `init`.
//!
//! [`Code::load`] parses a root and its modules once: `syntax`, then `module`, `folder` and `tree`.
//! [`Code::evaluate`] then works out, for one state, only what the wanted resources need: `eval`, over `value` and
//! `functions`. What cannot be worked out for certain is unknown, with a reason that quotes no value.

mod address;
mod constraint;
mod discover;
mod disk;
mod error;
mod eval;
mod evaluation;
mod folder;
mod functions;
mod gke;
mod limits;
mod module;
mod source;
mod syntax;
mod tree;
mod value;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use self::discover::{Root, discover};
use self::disk::{Disk, unreadable};
pub use self::error::CodeError;
pub use self::evaluation::{
    CodeResource, Evaluation, IgnoreChanges, Inputs, ProviderDefaults, Unevaluated, UnevaluatedKind,
};
use self::folder::RootPath;
use self::tree::Tree;
use self::variables::VarFiles;
use super::state::Document;

/// A root module and the modules below it, parsed once and shared by any number of states and threads.
pub struct Code {
    root: RootPath,
    disk: Disk,
    tree: Tree,
    var_files: VarFiles,
}

impl Code {
    /// `module_checkouts` maps a module's source to a folder. A key covers the submodules of its package, and any
    /// `ref` unless it names one. A module that is not on disk is no error.
    pub fn load(
        root: &Path,
        module_checkouts: &BTreeMap<String, PathBuf>,
    ) -> Result<Self, CodeError> {
        deeply(root, || {
            let (root, mut disk) = (RootPath::new(root), Disk::default());
            let tree = tree::load(&mut disk, &root, module_checkouts)?;
            let var_files = VarFiles::load(&disk, &root)?;
            Ok(Self { root, disk, tree, var_files })
        })
    }

    /// Whether all that loading and any evaluation so far have looked at is as it was. It reads no file.
    /// Var files are parsed once too, so load again when this is false.
    pub fn is_current(&self) -> bool {
        self.disk.is_unchanged()
    }

    /// What the code declares for the managed resources of these types.
    pub fn evaluate(
        &self,
        inputs: &Inputs,
        state: &Document,
        types: &[&str],
    ) -> Result<Evaluation, CodeError> {
        deeply(&self.root.join("."), || eval::evaluate(self, inputs, state, types))
    }
}

fn deeply<T: Send>(
    root: &Path,
    work: impl FnOnce() -> Result<T, CodeError> + Send,
) -> Result<T, CodeError> {
    limits::on_deep_stack(work).map_err(|cause| unreadable(root, cause))?
}
