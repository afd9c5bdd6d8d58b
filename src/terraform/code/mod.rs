//! Terraform code as a declared source, read with no Terraform binary and no `init`.
//!
//! The language is in [`crate::hcl`], and this module adds what Terraform makes of it.
//! [`Code::load`] parses a root and its modules once: `loader` finds them, `folder` picks their
//! files, and `module` sorts their blocks. [`Code::evaluate`] then works out, for one state, only
//! what the wanted resources need, in `eval`.

mod address;
mod cli_args;
mod discover;
mod disk;
mod error;
mod eval;
mod evaluation;
mod folder;
mod gke;
mod json;
mod limits;
mod loader;
mod module;
mod source;
mod stack;
#[cfg(test)]
mod tests;
mod tree;
mod unnamed;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(crate) use self::discover::discover;
use self::disk::Disk;
pub(crate) use self::error::CodeError;
pub(crate) use self::evaluation::{CodeResource, Evaluation, IgnoreChanges, Inputs};
use self::folder::RootPath;
use self::stack::on_deep_stack;
use self::tree::ModuleTree;
use self::variables::VarFiles;
use super::state::StateDocument;

/// A root module and the modules below it. It is parsed once, and shared by any number of states
/// and threads.
pub(crate) struct Code {
    root: RootPath,
    disk: Disk,
    tree: ModuleTree,
    is_tofu: bool,
    var_files: VarFiles,
}

impl Code {
    /// `module_checkouts` maps a module's source to a folder. A key covers the submodules of its
    /// package, and any `ref` unless it names one. A module that is not on disk is no error.
    pub(crate) fn load(
        root: &Path,
        module_checkouts: &BTreeMap<String, PathBuf>,
    ) -> Result<Self, CodeError> {
        on_deep_stack(root, || {
            let root = RootPath::new(root);
            let mut disk = Disk::default();
            let tree = loader::load(&mut disk, &root, module_checkouts)?;
            let var_files = VarFiles::load(&disk, &root)?;
            let is_tofu = folder::uses_tofu(&disk, &root);
            Ok(Self { root, disk, tree, is_tofu, var_files })
        })
    }

    /// Whether every file and folder that loading or an evaluation has looked at is unchanged.
    /// It reads no file. Var files are parsed only once too, so load again when this is false.
    pub(crate) fn is_current(&self) -> bool {
        self.disk.is_unchanged()
    }

    /// Whether the code has a block for any managed resource of the state, of whatever type.
    pub(crate) fn shares_address(&self, state: &StateDocument) -> bool {
        eval::shares_address(&self.tree, state)
    }

    /// What the code declares for the managed resources of these types.
    pub(crate) fn evaluate(
        &self,
        inputs: &Inputs,
        state: &StateDocument,
        types: &[&str],
    ) -> Result<Evaluation, CodeError> {
        on_deep_stack(&self.root.join("."), || {
            let module = &self.tree.folder.module;
            let root = eval::RootModule {
                path: &self.root,
                disk: &self.disk,
                tree: &self.tree,
                is_tofu: self.is_tofu,
                workspace: inputs.workspace,
                given: self.var_files.given(&self.disk, &self.root, module, inputs)?,
            };
            eval::evaluate(&root, state, types)
        })
    }
}
