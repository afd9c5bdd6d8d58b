//! Where a unit keeps its state.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::eval::{Evaluator, MAIN, RemoteState};
use super::tree::join;
use super::unit::{Outline, UnitReader};
use crate::backend::settings_of;
use crate::config::Environment;
use crate::hcl::{EvalError, EvalResult};
use crate::model::backend::{BackendSettings, DEFAULT_WORKSPACE, RootBackend};
use crate::terraform::code::{Code, CodeError, IfExists, Inputs, ModuleRequest, is_root_file};

const CACHE_FOLDER: &str = ".terragrunt-cache";
/// What a unit's folder may hold once it has been applied with no backend.
const LOCAL_STATE_SIGNS: [&str; 3] = [CACHE_FOLDER, "terraform.tfstate", "terraform.tfstate.d"];

/// The roots that had to be loaded for their backend blocks.
#[derive(Default)]
pub(super) struct LoadedRoots {
    /// `None` stands for one that failed. Only an edit to its code can mend it, and the search for
    /// roots sees that.
    code: Vec<Option<Code>>,
    /// The modules that may hold a backend which was not found elsewhere.
    pub unfetched: Vec<ModuleRequest>,
}

impl LoadedRoots {
    pub(super) fn is_current(&self) -> bool {
        self.code.iter().all(|code| code.as_ref().is_none_or(Code::is_current))
    }
}

impl UnitReader<'_> {
    pub(super) fn backend(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        remote_state: Option<RemoteState>,
        outline: &EvalResult<Outline>,
    ) -> EvalResult<RootBackend> {
        let workspace = self.workspace(evaluator)?;
        let mut backend = RootBackend {
            folder: evaluator.scopes[MAIN].folder().to_owned(),
            repository: Some(self.tree.top.clone()),
            is_of_unit: true,
            ..RootBackend::default()
        };
        backend.settings = match &remote_state {
            Some(remote_state) => {
                self.of_remote_state(remote_state, outline, workspace.as_deref())?
            }
            None => self.of_code(outline.as_ref().map_err(Clone::clone)?, workspace.as_deref())?,
        };
        backend.settings.settings.extend(evaluator.backend_options()?);
        // Terragrunt writes the encryption only into a block that it generates.
        if let Some(RemoteState { generate: Some(_), encryption: Some(encryption), .. }) =
            &remote_state
        {
            backend.encryption = settings_of(encryption);
        }
        backend.workspace = workspace;
        if backend.settings.kind == "local"
            && let Ok(outline) = outline
            && let Some(folder) = self.cache_with_state(&backend, &outline.subfolder)?
        {
            backend.folder = folder;
        }
        Ok(backend)
    }

    /// Returns `None` if it may be any.
    fn workspace(&self, evaluator: &mut Evaluator<'_>) -> EvalResult<Option<String>> {
        let given = self.tree.environment.get("TF_WORKSPACE").unwrap_or(DEFAULT_WORKSPACE);
        Ok(match evaluator.environment()?.get("TF_WORKSPACE") {
            Some(name) => name.text().ok().map(|name| name.to_string()),
            None => Some(given.to_owned()),
        })
    }

    fn of_remote_state(
        &mut self,
        remote_state: &RemoteState,
        outline: &EvalResult<Outline>,
        workspace: Option<&str>,
    ) -> EvalResult<BackendSettings> {
        let kind = remote_state.backend.to_string();
        let own = BackendSettings { kind, settings: settings_of(&remote_state.config) };
        let file = remote_state.file()?;
        let has_last_word = file.as_ref().is_some_and(|file| file.if_exists != IfExists::Skip);
        let Some(outline) = outline.as_ref().ok().filter(|_| !has_last_word) else {
            return Ok(own);
        };
        let written = self.written_backend(outline, workspace).unwrap_or_default();
        Ok(match (written, file) {
            // The file was there already, so Terragrunt leaves it be.
            (Some(written), Some(_)) if !written.settings.is_empty() => written,
            (Some(mut written), None) if written.kind == own.kind => {
                written.settings.extend(own.settings);
                written
            }
            _ => own,
        })
    }

    fn of_code(
        &mut self,
        outline: &Outline,
        workspace: Option<&str>,
    ) -> EvalResult<BackendSettings> {
        let hidden = |why| EvalError::refused(format!("its backend cannot be found: {why}"));
        let written = self.written_backend(outline, workspace);
        if let Some(written) = written.map_err(|error| hidden(error.to_string()))? {
            return Ok(written);
        }
        for file in outline.root.generated.iter().filter(|file| is_root_file(&file.path)) {
            if let Err(why) = &file.contents {
                return Err(hidden(format!("{} is not known: {why}", file.path)).at(&file.at));
            }
        }
        let Some(Some(code)) = self.loaded.code.last() else {
            return Ok(BackendSettings::default());
        };
        self.loaded.unfetched.extend(code.unfetched());
        let is_here = |name| matches!(self.tree.kind(&outline.root.folder.join(name)), Ok(Some(_)));
        let may_have_local_state = LOCAL_STATE_SIGNS.iter().any(is_here);
        match code.why_source_is_unknown().filter(|_| !may_have_local_state) {
            Some(why) => Err(hidden(format!("it may be in the source, which is not read: {why}"))),
            None => Ok(BackendSettings::default()),
        }
    }

    /// The backend block of the root, in whichever of its layers.
    fn written_backend(
        &mut self,
        outline: &Outline,
        workspace: Option<&str>,
    ) -> Result<Option<BackendSettings>, CodeError> {
        let code = match Code::load(&outline.root, self.library) {
            Ok(code) => code,
            Err(error) => {
                self.loaded.code.push(None);
                return if matches!(error, CodeError::NoCode(_)) { Ok(None) } else { Err(error) };
            }
        };
        let written = code.backend(&Inputs {
            workspace,
            var_files: &[],
            vars: &BTreeMap::new(),
            environment: &Environment::default(),
            unit: Some(&outline.given),
        });
        self.loaded.code.push(Some(code));
        written
    }

    /// Terraform runs in a copy of the unit, at `.terragrunt-cache/HASH/HASH`, so that is where a
    /// state with a relative path lands.
    fn cache_with_state(
        &self,
        backend: &RootBackend,
        subfolder: &str,
    ) -> EvalResult<Option<PathBuf>> {
        let settings = &backend.settings.settings;
        let state = match backend.workspace.as_deref() {
            Some(DEFAULT_WORKSPACE) => settings.known("path").unwrap_or("terraform.tfstate"),
            _ => settings.known("workspace_dir").unwrap_or("terraform.tfstate.d"),
        };
        if Path::new(state).is_absolute() {
            return Ok(None);
        }
        let inside = |folder: PathBuf| {
            let names = self.tree.names(&folder).unwrap_or_default();
            names.into_iter().map(move |name| folder.join(name))
        };
        let copies = inside(backend.folder.join(CACHE_FOLDER)).flat_map(inside);
        let mut folders = copies
            .map(|copy| join(&copy, subfolder.trim_start_matches('/')))
            .filter(|folder| matches!(self.tree.kind(&join(folder, state)), Ok(Some(_))));
        match (folders.next(), folders.next()) {
            (_, Some(_)) => Err(EvalError::refused(format!(
                "{CACHE_FOLDER} holds several local states; give the backend an absolute `path`"
            ))),
            (only, None) => Ok(only),
        }
    }
}
