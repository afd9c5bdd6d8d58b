//! Finds the state of a root's selected workspace, so that `check` needs no flags there.

use std::path::Path;

use serde_json::{Map, Value};
use url::Url;

use super::disk::{Disk, is_absent};
use super::error::CodeError;
use super::folder::{CodeFile, RootPath, uses_tofu};
use super::stack::on_deep_stack;
use crate::config::Environment;
use crate::hcl::{Block, ParsedBody, clean_path};

const DEFAULT_WORKSPACE: &str = "default";

/// What a root says about its state. It has no `Debug`, since `state` may hold a password.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Root {
    /// What `terraform.workspace` gives.
    pub workspace: String,
    /// That workspace's state, as `--state` would name it.
    pub state: String,
}

/// Returns `None` unless the folder holds Terraform code. Code that does not parse is an error
/// only if it hides the backend.
pub(crate) fn discover(
    folder: &Path,
    environment: &Environment,
) -> Result<Option<Root>, CodeError> {
    on_deep_stack(folder, || {
        let root = RootPath::new(folder);
        let mut disk = Disk::default();
        disk.allow(&root.join(".")).map_err(|cause| CodeError::unreadable(folder, cause))?;
        let files = CodeFile::all_in(&disk, &root, ".", uses_tofu(&disk, &root))?;
        if files.is_empty() {
            return Ok(None);
        }
        let finder = StateFinder { disk: &disk, root: &root, environment };
        finder
            .find(&files)
            .map(Some)
            .map_err(|problem| CodeError::Backend { root: root.shown(".").to_string(), problem })
    })
}

/// A backend's kind and settings. A setting that is not a constant is `true`.
struct BackendSettings {
    kind: String,
    settings: Map<String, Value>,
}

impl BackendSettings {
    fn of_block(block: &Block) -> Self {
        Self {
            kind: block.labels.first().unwrap_or(&block.kind).to_string(),
            settings: settings_of(&block.body),
        }
    }

    /// A setting such as `bucket` or `workspaces.name`. A nested block may be a list of one.
    fn optional(&self, name: &str) -> Result<Option<&str>, String> {
        let setting = |name| self.settings.get(name).map(|value| value.get(0).unwrap_or(value));
        let value = match name.split_once('.') {
            None => setting(name),
            Some((block, inner)) => match setting(block) {
                Some(Value::Object(block)) => block.get(inner),
                other => other,
            },
        };
        match value {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
            Some(_) => Err(format!(
                "the {} backend's `{name}` is not a plain string; run `terraform init`",
                self.kind
            )),
        }
    }

    fn required(&self, name: &str) -> Result<&str, String> {
        self.optional(name)?.ok_or_else(|| self.lacks(name))
    }

    fn lacks(&self, name: &str) -> String {
        format!("the {} backend has no `{name}`, and `terraform init` has saved none", self.kind)
    }
}

fn settings_of(body: &ParsedBody) -> Map<String, Value> {
    let constants = body.attributes.iter().map(|attribute| {
        let constant = attribute.expr.literal().and_then(|value| value.to_json().ok());
        (attribute.name.to_string(), constant.unwrap_or(true.into()))
    });
    constants
        .chain(
            body.blocks
                .iter()
                .map(|block| (block.kind.to_string(), settings_of(&block.body).into())),
        )
        .collect()
}

fn with_query(address: String, parameters: &[(&str, Option<&str>)]) -> String {
    let given = parameters.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { address } else { format!("{address}?{query}") }
}

struct StateFinder<'a> {
    disk: &'a Disk,
    root: &'a RootPath,
    environment: &'a Environment,
}

impl StateFinder<'_> {
    fn find(&self, files: &[CodeFile]) -> Result<Root, String> {
        let backend = match (self.written_backend(files), self.saved_backend()?) {
            // What `init` saved includes the block, with all that `-backend-config` changed.
            (Ok(Some(mut written)), Some(saved)) if written.kind == saved.kind => {
                written
                    .settings
                    .extend(saved.settings.into_iter().filter(|(_, value)| !value.is_null()));
                written
            }
            (Ok(Some(written)), _) => written,
            (_, Some(saved)) => saved,
            (Ok(None), None) => BackendSettings { kind: "local".into(), settings: Map::new() },
            (Err(hidden), None) => return Err(hidden),
        };
        let saved = self.saved("environment")?;
        let selected = self.environment.get("TF_WORKSPACE").or(saved.as_deref()).map(str::trim);
        let workspace = selected.filter(|name| !name.is_empty()).unwrap_or(DEFAULT_WORKSPACE);
        // Terraform allows none of these characters. They would turn the state's name into a glob
        // or another path.
        if workspace.contains(['/', '\\', '*', '?', '[', '{'])
            || workspace.contains(char::is_whitespace)
        {
            return Err("the selected workspace has no valid name".into());
        }
        let named = backend.optional("workspaces.name")?.filter(|_| backend.kind == "cloud");
        Ok(Root {
            state: self.state(&backend, workspace)?,
            workspace: named.unwrap_or(workspace).into(),
        })
    }

    /// The backend that the code sets. If it sets none, a file that could not be read is an error,
    /// since that file may set one.
    fn written_backend(&self, files: &[CodeFile]) -> Result<Option<BackendSettings>, String> {
        let mut found = None;
        let mut first_error = None;
        for file in files {
            match self.backend_in(file) {
                Ok(backend) => found = backend.or(found),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        match (found, first_error) {
            (None, Some(error)) => Err(error),
            (found, _) => Ok(found),
        }
    }

    fn backend_in(&self, file: &CodeFile) -> Result<Option<BackendSettings>, String> {
        let Some(text) = file.text(self.disk).map_err(|error| error.to_string())? else {
            return Err(format!("{} links to a file outside the root", file.shown));
        };
        // Other files are not parsed, so that an error in one leaves the state to be compared.
        if !may_set_backend(&text) {
            return Ok(None);
        }
        let body = file.parse(&text).map_err(|error| error.to_string())?;
        let settings = body.blocks.iter().filter(|block| &*block.kind == "terraform");
        let mut blocks = settings.flat_map(|block| &block.body.blocks);
        let backend = blocks.find(|block| matches!(&*block.kind, "backend" | "cloud"));
        Ok(backend.map(BackendSettings::of_block))
    }

    /// A file that Terraform keeps in its data folder.
    fn saved(&self, name: &str) -> Result<Option<String>, String> {
        let path =
            self.root.join(self.environment.get("TF_DATA_DIR").unwrap_or(".terraform")).join(name);
        match self.disk.read(&path) {
            Ok(text) => Ok(Some(text)),
            Err(cause) if is_absent(&cause) => Ok(None),
            Err(cause) => Err(CodeError::unreadable(&path, cause).to_string()),
        }
    }

    fn saved_backend(&self) -> Result<Option<BackendSettings>, String> {
        let Some(text) = self.saved("terraform.tfstate")? else { return Ok(None) };
        let saved: Value = serde_json::from_str(&text).map_err(
            |_| "what `terraform init` saved about the backend is not JSON; run it again",
        )?;
        let kind = saved["backend"]["type"].as_str();
        let settings = saved["backend"]["config"].as_object();
        Ok(kind.zip(settings).map(|(kind, settings)| BackendSettings {
            kind: kind.into(),
            settings: settings.clone(),
        }))
    }

    fn state(&self, backend: &BackendSettings, workspace: &str) -> Result<String, String> {
        let non_default = Some(workspace).filter(|workspace| *workspace != DEFAULT_WORKSPACE);
        match backend.kind.as_str() {
            "local" => {
                let folder = backend.optional("workspace_dir")?.unwrap_or("terraform.tfstate.d");
                let default = backend.optional("path")?.unwrap_or("terraform.tfstate");
                let path = non_default.map_or(default.into(), |workspace| {
                    format!("{folder}/{workspace}/terraform.tfstate")
                });
                Ok(self.root.shown(&path).to_string())
            }
            "gcs" => {
                let variable = "GOOGLE_STORAGE_CUSTOM_ENDPOINT";
                if backend.optional("storage_custom_endpoint")?.is_some()
                    && self.environment.get(variable).is_none()
                {
                    return Err(format!(
                        "the gcs backend has an endpoint of its own, and {variable} is not set"
                    ));
                }
                let object = format!(
                    "/{}/{workspace}.tfstate",
                    backend.optional("prefix")?.unwrap_or_default()
                );
                Ok(format!("gs://{}{}", backend.required("bucket")?, clean_path(&object)))
            }
            "s3" => {
                // Here an empty prefix is not the same as none.
                let prefix = backend
                    .settings
                    .get("workspace_key_prefix")
                    .and_then(Value::as_str)
                    .unwrap_or("env:");
                let key = backend.required("key")?;
                let key = non_default.map_or(format!("/{key}"), |name| {
                    clean_path(&format!("/{prefix}/{name}/{key}"))
                });
                let endpoint = backend.optional("endpoints.s3")?.or(backend.optional("endpoint")?);
                let parameters = [("region", backend.optional("region")?), ("endpoint", endpoint)];
                Ok(with_query(format!("s3://{}{key}", backend.required("bucket")?), &parameters))
            }
            "azurerm" => {
                let account = backend.required("storage_account_name")?;
                let container = backend.required("container_name")?;
                let key = backend.required("key")?;
                let suffix =
                    non_default.map(|workspace| format!("env:{workspace}")).unwrap_or_default();
                Ok(format!("az://{account}/{container}/{key}{suffix}"))
            }
            "http" if non_default.is_some() => {
                Err("a workspace is selected, but the http backend has none".into())
            }
            "http" => self.http_state(backend),
            "remote" | "cloud" => {
                let organization = backend
                    .optional("organization")?
                    .or(self.environment.get("TF_CLOUD_ORGANIZATION"));
                let organization = organization.ok_or_else(|| backend.lacks("organization"))?;
                let prefix = backend.optional("workspaces.prefix")?.unwrap_or_default();
                let selected = non_default.map(|workspace| format!("{prefix}{workspace}"));
                let name = backend.optional("workspaces.name")?.map(str::to_owned).or(selected);
                let name = name.ok_or("no workspace is selected, as with --workspace")?;
                Ok(with_query(
                    format!("hcp://{organization}/{name}"),
                    &[("hostname", backend.optional("hostname")?)],
                ))
            }
            kind => Err(format!("the {kind} backend is not supported")),
        }
    }

    fn http_state(&self, backend: &BackendSettings) -> Result<String, String> {
        let setting = |name, variable| {
            Ok::<_, String>(backend.optional(name)?.or(self.environment.get(variable)))
        };
        let address =
            setting("address", "TF_HTTP_ADDRESS")?.ok_or_else(|| backend.lacks("address"))?;
        let not_a_url = || "the http backend's address is not a web URL".to_owned();
        let mut url = Url::parse(address)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
            .ok_or_else(not_a_url)?;
        if let Some(user) = setting("username", "TF_HTTP_USERNAME")? {
            // The setters leave `%` alone, which would then be read as an escape.
            let password = setting("password", "TF_HTTP_PASSWORD")?
                .map(|password| password.replace('%', "%25"));
            let set = url
                .set_username(&user.replace('%', "%25"))
                .and(url.set_password(password.as_deref()));
            set.map_err(|()| not_a_url())?;
        }
        Ok(url.into())
    }
}

fn may_set_backend(text: &str) -> bool {
    let words = || text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '{'));
    words().any(|word| word == "terraform")
        && words().any(|word| matches!(word, "backend" | "cloud"))
}
