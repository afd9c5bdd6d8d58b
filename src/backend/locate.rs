//! Works out where a root's states are, from the settings of its backend.

use url::Url;

use super::bucket::{Access, BucketLocation};
use super::credentials::RootPlace;
use super::error::BackendError;
use super::hcp::WorkspacePattern;
use super::http_address::HttpAddress;
use super::local::RootFiles;
use super::source::SourceKind;
use super::web;
use super::workspaces::Workspaces;
use crate::config::Environment;
use crate::hcl::clean_path;
use crate::http::{first_set, one_line};
use crate::model::backend::{DEFAULT_WORKSPACE, RootBackend, Settings, UnknownSetting};

const COMPLETE_IT: &str = "set it in the block or with -backend-config in TF_CLI_ARGS_init, \
    or name the state in `stacks`";
const COMPLETE_UNIT: &str = "give it a value that can be known, or `exclude` the unit";

/// The settings that say where a state is. None of them is a secret, but for a URL's own password.
pub(crate) const PLACE_SETTINGS: &[&str] = &[
    "address",
    "bucket",
    "container_name",
    "endpoint",
    "endpoints",
    "environment",
    "hostname",
    "key",
    "organization",
    "path",
    "prefix",
    "region",
    "storage_account_name",
    "workspace_dir",
    "workspace_key_prefix",
    "workspaces",
];

/// The settings with which a backend chooses the server that it calls.
pub(crate) const HOST_SETTINGS: &[&str] = &["address", "endpoint", "endpoints", "hostname"];

/// Reads one backend's settings, and words what is wrong with them.
pub(super) struct Locator<'a> {
    pub root: &'a RootBackend,
    pub environment: &'a Environment,
}

impl<'a> Locator<'a> {
    pub(super) fn locate(&self) -> Result<SourceKind, BackendError> {
        match self.kind() {
            "local" => self.local().map(SourceKind::LocalRoot),
            "gcs" => self.gcs().map(SourceKind::Bucket),
            "s3" => self.s3().map(SourceKind::Bucket),
            "azurerm" => self.azure().map(SourceKind::Bucket),
            "http" => HttpAddress::of_backend(self).map(SourceKind::Http),
            "remote" | "cloud" => WorkspacePattern::of_backend(self).map(SourceKind::Hcp),
            kind => Err(BackendError::new(
                format!("the {} backend is not supported", one_line(kind)),
                "save the output of `terraform state pull`, and name that file in `stacks`",
            )),
        }
    }

    pub(super) fn kind(&self) -> &'a str {
        &self.root.settings.kind
    }

    pub(super) fn settings(&self) -> &'a Settings {
        &self.root.settings.settings
    }

    pub(super) fn place(&self) -> RootPlace<'a> {
        RootPlace {
            folder: &self.root.folder,
            repository: self.root.repository.as_deref(),
            environment: self.environment,
        }
    }

    /// The selected workspace, unless that is the default one.
    pub(super) fn named_workspace(&self) -> Option<&'a str> {
        self.root.workspace.as_deref().filter(|workspace| *workspace != DEFAULT_WORKSPACE)
    }

    pub(super) fn optional(&self, name: &str) -> Result<Option<&'a str>, BackendError> {
        self.settings().text(name).map_err(|unknown| self.unknown(&unknown))
    }

    fn required(&self, name: &str) -> Result<&'a str, BackendError> {
        self.optional(name)?.ok_or_else(|| self.lacks(name))
    }

    pub(super) fn endpoint(&self, name: &str) -> Result<Option<Url>, BackendError> {
        let setting = format!("the {} backend's `{name}`", self.kind());
        self.optional(name)?.map(|text| web::parse_endpoint(&setting, text)).transpose()
    }

    pub(super) fn lacks(&self, name: &str) -> BackendError {
        BackendError::new(format!("the {} backend has no `{name}`", self.kind()), self.completion())
    }

    pub(super) fn unknown(&self, setting: &UnknownSetting) -> BackendError {
        BackendError::new(format!("the {} backend's {setting}", self.kind()), self.completion())
    }

    /// The fix for a setting that is missing or not known.
    fn completion(&self) -> &'static str {
        if self.root.is_of_unit { COMPLETE_UNIT } else { COMPLETE_IT }
    }

    fn workspaces(&self, default: &str, before: String, after: &str) -> Workspaces {
        Workspaces {
            default: default.to_owned(),
            before,
            after: after.to_owned(),
            selected: self.root.workspace.clone(),
        }
    }

    fn local(&self) -> Result<RootFiles, BackendError> {
        let default = self.optional("path")?.unwrap_or("terraform.tfstate");
        let folder = self.optional("workspace_dir")?.unwrap_or("terraform.tfstate.d");
        Ok(RootFiles {
            folder: self.root.folder.clone(),
            repository: self.root.repository.clone(),
            workspaces: self.workspaces(default, format!("{folder}/"), "/terraform.tfstate"),
        })
    }

    fn gcs(&self) -> Result<BucketLocation, BackendError> {
        // Every call to Cloud Storage carries a token, so only the environment may move the API.
        let variables =
            ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
        let is_moved = first_set(self.environment, &variables).is_some();
        if !is_moved && self.optional("storage_custom_endpoint")?.is_some() {
            return Err(BackendError::new(
                "the gcs backend has an endpoint of its own",
                "if it may have your Google token, set GOOGLE_STORAGE_CUSTOM_ENDPOINT to it",
            ));
        }
        let prefix = folder_prefix(self.optional("prefix")?.unwrap_or_default());
        let workspaces = self.workspaces(&format!("{prefix}default.tfstate"), prefix, ".tfstate");
        BucketLocation::of_root(&[self.required("bucket")?], workspaces, Access::of_gcs(self))
    }

    fn s3(&self) -> Result<BucketLocation, BackendError> {
        let key = self.required("key")?;
        // Here an empty prefix is not the same as none.
        let prefix = self.settings().exact("workspace_key_prefix");
        let prefix = prefix.map_err(|unknown| self.unknown(&unknown))?.unwrap_or("env:");
        let workspaces = self.workspaces(key, folder_prefix(prefix), &format!("/{key}"));
        let name = [self.required("bucket")?];
        let endpoint = self.endpoint("endpoints.s3")?.or(self.endpoint("endpoint")?);
        let access = Access::of_s3(self, endpoint.as_ref())?;
        let mut location = BucketLocation::of_root(&name, workspaces, access)?;
        location.bucket.region = self.optional("region")?.map(str::to_owned);
        location.bucket.endpoint = endpoint;
        Ok(location)
    }

    fn azure(&self) -> Result<BucketLocation, BackendError> {
        let name = [self.required("storage_account_name")?, self.required("container_name")?];
        let key = self.required("key")?;
        let workspaces = self.workspaces(key, format!("{key}env:"), "");
        BucketLocation::of_root(&name, workspaces, Access::of_azure(self))
    }
}

/// Writes a prefix as it starts an object's name: empty, or with a slash only at its end.
fn folder_prefix(prefix: &str) -> String {
    match clean_path(&format!("/{prefix}")).trim_matches('/') {
        "" => String::new(),
        folder => format!("{folder}/"),
    }
}
