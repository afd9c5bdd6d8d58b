//! The values given for the root's variables, in Terraform's order of precedence.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::cli_args::{VarOption, var_options};
use super::disk::{Disk, ReadError, lock};
use super::error::CodeError;
use super::evaluation::Inputs;
use super::files::{FoundFile, ModuleFiles, Place};
use super::folder::RootPath;
use super::json::BodyKind;
use super::module::{ParsedModule, Variable};
use super::unnamed::{is_automatic, unnamed_var_files};
use crate::hcl::{self, Data, Expr, Type, Value};
use crate::model::code::CodeLocation;

const TERRAGRUNT: &str = "terragrunt.hcl";
const REMOTE_VARIABLES: &str = "the workspace of a `cloud` or `remote` backend may set it";

/// Values by the name of their variable.
type VariableValues = HashMap<Arc<str>, GivenValue>;

#[derive(Clone)]
pub(super) struct GivenValue {
    pub expr: Expr,
    /// The line of the var file. `None` for a value from anywhere else.
    pub at: Option<CodeLocation>,
}

impl From<Expr> for GivenValue {
    fn from(expr: Expr) -> Self {
        Self { expr, at: None }
    }
}

/// What the root's variables are given.
pub(crate) struct Given {
    pub values: VariableValues,
    /// What suggests that values also come from somewhere that was not read.
    pub other_source: Option<String>,
}

impl Given {
    /// What is known of the variables before any state, and so any var file, has been chosen.
    pub(super) fn unknown() -> Self {
        Self { values: HashMap::new(), other_source: Some("no state has been chosen".into()) }
    }
}

/// The var files that have been parsed so far.
pub(super) struct VarFiles {
    /// The files that Terraform reads unasked, in the order in which they apply.
    automatic: Vec<VarFile>,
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
    /// The file is generated from something that is not known, for this reason.
    Unknown(Arc<str>),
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
        let values = body.attributes.into_iter().map(|attribute| {
            (attribute.name, GivenValue { expr: attribute.expr, at: Some(attribute.at) })
        });
        Ok(Self::Parsed(Arc::new(values.collect())))
    }

    /// A `-var` option acts as a file with one value.
    fn of_one(name: &str, text: &str, module: &ParsedModule) -> Self {
        let value = module.variables.get(name).map(|it| (name.into(), from_text(text, it).into()));
        Self::Parsed(Arc::new(value.into_iter().collect()))
    }

    /// A file that was not read could set any variable, and so gives an unknown for each.
    fn value_of(&self, name: &str) -> Option<GivenValue> {
        match self {
            Self::Parsed(values) => values.get(name).cloned(),
            Self::Unknown(why) => Some(Expr::Literal(Value::unknown(why.clone())).into()),
            Self::Outside { shown, .. } => Some(
                Expr::Literal(Value::unknown(format!(
                    "{shown} links to a file outside the root; name it as a var file"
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
            Ok(names) => names,
            Err(ReadError::Outside) => Vec::new(),
            Err(ReadError::Failed(cause)) => {
                return Err(CodeError::unreadable(Path::new(&*root.shown(".")), cause));
            }
        };
        names.sort_by_key(|name| name.contains(".auto.tfvars"));
        let mut automatic = Vec::new();
        for name in names {
            let FoundFile { shown, place, .. } = files.find(&name);
            automatic.push(match place {
                Place::OnDisk(path) => VarFile::read(disk, &path, &shown)?,
                Place::OutOfBounds(path) => VarFile::Outside { path, shown },
                Place::Generated(Ok(text)) => VarFile::parse(&text, Path::new(&name), &shown)?,
                Place::Generated(Err(why)) => {
                    VarFile::Unknown(format!("{shown} is not known: {why}").into())
                }
            });
        }
        Ok(Self {
            automatic,
            named: Mutex::default(),
            unnamed: Mutex::default(),
            has_terragrunt: disk.exists(&folder.join(TERRAGRUNT)),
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
        let mut options = var_options(inputs.environment)?;
        for option in &mut options {
            if let VarOption::VarFile(path) = option {
                *path = root.join(&path.to_string_lossy());
            }
        }
        options.extend(inputs.var_files.iter().cloned().map(VarOption::VarFile));
        let mut paths = Vec::new();
        let mut explicit = Vec::new();
        for option in options {
            match option {
                VarOption::Var { name, text } => {
                    explicit.push(VarFile::of_one(&name, &text, module))
                }
                VarOption::VarFile(path) => {
                    explicit.push(self.named(disk, root, &path)?);
                    paths.push(path);
                }
            }
        }
        let mut automatic = self.automatic.clone();
        automatic.retain(|file| !file.links_to_one_of(&paths));
        let unnamed = self.unnamed(disk, root, &paths);

        let unasked = |name: &str, variable| {
            let in_file = last_value(&automatic, name);
            if in_file.is_some() && module.has_remote_variables {
                return Some(doubted(name, REMOTE_VARIABLES));
            }
            let value =
                in_file.or_else(|| from_environment(name, variable, inputs).map(Into::into))?;
            let stronger = unnamed.iter().find(|file| file.may_set(name));
            Some(stronger.map_or(value, |file| doubted(name, &file.doubt())))
        };
        let values = module.variables.iter().filter_map(|(name, variable)| {
            let value = from_vars(name, variable, inputs)
                .map(GivenValue::from)
                .or_else(|| last_value(&explicit, name))
                .or_else(|| unasked(name, variable));
            Some((name.clone(), value?))
        });
        Ok(Given { values: values.collect(), other_source: self.other_source(module, &unnamed) })
    }

    fn other_source(&self, module: &ParsedModule, unnamed: &[UnnamedFile]) -> Option<String> {
        if module.has_remote_variables {
            return Some(REMOTE_VARIABLES.into());
        }
        if self.has_terragrunt {
            return Some(format!("the inputs in {TERRAGRUNT} may set it"));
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
fn doubted(name: &str, why: &str) -> GivenValue {
    let reason = format!("the value given for var.{name} does not count: {why}");
    Expr::Literal(Value::unknown(reason)).into()
}

fn from_vars(name: &str, variable: &Variable, inputs: &Inputs) -> Option<Expr> {
    let value = Value::from(inputs.vars.get(name)?);
    Some(match &value.data {
        Data::Text(text) if !matches!(variable.kind, Some(Type::Any)) => from_text(text, variable),
        _ => Expr::Literal(value),
    })
}

fn from_environment(name: &str, variable: &Variable, inputs: &Inputs) -> Option<Expr> {
    let mut environment = inputs.environment.iter();
    let (_, text) = environment.find(|(key, _)| key.strip_prefix("TF_VAR_") == Some(name))?;
    Some(from_text(text, variable))
}

/// Text from a command line or the environment is parsed only if the variable's type needs that.
fn from_text(text: &str, variable: &Variable) -> Expr {
    if variable.kind.as_ref().is_none_or(Type::is_primitive) {
        return Expr::Literal(text.into());
    }
    hcl::parse_expression(text)
        .unwrap_or_else(|_| Expr::Literal(Value::unknown("a variable's value does not parse")))
}
