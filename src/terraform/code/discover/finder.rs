//! Puts a root's backend together from its block, its variables and `terraform init`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::early::{EarlyBackend, is_place_known};
use super::init::Init;
use super::outline::Outline;
use crate::backend::StateSource;
use crate::config::{Environment, Stack};
use crate::hcl::Block;
use crate::model::backend::{BackendSettings, RootBackend, Settings};
use crate::terraform::code::error::CodeError;
use crate::terraform::code::settings::{Arguments, backend_of};
use crate::terraform::code::spec::RootSpec;
use crate::terraform::code::top::git_top;

/// One place in which a root keeps states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FoundBackend {
    pub backend: RootBackend,
    /// The var file that chose this place, if the backend depends on one.
    pub var_file: Option<PathBuf>,
    /// Why this may not be the place that was meant.
    pub notice: Option<String>,
}

pub(super) struct Finder<'a> {
    outline: &'a Outline,
    folder: &'a Path,
    repository: Option<&'a Path>,
    environment: &'a Environment,
    init: Init<'a>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(
        outline: &'a Outline,
        folder: &'a Path,
        repository: Option<&'a Path>,
        environment: &'a Environment,
    ) -> Self {
        let init = Init { outline, environment, is_in_repository: repository.is_some() };
        Self { outline, folder, repository, environment, init }
    }

    pub(super) fn selected_stack(&self, var_files: &[String]) -> Result<Stack, String> {
        let workspace = self.init.selected_workspace()?;
        let fill = |file: &String| file.replace("{workspace}", &workspace).replace("{path}", ".");
        let var_files: Vec<PathBuf> = var_files.iter().map(|file| fill(file).into()).collect();
        let (settings, notice) = match &self.outline.backend {
            Ok(Some(block)) => {
                let arguments = Arguments::of(&block.body);
                let evaluated = self
                    .evaluate(&arguments, |early| early.settings(Some(&workspace), &var_files))?;
                self.complete(block, evaluated.unwrap_or_else(|| arguments.constants()))?
            }
            _ => (self.without_block()?, None),
        };
        let backend = self.root_backend(settings, Some(workspace));
        let source = StateSource::of_backend(&backend, self.environment);
        Ok(Stack {
            state: source.map_err(|error| error.to_string())?.to_string(),
            backend: Some(Arc::new(backend)),
            notice,
            code: Some(self.folder.to_owned()),
            ..Stack::default()
        })
    }

    pub(super) fn all_places(&self) -> Result<Vec<FoundBackend>, String> {
        let found = |settings, var_file, notice| FoundBackend {
            backend: self.root_backend(settings, None),
            var_file,
            notice,
        };
        let Ok(Some(block)) = &self.outline.backend else {
            return Ok(vec![found(self.without_block()?, None, None)]);
        };
        let arguments = Arguments::of(&block.body);
        let is_complete = |settings: &Settings| {
            let backend = self.with_options(block, settings.clone());
            backend.is_ok_and(|backend| is_place_known(&backend.settings))
        };
        let places = self.evaluate(&arguments, |early| early.by_var_file(is_complete))?;
        let places = places.unwrap_or_else(|| vec![(arguments.constants(), None)]);
        if let [(settings, None)] = &places[..] {
            let (settings, notice) = self.complete(block, settings.clone())?;
            return Ok(vec![found(settings, None, notice)]);
        }
        // What `init` saved is left out, since it is only the place that somebody last worked on.
        let place = |(settings, file)| Ok(found(self.with_options(block, settings)?, file, None));
        places.into_iter().map(place).collect()
    }

    /// Loads the whole root for `work`. It returns `None` if the arguments need no evaluation, or
    /// if the code is broken but `init` has saved what they came to.
    fn evaluate<T>(
        &self,
        arguments: &Arguments,
        work: impl FnOnce(EarlyBackend<'_>) -> Result<T, CodeError>,
    ) -> Result<Option<T>, String> {
        if arguments.are_constant() {
            return Ok(None);
        }
        let spec = match self.repository {
            Some(top) => RootSpec::plain(self.folder, Some(top.to_owned())),
            None => RootSpec::named(self.folder, git_top(self.folder)),
        };
        match EarlyBackend::load(&spec, arguments, self.environment).and_then(work) {
            Ok(evaluated) => Ok(Some(evaluated)),
            Err(_) if self.init.saved_backend()?.is_some() => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }

    fn with_options(&self, block: &Block, written: Settings) -> Result<BackendSettings, String> {
        let mut backend = backend_of(block, written);
        self.init.apply_options(&mut backend)?;
        Ok(backend)
    }

    /// Returns the backend as `init` would complete it, and a notice if it saved another.
    fn complete(
        &self,
        block: &Block,
        written: Settings,
    ) -> Result<(BackendSettings, Option<String>), String> {
        let mut backend = self.with_options(block, written)?;
        let notice = self.init.apply_saved(&mut backend)?;
        Ok((backend, notice))
    }

    fn without_block(&self) -> Result<BackendSettings, String> {
        match (self.init.saved_backend()?, &self.outline.backend) {
            (Some(saved), _) => Ok(saved),
            (None, Err(hidden)) => Err(hidden.clone()),
            (None, Ok(_)) => Ok(BackendSettings::default()),
        }
    }

    fn root_backend(&self, settings: BackendSettings, workspace: Option<String>) -> RootBackend {
        RootBackend {
            settings,
            folder: self.folder.to_owned(),
            repository: self.repository.map(Path::to_owned),
            workspace,
            ..RootBackend::default()
        }
    }

    pub(super) fn error(&self, problem: String) -> CodeError {
        CodeError::Backend { root: self.outline.root.shown(".").to_string(), problem }
    }
}
