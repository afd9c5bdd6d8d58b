//! Places the units of stack files where `terragrunt stack generate` would copy them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::eval::{Component, Evaluator, MAIN};
use super::file::STACK_FILE;
use super::limits;
use super::outputs::OutputsByUnit;
use super::source::{Address, Source};
use super::tree::{StackCopy, Tree, folder_of};
use crate::hcl::{EvalError, EvalResult};
use crate::terraform::code::{ModuleLookup, ModuleRequest, ModuleStore, package_name};

#[derive(Default)]
pub(super) struct Placed {
    /// The files of the units, in the folders that they would be copied to.
    pub units: Vec<PathBuf>,
    /// By the file of the stack, or of the unit that could not be copied.
    pub failures: Vec<(PathBuf, EvalError)>,
    /// The folders on disk that stacks copy. They are templates, and have no states of their own.
    pub templates: HashSet<PathBuf>,
    pub lookups: Vec<(ModuleRequest, ModuleLookup)>,
    /// The folder of each copy.
    folders: Vec<PathBuf>,
}

pub(super) fn place(tree: &mut Tree, mut files: Vec<PathBuf>, store: &dyn ModuleStore) -> Placed {
    // A first round shows which of the files are only templates, or copies, of other stacks.
    let placed = place_all(tree, &files, store);
    let count = files.len();
    files.retain(|file| {
        !placed.templates.contains(folder_of(file)) && !tree.copies.contains_key(folder_of(file))
    });
    if files.len() == count {
        return placed;
    }
    tree.copies.clear();
    let mut again = place_all(tree, &files, store);
    again.templates.extend(placed.templates);
    again
}

fn place_all(tree: &mut Tree, files: &[PathBuf], store: &dyn ModuleStore) -> Placed {
    let mut all = Placed::default();
    for file in files {
        let mut own = Placed::default();
        match own.stack(tree, file, 0, store) {
            Ok(()) => {
                all.units.append(&mut own.units);
                all.failures.append(&mut own.failures);
                all.templates.extend(own.templates);
            }
            // A stack that is past a limit is taken back whole, so that it costs no other.
            Err(refusal) => {
                own.folders.iter().for_each(|folder| drop(tree.copies.remove(folder)));
                all.failures.push((file.clone(), refusal));
            }
        }
        all.lookups.append(&mut own.lookups);
    }
    all
}

fn check_limits(depth: usize, components: usize) -> EvalResult<()> {
    let problem = if depth >= limits::STACK_DEPTH {
        format!("stacks form a cycle, or are nested past the limit of {}", limits::STACK_DEPTH)
    } else if components >= limits::STACK_COMPONENTS {
        let limit = limits::STACK_COMPONENTS;
        format!("the stack files are past the limit of {limit} units and stacks")
    } else {
        return Ok(());
    };
    Err(EvalError::refused(problem))
}

fn components(tree: &Tree, file: &Path) -> EvalResult<Vec<Component>> {
    let outputs = OutputsByUnit::new();
    let mut evaluator = Evaluator::new(tree, &outputs, file)?;
    if let Some(defect) = evaluator.scopes[MAIN].defect.take() {
        return Err(defect);
    }
    let components = evaluator.components();
    let is_template = evaluator.lacks_values
        && !tree.copies.contains_key(folder_of(file))
        && components.iter().any(|component| component.placement.is_err());
    Ok(if is_template { Vec::new() } else { components })
}

impl Placed {
    /// Places all that a stack file asks for, at any depth. It fails only at a limit.
    fn stack(
        &mut self,
        tree: &mut Tree,
        file: &Path,
        depth: usize,
        store: &dyn ModuleStore,
    ) -> EvalResult<()> {
        let components = components(tree, file).unwrap_or_else(|error| {
            self.failures.push((file.to_owned(), error));
            Vec::new()
        });
        for component in components {
            check_limits(depth, tree.copies.len() + self.failures.len())
                .map_err(|error| error.at(&component.at))?;
            let is_stack = component.kind == "stack";
            match self.copy(tree, file, component, store) {
                Ok(inner) if is_stack => self.stack(tree, &inner, depth + 1, store)?,
                Ok(unit) => self.units.push(unit),
                Err(failure) => self.failures.push(failure),
            }
        }
        Ok(())
    }

    /// Returns the file of the copy, or else the file that a failure belongs to.
    fn copy(
        &mut self,
        tree: &mut Tree,
        stack: &Path,
        component: Component,
        store: &dyn ModuleStore,
    ) -> Result<PathBuf, (PathBuf, EvalError)> {
        let Component { kind, label, at, placement } = component;
        let (folder, source) = placement.map_err(|error| (stack.to_owned(), error))?;
        let failure = |problem: String| {
            let error = EvalError::refused(format!("{kind} {label:?} {problem}")).at(&at);
            (folder.join(STACK_FILE), error)
        };
        let source = self.locate(tree, source, store).map_err(failure)?;
        let file = match kind {
            "stack" => Some(source.join(STACK_FILE)).filter(|file| tree.has_file(file)),
            _ => tree.unit_file(&source),
        };
        let Some(name) = file.as_deref().and_then(Path::file_name) else {
            return Err(failure(format!("has no {kind} at its source, within the repository")));
        };
        if source != folder {
            self.templates.insert(source.clone());
        }
        if let Some(other) = tree.copies.get(&folder) {
            return Err(failure(format!("has the same path as the block at {}", other.at)));
        }
        let file = folder.join(name);
        self.folders.push(folder.clone());
        tree.copies.insert(folder, StackCopy { source, stack: stack.to_owned(), kind, label, at });
        Ok(file)
    }

    /// The folder on disk that a source names.
    fn locate(
        &mut self,
        tree: &mut Tree,
        source: Source,
        store: &dyn ModuleStore,
    ) -> Result<PathBuf, String> {
        let source = match source.address {
            Address::Local(folder) => return Ok(tree.on_disk(&folder)),
            Address::Remote(source) => source,
        };
        let name = package_name(&source);
        let request = ModuleRequest { source, version: None, is_tofu: false };
        let lookup = store.lookup(&request);
        self.lookups.push((request, lookup.clone()));
        match lookup {
            ModuleLookup::Found(found) => match tree.add_package(&found.package, name) {
                Ok(()) => Ok(found.folder),
                Err(cause) => Err(format!("cannot be read: {cause}")),
            },
            ModuleLookup::NotFetched => Err("has not been fetched yet".into()),
            ModuleLookup::Failed(reason) => Err(format!("cannot be fetched: {reason}")),
        }
    }
}
