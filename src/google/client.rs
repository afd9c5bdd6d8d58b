//! The client that every call goes through: it authenticates, retries, counts and pages.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde_json::Value;
use strum::{EnumCount, IntoEnumIterator};
use url::Url;

use super::call::{Api, Call, Scope};
use super::credentials::{self, Credentials, Purpose};
use super::error::ApiError;
use super::failure::{ErrorClass, Failure};
use super::listing::{Page, Shape, bad_reply};
use super::retry::{Payload, Retrier};
use super::settings::{self, Limits, SettingsError, noting};
use super::transport::{Proxies, Transport, too_large};
use crate::config::Environment;

/// A longer reply is split on a blocking thread, so that it holds up no other call.
const PARSE_IN_PLACE: usize = 1 << 20;

/// A handle on Google's APIs. Clones share connections, tokens and counters.
#[derive(Clone)]
pub struct Google(Arc<Shared>);

struct Shared {
    limits: Limits,
    /// In the order of [`Api`], as are the counters.
    endpoints: Vec<Url>,
    requests: [AtomicU64; Api::COUNT],
    failures: [AtomicU64; Api::COUNT],
    transport: Arc<Transport>,
    retrier: Retrier,
    credentials: Credentials,
    /// Set where Terraform's gcs backend has credentials of its own.
    backend_credentials: Option<Credentials>,
}

/// Totals since the client was made. Each retry and each page counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ApiCounts {
    pub api: Api,
    pub requests: u64,
    pub failures: u64,
}

impl Google {
    /// Checks every setting. It reads the credentials file, if there is one, and does no other I/O.
    pub fn new(environment: &Environment) -> Result<Self, SettingsError> {
        Self::with_limits(environment, Limits::default())
    }

    pub fn with_limits(environment: &Environment, limits: Limits) -> Result<Self, SettingsError> {
        let mut problems = Vec::new();
        let endpoints = Api::iter()
            .filter_map(|api| noting(&mut problems, endpoint(environment, api)))
            .collect();
        let proxies = Proxies::new(
            environment,
            credentials::metadata_server(environment).ok(),
            &mut problems,
        );
        let transport = Arc::new(Transport::new(proxies, limits.stall));
        let mut credentials =
            |purpose| Credentials::new(environment, purpose, &transport, limits, &mut problems);
        let backend_credentials = Purpose::backend(environment).and_then(&mut credentials);
        match credentials(Purpose::PROVIDER) {
            Some(credentials) if problems.is_empty() => Ok(Self(Arc::new(Shared {
                limits,
                endpoints,
                requests: Default::default(),
                failures: Default::default(),
                transport,
                retrier: Retrier::new(limits),
                credentials,
                backend_credentials,
            }))),
            _ => {
                problems.sort();
                problems.dedup();
                Err(SettingsError { problems })
            }
        }
    }

    pub fn counters(&self) -> Vec<ApiCounts> {
        let read =
            |counters: &[AtomicU64], api: Api| counters[api as usize].load(Ordering::Relaxed);
        Api::iter()
            .map(|api| ApiCounts {
                api,
                requests: read(&self.0.requests, api),
                failures: read(&self.0.failures, api),
            })
            .collect()
    }

    /// Which credentials are in use and where they came from, in words.
    pub fn credentials(&self) -> &str {
        self.0.credentials.description()
    }

    /// Gets a token, to try the credentials apart from any permission.
    pub async fn authenticate(&self) -> Result<(), ApiError> {
        let token = self.retrier().run("", Payload::Reply, || self.0.credentials.token(None)).await;
        token.map(drop).map_err(|failure| {
            // Credentials come first in every call, so the error reads the same whichever is named.
            let failure = Failure { class: ErrorClass::Unauthenticated, ..failure };
            ApiError::new(Call::ListClusters, Scope::project(""), None, failure)
        })
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub(crate) fn transport(&self) -> &Transport {
        &self.0.transport
    }

    pub(crate) fn retrier(&self) -> &Retrier {
        &self.0.retrier
    }

    pub(super) fn request(&self, call: Call, scope: Scope, path: &[&str]) -> Request<'_> {
        let url = settings::below(&self.0.endpoints[call.api() as usize], path);
        let for_backend =
            self.0.backend_credentials.as_ref().filter(|_| call.api() == Api::Storage);
        let credentials = for_backend.unwrap_or(&self.0.credentials);
        Request {
            shared: &self.0,
            credentials,
            call,
            scope,
            url,
            headers: HeaderMap::new(),
            body: None,
        }
        .query("prettyPrint", "false")
    }
}

impl fmt::Debug for Google {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Google").field("credentials", &self.credentials()).finish_non_exhaustive()
    }
}

fn endpoint(environment: &Environment, api: Api) -> Result<Url, String> {
    let (variable, path) = api.endpoint();
    let variables: &[_] = if api == Api::Storage {
        &["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", variable]
    } else {
        &[variable]
    };
    settings::endpoint(environment, variables, &format!("https://{}/{path}", api.service()))
}

pub(super) struct Request<'a> {
    shared: &'a Shared,
    credentials: &'a Credentials,
    call: Call,
    scope: Scope,
    url: Url,
    pub headers: HeaderMap,
    /// Makes it a POST, which Logging's search is although it only reads.
    pub body: Option<Value>,
}

impl Request<'_> {
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    /// A call with one reply.
    pub async fn get<T>(
        self,
        shape: Shape,
        read: impl FnOnce(Page) -> Result<T, Failure>,
    ) -> Result<T, ApiError> {
        self.page(shape, "").await.and_then(read).map_err(|failure| self.error(failure))
    }

    /// A call with pages. If one fails, so does the whole list.
    pub async fn list<T>(
        self,
        shape: Shape,
        read: impl FnOnce(Vec<Page>) -> Result<T, Failure>,
    ) -> Result<T, ApiError> {
        let max_pages = self.shared.limits.pages;
        let too_many = || {
            Failure::new(ErrorClass::TooLarge, format!("more than the limit of {max_pages} pages"))
        };
        self.list_first(
            max_pages,
            shape,
            |pages, more| if more { Err(too_many()) } else { read(pages) },
        )
        .await
    }

    /// The first pages of a list. `read` is told whether there are more.
    pub async fn list_first<T>(
        self,
        max_pages: usize,
        shape: Shape,
        read: impl FnOnce(Vec<Page>, bool) -> Result<T, Failure>,
    ) -> Result<T, ApiError> {
        let (mut pages, mut tokens, mut token, mut size) =
            (Vec::new(), HashSet::new(), String::new(), 0);
        let listed = async {
            loop {
                let page = self.page(shape, &token).await?;
                token = page.field("nextPageToken")?;
                size += page.size;
                pages.push(page);
                if size > self.shared.limits.reply_bytes {
                    return Err(too_large(self.shared.limits.reply_bytes));
                } else if token.is_empty() || pages.len() >= max_pages {
                    return read(pages, !token.is_empty());
                } else if !tokens.insert(token.clone()) {
                    return Err(bad_reply("its pages go round in a loop"));
                }
            }
        };
        listed.await.map_err(|failure| self.error(failure))
    }

    /// A call whose reply is a file.
    pub async fn download(self, max_bytes: usize) -> Result<Vec<u8>, ApiError> {
        let attempt = || self.attempt("", max_bytes, |body| async { Ok(body) });
        self.shared
            .retrier
            .run(self.scope.name(), Payload::State, attempt)
            .await
            .map_err(|failure| self.error(failure))
    }

    async fn page(&self, shape: Shape, page_token: &str) -> Result<Page, Failure> {
        let parse = |body: Vec<u8>| async move {
            if body.len() <= PARSE_IN_PLACE {
                return Page::parse(&body, shape);
            }
            tokio::task::spawn_blocking(move || Page::parse(&body, shape))
                .await
                .map_err(bad_reply)?
        };
        let attempt = || self.attempt(page_token, self.shared.limits.reply_bytes, parse);
        self.shared.retrier.run(self.scope.name(), Payload::Reply, attempt).await
    }

    /// One try, or two if the first is told that its token is no good and another can be had.
    async fn attempt<T, F>(
        &self,
        page_token: &str,
        max_bytes: usize,
        parse: impl Fn(Vec<u8>) -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let count = |counters: &[AtomicU64]| {
            counters[self.call.api() as usize].fetch_add(1, Ordering::Relaxed)
        };
        let mut refused = None;
        loop {
            let token = self.credentials.token(refused.as_ref()).await?;
            count(&self.shared.requests);
            let outcome = match self
                .shared
                .transport
                .fetch(self.build(page_token, &token), max_bytes)
                .await
            {
                Ok(body) => parse(body).await,
                Err(failure) => Err(failure),
            };
            let failure = outcome.as_ref().err().map(tracing::field::display);
            tracing::debug!(path = self.url.path(), failure, "called");
            let Err(failure) = outcome else { return outcome };
            count(&self.shared.failures);
            if failure.status != Some(StatusCode::UNAUTHORIZED) {
                return Err(failure);
            } else if refused.replace(token).is_some() {
                return Err(failure.with_fix(self.credentials.renewal()));
            }
        }
    }

    fn build(&self, page_token: &str, authorization: &HeaderValue) -> reqwest::Request {
        let mut request = reqwest::Request::new(Method::GET, self.url.clone());
        let headers = request.headers_mut();
        headers.clone_from(&self.headers);
        headers.insert(header::AUTHORIZATION, authorization.clone());
        if let Some(project) = self.credentials.quota_project() {
            headers.insert(credentials::QUOTA_PROJECT_HEADER, project.clone());
        }
        if let Some(mut body) = self.body.clone() {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
            if !page_token.is_empty() {
                body["pageToken"] = page_token.into();
            }
            *request.method_mut() = Method::POST;
            *request.body_mut() = Some(body.to_string().into());
        } else if !page_token.is_empty() {
            request.url_mut().query_pairs_mut().append_pair("pageToken", page_token);
        }
        request
    }

    fn error(&self, failure: Failure) -> ApiError {
        ApiError::new(self.call, self.scope.clone(), self.credentials.member(), failure)
    }
}
