//! Terragrunt's units, from files on disk to the variables that their modules see.

mod oracle;
mod refusals;
mod sites;
mod stacks;
mod unknowns;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::{Outputs, OutputsByUnit, Unit, UnitSearch, Units, is_config_file};
use crate::config::Environment;
use crate::hcl::{self, Value};
use crate::terraform::code::{Code, Inputs, ModuleLibrary, ModuleStore, NoModules};
use crate::terraform::state::StateDocument;

const ROOT: &str = r#"
remote_state {
  backend  = "gcs"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { bucket = "tf", prefix = path_relative_to_include() }
}
"#;
const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
const VARIABLES: &str = r#"
variable "a" {
  type    = string
  default = "default"
}
variable "b" {
  type    = string
  default = "default"
}
variable "any" {
  type    = any
  default = "default"
}
"#;
/// The path of the unit that [`Repository::with_unit`] makes.
const UNIT: &str = "live/unit";

/// A repository in `repo/` of a temporary folder, and all that reading it is given.
struct Repository {
    folder: TempDir,
    environment: Environment,
    store: Arc<dyn ModuleStore>,
    is_fetched: bool,
    /// The `outputs` of each unit's state.
    outputs: BTreeMap<String, Json>,
}

impl Repository {
    fn empty() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            environment: Environment::default(),
            store: Arc::new(NoModules),
            is_fetched: false,
            outputs: BTreeMap::new(),
        }
    }

    /// One unit, which includes `root.hcl` and has the [`VARIABLES`].
    fn with_unit(text: &str) -> Self {
        Self::empty()
            .with("root.hcl", ROOT)
            .with("live/unit/terragrunt.hcl", &format!("{INCLUDE}{text}\n"))
            .with("live/unit/main.tf", VARIABLES)
    }

    fn top(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("repo")
    }

    fn with(self, file: &str, text: &str) -> Self {
        let path = self.top().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn library(&self) -> Arc<ModuleLibrary> {
        ModuleLibrary::new(self.store.clone(), &BTreeMap::new())
    }

    fn read(&self) -> Units {
        let mut files = files_in(&self.top());
        files.retain(|file| is_config_file(file.file_name().unwrap().to_str().unwrap()));
        files.retain(|file| !file.iter().any(|name| name == ".terragrunt-cache"));
        let search = UnitSearch {
            top: &self.top(),
            is_fetched: self.is_fetched,
            files: &files,
            environment: &self.environment,
            library: &self.library(),
        };
        Units::read(&search).unwrap()
    }

    /// Runs `work` on a unit's code, with what the unit gives to it.
    fn evaluating<T>(
        &self,
        units: &Units,
        path: &str,
        work: impl FnOnce(&Code, &Inputs) -> T,
    ) -> T {
        let mut outputs = OutputsByUnit::new();
        for (dependency, json) in &self.outputs {
            let state = json!({"version": 4, "resources": [], "outputs": json}).to_string();
            let state = StateDocument::parse(&state).unwrap();
            let kept = units.wanted_outputs(dependency).map(|it| Outputs::of(&state, it));
            outputs.extend(kept.map(|kept| (dependency.clone(), Arc::new(kept))));
        }
        let unit = unit(units, path);
        let code = Code::load(unit.root.as_ref().unwrap(), &self.library()).unwrap();
        let inputs = Inputs {
            workspace: unit.backend.workspace.as_deref(),
            var_files: &[],
            vars: &BTreeMap::new(),
            environment: &self.environment,
            unit: Some(&units.inputs(unit, &outputs).unwrap()),
        };
        work(&code, &inputs)
    }

    /// The value of an expression in a unit's module.
    fn value_in(&self, units: &Units, path: &str, expression: &str) -> Value {
        let expr = hcl::parse_expression(expression).unwrap();
        self.evaluating(units, path, |code, inputs| code.evaluate_early(inputs, &[&expr]))
            .unwrap()
            .remove(0)
    }

    fn value(&self, expression: &str) -> Value {
        self.value_in(&self.read(), UNIT, expression)
    }

    /// The value as JSON, or `None` if any of it is unknown.
    fn json(&self, expression: &str) -> Option<Json> {
        to_json(&self.value(expression))
    }

    /// Why each unit or stack, or else its code, cannot be read.
    fn problems(&self) -> Vec<String> {
        let units = self.read();
        let of_code = units.units.iter().filter_map(|unit| unit.root.as_ref().err());
        let all = units.broken.iter().map(|broken| &broken.error).chain(of_code);
        all.map(ToString::to_string).collect()
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

fn unit<'a>(units: &'a Units, path: &str) -> &'a Unit {
    units.units.iter().find(|unit| unit.path == path).unwrap_or_else(|| {
        let errors: Vec<_> = units.broken.iter().map(|it| it.error.to_string()).collect();
        panic!("{path} is not among {:?}: {errors:?}", paths(units))
    })
}

fn paths(units: &Units) -> Vec<&str> {
    units.units.iter().map(|unit| unit.path.as_str()).collect()
}

fn to_json(value: &Value) -> Option<Json> {
    Some(serde_json::from_str(&hcl::json_text(value).ok()?).unwrap())
}
