//! What `terraform init` adds to a backend block: its options, and what it saved.

use std::io;
use std::path::{Path, PathBuf};

use super::outline::Outline;
use crate::backend::{HOST_SETTINGS, PLACE_SETTINGS, settings_of};
use crate::config::Environment;
use crate::hcl::{self, Value};
use crate::model::backend::{BackendSettings, DEFAULT_WORKSPACE, Setting, Settings};
use crate::terraform::code::cli_args;
use crate::terraform::code::disk::{ReadError, is_absent};
use crate::terraform::code::error::CodeError;
use crate::terraform::code::json::BodyKind;
use crate::terraform::code::settings::Arguments;

pub(super) struct Init<'a> {
    pub outline: &'a Outline,
    pub environment: &'a Environment,
    pub is_in_repository: bool,
}

impl Init<'_> {
    pub(super) fn selected_workspace(&self) -> Result<String, String> {
        let saved = self.saved_file("environment")?;
        let selected = self.environment.get("TF_WORKSPACE").or(saved.as_deref()).map(str::trim);
        let workspace = selected.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_WORKSPACE);
        // Terraform allows none of these characters. They would turn the state's name into a glob
        // or another path.
        if workspace.contains(['/', '\\', '*', '?', '[', '{'])
            || workspace.contains(char::is_whitespace)
        {
            return Err("the selected workspace has no valid name".into());
        }
        Ok(workspace.to_owned())
    }

    /// Adds the `-backend-config` options in `TF_CLI_ARGS_init` to a backend block.
    pub(super) fn apply_options(&self, backend: &mut BackendSettings) -> Result<(), String> {
        if backend.kind == "cloud" {
            return Ok(());
        }
        let mut given = Settings::default();
        for option in cli_args::backend_options(self.environment).map_err(|it| it.to_string())? {
            match option.split_once('=') {
                _ if option.is_empty() => given = Settings::default(),
                Some((name, text)) => given.extend(assigned(name.trim(), text)),
                None => given.extend(self.settings_in_file(&option)?),
            }
        }
        self.lay_over(&mut backend.settings, given);
        Ok(())
    }

    /// Adds what `init` saved, which is what Terraform uses. Returns a notice if the code has
    /// since come to say something else.
    pub(super) fn apply_saved(
        &self,
        backend: &mut BackendSettings,
    ) -> Result<Option<String>, String> {
        let Some(saved) = self.saved_backend()? else { return Ok(None) };
        if saved.kind != backend.kind {
            return Ok(Some(String::from(
                "`terraform init` saved another kind of backend than the code's, which is read; \
                 if the state has not moved yet, run `terraform init -migrate-state`",
            )));
        }
        let was_saved = |name: &str, setting: &Setting| {
            saved.settings.iter().all(|(other, saved)| other != name || saved == setting)
        };
        let place = backend.settings.only(PLACE_SETTINGS);
        let changed = place.iter().filter(|(name, setting)| {
            !matches!(setting, Setting::Unknown(_)) && !was_saved(name, setting)
        });
        let changed: Vec<_> = changed.map(|(name, _)| format!("`{name}`")).collect();
        self.lay_over(&mut backend.settings, saved.settings);
        Ok((!changed.is_empty()).then(|| {
            format!(
                "the backend's {} in the code is not what `terraform init` saved, and the saved \
                 state is read; unless -backend-config replaced it, run `terraform init` again",
                changed.join(" and ")
            )
        }))
    }

    pub(super) fn saved_backend(&self) -> Result<Option<BackendSettings>, String> {
        let Some(text) = self.saved_file("terraform.tfstate")? else { return Ok(None) };
        let saved: serde_json::Value = serde_json::from_str(&text).map_err(
            |_| "what `terraform init` saved about the backend is not JSON; run it again",
        )?;
        let config = &saved["backend"]["config"];
        let kind = saved["backend"]["type"].as_str().filter(|_| config.is_object());
        Ok(kind.map(|kind| BackendSettings {
            kind: kind.to_owned(),
            settings: settings_of(&config.into()),
        }))
    }

    /// The user's settings may hold credentials. They are left out where a repository's code
    /// alone chooses the host that would get them.
    fn lay_over(&self, written: &mut Settings, given: Settings) {
        let given_hosts = given.only(HOST_SETTINGS);
        let is_given = |name| given_hosts.iter().any(|(other, _)| other == name);
        let has_own_host = written.only(HOST_SETTINGS).iter().any(|(name, _)| !is_given(name));
        let is_exposed = self.is_in_repository && has_own_host;
        written.extend(if is_exposed { given.only(PLACE_SETTINGS) } else { given });
    }

    fn settings_in_file(&self, name: &str) -> Result<Settings, String> {
        let shown = self.outline.root.shown(name);
        let path = self.outline.root.join(name);
        let text = self.read(&path, Path::new(name).is_absolute()).map_err(|cause| {
            // What has no `=` may be a secret that lacks its name, so it is not repeated.
            format!("cannot read a -backend-config file of TF_CLI_ARGS_init: {cause}")
        })?;
        let body = if name.ends_with(".json") {
            hcl::parse_json_body(&text, &shown, BodyKind::Literals)
        } else {
            hcl::parse_body(&text, &shown)
        };
        let body = body.map_err(|error| CodeError::syntax(&shown, error).to_string())?;
        Ok(Arguments::of(&body).constants())
    }

    /// Reads a file that Terraform keeps in its data folder.
    fn saved_file(&self, name: &str) -> Result<Option<String>, String> {
        // A data folder that is the same for every root cannot be that of each.
        let is_own = |folder: &&str| !self.is_in_repository || Path::new(folder).is_relative();
        let folder = self.environment.get("TF_DATA_DIR").filter(is_own).unwrap_or(".terraform");
        let path: PathBuf = self.outline.root.join(folder).join(name);
        match self.read(&path, false) {
            Ok(text) => Ok(Some(text)),
            Err(cause) if is_absent(&cause) => Ok(None),
            Err(cause) => Err(CodeError::unreadable(&path, cause).to_string()),
        }
    }

    /// In a repository, a path that the user did not give in full may be a link out of it.
    fn read(&self, path: &Path, is_given_in_full: bool) -> io::Result<String> {
        if is_given_in_full || !self.is_in_repository {
            return self.outline.disk.read(path);
        }
        self.outline.disk.read_within_bounds(path).map_err(|error| match error {
            ReadError::Failed(cause) => cause,
            ReadError::Outside => io::Error::other("it lies outside the repository"),
        })
    }
}

/// Reads `-backend-config=NAME=TEXT`. Terraform parses the text of a list or an object, and takes
/// any other as it is, the JSON of a credentials file included.
fn assigned(name: &str, text: &str) -> Settings {
    let is_collection = text.starts_with(['{', '[']) && name != "credentials";
    let parsed = is_collection.then(|| hcl::parse_expression(text).ok()?.literal().cloned());
    let value = parsed.flatten().unwrap_or_else(|| text.into());
    settings_of(&Value::object([(name.into(), value)]))
}
