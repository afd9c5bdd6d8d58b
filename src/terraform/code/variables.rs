//! The values given for the root's variables, in Terraform's order of precedence.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::cli_args::{VarOption, var_options};
use super::disk::{Disk, ReadError, is_absent, lock};
use super::error::CodeError;
use super::evaluation::Inputs;
use super::files::{FoundFile, ModuleFiles, Place};
use super::folder::RootPath;
use super::input::{from_input, from_text};
use super::json::BodyKind;
use super::module::{ParsedModule, Variable};
use super::root::UNIT_FILE;
use super::unit::{UnitInputs, UnitOption, UnitSites};
use super::unnamed::{is_automatic, unnamed_var_files};
use crate::hcl::{self, Data, Expr, ParsedAttribute, Type, Value};
use crate::model::code::CodeLocation;

const REMOTE_VARIABLES: &str = "the workspace of a `cloud` or `remote` backend may set it";

/// Values by the name of their variable.
type VariableValues = HashMap<Arc<str>, GivenValue>;

#[derive(Clone)]
pub(super) struct GivenValue {
    pub expr: Expr,
    /// The line of the var file or the input. `None` for a value from anywhere else.
    pub at: Option<CodeLocation>,
    /// The value is one of Terragrunt's `inputs`.
    pub is_input: bool,
}

impl From<Expr> for GivenValue {
    fn from(expr: Expr) -> Self {
        Self { expr, at: None, is_input: false }
    }
}

/// What the root's variables are given.
pub(crate) struct Given {
    pub values: VariableValues,
    /// What suggests that values also come from somewhere that was not read.
    pub other_source: Option<String>,
    /// For a Terragrunt unit, the start of its file and where its values are written.
    pub unit: Option<(CodeLocation, Arc<dyn UnitSites>)>,
}

impl Given {
    /// What is known of the variables before any state, and so any var file, has been chosen.
    pub(super) fn unknown() -> Self {
        let other_source = Some("no state has been chosen".into());
        Self { values: HashMap::new(), other_source, unit: None }
    }
}

/// The var files that have been parsed so far.
pub(super) struct VarFiles {
    /// The files that Terraform reads unasked, in the order in which they apply.
    automatic: Vec<VarFile>,
    /// The position among them of the first `*.auto.tfvars`.
    first_auto: usize,
    named: Mutex<HashMap<PathBuf, VarFile>>,
    /// The files that nobody named, by the folders of those that were.
    unnamed: Mutex<HashMap<BTreeSet<PathBuf>, Arc<[UnnamedFile]>>>,
    has_terragrunt: bool,
}

/// A var file that Terraform may have been given, though gke-drift was not.
struct UnnamedFile {
    shown: Arc<str>,
    /// This is `None` if the file could not be read, and so may set anything.
    file: Option<VarFile>,
}

impl UnnamedFile {
    fn may_set(&self, name: &str) -> bool {
        self.file.as_ref().is_none_or(|file| file.value_of(name).is_some())
    }

    fn doubt(&self) -> String {
        format!("{} may be in use; if so, name it as a var file", self.shown)
    }
}

#[derive(Clone)]
enum VarFile {
    Parsed(Arc<VariableValues>),
    /// The file links to somewhere outside the root, so it is read only if its target is named.
    Outside {
        path: PathBuf,
        shown: Arc<str>,
    },
    /// It is not known what the file holds. This unknown stands for each value.
    Unknown(Value),
}

impl VarFile {
    fn read(disk: &Disk, path: &Path, shown: &Arc<str>) -> Result<Self, CodeError> {
        let text =
            disk.read(path).map_err(|cause| CodeError::unreadable(Path::new(&**shown), cause))?;
        Self::parse(&text, path, shown)
    }

    /// The extension of `path` gives the syntax.
    fn parse(text: &str, path: &Path, shown: &Arc<str>) -> Result<Self, CodeError> {
        let body = if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
            hcl::parse_json_body(text, shown, BodyKind::Literals)
        } else {
            hcl::parse_body(text, shown)
        };
        let body = body.map_err(|error| CodeError::syntax(shown, error))?;
        if let Some(block) = body.blocks.first() {
            return Err(CodeError::invalid(&block.at, "a var file holds only `name = value`"));
        }
        Ok(Self::of_lines(body.attributes))
    }

    fn of_lines(lines: Vec<ParsedAttribute>) -> Self {
        let values = lines.into_iter().map(|ParsedAttribute { name, expr, at }| {
            (name, GivenValue { expr, at: Some(at), is_input: false })
        });
        Self::Parsed(Arc::new(values.collect()))
    }

    /// The file at a path from the root, in whichever layer has it.
    fn in_root(files: ModuleFiles, disk: &Disk, path: &str) -> Result<Self, CodeError> {
        let FoundFile { shown, place, .. } = files.find(path);
        Ok(match place {
            Place::OnDisk(path) => Self::read(disk, &path, &shown)?,
            Place::OutOfBounds(path) => Self::Outside { path, shown },
            Place::Generated(Ok(text)) => Self::parse(&text, Path::new(path), &shown)?,
            Place::Generated(Err(why)) => {
                Self::Unknown(Value::unknown(format!("{shown} is not known: {why}")))
            }
        })
    }

    fn of_option(
        option: &UnitOption,
        files: ModuleFiles,
        disk: &Disk,
        module: &ParsedModule,
    ) -> Result<Self, CodeError> {
        Ok(match option {
            UnitOption::Var { name, text } => Self::of_one(name, text, module),
            UnitOption::VarFile(lines) => Self::of_lines(lines.clone()),
            UnitOption::Unknown(value) => Self::Unknown(value.clone()),
            UnitOption::VarFileInRoot(path) => match Self::in_root(files, disk, path) {
                // Git may ignore the file.
                Err(CodeError::Unreadable { path, cause }) if is_absent(&cause) => {
                    Self::Unknown(Value::unknown(format!("{path} is not in the repository")))
                }
                file => file?,
            },
        })
    }

    /// The environment cannot carry a null, so Terragrunt writes its null inputs to a file.
    fn of_null_inputs(unit: &UnitInputs, module: &ParsedModule) -> Self {
        let nulls = unit.inputs.known.iter().filter(|(_, input)| input.is_null());
        let given = nulls.filter_map(|(name, _)| {
            Some((name.clone(), from_unit(name, module.variables.get(name)?, unit)?))
        });
        Self::Parsed(Arc::new(given.collect()))
    }

    /// A `-var` option acts as a file with one value.
    fn of_one(name: &str, text: &Value, module: &ParsedModule) -> Self {
        let value = module.variables.get(name).map(|it| (name.into(), from_text(text, it).into()));
        Self::Parsed(Arc::new(value.into_iter().collect()))
    }

    /// A file that was not read could set any variable, and so gives an unknown for each.
    fn value_of(&self, name: &str) -> Option<GivenValue> {
        match self {
            Self::Parsed(values) => values.get(name).cloned(),
            Self::Unknown(value) => Some(Expr::Literal(value.clone()).into()),
            Self::Outside { shown, .. } => Some(
                Expr::Literal(Value::unknown(format!(
                    "{shown} links to a file that is missing or outside the root; name it as a var \
                     file"
                )))
                .into(),
            ),
        }
    }

    fn links_to_one_of(&self, named: &[PathBuf]) -> bool {
        let Self::Outside { path, .. } = self else { return false };
        let target = path.canonicalize().ok();
        named.iter().any(|named| named.canonicalize().ok() == target)
    }
}

impl VarFiles {
    pub(super) fn load(disk: &Disk, root: &RootPath) -> Result<Self, CodeError> {
        let folder = root.join(".");
        let files = ModuleFiles::of_root(disk, root);
        let mut names = match files.list(".", "variables", is_automatic) {
            Ok(names) => names.into_keys().collect(),
            Err(ReadError::Outside) => Vec::new(),
            Err(ReadError::Failed(cause)) => {
                return Err(CodeError::unreadable(Path::new(&*root.shown(".")), cause));
            }
        };
        names.sort_by_key(|name| name.contains(".auto.tfvars"));
        let automatic = names.iter().map(|name| VarFile::in_root(files, disk, name));
        Ok(Self {
            automatic: automatic.collect::<Result<_, _>>()?,
            first_auto: names.partition_point(|name| !name.contains(".auto.tfvars")),
            named: Mutex::default(),
            unnamed: Mutex::default(),
            has_terragrunt: disk.exists(&folder.join(UNIT_FILE)),
        })
    }

    /// What the strongest source gives for each of the module's variables, where any gives one.
    pub(super) fn given(
        &self,
        disk: &Disk,
        root: &RootPath,
        module: &ParsedModule,
        inputs: &Inputs,
    ) -> Result<Given, CodeError> {
        let (explicit, paths) = self.explicit(disk, root, module, inputs)?;
        let mut automatic = self.automatic.clone();
        if let Some(unit) = inputs.unit {
            automatic.insert(self.first_auto, VarFile::of_null_inputs(unit, module));
        }
        automatic.retain(|file| !file.links_to_one_of(&paths));
        let unnamed = self.unnamed(disk, root, &paths);

        let unasked = |name: &Arc<str>, variable| {
            let value = last_value(&automatic, name)
                .or_else(|| from_environment(name, variable, inputs).map(Into::into))
                .or_else(|| from_unit(name, variable, inputs.unit?))?;
            if value.at.is_some() && module.has_remote_variables {
                return Some(doubted(name, REMOTE_VARIABLES, &value));
            }
            let stronger = unnamed.iter().find(|file| file.may_set(name));
            Some(stronger.map(|file| doubted(name, &file.doubt(), &value)).unwrap_or(value))
        };
        let values = module.variables.iter().filter_map(|(name, variable)| {
            let value = from_vars(name, variable, inputs)
                .map(GivenValue::from)
                .or_else(|| last_value(&explicit, name))
                .or_else(|| unasked(name, variable))?;
            Some((name.clone(), guarding_input(value, name, inputs)))
        });
        Ok(Given {
            values: values.collect(),
            other_source: self.other_source(module, &unnamed, inputs),
            unit: inputs.unit.map(|unit| (unit.at.clone(), unit.sites.clone())),
        })
    }

    /// What the command line gives, weakest first, and the paths of all var files that are named.
    fn explicit(
        &self,
        disk: &Disk,
        root: &RootPath,
        module: &ParsedModule,
        inputs: &Inputs,
    ) -> Result<(Vec<VarFile>, Vec<PathBuf>), CodeError> {
        let mut files = Vec::new();
        let mut paths = Vec::new();
        for option in var_options(inputs.environment)? {
            match option {
                VarOption::Var { name, text } => {
                    files.push(VarFile::of_one(&name, &text.into(), module));
                }
                VarOption::VarFile(path) => {
                    let path = root.join(&path.to_string_lossy());
                    files.push(self.named(disk, root, &path)?);
                    paths.push(path);
                }
            }
        }
        if let Some(unit) = inputs.unit {
            for option in &unit.options {
                let layers = ModuleFiles::of_root(disk, root);
                files.push(VarFile::of_option(option, layers, disk, module)?);
            }
            paths.extend_from_slice(&unit.var_files);
        }
        for path in inputs.var_files {
            files.push(self.named(disk, root, path)?);
            paths.push(path.clone());
        }
        Ok((files, paths))
    }

    fn other_source(
        &self,
        module: &ParsedModule,
        unnamed: &[UnnamedFile],
        inputs: &Inputs,
    ) -> Option<String> {
        if module.has_remote_variables {
            return Some(REMOTE_VARIABLES.into());
        }
        if self.has_terragrunt && inputs.unit.is_none() {
            return Some(format!("the inputs in {UNIT_FILE} may set it"));
        }
        // A file that sets none of the variables is for something else, such as the backend.
        let sets_any = |file: &&UnnamedFile| module.variables.keys().any(|name| file.may_set(name));
        unnamed.iter().find(sets_any).map(UnnamedFile::doubt)
    }

    fn unnamed(&self, disk: &Disk, root: &RootPath, named: &[PathBuf]) -> Arc<[UnnamedFile]> {
        let folder_of =
            |path: &PathBuf| std::path::absolute(path).ok()?.parent()?.canonicalize().ok();
        let read = |relative: &String| {
            let path = root.join(relative);
            let shown = root.shown(relative);
            let file = disk.is_within_bounds(&path).then(|| VarFile::read(disk, &path, &shown));
            UnnamedFile { shown, file: file.and_then(Result::ok) }
        };
        lock(&self.unnamed)
            .entry(named.iter().filter_map(folder_of).collect())
            .or_insert_with_key(|chosen| {
                unnamed_var_files(disk, root, chosen).iter().map(read).collect()
            })
            .clone()
    }

    fn named(&self, disk: &Disk, root: &RootPath, path: &Path) -> Result<VarFile, CodeError> {
        if let Some(file) = lock(&self.named).get(path) {
            return Ok(file.clone());
        }
        let file = VarFile::read(disk, path, &root.show(path))?;
        lock(&self.named).insert(path.to_owned(), file.clone());
        Ok(file)
    }
}

fn last_value(files: &[VarFile], name: &str) -> Option<GivenValue> {
    files.iter().rev().find_map(|file| file.value_of(name))
}

/// Stands for a value that a source which was not read would replace.
fn doubted(name: &str, why: &str, given: &GivenValue) -> GivenValue {
    let reason = format!("the value given for var.{name} does not count: {why}");
    let marks = given.expr.literal().map(Value::all_marks).unwrap_or_default();
    Expr::Literal(Value::unknown(reason).marked(marks)).into()
}

/// An unknown may turn out to be the input that it hides, and so is as sensitive as that.
fn guarding_input(mut given: GivenValue, name: &str, inputs: &Inputs) -> GivenValue {
    if let Expr::Literal(value @ Value { data: Data::Unknown(_), .. }) = &mut given.expr
        && let Some(input) = inputs.unit.and_then(|unit| unit.inputs.get(name))
    {
        value.marks |= input.all_marks();
    }
    given
}

fn from_unit(name: &Arc<str>, variable: &Variable, unit: &UnitInputs) -> Option<GivenValue> {
    let expr = from_input(unit.inputs.get(name)?, variable);
    let at = unit.sites.input(name, &[]).holder.at.clone();
    Some(GivenValue { expr, at: Some(at), is_input: true })
}

fn from_vars(name: &str, variable: &Variable, inputs: &Inputs) -> Option<Expr> {
    let value = Value::from(inputs.vars.get(name)?);
    Some(match &value.data {
        Data::Text(_) if !matches!(variable.kind, Some(Type::Any)) => from_text(&value, variable),
        _ => Expr::Literal(value),
    })
}

fn from_environment(name: &str, variable: &Variable, inputs: &Inputs) -> Option<Expr> {
    let key = format!("TF_VAR_{name}");
    if let Some(text) = inputs.unit.and_then(|unit| unit.environment.get(&key)) {
        return Some(from_text(text, variable));
    }
    let (_, text) = inputs.environment.iter().find(|(other, _)| *other == key)?;
    Some(from_text(&text.into(), variable))
}
