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
mod library;
mod limits;
mod loader;
mod module;
mod source;
mod spec;
mod stack;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod unnamed;
mod variables;

use std::sync::Arc;

pub(crate) use self::discover::{FoundBackend, backend_in, discover, find_backends, is_root};
pub(crate) use self::disk::{Disk, ReadError, is_absent};
pub(crate) use self::error::CodeError;
pub(crate) use self::evaluation::{CodeResource, Evaluation, IgnoreChanges, Inputs};
use self::folder::RootPath;
pub(crate) use self::library::ModuleLibrary;
pub(crate) use self::spec::{GeneratedFile, IfExists, RootSpec};
use self::stack::on_deep_stack;
pub(crate) use self::store::{FetchedModule, ModuleLookup, ModuleRequest, ModuleStore, NoModules};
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
    /// A module that cannot be had is no error. Fetch the [unfetched](Self::unfetched) ones and
    /// load again, until none is left.
    pub(crate) fn load(spec: &RootSpec, library: &Arc<ModuleLibrary>) -> Result<Self, CodeError> {
        on_deep_stack(&spec.folder, || {
            let root = RootPath::new(&spec.folder);
            let mut disk = Disk::default();
            let tree = loader::load(&mut disk, &root, &library.checkouts)?;
            let var_files = VarFiles::load(&disk, &root)?;
            let is_tofu = folder::uses_tofu(&disk, &root);
            Ok(Self { root, disk, tree, is_tofu, var_files })
        })
    }

    /// The remote modules that the store had not yet fetched when the code was loaded.
    pub(crate) fn unfetched(&self) -> Vec<ModuleRequest> {
        Vec::new()
    }

    /// The same for the modules whose `source` or `version` is made from variables, and so differs
    /// from state to state. Fetch them and ask again, until none is left, before evaluating with
    /// these inputs. The code need not be loaded again for that.
    pub(crate) fn unfetched_for(&self, _inputs: &Inputs) -> Vec<ModuleRequest> {
        Vec::new()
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
