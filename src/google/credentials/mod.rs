//! Finds credentials where Terraform does, and keeps one token fresh.

mod file;
mod flows;
mod relay;

use std::path::{Path, PathBuf};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use url::Url;

use self::file::{KeyFile, Origin};
use self::flows::{Flows, Impersonation, Token};
use super::endpoint;
use super::error::Caller;
use crate::config::Environment;
use crate::http::{
    ErrorClass, HttpClient, Limits, RequestError, SettingsError, first_set, join_segments,
    parse_web_url,
};

pub(super) const QUOTA_PROJECT_HEADER: &str = "x-goog-user-project";
const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(180);

/// The variables that choose the credentials for one of Terraform's two users of them.
#[derive(Clone, Copy)]
pub(super) struct Purpose {
    key: &'static [&'static str],
    impersonate: &'static [&'static str],
}

impl Purpose {
    pub const PROVIDER: Self = Self {
        key: &[
            "GOOGLE_CREDENTIALS",
            "GOOGLE_CLOUD_KEYFILE_JSON",
            "GCLOUD_KEYFILE_JSON",
            "GOOGLE_APPLICATION_CREDENTIALS",
        ],
        impersonate: &["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"],
    };
    const BACKEND: Self = Self {
        key: &[
            "GOOGLE_BACKEND_CREDENTIALS",
            "GOOGLE_CREDENTIALS",
            "GOOGLE_APPLICATION_CREDENTIALS",
        ],
        impersonate: &[
            "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT",
            "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
        ],
    };

    /// The gcs backend's, if a variable gives it credentials of its own.
    pub fn backend(environment: &Environment) -> Option<Self> {
        first_set(environment, &[Self::BACKEND.key[0], Self::BACKEND.impersonate[0]])
            .map(|_| Self::BACKEND)
    }
}

enum Source {
    Fixed(Token),
    /// The file is read again for each token, so that a rotated key needs no restart.
    File(Origin),
    MetadataServer(Url),
}

pub(super) struct Credentials {
    source: Source,
    impersonation: Option<Impersonation>,
    flows: Flows,
    limits: Limits,
    description: String,
    service_account: Option<String>,
    quota_project: Option<HeaderValue>,
    /// Held while a token is fetched, so that a thousand calls make one request.
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    token: Option<Cached>,
    /// The last failure, and until when it answers for everyone who asks.
    failure: Option<(RequestError, Instant)>,
    ever_worked: bool,
}

/// Its times are on the monotonic clock, so a jump of the wall clock changes nothing.
struct Cached {
    header: HeaderValue,
    renew_at: Instant,
    expires_at: Instant,
}

impl Credentials {
    pub fn find(
        environment: &Environment,
        purpose: Purpose,
        transport: &HttpClient,
        problems: &mut SettingsError,
    ) -> Option<Self> {
        let limits = *transport.limits();
        let found = problems.check(find_source(environment, purpose));
        let file = found.as_ref().and_then(|(_, file)| file.as_ref());
        let named_project = problems.check(named_quota_project(environment)).flatten();
        let own_project = named_project
            .clone()
            .or_else(|| HeaderValue::from_str(file?.quota_project_id.as_ref()?).ok());
        let impersonation =
            first_set(environment, purpose.impersonate).and_then(|(variable, account)| {
                problems.check(impersonation(environment, variable, account, own_project.clone()))
            });

        let (source, file) = found?;
        let mut description = match (&source, &file) {
            (Source::File(origin), Some(file)) => format!("{} from {origin}", file.kind()),
            (Source::MetadataServer(_), _) => "the metadata server".to_owned(),
            _ => "the token in GOOGLE_OAUTH_ACCESS_TOKEN".to_owned(),
        };
        let (service_account, quota_project) = match &impersonation {
            Some(impersonation) => {
                description += &format!(", impersonating {}", impersonation.account());
                // The quota project in a person's file is theirs; the service account is unlikely to be allowed it.
                (Some(impersonation.account()), named_project)
            }
            None => (file.and_then(|file| file.service_account()), own_project),
        };
        let flows = Flows { transport: transport.clone() };
        Some(Self {
            source,
            impersonation,
            flows,
            limits,
            description,
            service_account,
            quota_project,
            cache: Mutex::default(),
        })
    }

    pub fn description(&self) -> &str {
        &self.description
    }

    pub fn caller(&self) -> Caller {
        let quota_project = self.quota_project.as_ref().and_then(|project| project.to_str().ok());
        Caller {
            service_account: self.service_account.clone(),
            quota_project: quota_project.map(str::to_owned),
        }
    }

    pub fn add_quota_project(&self, headers: &mut HeaderMap) {
        if let Some(project) = &self.quota_project {
            headers.insert(QUOTA_PROJECT_HEADER, project.clone());
        }
    }

    /// What to do when Google does not accept these credentials.
    pub fn how_to_renew(&self) -> String {
        match &self.source {
            Source::Fixed(_) => {
                "a fixed token lasts an hour: export GOOGLE_OAUTH_ACCESS_TOKEN=$(gcloud auth print-access-token)"
                    .to_owned()
            }
            Source::File(origin) => {
                format!("renew the credentials in {origin}; for a person's, run: gcloud auth application-default login")
            }
            Source::MetadataServer(_) => {
                "run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS; \
                on GKE, check Workload Identity for this Pod's service account"
                    .to_owned()
            }
        }
    }

    /// An `Authorization` header. `refused` is one that Google has just turned down.
    pub async fn token(&self, refused: Option<&HeaderValue>) -> Result<HeaderValue, RequestError> {
        if let (Source::Fixed(token), None) = (&self.source, &self.impersonation) {
            return Ok(token.header.clone());
        }
        let mut cache = self.cache.lock().await;
        let now = Instant::now();
        cache.token.take_if(|token| Some(&token.header) == refused || token.expires_at <= now);
        if let Some(token) = cache.token.as_ref().filter(|token| now < token.renew_at) {
            return Ok(token.header.clone());
        }
        let failure = match cache.failure.clone().filter(|(_, until)| now < *until) {
            Some((failure, _)) => failure,
            None => match self.fetch(cache.ever_worked).await {
                Ok(Token { header, lifetime }) => {
                    let expires_at = now + lifetime;
                    let renew_at = expires_at - RENEW_BEFORE_EXPIRY.min(lifetime / 2);
                    let token = Some(Cached { header: header.clone(), renew_at, expires_at });
                    *cache = Cache { token, failure: None, ever_worked: true };
                    return Ok(header);
                }
                Err(failure) => {
                    let retry_soon = failure.class.is_transient() && cache.token.is_none();
                    let hold = self.limits.first_retry * if retry_soon { 1 } else { 100 };
                    cache.failure = Some((failure.clone(), Instant::now() + hold));
                    failure
                }
            },
        };
        // A token that could not be renewed early is still good until it expires.
        cache.token.as_ref().map(|token| token.header.clone()).ok_or(failure)
    }

    async fn fetch(&self, ever_worked: bool) -> Result<Token, RequestError> {
        let steps = async {
            let token = match &self.source {
                Source::Fixed(token) => token.clone(),
                Source::File(origin) => {
                    let file = origin.load().map_err(|problem| {
                        RequestError::new(ErrorClass::Unauthenticated, problem)
                    })?;
                    self.flows.key_file(&file).await?
                }
                Source::MetadataServer(server) if ever_worked => {
                    self.flows.metadata_server(server).await?
                }
                Source::MetadataServer(server) => {
                    self.flows.probe_metadata_server(server, &self.limits).await?
                }
            };
            match &self.impersonation {
                Some(impersonation) => self.flows.impersonate(&token, impersonation).await,
                None => Ok(token),
            }
        };
        let outcome = timeout(self.limits.stall, Box::pin(steps)).await;
        outcome
            .unwrap_or_else(|_| Err(RequestError::new(ErrorClass::Unavailable, "timed out")))
            .map_err(|failure| RequestError {
                // Whatever the token service said, it is not news about the permissions of the call that needed the token.
                class: if failure.class.is_transient() {
                    failure.class
                } else {
                    ErrorClass::Unauthenticated
                },
                status: None,
                message: format!("no Google credentials: tried {}: {failure}", self.description),
                fix: failure.fix.or_else(|| Some(self.how_to_renew())),
                retry_after: failure.retry_after,
            })
    }
}

fn find_source(
    environment: &Environment,
    purpose: Purpose,
) -> Result<(Source, Option<KeyFile>), String> {
    if let Some((name, token)) = first_set(environment, &["GOOGLE_OAUTH_ACCESS_TOKEN"]) {
        let token = Token::new(token, None).map_err(|_| {
            format!(
                "{name} is not one token; set it to the output of gcloud auth print-access-token"
            )
        })?;
        return Ok((Source::Fixed(token), None));
    }
    let named = first_set(environment, purpose.key)
        .map(|(name, value)| Origin::of_variable(name, value, environment));
    match named
        .or_else(|| gcloud_file(environment).filter(|path| path.exists()).map(Origin::Gcloud))
    {
        Some(origin) => origin.load().map(|file| (Source::File(origin), Some(file))),
        None => Ok((Source::MetadataServer(metadata_server(environment)?), None)),
    }
}

/// Where `gcloud auth application-default login` writes.
fn gcloud_file(environment: &Environment) -> Option<PathBuf> {
    let (variable, below) =
        if cfg!(windows) { ("APPDATA", "gcloud") } else { ("HOME", ".config/gcloud") };
    let default = || Some(Path::new(environment.get(variable)?).join(below));
    let folder = environment.get("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(default)?;
    Some(folder.join("application_default_credentials.json"))
}

pub(super) fn metadata_server(environment: &Environment) -> Result<Url, String> {
    let host = first_set(environment, &["GCE_METADATA_HOST"])
        .map_or("metadata.google.internal", |(_, host)| host);
    parse_web_url(&format!("http://{}", host.trim_start_matches("http://"))).filter(|url| url.path() == "/").ok_or_else(
        || "GCE_METADATA_HOST is not a host; write it like metadata.google.internal or 127.0.0.1:8080".to_owned(),
    )
}

fn named_quota_project(environment: &Environment) -> Result<Option<HeaderValue>, String> {
    let overridden = environment
        .get("USER_PROJECT_OVERRIDE")
        .is_some_and(|on| on.eq_ignore_ascii_case("true") || on == "1");
    let billing = first_set(environment, &["GOOGLE_BILLING_PROJECT"]).filter(|_| overridden);
    let named = billing.or_else(|| first_set(environment, &["GOOGLE_CLOUD_QUOTA_PROJECT"]));
    named
        .map(|(name, project)| {
            HeaderValue::from_str(project).map_err(|_| format!("{name} is not a project ID"))
        })
        .transpose()
}

fn impersonation(
    environment: &Environment,
    variable: &str,
    account: &str,
    quota_project: Option<HeaderValue>,
) -> Result<Impersonation, String> {
    if !account.contains('@') || account.contains(|c: char| c.is_whitespace() || "/:".contains(c)) {
        return Err(format!(
            "{variable} is not a service account; write it like NAME@PROJECT.iam.gserviceaccount.com"
        ));
    }
    let base = endpoint::of_iam_credentials(environment)?;
    let url = join_segments(
        &base,
        &["projects", "-", "serviceAccounts", &format!("{account}:generateAccessToken")],
    );
    Ok(Impersonation { url, delegates: Vec::new(), quota_project })
}
