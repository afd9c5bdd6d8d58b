//! Sends one request and reads its reply, up to a limit on size.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::{Client, ClientBuilder, Request, Response};
use tokio::sync::OnceCell;
use url::Url;

use super::error::{ErrorClass, RequestError, root_cause};
use super::limits::SMALL_REPLY_BYTES;
use super::proxy::Proxies;
use super::tls;

/// Some services compress a reply only for a client that says "gzip" here too.
const USER_AGENT: &str = concat!("gke-drift/", env!("CARGO_PKG_VERSION"), " (gzip)");

pub(crate) struct HttpReply {
    /// The URL that answered, at which relative links in the reply start.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Makes a header value that is marked as a secret, so `Debug` output leaves it out.
pub(crate) fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_str(value).ok()?;
    header.set_sensitive(true);
    Some(header)
}

pub(super) struct Transport {
    proxies: Proxies,
    stall: Duration,
    without_roots: OnceCell<Client>,
    with_roots: OnceCell<Client>,
}

impl Transport {
    pub(super) fn new(proxies: Proxies, stall: Duration) -> Self {
        Self { proxies, stall, without_roots: OnceCell::new(), with_roots: OnceCell::new() }
    }

    pub(super) fn proxies(&self) -> &Proxies {
        &self.proxies
    }

    pub(super) async fn send(
        &self,
        request: Request,
        max_bytes: usize,
    ) -> Result<HttpReply, RequestError> {
        let url = request.url().clone();
        let client = self.client_for(&url).await?;
        let mut response =
            client.execute(request).await.map_err(|error| self.describe(&url, error))?;
        let status = response.status();
        let headers = std::mem::take(response.headers_mut());
        let body = match status {
            StatusCode::OK => self.read_body(response, max_bytes).await?,
            _ => read_error_body(response).await,
        };
        Ok(HttpReply { url, status, headers, body })
    }

    async fn read_body(
        &self,
        mut response: Response,
        max_bytes: usize,
    ) -> Result<Vec<u8>, RequestError> {
        let announced = response.content_length().unwrap_or(0);
        let announced = usize::try_from(announced).unwrap_or(usize::MAX);
        if announced > max_bytes {
            return Err(RequestError::too_large(max_bytes));
        }
        let no_memory =
            |_| RequestError::new(ErrorClass::TooLarge, "the reply does not fit in memory");
        let mut body = Vec::new();
        body.try_reserve_exact(announced).map_err(no_memory)?;
        while let Some(chunk) =
            response.chunk().await.map_err(|error| self.describe(response.url(), error))?
        {
            if body.len() + chunk.len() > max_bytes {
                return Err(RequestError::too_large(max_bytes));
            }
            body.try_reserve(chunk.len()).map_err(no_memory)?;
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// Loading the system's CA roots costs more than a small scan, so it waits for the first URL
    /// that needs them.
    async fn client_for(&self, url: &Url) -> Result<&Client, RequestError> {
        if self.proxies.needs_tls(url) {
            self.with_roots.get_or_try_init(|| build(self.builder())).await
        } else {
            self.without_roots.get_or_try_init(|| build(self.builder().tls_certs_only([]))).await
        }
    }

    fn builder(&self) -> ClientBuilder {
        Client::builder()
            .user_agent(USER_AGENT)
            // A redirect would carry custom headers, such as an encryption key, to another host.
            .redirect(reqwest::redirect::Policy::none())
            .proxy(self.proxies.for_reqwest())
            .connect_timeout(self.stall)
            .read_timeout(self.stall)
            // Every call to an API shares one HTTP/2 connection, so a dead one must be noticed
            // before the retry.
            .http2_keep_alive_interval(self.stall / 3)
            .http2_keep_alive_timeout(self.stall / 3)
    }

    fn describe(&self, url: &Url, error: reqwest::Error) -> RequestError {
        let host = url.host_str().unwrap_or_default();
        let error = error.without_url();
        let message = if error.is_timeout() {
            format!("{host} was silent for {:?}", self.stall)
        } else if error.is_connect() {
            return tls::connection_error(url, &error);
        } else {
            format!("the reply from {host} broke off: {}", root_cause(&error))
        };
        RequestError::new(ErrorClass::Unavailable, message)
    }
}

async fn build(builder: ClientBuilder) -> Result<Client, RequestError> {
    tls::set_up(|| builder.build()).await
}

/// Reads what there is of an error's body. Its status counts even if the body is broken or endless.
async fn read_error_body(mut response: Response) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < SMALL_REPLY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}
