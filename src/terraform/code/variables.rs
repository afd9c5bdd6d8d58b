//! The values given for the root's variables, in Terraform's order of precedence.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::disk::{Disk, lock, unreadable};
use super::folder::RootPath;
use super::module::Variable;
use super::syntax::{Expr, parse_body, parse_expression, parse_json_variables};
use super::value::{Data, Type, Value};
use super::{CodeError, Inputs};

pub type VarFile = HashMap<Arc<str>, Expr>;

/// The var files that have been parsed so far.
pub struct VarFiles {
    /// In the order in which they apply.
    automatic: Vec<Automatic>,
    named: Mutex<HashMap<PathBuf, Arc<VarFile>>>,
}

enum Automatic {
    Read(Arc<VarFile>),
    /// It links to somewhere outside the root, so it is read only if that file is named too.
    Outside {
        path: PathBuf,
        shown: Arc<str>,
    },
}

fn is_automatic(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

fn read(disk: &Disk, path: &Path, shown: &Arc<str>) -> Result<Arc<VarFile>, CodeError> {
    let text = disk.read(path).map_err(|cause| unreadable(Path::new(&**shown), cause))?;
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let parse = if is_json { parse_json_variables } else { parse_body };
    let body = parse(&text, shown).map_err(|error| error.in_file(shown))?;
    if let Some(block) = body.blocks.first() {
        return Err(CodeError::Invalid {
            at: block.at.clone(),
            problem: "a var file holds only `name = value`".into(),
        });
    }
    Ok(Arc::new(
        body.attributes.into_iter().map(|attribute| (attribute.name, attribute.expr)).collect(),
    ))
}

impl VarFiles {
    pub fn load(disk: &Disk, root: &RootPath) -> Result<Self, CodeError> {
        let folder = root.join(".");
        let mut names = disk
            .list(&folder, "variables", is_automatic)
            .map_err(|cause| unreadable(&folder, cause))?;
        names.sort_by_key(|name| name.contains(".auto.tfvars"));
        let automatic = names.iter().map(|name| match (root.join(name), root.shown(name)) {
            (path, shown) if disk.is_within_bounds(&path) => {
                read(disk, &path, &shown).map(Automatic::Read)
            }
            (path, shown) => Ok(Automatic::Outside { path, shown }),
        });
        Ok(Self { automatic: automatic.collect::<Result<_, _>>()?, named: Mutex::default() })
    }

    fn named(&self, disk: &Disk, path: &Path) -> Result<Arc<VarFile>, CodeError> {
        if let Some(file) = lock(&self.named).get(path) {
            return Ok(file.clone());
        }
        let file = read(disk, path, &path.to_string_lossy().into())?;
        lock(&self.named).insert(path.to_owned(), file.clone());
        Ok(file)
    }

    /// Every file that applies, the weakest first. One that was left unread stands as the reason why.
    pub fn for_inputs(&self, disk: &Disk, inputs: &Inputs) -> Result<Vec<Layer>, CodeError> {
        let is_named = |link: &Path| {
            let target = link.canonicalize().ok();
            inputs.var_files.iter().any(|named| named.canonicalize().ok() == target)
        };
        let automatic = self.automatic.iter().filter_map(|file| match file {
            Automatic::Read(file) => Some(Ok(file.clone())),
            Automatic::Outside { path, .. } if is_named(path) => None,
            Automatic::Outside { shown, .. } => Some(Err(format!(
                "{shown} links to a file outside the root; name it as a var file"
            )
            .into())),
        });
        automatic
            .map(Ok)
            .chain(inputs.var_files.iter().map(|path| self.named(disk, path).map(Ok)))
            .collect()
    }
}

pub type Layer = Result<Arc<VarFile>, Arc<str>>;

/// What the strongest source gives for a variable, if any does.
pub fn given(name: &str, variable: &Variable, layers: &[Layer], inputs: &Inputs) -> Option<Expr> {
    if let Some(value) = inputs.vars.get(name).map(Value::from) {
        return Some(match &value.data {
            Data::Text(text) if !matches!(variable.kind, Some(Type::Any)) => {
                typed_in(text, variable)
            }
            _ => Expr::Literal(value),
        });
    }
    let in_files = layers.iter().rev().find_map(|layer| match layer {
        Ok(file) => file.get(name).cloned(),
        Err(unread) => Some(Expr::Literal(Value::unknown(unread.clone()))),
    });
    in_files.or_else(|| {
        let found =
            inputs.environment.iter().find(|(key, _)| key.strip_prefix("TF_VAR_") == Some(name));
        found.map(|(_, text)| typed_in(text, variable))
    })
}

/// Text from a command line or the environment is an expression only if the variable's type needs one.
fn typed_in(text: &str, variable: &Variable) -> Expr {
    if variable.kind.as_ref().is_none_or(Type::is_primitive) {
        return Expr::Literal(text.into());
    }
    parse_expression(text)
        .unwrap_or_else(|_| Expr::Literal(Value::unknown("a variable's value does not parse")))
}
