//! One HTTP exchange: proxies, TLS set up on first use, no redirects, and a bounded body.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::{Client, NoProxy, Proxy, Request};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::failure::{ErrorClass, Failure, root_cause};
use super::settings::{first_set, noting, web_url};
use crate::config::Environment;

/// Google compresses only for a client that says "gzip" here too.
const USER_AGENT: &str = concat!("gke-drift/", env!("CARGO_PKG_VERSION"), " (gzip)");
/// The most that is read of an error, or of another reply that has no reason to be long.
pub(crate) const SMALL_REPLY: usize = 1 << 20;

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub(crate) struct Transport {
    proxies: Proxies,
    stall: Duration,
    plain: OnceCell<Client>,
    secure: OnceCell<Client>,
}

impl Transport {
    pub(super) fn new(proxies: Proxies, stall: Duration) -> Self {
        Self { proxies, stall, plain: OnceCell::new(), secure: OnceCell::new() }
    }

    /// Gives the body of a 200; any other status is a failure.
    pub async fn fetch(&self, request: Request, max_bytes: usize) -> Result<Vec<u8>, Failure> {
        let secrets = secrets_in(&request);
        let reply = self.exchange(request, max_bytes).await?;
        match reply.status {
            StatusCode::OK => Ok(reply.body),
            status => Err(Failure::of_reply(status, &reply.headers, &reply.body, &secrets)),
        }
    }

    /// Gives the reply, whatever its status.
    pub async fn exchange(&self, request: Request, max_bytes: usize) -> Result<Reply, Failure> {
        let url = request.url().clone();
        let broken = |error: reqwest::Error| self.describe(&url, error);
        let mut response = self.client_for(&url).await?.execute(request).await.map_err(broken)?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let mut body = Vec::new();
        if status != StatusCode::OK {
            // The status is the news: keep it even if the body is broken or endless.
            while body.len() < SMALL_REPLY
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
            return Ok(Reply { status, headers, body });
        }
        let announced = response
            .content_length()
            .map_or(0, |length| usize::try_from(length).unwrap_or(usize::MAX));
        if announced > max_bytes {
            return Err(too_large(max_bytes));
        }
        let no_memory = |_| Failure::new(ErrorClass::TooLarge, "the reply does not fit in memory");
        body.try_reserve_exact(announced).map_err(no_memory)?;
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > max_bytes {
                return Err(too_large(max_bytes));
            }
            body.try_reserve(chunk.len()).map_err(no_memory)?;
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status, headers, body })
    }

    /// Loading the system's CA roots costs more than a small scan, so it waits for the first URL that needs them.
    async fn client_for(&self, url: &Url) -> Result<&Client, Failure> {
        let unusable = |cause: String| {
            Failure::new(ErrorClass::Rejected, format!("cannot set up TLS: {cause}"))
                .with_fix("install the system's CA certificates, or name a bundle in SSL_CERT_FILE")
        };
        let build =
            |builder: reqwest::ClientBuilder| builder.build().map_err(|error| root_cause(&error));
        if [Some(url), self.proxies.choose(url)]
            .into_iter()
            .flatten()
            .all(|url| url.scheme() == "http")
        {
            let without_roots = || async { build(self.builder().tls_certs_only([])) };
            return self.plain.get_or_try_init(without_roots).await.map_err(unusable);
        }
        let with_roots = || async {
            let builder = self.builder();
            tokio::task::spawn_blocking(move || build(builder))
                .await
                .map_err(|error| error.to_string())?
        };
        self.secure.get_or_try_init(with_roots).await.map_err(unusable)
    }

    fn builder(&self) -> reqwest::ClientBuilder {
        let proxies = self.proxies.clone();
        let exceptions = proxies.exceptions.as_deref().and_then(NoProxy::from_string);
        Client::builder()
            .user_agent(USER_AGENT)
            // A redirect would carry custom headers, such as an encryption key, to another host.
            .redirect(reqwest::redirect::Policy::none())
            .proxy(Proxy::custom(move |url| proxies.choose(url).cloned()).no_proxy(exceptions))
            .connect_timeout(self.stall)
            .read_timeout(self.stall)
            // Every call to an API shares one HTTP/2 connection, so a dead one must be noticed before the retry.
            .http2_keep_alive_interval(self.stall / 3)
            .http2_keep_alive_timeout(self.stall / 3)
    }

    fn describe(&self, url: &Url, error: reqwest::Error) -> Failure {
        let host = url.host_str().unwrap_or_default();
        let (timed_out, connecting) = (error.is_timeout(), error.is_connect());
        let cause = root_cause(&error.without_url());
        if cause.contains("invalid peer certificate") {
            return Failure::new(ErrorClass::Rejected, format!("cannot trust {host}: {cause}"))
                .with_fix("add the issuing CA to the system's certificates, or name a bundle in SSL_CERT_FILE");
        }
        let message = match (timed_out, connecting) {
            (true, _) => format!("{host} was silent for {:?}", self.stall),
            (_, true) => format!("cannot connect to {host}: {cause}"),
            _ => format!("the reply from {host} broke off: {cause}"),
        };
        Failure::new(ErrorClass::Unavailable, message)
    }
}

pub(crate) fn too_large(max_bytes: usize) -> Failure {
    let limit = if max_bytes >= 1 << 20 {
        format!("{} MiB", max_bytes >> 20)
    } else {
        format!("{max_bytes} bytes")
    };
    Failure::new(ErrorClass::TooLarge, format!("larger than the limit of {limit}"))
}

/// A header value that is left out of `Debug` output and struck from error replies.
pub(crate) fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_str(value).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// The credentials that a request carries, in its headers or as the form of a token request.
fn secrets_in(request: &Request) -> Vec<String> {
    let headers = request.headers().values().filter(|value| value.is_sensitive());
    let in_headers =
        headers.filter_map(|value| Some(value.to_str().ok()?.rsplit(' ').next()?.to_owned()));
    let form = url::form_urlencoded::parse(
        request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default(),
    );
    let in_form = form.filter(|(name, _)| {
        ["assertion", "client_secret", "refresh_token", "subject_token"].contains(&&**name)
    });
    in_headers.chain(in_form.map(|(_, value)| value.into_owned())).collect()
}

/// The proxy variables, read as Go programs such as Terraform read them.
#[derive(Clone)]
pub(super) struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    exceptions: Option<String>,
    metadata_server: Option<Url>,
}

impl Proxies {
    pub fn new(
        environment: &Environment,
        metadata_server: Option<Url>,
        problems: &mut Vec<String>,
    ) -> Self {
        let mut proxy = |names| {
            let (name, value) = first_set(environment, names)?;
            let url = if value.contains("://") {
                web_url(value)
            } else {
                web_url(&format!("http://{value}"))
            };
            noting(
                problems,
                url.ok_or_else(|| {
                    format!("{name} is not an HTTP proxy's URL; write it like http://proxy:3128")
                }),
            )
        };
        Self {
            http: proxy(&["HTTP_PROXY", "http_proxy"]),
            https: proxy(&["HTTPS_PROXY", "https_proxy"]),
            exceptions: first_set(environment, &["NO_PROXY", "no_proxy"])
                .map(|(_, list)| list.to_owned()),
            metadata_server,
        }
    }

    /// The proxy for a URL, unless `NO_PROXY` excepts it.
    fn choose(&self, url: &Url) -> Option<&Url> {
        let local = match url.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback() || address.is_link_local(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        let direct = local
            || self.metadata_server.as_ref().is_some_and(|server| server.origin() == url.origin());
        if url.scheme() == "https" { &self.https } else { &self.http }.as_ref().filter(|_| !direct)
    }
}
