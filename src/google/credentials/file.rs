//! Google's JSON credentials files. Nothing here derives `Debug`, and no message quotes a file's content.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use http::{HeaderMap, Uri};
use serde::Deserialize;
use url::Url;
use yup_oauth2::external_account::UrlCredentialSourceFormat;

use super::flows::impersonated_account;
use crate::config::Environment;
use crate::http::{SMALL_REPLY_BYTES, parse_web_url};
use crate::model::text;

pub(super) enum Origin {
    Inline { variable: &'static str, json: String },
    Path { variable: &'static str, path: PathBuf },
    Gcloud(PathBuf),
}

impl Origin {
    /// Terraform takes either the JSON itself or a path to it.
    pub fn of_variable(variable: &'static str, value: &str, environment: &Environment) -> Self {
        if value.trim_start_matches('\u{feff}').starts_with('{') {
            return Self::Inline { variable, json: value.to_owned() };
        }
        let at_home = || Some(Path::new(environment.get("HOME")?).join(value.strip_prefix("~/")?));
        Self::Path { variable, path: at_home().unwrap_or_else(|| value.into()) }
    }

    pub fn load(&self) -> Result<KeyFile, String> {
        let bytes = match self {
            Self::Inline { json, .. } => json.clone().into_bytes(),
            Self::Path { path, .. } | Self::Gcloud(path) => read_small(path).map_err(|error| {
                format!(
                    "cannot read {self}: {error}; give the path of a credentials file, or its JSON"
                )
            })?,
        };
        let file: KeyFile = serde_json::from_str(&text::decode(&bytes)).map_err(|error| {
            let told = error.to_string();
            let cause = if told.starts_with("missing field") {
                told
            } else if told.starts_with("unknown variant") {
                "its type is not service_account, authorized_user, external_account or impersonated_service_account"
                    .to_owned()
            } else {
                format!("it is malformed at line {} column {}", error.line(), error.column())
            };
            format!("{self} is not a credentials file: {cause}; download or create it again")
        })?;
        file.check().map_err(|cause| format!("{self} cannot be used: {cause}"))?;
        Ok(file)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path { variable, path } if is_plainly_a_path(path) => {
                write!(f, "{variable} ({})", path.display())
            }
            Self::Inline { variable, .. } | Self::Path { variable, .. } => f.write_str(variable),
            Self::Gcloud(path) => path.display().fmt(f),
        }
    }
}

/// What is taken for a path may be a key in base64 or in stray quotes, or a token in the wrong variable.
fn is_plainly_a_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json") || path.exists()
}

pub(super) fn read_small(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(SMALL_REPLY_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[derive(Deserialize)]
pub(super) struct KeyFile {
    pub quota_project_id: Option<String>,
    #[serde(flatten)]
    pub key: Key,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Key {
    ServiceAccount {
        client_email: String,
        private_key: String,
        #[serde(default)]
        token_uri: WebUrl,
    },
    AuthorizedUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
        #[serde(default)]
        token_uri: WebUrl,
    },
    ExternalAccount(Federation),
    ImpersonatedServiceAccount {
        service_account_impersonation_url: WebUrl,
        source_credentials: Box<KeyFile>,
        #[serde(default)]
        delegates: Vec<String>,
    },
}

#[derive(Deserialize)]
pub(super) struct Federation {
    pub audience: String,
    pub subject_token_type: String,
    pub token_url: WebUrl,
    pub service_account_impersonation_url: Option<WebUrl>,
    pub credential_source: SubjectSource,
}

/// Where the outside identity's token comes from.
#[derive(Deserialize)]
pub(super) struct SubjectSource {
    pub file: Option<PathBuf>,
    pub url: Option<WebUrl>,
    #[serde(default)]
    pub headers: HashMap<String, String>,
    pub format: Option<UrlCredentialSourceFormat>,
    /// Marks an AWS source, whose `url` gives no token.
    environment_id: Option<String>,
}

/// A URL as a file gives it. yup-oauth2 panics on a malformed one, so [`KeyFile::check`] tries each first.
#[derive(Deserialize)]
pub(super) struct WebUrl(pub String);

impl WebUrl {
    pub fn parse(&self) -> Option<Url> {
        parse_web_url(&self.0).filter(|_| self.0.parse::<Uri>().is_ok())
    }
}

impl Default for WebUrl {
    fn default() -> Self {
        Self("https://oauth2.googleapis.com/token".to_owned())
    }
}

impl KeyFile {
    pub fn kind(&self) -> &'static str {
        match self.key {
            Key::ServiceAccount { .. } => "a service-account key",
            Key::AuthorizedUser { .. } => "a user's login",
            Key::ExternalAccount(_) => "workload identity federation",
            Key::ImpersonatedServiceAccount { .. } => "an impersonated service account",
        }
    }

    pub fn service_account(&self) -> Option<String> {
        let url = match &self.key {
            Key::ServiceAccount { client_email, .. } => return Some(client_email.clone()),
            Key::AuthorizedUser { .. } => return None,
            Key::ExternalAccount(federation) => {
                federation.service_account_impersonation_url.as_ref()?
            }
            Key::ImpersonatedServiceAccount { service_account_impersonation_url, .. } => {
                service_account_impersonation_url
            }
        };
        Some(impersonated_account(&url.parse()?))
    }

    fn check(&self) -> Result<(), String> {
        let check_url = |name: &str, url: Option<&WebUrl>| match url.map(WebUrl::parse) {
            Some(None) => Err(format!("its {name} is not an http or https URL")),
            _ => Ok(()),
        };
        match &self.key {
            Key::ServiceAccount { token_uri, .. } | Key::AuthorizedUser { token_uri, .. } => {
                check_url("token_uri", Some(token_uri))
            }
            Key::ImpersonatedServiceAccount {
                service_account_impersonation_url: url,
                source_credentials,
                ..
            } => {
                check_url("service_account_impersonation_url", Some(url))?;
                source_credentials.check()
            }
            Key::ExternalAccount(Federation {
                token_url,
                service_account_impersonation_url: url,
                credential_source: source,
                ..
            }) => {
                if source.environment_id.is_some()
                    || (source.file.is_none() && source.url.is_none())
                {
                    return Err("only a file or a URL works as credential_source; \
                        get a token with gcloud auth print-access-token and set GOOGLE_OAUTH_ACCESS_TOKEN"
                        .to_owned());
                }
                <HeaderMap>::try_from(&source.headers)
                    .map_err(|_| "a header in its credential_source is malformed")?;
                check_url("token_url", Some(token_url))?;
                check_url("service_account_impersonation_url", url.as_ref())?;
                check_url("credential_source.url", source.url.as_ref())
            }
        }
    }
}
