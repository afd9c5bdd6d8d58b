//! Runs yup-oauth2's flows over our own transport.
//!
//! On its own, yup-oauth2 uses no proxy, loads CA roots at once, reads bodies without bound, ignores the HTTP status
//! and caches a reply that holds no token for ever. It takes a connector but not a client, so it is given in-memory
//! connections whose other end makes each request properly; and it gets a new, empty cache for every token.

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use axum::body::Body;
use http::{Uri, header};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo};
use jiff::Timestamp;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use url::Url;
use yup_oauth2::CustomHyperClientBuilder;
use yup_oauth2::authenticator::Authenticator;
use yup_oauth2::hyper::body::Incoming;
use yup_oauth2::hyper::server::conn::http1;
use yup_oauth2::hyper::service::service_fn;

use super::file::read_small;
use super::flows::{SCOPE, Token};
use crate::google::fetch::fetch;
use crate::http::{ErrorClass, HttpClient, RequestError, SMALL_REPLY_BYTES};
use crate::model::text;

/// Stands for the file of a [`Detour::SubjectFile`]; it never reaches the network.
pub(super) const SUBJECT_FILE_URL: &str = "http://subject-token.invalid/";

pub(super) enum Detour {
    /// For a user's login, yup-oauth2 has a fixed and outdated URL.
    TokenUrl(Url),
    /// yup-oauth2 sends a file untrimmed and ignores its `format`, but honours that of a URL.
    SubjectFile(PathBuf),
}

#[derive(Clone)]
pub(super) struct Relay(Arc<Shared>);

struct Shared {
    transport: HttpClient,
    detour: Option<Detour>,
    /// The true cause, where yup-oauth2 sees only a closed connection.
    failure: OnceLock<RequestError>,
}

impl Relay {
    pub fn new(transport: HttpClient, detour: Option<Detour>) -> Self {
        Self(Arc::new(Shared { transport, detour, failure: OnceLock::new() }))
    }

    pub async fn token<F>(
        self,
        build: impl FnOnce(CustomHyperClientBuilder<Self>) -> F,
    ) -> Result<Token, RequestError>
    where
        F: Future<Output = io::Result<Authenticator<Self>>>,
    {
        let client =
            Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(self.clone());
        let authenticator = build(client.into()).await.map_err(|_| {
            RequestError::new(
                ErrorClass::Unauthenticated,
                "its private_key is not an RSA key in PEM form",
            )
        })?;
        // yup-oauth2 logs keys and tokens at debug level, so nothing may listen while it runs.
        match authenticator.token(&[SCOPE]).with_subscriber(NoSubscriber::new()).await {
            Ok(issued) => {
                let seconds_left = issued
                    .expiration_time()
                    .map(|end| end.unix_timestamp() - Timestamp::now().as_second());
                Token::new(issued.token().unwrap_or_default(), seconds_left)
            }
            Err(error) => Err(self.0.failure.get().cloned().unwrap_or_else(|| match error {
                yup_oauth2::Error::CredentialSourceError(_) => {
                    RequestError::bad_reply("the credential_source does not have its stated format")
                }
                _ => RequestError::bad_reply("it holds no token"),
            })),
        }
    }

    async fn forward(
        &self,
        origin: &Uri,
        request: http::Request<Incoming>,
    ) -> Result<Vec<u8>, RequestError> {
        let (mut head, body) = request.into_parts();
        let url = Url::parse(&origin.to_string())
            .and_then(|origin| origin.join(&head.uri.to_string()))
            .map_err(RequestError::bad_reply)?;
        let url = match &self.0.detour {
            Some(Detour::TokenUrl(instead)) => instead.clone(),
            Some(Detour::SubjectFile(path)) if url.as_str() == SUBJECT_FILE_URL => {
                let unreadable = |error| {
                    RequestError::new(
                        ErrorClass::Unauthenticated,
                        format!("cannot read {}: {error}", path.display()),
                    )
                };
                return Ok(text::decode(&read_small(path).map_err(unreadable)?).trim().into());
            }
            _ => url,
        };
        head.headers.remove(header::HOST);
        if let Some(authorization) = head.headers.get_mut(header::AUTHORIZATION) {
            authorization.set_sensitive(true);
        }
        let mut request = reqwest::Request::new(head.method, url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = Some(
            axum::body::to_bytes(Body::new(body), SMALL_REPLY_BYTES)
                .await
                .map_err(RequestError::bad_reply)?
                .into(),
        );
        let reply = fetch(&self.0.transport, request, SMALL_REPLY_BYTES)
            .await
            .map_err(|error| error.cause)?;
        // yup-oauth2 panics on an expiry that its clock cannot hold.
        let seconds = serde_json::from_slice::<serde_json::Value>(&reply)
            .ok()
            .and_then(|json| json["expires_in"].as_i64());
        match seconds.map(i32::try_from) {
            Some(Err(_)) => Err(RequestError::bad_reply("its expires_in is out of range")),
            _ => Ok(reply.trim_ascii().to_vec()),
        }
    }
}

impl tower_service::Service<Uri> for Relay {
    type Response = TokioIo<Pipe>;
    type Error = io::Error;
    type Future = std::future::Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, origin: Uri) -> Self::Future {
        let (near, far) = tokio::io::duplex(16 << 10);
        let relay = self.clone();
        tokio::spawn(async move {
            let answer = service_fn(|request| async {
                relay
                    .forward(&origin, request)
                    .await
                    .map(|body| http::Response::new(Body::from(body)))
                    .map_err(|failure| {
                        relay.0.failure.get_or_init(|| failure);
                        io::Error::other("the request failed")
                    })
            });
            http1::Builder::new().serve_connection(TokioIo::new(far), answer).await
        });
        std::future::ready(Ok(TokioIo::new(Pipe(near))))
    }
}

pub(super) struct Pipe(DuplexStream);

impl Connection for Pipe {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Pipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
