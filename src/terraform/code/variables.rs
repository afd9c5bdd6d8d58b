//! The values given for the root's variables, in Terraform's order of precedence.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::disk::{Disk, lock};
use super::error::CodeError;
use super::evaluation::Inputs;
use super::folder::RootPath;
use super::json::BodyKind;
use super::module::Variable;
use crate::hcl::{self, Data, Expr, Type, Value};
use crate::model::code::CodeLocation;

/// Values by the name of their variable.
pub(super) type VariableValues = HashMap<Arc<str>, GivenValue>;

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

/// The var files that have been parsed so far.
pub(super) struct VarFiles {
    /// The files that Terraform reads unasked, in the order in which they apply.
    automatic: Vec<VarFile>,
    named: Mutex<HashMap<PathBuf, VarFile>>,
}

#[derive(Clone)]
enum VarFile {
    Parsed(Arc<VariableValues>),
    /// The file links to somewhere outside the root, so it is read only if its target is named.
    Outside {
        path: PathBuf,
        shown: Arc<str>,
    },
}

fn is_automatic(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

impl VarFile {
    fn read(disk: &Disk, path: &Path, shown: &Arc<str>) -> Result<Self, CodeError> {
        let text =
            disk.read(path).map_err(|cause| CodeError::unreadable(Path::new(&**shown), cause))?;
        let body = if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
            hcl::parse_json_body(&text, shown, BodyKind::Literals)
        } else {
            hcl::parse_body(&text, shown)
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

    /// A file that was not read could set any variable, and so gives an unknown for each.
    fn value_of(&self, name: &str) -> Option<GivenValue> {
        match self {
            Self::Parsed(values) => values.get(name).cloned(),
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
        let mut names = disk
            .list(&folder, "variables", is_automatic)
            .map_err(|cause| CodeError::unreadable(&folder, cause))?;
        names.sort_by_key(|name| name.contains(".auto.tfvars"));
        let mut automatic = Vec::new();
        for name in names {
            let path = root.join(&name);
            let shown = root.shown(&name);
            automatic.push(if disk.is_within_bounds(&path) {
                VarFile::read(disk, &path, &shown)?
            } else {
                VarFile::Outside { path, shown }
            });
        }
        Ok(Self { automatic, named: Mutex::default() })
    }

    /// What the strongest source gives for each of these variables, where any gives something.
    pub(super) fn given_values(
        &self,
        disk: &Disk,
        variables: &BTreeMap<Arc<str>, Variable>,
        inputs: &Inputs,
    ) -> Result<VariableValues, CodeError> {
        let mut files = self.automatic.clone();
        files.retain(|file| !file.links_to_one_of(inputs.var_files));
        for path in inputs.var_files {
            files.push(self.named(disk, path)?);
        }
        let given = variables.iter().filter_map(|(name, variable)| {
            let value = from_vars(name, variable, inputs)
                .map(GivenValue::from)
                .or_else(|| files.iter().rev().find_map(|file| file.value_of(name)))
                .or_else(|| from_environment(name, variable, inputs).map(GivenValue::from));
            Some((name.clone(), value?))
        });
        Ok(given.collect())
    }

    fn named(&self, disk: &Disk, path: &Path) -> Result<VarFile, CodeError> {
        if let Some(file) = lock(&self.named).get(path) {
            return Ok(file.clone());
        }
        let file = VarFile::read(disk, path, &path.to_string_lossy().into())?;
        lock(&self.named).insert(path.to_owned(), file.clone());
        Ok(file)
    }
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
