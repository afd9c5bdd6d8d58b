//! What the backends that are web services have in common.

use http::{HeaderMap, Method, StatusCode, header};
use url::Url;

use super::error::BackendError;
use crate::google::{ErrorClass, Failure, Google, Payload, Reply, web_url};

const MAX_REDIRECTS: usize = 5;

/// A URL without its credentials and query.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// A service's address, for which a bare host means https.
pub(super) fn endpoint(setting: &str, text: &str) -> Result<Url, BackendError> {
    let url =
        if text.contains("://") { web_url(text) } else { web_url(&format!("https://{text}")) };
    url.filter(|url| url.username().is_empty() && url.password().is_none() && url.query().is_none())
        .ok_or_else(|| {
            BackendError::new(
                format!("{setting} is not a plain URL"),
                "write it like https://HOST:PORT",
            )
        })
}

/// A setting that goes into a header.
pub(super) fn printable<'a>(variable: &str, value: &'a str) -> Result<&'a str, BackendError> {
    if value.contains(char::is_control) {
        return Err(BackendError::new(
            format!("{variable} holds a line break or a control character"),
            "set it again",
        ));
    }
    Ok(value)
}

/// A GET whose headers are meant for one origin.
pub(super) struct Get<'a> {
    pub url: &'a Url,
    /// They go to `owner`'s scheme, host and port alone, wherever `url` or a redirect leads.
    pub headers: HeaderMap,
    pub owner: &'a Url,
    pub payload: Payload,
}

impl Get<'_> {
    /// Gives a 2xx or a 304. An error's body is dropped, since these servers are free to echo credentials in it.
    pub async fn send(&self, google: &Google) -> Result<Reply, Failure> {
        let limits = google.limits();
        let max_bytes =
            if self.payload == Payload::State { limits.state_bytes } else { limits.reply_bytes };
        let attempt = || async {
            let mut url = self.url.clone();
            for _ in 0..=MAX_REDIRECTS {
                // Credentials travel in the headers or not at all.
                let _ = (url.set_username(""), url.set_password(None));
                let mut request = reqwest::Request::new(Method::GET, url.clone());
                if url.origin() == self.owner.origin() {
                    request.headers_mut().clone_from(&self.headers);
                }
                let reply = google.transport().exchange(request, max_bytes).await?;
                if reply.status.is_success() || reply.status == StatusCode::NOT_MODIFIED {
                    return Ok(reply);
                }
                let target = reply
                    .headers
                    .get(header::LOCATION)
                    .and_then(|target| url.join(target.to_str().ok()?).ok());
                // A state is never fetched in the clear after it was asked for over TLS.
                let is_safe = |target: &Url| ["https", url.scheme()].contains(&target.scheme());
                url = target
                    .filter(|target| reply.status.is_redirection() && is_safe(target))
                    .ok_or_else(|| Failure::of_reply(reply.status, &reply.headers, b"", &[]))?;
            }
            Err(Failure::new(ErrorClass::BadReply, format!("more than {MAX_REDIRECTS} redirects")))
        };
        google.retrier().run(self.url.host_str().unwrap_or_default(), self.payload, attempt).await
    }
}
