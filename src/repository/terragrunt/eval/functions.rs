//! Terragrunt's own functions.
//!
//! Those that run a program, call a cloud or depend on the run are not here, so their results are
//! unknown: `run_cmd`, `get_aws_*`, `get_platform`, `get_working_dir` and the like.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::names::config_value;
use super::scope::Role;
use super::{Context, Evaluator, MAIN, ScopeId};
use crate::hcl::{self, EvalError, EvalResult, FileKind, Host, HostFunction, Value};
use crate::repository::modules::satisfies;
use crate::repository::terragrunt::file::VALUES_FILE;
use crate::repository::terragrunt::merge::{Lists, deep_merge};
use crate::repository::terragrunt::tree::{folder_of, join, relative};

const NEED_VARS: &str = "apply console destroy import plan push refresh";
const NEED_LOCKING: &str = "apply destroy import plan refresh taint untaint";
const NEED_INPUT: &str = "apply import init plan refresh";
const NEED_PARALLELISM: &str = "apply plan destroy";

pub(super) fn named<'a>(name: &str) -> Option<HostFunction<Evaluator<'a>, Context>> {
    Some(match name {
        "constraint_check" => |_, arguments, _| constraint_check(arguments),
        "deep_merge" => |this, arguments, _| this.deep_merge(arguments),
        "find_in_parent_folders" => |this, arguments, at| this.find_in_parents(arguments, at),
        "get_env" => |this, arguments, _| this.get_env(arguments),
        "get_original_terragrunt_dir" => |this, _, at| {
            let scope = this.lexical(at.scope);
            let is_stack = this.is_stack(scope);
            Ok(path_value(this.terragrunt_dir(if is_stack { scope } else { MAIN })))
        },
        "get_parent_terragrunt_dir" => {
            |this, arguments, at| Ok(path_value(this.include_dir(arguments, at)?))
        }
        "get_path_from_repo_root" => {
            |this, _, at| Ok(relative(this.repo_root(at), this.own_dir(at)).into())
        }
        "get_path_to_repo_root" => {
            |this, _, at| Ok(relative(this.own_dir(at), this.repo_root(at)).into())
        }
        "get_repo_root" => |this, _, at| Ok(path_value(this.repo_root(at))),
        "get_terraform_commands_that_need_input" => |_, _, _| Ok(commands(NEED_INPUT)),
        "get_terraform_commands_that_need_locking" => |_, _, _| Ok(commands(NEED_LOCKING)),
        "get_terraform_commands_that_need_parallelism" => |_, _, _| Ok(commands(NEED_PARALLELISM)),
        "get_terraform_commands_that_need_vars" => |_, _, _| Ok(commands(NEED_VARS)),
        "get_terragrunt_dir" => |this, _, at| Ok(path_value(this.own_dir(at))),
        "mark_as_read" => |_, arguments, _| Ok((*only_text(arguments)?).into()),
        "mark_glob_as_read" => |this, arguments, at| this.glob(arguments, at),
        "path_relative_from_include" => |this, arguments, at| {
            Ok(relative(this.own_dir(at), this.include_dir(arguments, at)?).into())
        },
        "path_relative_to_include" => |this, arguments, at| {
            Ok(relative(this.include_dir(arguments, at)?, this.own_dir(at)).into())
        },
        "read_terragrunt_config" => |this, arguments, at| this.read_config(arguments, at),
        "read_tfvars_file" => |this, arguments, at| this.read_tfvars(&only_text(arguments)?, at),
        "sops_decrypt_file" => {
            |_, _, _| Ok(Value::unknown("it is encrypted with SOPS").sensitive_if(true))
        }
        _ => return None,
    })
}

fn wrong_count() -> EvalError {
    EvalError::invalid("a function has the wrong number of arguments")
}

fn only_text(arguments: &[Value]) -> EvalResult<Arc<str>> {
    let [only] = arguments else { return Err(wrong_count()) };
    only.text()
}

pub(super) fn path_value(path: &Path) -> Value {
    (*path.to_string_lossy()).into()
}

fn commands(names: &str) -> Value {
    Value::list(names.split(' ').map(Value::from))
}

fn constraint_check(arguments: &[Value]) -> EvalResult {
    let [version, constraint] = arguments else { return Err(wrong_count()) };
    let holds = satisfies(&version.text()?, &constraint.text()?);
    holds.map(Value::from).ok_or_else(|| EvalError::unknown("a version is not of a known form"))
}

impl Evaluator<'_> {
    fn own_dir(&self, at: &Context) -> &Path {
        self.terragrunt_dir(self.lexical(at.scope))
    }

    /// A Git submodule is a checkout of its own.
    fn repo_root(&self, at: &Context) -> &Path {
        let top = &self.tree.top;
        let mut folders = self.own_dir(at).ancestors().take_while(|it| it.starts_with(top));
        folders.find(|folder| self.tree.disk.exists(&folder.join(".git"))).unwrap_or(top)
    }

    /// The folder of the included file that is meant, or the unit's own if it includes none.
    fn include_dir(&self, arguments: &[Value], at: &Context) -> EvalResult<&Path> {
        let scope = &self.scopes[self.lexical(at.scope)];
        let included: ScopeId = match (scope.includes.as_slice(), arguments) {
            _ if scope.role == Role::Included => return Ok(scope.folder()),
            _ if at.stage == super::Stage::Includes => return Ok(scope.folder()),
            ([], _) => return Ok(scope.folder()),
            ([only], _) => only.scope,
            (several, [label]) => {
                let label = label.text()?;
                let named = several.iter().find(|include| include.label == &*label);
                named.ok_or_else(|| EvalError::invalid("no include has that label"))?.scope
            }
            _ => return Err(EvalError::invalid("with several includes, a label is required")),
        };
        Ok(self.scopes[included].folder())
    }

    fn find_in_parents(&mut self, arguments: &[Value], at: &Context) -> EvalResult {
        if arguments.len() > 2 {
            return Err(wrong_count());
        }
        let name = arguments.first().map(Value::text).transpose()?.unwrap_or_default();
        let tree = self.tree;
        let start = self.own_dir(at).to_owned();
        for folder in start.ancestors().skip(1).take_while(|it| it.starts_with(&tree.top)) {
            self.runtime.spend(1)?;
            let found = if name.is_empty() {
                tree.unit_file(folder)
            } else {
                let path = join(folder, name.trim_start_matches('/'));
                tree.kind(&path)?.map(|_| path)
            };
            if let Some(found) = found {
                return Ok(path_value(&found));
            }
        }
        match arguments.get(1) {
            Some(fallback) => Ok((*fallback.text()?).into()),
            None => Err(EvalError::invalid(
                "find_in_parent_folders finds no such file within the repository",
            )),
        }
    }

    /// The default is only a guess at what whoever applies has set.
    fn get_env(&self, arguments: &[Value]) -> EvalResult {
        let ([name] | [name, _]) = arguments else { return Err(wrong_count()) };
        let name = name.text()?;
        let given = self.tree.environment.iter().find(|(key, _)| *key == &*name);
        given.map(|(_, value)| value.into()).ok_or_else(|| {
            // A name that was computed could hold anything.
            let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            let is_shown = is_plain && !arguments[0].marks.sensitive;
            let name = if is_shown { &*name } else { "a variable" };
            EvalError::unknown(format!(
                "it reads {name} from the environment; give that in the repository's `environment`"
            ))
        })
    }

    /// The file that a path means where a configuration is expected, if there is one.
    pub(super) fn config_file(&self, path: PathBuf) -> EvalResult<Option<PathBuf>> {
        Ok(match self.tree.kind(&path)? {
            None => None,
            Some(FileKind::File) => Some(path),
            Some(_) => self.tree.unit_file(&path),
        })
    }

    fn read_config(&mut self, arguments: &[Value], at: &Context) -> EvalResult {
        let ([path] | [path, _]) = arguments else { return Err(wrong_count()) };
        let path = join(self.own_dir(at), &path.text()?);
        if path.ends_with(VALUES_FILE)
            && let Some(unit) = self.tree.unit_file(folder_of(&path))
        {
            let unit = self.open(&unit)?;
            return self.values(unit).or_else(|error| match (error, arguments.get(1)) {
                (EvalError::Invalid(_), Some(default)) => Ok(default.clone()),
                (error, _) => Err(error),
            });
        }
        let Some(path) = self.config_file(path)? else {
            let missing = || EvalError::invalid("read_terragrunt_config finds no such file");
            return arguments.get(1).cloned().ok_or_else(missing);
        };
        let config = self.open(&path)?;
        match &self.scopes[config].defect {
            Some(EvalError::Refused(refusal)) => {
                let file = &self.scopes[config].file.start.file;
                Err(EvalError::unknown(format!("it reads {file}, where {}", refusal.problem)))
            }
            _ => Ok(config_value(config)),
        }
    }

    fn read_tfvars(&mut self, path: &str, at: &Context) -> EvalResult {
        let path = join(self.own_dir(at), path);
        let file = self.open(&path)?;
        self.var_files.insert(self.tree.on_disk(&path));
        if path.to_string_lossy().ends_with("json") {
            return Ok(self.tree.text(&path)?.into());
        }
        let values = self.attributes(file)?;
        // The usual reason could quote the file, such as a password that lacks its quotes.
        if values.why_unknown().is_some() {
            return Err(EvalError::unknown("a var file holds something that is not a constant"));
        }
        Ok(Value::from(hcl::json_text(&values)?).marked(values.all_marks()))
    }

    fn deep_merge(&mut self, maps: &[Value]) -> EvalResult {
        let mut merged = Value::object([]);
        for map in maps.iter().filter(|map| !map.is_null()) {
            map.entries()?;
            self.runtime.spend(merged.weight())?;
            merged = deep_merge(&merged, &self.handed_on(map)?, Lists::Concatenate);
        }
        Ok(merged)
    }

    fn glob(&mut self, arguments: &[Value], at: &Context) -> EvalResult {
        let pattern = arguments.last().ok_or_else(wrong_count)?.text()?;
        let top = self.tree.top.clone();
        let pattern = relative(&top, &join(self.own_dir(at), &pattern));
        let files = self.files(at).ok_or_else(wrong_count)?;
        let found = hcl::fileset(self, &*files, &top.to_string_lossy(), &pattern)?;
        let paths = found.items()?.iter().map(|name| Ok(path_value(&join(&top, &name.text()?))));
        Ok(Value::list(paths.collect::<EvalResult<Vec<_>>>()?))
    }
}
