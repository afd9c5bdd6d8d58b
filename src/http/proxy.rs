//! Chooses the proxy for a URL, as Go programs such as Terraform do.

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{NoProxy, Proxy};
use url::{Host, Origin, Url};

use super::settings::{SettingsError, first_set};
use super::urls::parse_web_url_or_host;
use crate::config::Environment;

/// What `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` say.
#[derive(Clone)]
pub(crate) struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    no_proxy: String,
    direct: Vec<Origin>,
}

impl Proxies {
    pub(crate) fn from_environment(environment: &Environment, errors: &mut SettingsError) -> Self {
        let mut proxy_in = |names| {
            let (name, value) = first_set(environment, names)?;
            errors.check(parse_web_url_or_host(value, "http").ok_or_else(|| {
                format!("{name} is not an HTTP proxy's URL; write it like http://proxy:3128")
            }))
        };
        let no_proxy = first_set(environment, &["NO_PROXY", "no_proxy"]);
        Self {
            http: proxy_in(&["HTTP_PROXY", "http_proxy"]),
            https: proxy_in(&["HTTPS_PROXY", "https_proxy"]),
            no_proxy: no_proxy.map_or("", |(_, hosts)| hosts).to_owned(),
            direct: Vec::new(),
        }
    }

    /// Makes requests to this server skip the proxy, whatever the variables say.
    pub(crate) fn bypass_for(&mut self, server: &Url) {
        self.direct.push(server.origin());
    }

    /// Whether reaching `url` may take TLS, to the server or to its proxy.
    pub(super) fn needs_tls(&self, url: &Url) -> bool {
        let is_https = |url: &Url| url.scheme() == "https";
        is_https(url) || self.candidate(url).is_some_and(is_https)
    }

    pub(super) fn for_reqwest(&self) -> Proxy {
        let proxies = self.clone();
        Proxy::custom(move |url| proxies.candidate(url).cloned())
            .no_proxy(NoProxy::from_string(&self.no_proxy))
    }

    /// Returns the proxy for `url`. reqwest applies `NO_PROXY` with this same matcher.
    pub(super) fn for_hyper(&self, url: &Url) -> Option<Intercept> {
        let proxy = self.candidate(url)?;
        let matcher = Matcher::builder().all(proxy.as_str()).no(&self.no_proxy).build_lossy();
        matcher.intercept(&url.as_str().parse().ok()?)
    }

    /// Returns the proxy that `url` goes through unless `NO_PROXY` lists its host.
    fn candidate(&self, url: &Url) -> Option<&Url> {
        let is_local = match url.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback() || address.is_link_local(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        if is_local || self.direct.contains(&url.origin()) {
            return None;
        }
        if url.scheme() == "https" { self.https.as_ref() } else { self.http.as_ref() }
    }
}
