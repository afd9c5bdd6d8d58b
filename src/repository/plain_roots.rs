//! Makes roots of the folders that Terraform runs by itself, with no Terragrunt.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::FetchError;
use super::root::Root;
use super::tree::Tree;
use super::var_files::VarFiles;
use crate::backend::StateSource;
use crate::config::Environment;
use crate::terraform::code::{self, CodeError, Disk, FoundBackend};

/// What a folder of code turns out to be.
pub(super) enum Folder {
    /// It is one root for each place that its var files lead to.
    Roots(Vec<Root>),
    /// It is taken for Terragrunt's, but its backend suggests that it is also applied by itself.
    DoubtfulModule,
    /// A module, or the folder of a unit.
    Other,
}

pub(super) struct RootFinder<'a> {
    tree: &'a Arc<Tree>,
    /// The process's environment, which has the backends' credentials.
    environment: &'a Environment,
    /// The same with the repository's own over it, which may complete a backend block.
    for_init: Environment,
    bounds: Disk,
    unit_folders: HashSet<PathBuf>,
    unit_sources: HashSet<PathBuf>,
}

impl<'a> RootFinder<'a> {
    pub(super) fn new(
        tree: &'a Arc<Tree>,
        units: &[Root],
        environment: &'a Environment,
    ) -> Result<Self, FetchError> {
        let bounds = Disk::default();
        bounds.allow(&tree.top).map_err(|cause| FetchError::new(cause, "check the path"))?;
        Ok(Self {
            tree,
            environment,
            for_init: environment.iter().chain(tree.repository.config.environment.iter()).collect(),
            bounds,
            unit_folders: units.iter().map(|unit| unit.spec.folder.clone()).collect(),
            unit_sources: units.iter().filter_map(Root::local_source).collect(),
        })
    }

    pub(super) fn classify(&self, folder: &Path) -> Folder {
        let top = &self.tree.top;
        if self.unit_folders.contains(folder) || !code::is_root(folder, top) {
            return Folder::Other;
        }
        let is_source = self.unit_sources.contains(folder);
        let mut root = Root::at(self.tree, folder);
        let found = match code::find_backends(folder, Some(top), &self.for_init) {
            Ok(found) => found,
            // The units that run it report what is wrong with it.
            Err(_) if is_source => return Folder::Other,
            // The error's own advice is for a command that is run in one root.
            Err(CodeError::Backend { problem, .. }) => {
                let reason = format!("cannot tell where it keeps its state: {problem}");
                return Folder::Roots(vec![root.broken(reason)]);
            }
            Err(error) => return Folder::Roots(vec![root.broken(error)]),
        };
        let is_empty = !self.unit_folders.is_empty() && found.iter().all(is_left_to_terragrunt);
        match (is_source, is_empty) {
            (true, true) => Folder::Other,
            (true, false) | (false, true) => Folder::DoubtfulModule,
            (false, false) => {
                root.var_files = VarFiles::find(top, &self.bounds, folder);
                Folder::Roots(found.into_iter().map(|it| self.with_backend(&root, it)).collect())
            }
        }
    }

    fn with_backend(&self, root: &Root, found: FoundBackend) -> Root {
        let mut root = root.clone();
        if let Some(file) = found.var_file {
            root.id = self.tree.path_of(&file).into();
            root.var_files = VarFiles::OfBackend(self.tree.path_of(&file));
        }
        root.notice = found.notice;
        root.with_source(StateSource::of_backend(&found.backend, self.environment))
    }
}

/// The modules that Terragrunt runs often have an empty backend block, for it to fill in.
fn is_left_to_terragrunt(found: &FoundBackend) -> bool {
    let backend = &found.backend.settings;
    backend.settings.is_empty() && backend.kind != "local"
}
