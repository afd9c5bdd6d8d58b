//! What the backends that are web services have in common.

use http::{HeaderMap, Method, StatusCode, header};
use url::Url;

use super::error::BackendError;
use crate::http::{
    ErrorClass, HttpClient, HttpReply, Payload, RequestError, parse_web_url_or_host,
};

const MAX_REDIRECTS: usize = 5;

/// Writes a URL without its user, password and query.
pub(super) fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub(super) fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Parses the address of a service, for which a bare host means https.
pub(super) fn parse_endpoint(setting: &str, text: &str) -> Result<Url, BackendError> {
    match parse_web_url_or_host(text, "https") {
        Some(url) if !has_credentials(&url) && url.query().is_none() => Ok(url),
        _ => Err(BackendError::new(
            format!("{setting} is not a plain URL"),
            "write it like https://HOST:PORT",
        )),
    }
}

/// A GET that follows redirects, but sends its headers to one server only.
pub(super) struct GetRequest<'a> {
    pub url: &'a Url,
    pub headers: HeaderMap,
    /// The headers go to this scheme, host and port alone, wherever `url` or a redirect leads.
    pub trusted_server: &'a Url,
    pub payload: Payload,
}

impl GetRequest<'_> {
    /// Returns a 2xx or a 304. An error's body is dropped, since it may echo the credentials.
    pub(super) async fn send(&self, http: &HttpClient) -> Result<HttpReply, RequestError> {
        let host = self.url.host_str().unwrap_or_default();
        http.retry(host, self.payload, || self.follow_redirects(http)).await
    }

    async fn follow_redirects(&self, http: &HttpClient) -> Result<HttpReply, RequestError> {
        let max_bytes = match self.payload {
            Payload::State => http.limits().state_bytes,
            Payload::Reply => http.limits().reply_bytes,
        };
        let mut url = self.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            // Credentials travel in the headers or not at all. Neither setter fails on a web URL.
            _ = url.set_username("");
            _ = url.set_password(None);
            let mut request = reqwest::Request::new(Method::GET, url.clone());
            if url.origin() == self.trusted_server.origin() {
                request.headers_mut().clone_from(&self.headers);
            }
            let reply = http.send(request, max_bytes).await?;
            if reply.status.is_success() || reply.status == StatusCode::NOT_MODIFIED {
                return Ok(reply);
            }
            url = redirect_target(&url, &reply)
                .ok_or_else(|| RequestError::of_status(reply.status, &reply.headers))?;
        }
        Err(RequestError::new(ErrorClass::BadReply, format!("more than {MAX_REDIRECTS} redirects")))
    }
}

/// Returns where a reply redirects to, unless that would go from TLS to plain text.
fn redirect_target(from: &Url, reply: &HttpReply) -> Option<Url> {
    if !reply.status.is_redirection() {
        return None;
    }
    let location = reply.headers.get(header::LOCATION)?.to_str().ok()?;
    let target = from.join(location).ok()?;
    let is_safe = target.scheme() == "https" || target.scheme() == from.scheme();
    is_safe.then_some(target)
}
