//! Finds a root's backend, so that nobody has to say where its states are.

mod block;
mod init;
mod outline;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::block::constant_settings;
pub(super) use self::block::{as_object, backend_of};
use self::init::Init;
pub(crate) use self::outline::has_own_blocks;
use self::outline::{Outline, backend_block, may_set_backend};
use super::error::CodeError;
use super::json::BodyKind;
use crate::backend::StateSource;
use crate::config::{Environment, Stack};
use crate::hcl::{self, on_deep_stack};
use crate::model::backend::{BackendSettings, RootBackend, Settings};

/// One place in which a root keeps states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FoundBackend {
    pub backend: RootBackend,
    /// The var file that chose this place, if the backend depends on one.
    pub var_file: Option<PathBuf>,
    /// Why this may not be the place that was meant.
    pub notice: Option<String>,
}

/// Whether a repository's folder has a backend or a local state, and resources, modules or outputs
/// of its own. A file that cannot be read may have both.
pub(crate) fn is_root(folder: &Path, repository: &Path) -> bool {
    let outline = on_deep_stack(|| Outline::read(folder, Some(repository)));
    outline.map_or(true, |outline| {
        outline.is_some_and(|outline| {
            let has_backend = !matches!(outline.backend, Ok(None));
            outline.has_content && (has_backend || outline.has_local_state())
        })
    })
}

/// Finds where a repository's root keeps the states of all its workspaces.
pub(crate) fn find_backends(
    folder: &Path,
    repository: Option<&Path>,
    environment: &Environment,
) -> Result<Vec<FoundBackend>, CodeError> {
    on_deep_stack(|| {
        let outline = Outline::read(folder, repository)?;
        let outline = outline.ok_or_else(|| CodeError::NoCode(folder.display().to_string()))?;
        let finder = Finder::new(&outline, folder, repository, environment);
        finder.find(None).map(|found| vec![found]).map_err(|problem| finder.error(problem))
    })
}

/// Returns the stack of the selected workspace, or `None` unless the folder holds Terraform code.
/// Code that does not parse is an error only if it hides the backend.
pub(crate) fn discover(
    folder: &Path,
    _var_files: &[String],
    environment: &Environment,
) -> Result<Option<Stack>, CodeError> {
    on_deep_stack(|| {
        let Some(outline) = Outline::read(folder, None)? else { return Ok(None) };
        let finder = Finder::new(&outline, folder, None, environment);
        finder.selected_stack().map(Some).map_err(|problem| finder.error(problem))
    })
}

/// Returns the backend that a file of generated code sets, if it sets one.
pub(crate) fn backend_in(name: &str, text: &str) -> Result<Option<BackendSettings>, CodeError> {
    if !may_set_backend(text) {
        return Ok(None);
    }
    let name = Arc::from(name);
    let body = if str::ends_with(&name, ".json") {
        hcl::parse_json_body(text, &name, BodyKind::File)
    } else {
        hcl::parse_body(text, &name)
    };
    let body = body.map_err(|error| CodeError::syntax(&name, error))?;
    Ok(backend_block(&body).map(|block| backend_of(block, constant_settings(&block.body))))
}

struct Finder<'a> {
    outline: &'a Outline,
    folder: &'a Path,
    repository: Option<&'a Path>,
    environment: &'a Environment,
    init: Init<'a>,
}

impl<'a> Finder<'a> {
    fn new(
        outline: &'a Outline,
        folder: &'a Path,
        repository: Option<&'a Path>,
        environment: &'a Environment,
    ) -> Self {
        let init = Init { outline, environment, is_in_repository: repository.is_some() };
        Self { outline, folder, repository, environment, init }
    }

    fn selected_stack(&self) -> Result<Stack, String> {
        let workspace = self.init.selected_workspace()?;
        let FoundBackend { backend, notice, .. } = self.find(Some(workspace))?;
        let source = StateSource::of_backend(&backend, self.environment);
        Ok(Stack {
            state: source.map_err(|error| error.to_string())?.to_string(),
            backend: Some(Arc::new(backend)),
            notice,
            code: Some(self.folder.to_owned()),
            ..Stack::default()
        })
    }

    fn find(&self, workspace: Option<String>) -> Result<FoundBackend, String> {
        let mut notice = None;
        let settings = match &self.outline.backend {
            Ok(Some(block)) => {
                let mut backend = backend_of(block, constant_settings(&block.body));
                self.init.apply_options(&mut backend)?;
                notice = self.init.apply_saved(&mut backend)?;
                backend
            }
            Ok(None) => self.init.saved_backend()?.unwrap_or_default(),
            Err(hidden) => self.init.saved_backend()?.ok_or(hidden)?,
        };
        let backend = RootBackend {
            settings,
            folder: self.folder.to_owned(),
            repository: self.repository.map(Path::to_owned),
            workspace,
            encryption: Settings::default(),
        };
        Ok(FoundBackend { backend, var_file: None, notice })
    }

    fn error(&self, problem: String) -> CodeError {
        CodeError::Backend { root: self.outline.root.shown(".").to_string(), problem }
    }
}
