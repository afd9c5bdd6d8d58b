//! Works out a backend that is made from variables and locals, as OpenTofu allows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::backend::{HOST_SETTINGS, PLACE_SETTINGS};
use crate::config::Environment;
use crate::hcl::{Expr, Value};
use crate::model::backend::{Setting, Settings};
use crate::terraform::code::error::CodeError;
use crate::terraform::code::settings::Arguments;
use crate::terraform::code::unnamed::unnamed_var_files;
use crate::terraform::code::variables::Given;
use crate::terraform::code::{Code, Inputs, RootSpec, eval};

pub(super) struct EarlyBackend<'a> {
    code: Code,
    arguments: &'a Arguments,
    environment: &'a Environment,
}

impl<'a> EarlyBackend<'a> {
    pub(super) fn load(
        spec: &RootSpec,
        arguments: &'a Arguments,
        environment: &'a Environment,
    ) -> Result<Self, CodeError> {
        Ok(Self { code: Code::load_offline(spec)?, arguments, environment })
    }

    pub(super) fn settings(
        &self,
        workspace: Option<&str>,
        var_files: &[PathBuf],
    ) -> Result<Settings, CodeError> {
        self.settings_if(workspace, var_files, |_| {})
    }

    /// Returns each place that the root's var files lead to, with the one file that chooses it if
    /// there is such a file. `is_complete` tells whether settings name a place.
    pub(super) fn by_var_file(
        &self,
        is_complete: impl Fn(&Settings) -> bool,
    ) -> Result<Vec<(Settings, Option<PathBuf>)>, CodeError> {
        let plain = self.settings(None, &[])?;
        if is_complete(&plain) {
            return Ok(vec![(plain, None)]);
        }
        let Code { disk, root, .. } = &self.code;
        let names = unnamed_var_files(disk, root, &BTreeSet::new());
        let paths = names.iter().map(|name| root.join(name.trim_start_matches("./")));
        let mut places: Vec<(Settings, Option<PathBuf>)> = Vec::new();
        for path in paths.filter(|path| disk.is_within_bounds(path)) {
            let files = std::slice::from_ref(&path);
            let settings = self.settings(None, files)?;
            if !is_complete(&settings) {
                continue;
            }
            match places.iter_mut().find(|(other, _)| is_same_place(other, &settings)) {
                Some((_, chosen_by)) => *chosen_by = None,
                None => {
                    let without_it = self.settings_if(None, files, |it| forget_file(it, &path))?;
                    places.push((settings, (!is_complete(&without_it)).then_some(path)));
                }
            }
        }
        // A root whose defaults name a place may also be applied with no var file.
        let by_default = self.settings_if(None, &[], |given| given.other_source = None)?;
        let is_new = places.iter().all(|(other, _)| !is_same_place(other, &by_default));
        if !places.is_empty() && is_complete(&by_default) && is_new {
            places.push((by_default, None));
        }
        Ok(if places.is_empty() { vec![(plain, None)] } else { places })
    }

    /// A repository's code may build only a place in a well-known service from our environment.
    /// Otherwise it could send a secret in a variable to a host of its own.
    fn settings_if(
        &self,
        workspace: Option<&str>,
        var_files: &[PathBuf],
        suppose: impl Fn(&mut Given),
    ) -> Result<Settings, CodeError> {
        let evaluate = |environment: &Environment| {
            let inputs =
                Inputs { workspace, var_files, vars: &BTreeMap::new(), environment, unit: None };
            self.arguments.evaluate(|exprs| self.values(exprs, &inputs, &suppose))
        };
        if self.code.root.repository().is_none() {
            return evaluate(self.environment);
        }
        let mut settings = evaluate(&Environment::default())?;
        if settings.only(HOST_SETTINGS).is_empty() {
            let place = evaluate(self.environment)?.only(PLACE_SETTINGS);
            if place.only(HOST_SETTINGS).is_empty() {
                settings.extend(place);
            }
        }
        Ok(settings)
    }

    /// As in OpenTofu, a sensitive value is of no use here, since a state's place is shown.
    fn values(
        &self,
        exprs: &[&Expr],
        inputs: &Inputs,
        suppose: impl Fn(&mut Given),
    ) -> Result<Vec<Value>, CodeError> {
        let mut given = self.code.given(inputs)?;
        suppose(&mut given);
        let root = self.code.root_module(&self.code.modules, &given, inputs.workspace);
        let hide = |value: Value| {
            if value.all_marks().sensitive { Value::unknown("it is sensitive") } else { value }
        };
        Ok(eval::early_values(&root, exprs)?.into_iter().map(hide).collect())
    }
}

fn is_same_place(one: &Settings, other: &Settings) -> bool {
    one.only(PLACE_SETTINGS) == other.only(PLACE_SETTINGS)
}

pub(super) fn is_place_known(settings: &Settings) -> bool {
    settings.only(PLACE_SETTINGS).iter().all(|(_, value)| !matches!(value, Setting::Unknown(_)))
}

/// Makes unknown every value that comes from this var file.
fn forget_file(given: &mut Given, file: &Path) {
    for value in given.values.values_mut() {
        if value.at.as_ref().is_some_and(|at| file.ends_with(&*at.file)) {
            value.expr = Expr::Literal(Value::unknown("its var file is left out"));
        }
    }
}
