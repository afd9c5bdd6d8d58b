//! The handle on Google's APIs. Each API's file adds its calls to it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use strum::IntoEnumIterator;

use super::call::{Api, Call, CallTarget};
use super::credentials::{self, CredentialVariables, Credentials};
use super::endpoint;
use super::error::{ApiError, Caller};
use super::request::{ApiClient, ApiRequest};
use crate::config::Environment;
use crate::http::{ErrorClass, HttpClient, Limits, Payload, Proxies, SettingsError};

/// A handle on Google's APIs. Clones share connections, tokens and counters.
#[derive(Clone)]
pub(crate) struct Google {
    http: HttpClient,
    credentials: Arc<Credentials>,
    /// One client for each [`Api`], in its order.
    apis: Arc<[ApiClient]>,
}

/// One API's totals since the client was made. Each retry and each page counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ApiCounts {
    pub api: Api,
    pub requests: u64,
    pub failures: u64,
}

impl Google {
    /// Checks every setting. The only I/O is to read the credentials file, if there is one.
    pub(crate) fn new(environment: &Environment) -> Result<Self, SettingsError> {
        Self::with_limits(environment, Limits::default())
    }

    pub(crate) fn with_limits(
        environment: &Environment,
        limits: Limits,
    ) -> Result<Self, SettingsError> {
        let mut errors = SettingsError::default();
        let mut proxies = Proxies::from_environment(environment, &mut errors);
        if let Ok(server) = credentials::metadata_server(environment) {
            proxies.bypass_for(&server);
        }
        let http = HttpClient::new(proxies, limits);
        let endpoints: Vec<_> = Api::iter()
            .filter_map(|api| errors.check(endpoint::of_api(environment, api)))
            .collect();
        let mut find =
            |variables| Credentials::find(environment, variables, &http, &mut errors).map(Arc::new);
        let backend_credentials = CredentialVariables::backend(environment).and_then(&mut find);
        let credentials = match find(CredentialVariables::PROVIDER) {
            Some(credentials) if errors.problems.is_empty() => credentials,
            _ => return Err(errors),
        };

        let apis = Api::iter().zip(endpoints).map(|(api, base_url)| {
            let credentials = match (api, &backend_credentials) {
                (Api::Storage, Some(backend_credentials)) => backend_credentials,
                _ => &credentials,
            };
            ApiClient::new(http.clone(), base_url, Arc::clone(credentials))
        });
        let apis = apis.collect();
        Ok(Self { http, credentials, apis })
    }

    pub(crate) fn counters(&self) -> Vec<ApiCounts> {
        let counts = |(api, client): (Api, &ApiClient)| ApiCounts {
            api,
            requests: client.requests.load(Ordering::Relaxed),
            failures: client.failures.load(Ordering::Relaxed),
        };
        Api::iter().zip(self.apis.iter()).map(counts).collect()
    }

    /// Says in words which credentials are in use and where they came from.
    pub(crate) fn credentials(&self) -> &str {
        self.credentials.description()
    }

    /// Gets a token, to try the credentials apart from any permission.
    pub(crate) async fn authenticate(&self) -> Result<(), ApiError> {
        let token = self.http.retry("", Payload::Reply, || self.credentials.token(None)).await;
        let Err(mut cause) = token else { return Ok(()) };
        // An error of this class names neither its call nor its target, so any will do.
        cause.class = ErrorClass::Unauthenticated;
        let target = CallTarget::project("");
        Err(ApiError::new(Call::ListClusters, target, Caller::default(), cause.into()))
    }

    /// Returns the HTTP client, so that other services count against the same limits.
    pub(crate) fn http(&self) -> &HttpClient {
        &self.http
    }

    pub(super) fn request(&self, call: Call, target: CallTarget, path: &[&str]) -> ApiRequest<'_> {
        self.apis[call.api() as usize].request(call, target, path)
    }
}

impl fmt::Debug for Google {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Google").field("credentials", &self.credentials()).finish_non_exhaustive()
    }
}
