//! Follows redirects without taking credentials along.

use http::{HeaderMap, Method, StatusCode, header};
use url::Url;

use super::client::HttpClient;
use super::error::{ErrorClass, RequestError};
use super::retry::Payload;
use super::transport::HttpReply;

const MAX_REDIRECTS: usize = 5;

/// A GET that follows redirects, but sends its headers to one server only.
pub(crate) struct GetRequest<'a> {
    pub url: &'a Url,
    pub headers: HeaderMap,
    /// The headers go to this scheme, host and port alone, wherever `url` or a redirect leads.
    pub trusted_server: &'a Url,
    pub payload: Payload,
}

impl GetRequest<'_> {
    /// Returns a 2xx or a 304. An error's body is dropped, since it may echo the credentials.
    pub(crate) async fn send(&self, http: &HttpClient) -> Result<HttpReply, RequestError> {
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
