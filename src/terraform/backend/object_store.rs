//! S3 and Azure. The object_store crate signs and parses; our transport sends, so that proxies, retries, limits and
//! the refusal of redirects are the same as everywhere else.

use std::error::Error;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::{Method, StatusCode, header};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::path::Path;
use object_store::{Attributes, ClientOptions, GetOptions, ObjectMeta, ObjectStore, RetryConfig};
use url::Url;

use super::bucket::Object;
use super::error::BackendError;
use crate::google::{ErrorClass, Failure, Google, Payload, Reply, one_line, root_cause};

/// Both services list at least this many objects a page.
const OBJECTS_PER_PAGE: usize = 1000;

pub(super) struct Remote {
    store: Box<dyn ObjectStore>,
    connector: Connector,
    bucket: String,
}

impl Remote {
    pub fn new(
        built: object_store::Result<impl ObjectStore>,
        bucket: &str,
        connector: Connector,
    ) -> Result<Self, BackendError> {
        let store = built.map_err(|error| {
            connector.error(&Failure::new(ErrorClass::Rejected, root_cause(&error)))
        })?;
        Ok(Self { store: Box::new(store), connector, bucket: bucket.to_owned() })
    }

    pub async fn list(&self, prefix: &str) -> Result<Vec<Object>, BackendError> {
        let (prefix, most) =
            (path(prefix)?, self.connector.google.limits().pages * OBJECTS_PER_PAGE);
        let listing =
            || self.store.list(Some(&prefix)).map_ok(object).take(most + 1).try_collect::<Vec<_>>();
        let objects = self
            .retrying(Payload::Reply, listing)
            .await
            .map_err(|failure| self.connector.error(&failure))?;
        if objects.len() > most {
            return Err(BackendError::new(
                format!("more than the limit of {most} objects"),
                "give a longer prefix",
            ));
        }
        Ok(objects)
    }

    pub async fn head(&self, name: &str) -> Result<Option<(Object, Attributes)>, BackendError> {
        let path = path(name)?;
        let head =
            || self.store.get_opts(&path, GetOptions { head: true, ..GetOptions::default() });
        Ok(self
            .found(self.retrying(Payload::Reply, head).await)?
            .map(|head| (object(head.meta), head.attributes)))
    }

    /// The content, unless the object has been replaced or deleted.
    pub async fn read(&self, listed: &Object) -> Result<Option<Bytes>, BackendError> {
        let path = path(&listed.name)?;
        let get = || async {
            let got = self.store.get_opts(&path, GetOptions::default()).await?;
            let unchanged = object(got.meta.clone()).generation == listed.generation;
            Ok(Some(got.bytes().await?).filter(|_| unchanged))
        };
        Ok(self.found(self.retrying(Payload::State, get).await)?.flatten())
    }

    async fn retrying<T, F>(&self, payload: Payload, call: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let attempt = || async {
            call().await.map_err(|error| {
                let mut causes =
                    std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
                let ours = causes.find_map(|cause| cause.downcast_ref::<Failure>()).cloned();
                ours.unwrap_or_else(|| Failure::new(ErrorClass::BadReply, root_cause(&error)))
            })
        };
        self.connector.google.retrier().run(&self.bucket, payload, attempt).await
    }

    fn found<T>(&self, outcome: Result<T, Failure>) -> Result<Option<T>, BackendError> {
        match outcome {
            Err(failure) if failure.class == ErrorClass::NotFound => Ok(None),
            outcome => outcome.map(Some).map_err(|failure| self.connector.error(&failure)),
        }
    }
}

fn path(name: &str) -> Result<Path, BackendError> {
    Path::parse(name).map_err(|error| BackendError::new(error, "correct the key"))
}

fn object(meta: ObjectMeta) -> Object {
    // A listing and a GET differ in whether they quote the ETag.
    let etag = meta.e_tag.map(|etag| etag.trim_start_matches("W/").trim_matches('"').to_owned());
    let generation =
        etag.unwrap_or_else(|| format!("{} {}", meta.last_modified.timestamp(), meta.size));
    Object { name: meta.location.into(), generation, size: meta.size, needs_customer_key: false }
}

pub(super) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

#[derive(Clone, Debug)]
pub(super) struct Connector {
    pub google: Google,
    /// How this backend is let in.
    pub access: &'static str,
    /// Where a cloud's machine gets its own credentials. Anywhere else there is no answer, which is not worth retrying.
    pub instance_metadata: Url,
}

impl Connector {
    fn error(&self, failure: &Failure) -> BackendError {
        BackendError::of_request(failure, self.access)
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string())
            .map_err(|error| Failure::new(ErrorClass::Rejected, error))?;
        let for_credentials = url.origin() == self.instance_metadata.origin();
        let mut request = reqwest::Request::new(head.method.clone(), url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = body.as_bytes().cloned().map(Into::into);

        let limits = self.google.limits();
        if for_credentials {
            *request.timeout_mut() = Some(limits.stall / 5);
        }
        let reply = self.google.transport().exchange(request, limits.state_bytes).await;
        match reply.and_then(|reply| {
            if reply.status == StatusCode::OK { Ok(reply) } else { Err(refusal(&reply)) }
        }) {
            Ok(Reply { mut headers, body, .. }) => {
                if head.method != Method::HEAD {
                    // Unpacking a gzipped reply drops the length, which object_store insists on.
                    headers.insert(header::CONTENT_LENGTH, body.len().into());
                }
                let mut response = HttpResponse::new(body.into());
                *response.headers_mut() = headers;
                Ok(response)
            }
            Err(failure) if for_credentials => {
                let message = format!(
                    "no credentials are set, and this machine has none of its own: {failure}"
                );
                Err(Failure::new(ErrorClass::Unauthenticated, message))
            }
            Err(failure) => Err(failure),
        }
    }
}

/// Only the error's code is kept: the rest of the body repeats the signed request.
fn refusal(reply: &Reply) -> Failure {
    let mut failure = Failure::of_reply(reply.status, &reply.headers, b"", &[]);
    let body = crate::model::text::decode(&reply.body);
    let in_body =
        body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    let in_header = |name| reply.headers.get(name)?.to_str().ok();
    if let Some(code) = in_body.or_else(|| in_header("x-ms-error-code")) {
        failure.message = one_line(code);
    }
    match in_header("x-amz-bucket-region").filter(|_| matches!(reply.status.as_u16(), 301 | 400)) {
        Some(region) => failure.with_fix(format!("add ?region={} to the URL", one_line(region))),
        None => failure,
    }
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Connector {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.send(request).await.map_err(|failure| HttpError::new(HttpErrorKind::Unknown, failure))
    }
}
