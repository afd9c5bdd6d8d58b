//! Works out one unit: its root, its backend, and what it depends on and shares.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backend::LoadedRoots;
use super::eval::{Evaluator, MAIN, RemoteState, Role};
use super::origin::leaves;
use super::outputs::{OutputsByUnit, WantedOutputs};
use super::sharing::{Place, Shared, Sharing, Sites};
use super::source::{Address, Source};
use super::tree::{Tree, folder_of};
use crate::hcl::{EvalError, EvalResult};
use crate::model::backend::RootBackend;
use crate::model::code::CodeLocation;
use crate::terraform::code::{
    CodeError, GeneratedFile, IfExists, ModuleLibrary, RootSpec, UnitInputs, UnitOption,
    has_own_blocks, is_root_file,
};

pub(crate) struct Unit {
    /// The folder from the top of the repository, which is the unit's name. That of a stack's unit
    /// need not exist.
    pub path: String,
    pub backend: RootBackend,
    /// The state can be compared even if the code cannot be read.
    pub root: Result<RootSpec, CodeError>,
    /// The paths of the units whose outputs it may read.
    pub dependencies: Vec<String>,
    /// The var files that it names.
    pub var_files: Vec<PathBuf>,
    pub(super) file: PathBuf,
    pub(super) wholes: Vec<Shared>,
}

/// A file as a unit, which it may turn out not to be.
pub(super) struct Reading {
    pub unit: Result<Unit, CodeError>,
    /// The files that it includes, which are therefore no units.
    pub included: Vec<PathBuf>,
    /// It has no code to run, or makes sense only with the `values` that a stack would give it.
    pub is_template: bool,
    pub declared: Vec<(String, CodeLocation)>,
    pub wanted_outputs: WantedOutputs,
    /// The places that its values are written at.
    pub places: Vec<Place>,
}

pub(super) struct UnitReader<'a> {
    pub tree: &'a Tree,
    pub library: &'a Arc<ModuleLibrary>,
    pub loaded: &'a mut LoadedRoots,
}

/// What a unit's files come to before any state is read.
pub(super) struct Outline {
    pub root: RootSpec,
    /// Where Terraform runs within the copy of the source.
    pub subfolder: String,
    pub given: UnitInputs,
}

pub(super) fn code_error(error: EvalError, tree: &Tree, file: &Path) -> CodeError {
    let start = || CodeLocation { file: tree.shown(&tree.on_disk(file)), line: 1 };
    let (at, problem) = match error {
        EvalError::Refused(refusal) => (refusal.at.unwrap_or_else(start), refusal.problem),
        EvalError::Invalid(problem) => (start(), problem.into_owned()),
        EvalError::Unknown(reason) => (start(), reason.to_string()),
    };
    CodeError::Refused { at, problem }
}

/// What the unit that the evaluator is open on gives to Terraform.
pub(super) fn given(
    evaluator: &mut Evaluator<'_>,
    path: &str,
    wholes: &[Shared],
    sharing: &Arc<Sharing>,
) -> EvalResult<UnitInputs> {
    let mut inputs = evaluator.inputs(MAIN)?;
    let generated = evaluator.generated()?;
    inputs.known.extend(generated.insertions);
    let environment = evaluator.environment()?;
    let mut options = Vec::from_iter(generated.secret.map(UnitOption::Unknown));
    options.extend(evaluator.options(&environment)?);
    let sites = Sites {
        unit: path.to_owned(),
        inputs: evaluator.inputs_origin(MAIN),
        wholes: wholes.to_vec(),
        sharing: sharing.clone(),
    };
    Ok(UnitInputs {
        at: evaluator.scopes[MAIN].file.start.clone(),
        inputs,
        environment,
        options,
        var_files: evaluator.var_files.iter().cloned().collect(),
        sites: Arc::new(sites),
    })
}

impl UnitReader<'_> {
    pub(super) fn read(&mut self, path: &str, file: &Path) -> Reading {
        let tree = self.tree;
        let outputs = OutputsByUnit::new();
        let mut evaluator = match Evaluator::new(tree, &outputs, file) {
            Ok(evaluator) => evaluator,
            Err(error) => return Reading::of(Err(code_error(error, tree, file))),
        };
        let declared = evaluator.declared_dependencies(MAIN);
        let unit = self.unit(&mut evaluator, path, file, &declared);
        let mut reading = Reading::of(unit.map_err(|error| code_error(error, tree, file)));
        reading.declared = declared;
        let is_readable = reading.unit.as_ref().is_ok_and(|unit| unit.root.is_ok());
        let awaits_stack = evaluator.lacks_values && !tree.copies.contains_key(folder_of(file));
        reading.is_template = (awaits_stack && !is_readable) || self.has_no_code(&mut evaluator);
        reading.wanted_outputs = evaluator.wanted_outputs.clone();
        let included = evaluator.scopes.iter().filter(|scope| scope.role == Role::Included);
        reading.included = included.map(|scope| scope.path.clone()).collect();
        let mut origins = evaluator.other_reads();
        origins.push(evaluator.inputs_origin(MAIN));
        let places = leaves(&origins).into_iter();
        reading.places = places.map(|it| (it.holder.at.clone(), it.steps.clone())).collect();
        reading
    }

    /// Whether the unit certainly has no source, no code and no generated resource.
    fn has_no_code(&self, evaluator: &mut Evaluator<'_>) -> bool {
        let has_content = |file: &GeneratedFile| {
            is_root_file(&file.path) && file.contents.as_deref().ok().is_none_or(has_own_blocks)
        };
        let folder = evaluator.scopes[MAIN].folder().to_owned();
        evaluator.scopes[MAIN].defect.is_none()
            && matches!(evaluator.source(), Ok(None))
            && self.tree.names(&folder).is_ok_and(|names| !names.iter().any(|it| is_root_file(it)))
            && evaluator.generated().is_ok_and(|it| !it.files.iter().any(has_content))
    }

    fn unit(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        path: &str,
        file: &Path,
        declared: &[(String, CodeLocation)],
    ) -> EvalResult<Unit> {
        if let Some(defect) = &evaluator.scopes[MAIN].defect {
            return Err(defect.clone());
        }
        let remote_state = evaluator.remote_state()?;
        let outline = self.outline(evaluator, path, file, remote_state.as_ref());
        let backend = self.backend(evaluator, remote_state, &outline)?;
        let root = outline.map(|outline| outline.root);
        let var_files: Vec<_> = evaluator.var_files.iter().cloned().collect();
        let mut dependencies = evaluator.consulted.clone();
        dependencies.extend(declared.iter().map(|(dependency, _)| dependency.clone()));
        Ok(Unit {
            path: path.to_owned(),
            backend,
            wholes: root.as_ref().map(|root| self.wholes(root, &var_files)).unwrap_or_default(),
            root: root.map_err(|error| code_error(error, self.tree, file)),
            dependencies: dependencies.into_iter().collect(),
            var_files,
            file: file.to_owned(),
        })
    }

    fn outline(
        &self,
        evaluator: &mut Evaluator<'_>,
        path: &str,
        file: &Path,
        remote_state: Option<&RemoteState>,
    ) -> EvalResult<Outline> {
        let mut root = self.own_files(folder_of(file))?;
        root.generated.extend(evaluator.generated()?.files);
        root.generated.extend(remote_state.map(RemoteState::file).transpose()?.flatten());
        let mut subfolder = String::new();
        if let Some(Source { address, subfolder: inner }) = evaluator.source()? {
            subfolder = inner;
            root.source = Some(match address {
                Address::Local(folder) => self.tree.on_disk(&folder).display().to_string(),
                Address::Remote(address) => address,
            });
        }
        Ok(Outline { root, subfolder, given: given(evaluator, path, &[], &Arc::default())? })
    }

    /// A root of nothing but the unit's own files. Those that a stack copies from a fetched package
    /// lie outside the repository, and so count as generated.
    fn own_files(&self, folder: &Path) -> EvalResult<RootSpec> {
        let tree = self.tree;
        let on_disk = tree.on_disk(folder);
        let Some(copy) = tree.copies.get(folder).filter(|_| tree.is_fetched(&on_disk)) else {
            return Ok(RootSpec::plain(on_disk, Some(tree.top.clone())));
        };
        let mut root = RootSpec::plain(folder, Some(tree.top.clone()));
        for name in tree.names(folder)?.into_iter().filter(|name| is_root_file(name)) {
            let text = tree.text(&folder.join(&name));
            root.generated.push(GeneratedFile {
                path: name,
                contents: text.map(Arc::from).map_err(|_| "it cannot be read".into()),
                if_exists: IfExists::Overwrite,
                at: copy.at.clone(),
            });
        }
        Ok(root)
    }

    fn wholes(&self, root: &RootSpec, var_files: &[PathBuf]) -> Vec<Shared> {
        let var_files = var_files.iter().map(|file| Shared::VarFile(self.tree.shown(file)));
        let generated = root.generated.iter().map(|file| Shared::Generated(file.at.clone()));
        let folder = Shared::Folder(self.tree.shown(&root.folder));
        var_files
            .chain(generated)
            .chain([folder])
            .chain(root.source.clone().map(Shared::Source))
            .collect()
    }
}

impl Reading {
    fn of(unit: Result<Unit, CodeError>) -> Self {
        Self {
            unit,
            included: Vec::new(),
            is_template: false,
            declared: Vec::new(),
            wanted_outputs: WantedOutputs::default(),
            places: Vec::new(),
        }
    }
}
