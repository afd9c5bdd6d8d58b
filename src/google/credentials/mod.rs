//! Finds credentials where Terraform does, and turns them into tokens.

mod cache;
mod federation;
mod file;
mod impersonation;
mod key;
mod metadata;
mod quota;
mod service_account;
mod source;
mod token;

use http::{HeaderMap, HeaderValue};
use tokio::time::timeout;

use self::cache::TokenCache;
use self::impersonation::Impersonation;
use self::quota::QuotaProject;
use self::source::TokenSource;
use self::token::AccessToken;
use super::error::Caller;
use crate::config::Environment;
use crate::http::{ErrorClass, HttpClient, RequestError, SettingsError, first_set};

pub(super) use self::metadata::metadata_server;

/// The variables that choose credentials, the strongest first. Terraform's provider and its gcs
/// backend each have their own.
#[derive(Clone, Copy)]
pub(super) struct CredentialVariables {
    file: &'static [&'static str],
    impersonate: &'static [&'static str],
}

impl CredentialVariables {
    pub(super) const PROVIDER: Self = Self {
        file: &[
            "GOOGLE_CREDENTIALS",
            "GOOGLE_CLOUD_KEYFILE_JSON",
            "GCLOUD_KEYFILE_JSON",
            "GOOGLE_APPLICATION_CREDENTIALS",
        ],
        impersonate: &["GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"],
    };
    const BACKEND: Self = Self {
        file: &[
            "GOOGLE_BACKEND_CREDENTIALS",
            "GOOGLE_CREDENTIALS",
            "GOOGLE_APPLICATION_CREDENTIALS",
        ],
        impersonate: &[
            "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT",
            "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
        ],
    };

    /// Returns the gcs backend's variables, if one of them gives it credentials of its own.
    pub(super) fn backend(environment: &Environment) -> Option<Self> {
        let own = [Self::BACKEND.file[0], Self::BACKEND.impersonate[0]];
        first_set(environment, &own).map(|_| Self::BACKEND)
    }
}

/// One identity and its current token.
pub(super) struct Credentials {
    http: HttpClient,
    source: TokenSource,
    impersonation: Option<Impersonation>,
    description: String,
    service_account: Option<String>,
    quota_project: Option<QuotaProject>,
    cache: TokenCache,
}

impl Credentials {
    /// Finds the credentials that the variables choose. Every bad setting is added to `errors`.
    pub(super) fn find(
        environment: &Environment,
        variables: CredentialVariables,
        http: &HttpClient,
        errors: &mut SettingsError,
    ) -> Option<Self> {
        let source = errors.check(TokenSource::find(environment, variables.file));
        let named_project = errors.check(QuotaProject::from_environment(environment)).flatten();
        let impersonation = Impersonation::from_environment(environment, variables.impersonate);
        let mut impersonation = errors.check(impersonation).flatten();

        let (source, identity) = source?;
        let mut description = identity.description;
        let mut service_account = identity.service_account;
        let mut quota_project = named_project.clone().or(identity.quota_project);
        if let Some(impersonation) = &mut impersonation {
            description += &format!(", impersonating {}", impersonation.account());
            service_account = Some(impersonation.account());
            // The quota project in a person's file is their own. It covers the impersonation, but
            // the service account is unlikely to be allowed to use it.
            impersonation.quota_project = quota_project;
            quota_project = named_project;
        }
        Some(Self {
            http: http.clone(),
            source,
            impersonation,
            description,
            service_account,
            quota_project,
            cache: TokenCache::new(http.limits()),
        })
    }

    pub(super) fn description(&self) -> &str {
        &self.description
    }

    pub(super) fn caller(&self) -> Caller {
        Caller {
            service_account: self.service_account.clone(),
            quota_project: self.quota_project.as_ref().map(QuotaProject::to_string),
        }
    }

    pub(super) fn add_quota_project(&self, headers: &mut HeaderMap) {
        if let Some(project) = &self.quota_project {
            project.add_to(headers);
        }
    }

    /// Says what to do when Google does not accept these credentials.
    pub(super) fn how_to_renew(&self) -> String {
        self.source.how_to_renew()
    }

    /// Returns an `Authorization` header. `refused` is one that Google has just turned down.
    pub(super) async fn token(
        &self,
        refused: Option<&HeaderValue>,
    ) -> Result<HeaderValue, RequestError> {
        if let (TokenSource::Fixed(token), None) = (&self.source, &self.impersonation) {
            return Ok(token.header.clone());
        }
        self.cache.get_or_fetch(refused, || self.fetch_in_time()).await
    }

    async fn fetch_in_time(&self) -> Result<AccessToken, RequestError> {
        // The future is boxed so that the thousands of calls that only read the cache stay small.
        let outcome = timeout(self.http.limits().stall, Box::pin(self.fetch())).await;
        outcome
            .unwrap_or_else(|_| Err(RequestError::new(ErrorClass::Unavailable, "timed out")))
            .map_err(|error| self.no_credentials(error))
    }

    async fn fetch(&self) -> Result<AccessToken, RequestError> {
        let token = self.source.token(&self.http).await?;
        match &self.impersonation {
            Some(impersonation) => impersonation.token(&self.http, &token).await,
            None => Ok(token),
        }
    }

    /// Rewords a token service's error. Left as it is, its 403 or 404 would seem to come from the
    /// call that needed the token.
    fn no_credentials(&self, error: RequestError) -> RequestError {
        let is_transient = error.class.is_transient();
        RequestError {
            class: if is_transient { error.class } else { ErrorClass::Unauthenticated },
            status: None,
            message: format!("no Google credentials: tried {}: {error}", self.description),
            retry_after: error.retry_after,
            fix: error.fix.or_else(|| Some(self.how_to_renew())),
        }
    }
}
