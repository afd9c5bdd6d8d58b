//! The address of a state in the http backend, and which credentials may be sent there.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use percent_encoding::percent_decode_str;
use url::Url;

use super::error::BackendError;
use super::locate::Locator;
use super::web;
use crate::config::Environment;
use crate::http::{first_set, parse_web_url, secret_header};

const USERNAME: &str = "TF_HTTP_USERNAME";
const PASSWORD: &str = "TF_HTTP_PASSWORD";

/// A state's URL, and what to send with it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct HttpAddress {
    pub url: Url,
    headers: Vec<(HeaderName, HeaderValue)>,
    /// Whether the user chose the host. One that only a repository's code names gets no password
    /// from the environment, unless `TF_HTTP_ADDRESS` names it too.
    pub is_trusted: bool,
}

impl From<Url> for HttpAddress {
    fn from(url: Url) -> Self {
        Self { url, headers: Vec::new(), is_trusted: true }
    }
}

impl HttpAddress {
    pub(super) fn of_backend(backend: &Locator<'_>) -> Result<Self, BackendError> {
        if backend.named_workspace().is_some() {
            let cause = "a workspace is selected, but the http backend has none";
            return Err(BackendError::new(cause, "select the default workspace"));
        }
        let is_trusted = backend.root.repository.is_none();
        // The variable names one state, so it cannot be the address of a repository's every root.
        let in_variable = backend.environment.get("TF_HTTP_ADDRESS").filter(|_| is_trusted);
        let address = backend.optional("address")?.or(in_variable);
        let address = address.ok_or_else(|| backend.lacks("address"))?;
        let url = parse_web_url(address).ok_or_else(|| {
            let cause = "the http backend's address is not a web URL";
            BackendError::new(cause, "write it like https://HOST/PATH")
        })?;
        let mut address = Self { url, headers: written_headers(backend)?, is_trusted };
        let variable = |name| address.variable(name, backend.environment);
        let settings = backend.settings();
        let password = settings.known("password");
        if let Some(user) = settings.known("username").or(password.and(variable(USERNAME))) {
            let password = password.or(variable(PASSWORD)).unwrap_or_default();
            let authorization = basic_authorization(format!("{user}:{password}").as_bytes());
            address.headers.extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        }
        Ok(address)
    }

    /// Returns every header, with the URL's own credentials or else those in Terraform's variables.
    pub(super) fn headers(&self, environment: &Environment) -> HeaderMap {
        let mut headers = HeaderMap::from_iter(self.headers.iter().cloned());
        if !headers.contains_key(header::AUTHORIZATION) {
            let credentials = self.credentials_in_url().or_else(|| {
                let user = self.variable(USERNAME, environment)?.trim();
                let password = self.variable(PASSWORD, environment).unwrap_or_default();
                Some(format!("{user}:{password}").into_bytes())
            });
            let authorization = credentials.and_then(|it| basic_authorization(&it));
            headers.extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        }
        headers
    }

    fn credentials_in_url(&self) -> Option<Vec<u8>> {
        let encoded = format!("{}:{}", self.url.username(), self.url.password().unwrap_or(""));
        web::has_credentials(&self.url).then(|| percent_decode_str(&encoded).collect())
    }

    /// Returns the user or the password in the environment, if it is meant for this host.
    fn variable<'a>(&self, name: &str, environment: &'a Environment) -> Option<&'a str> {
        let is_for_this_host = match first_set(environment, &["TF_HTTP_ADDRESS"]) {
            Some((_, address)) => parse_web_url(address)?.origin() == self.url.origin(),
            None => self.is_trusted,
        };
        let value = environment.get(name)?.trim_end_matches(['\r', '\n']);
        (is_for_this_host && !value.is_empty()).then_some(value)
    }
}

/// OpenTofu's `headers`. Any of them may hold a token.
fn written_headers(backend: &Locator<'_>) -> Result<Vec<(HeaderName, HeaderValue)>, BackendError> {
    let written = backend.settings().map("headers").map_err(|it| backend.unknown(&it))?;
    let parse = |(name, value): (&str, &str)| Some((name.parse().ok()?, secret_header(value)?));
    written.into_iter().map(parse).collect::<Option<_>>().ok_or_else(|| {
        let cause = "one of the http backend's `headers` is malformed";
        BackendError::new(cause, "use only printable ASCII in its name and value")
    })
}

fn basic_authorization(credentials: &[u8]) -> Option<HeaderValue> {
    secret_header(&format!("Basic {}", BASE64_STANDARD.encode(credentials)))
}

/// Refuses sources on several hosts, unless `TF_HTTP_ADDRESS` says which one the password is for.
///
/// Terraform has one address to a root, so its variables for the user and password name no host.
pub(super) fn check_password_has_one_host<'a>(
    urls: impl Iterator<Item = &'a Url>,
    environment: &Environment,
) -> Result<(), BackendError> {
    let is_set = |name| first_set(environment, &[name]).is_some();
    let hosts: BTreeSet<_> = urls
        .filter(|url| !web::has_credentials(url))
        .map(|url| url.origin().ascii_serialization())
        .collect();
    if hosts.len() > 1 && is_set(USERNAME) && !is_set("TF_HTTP_ADDRESS") {
        let hosts = Vec::from_iter(hosts).join(" or for ");
        return Err(BackendError::new(
            format!("TF_HTTP_PASSWORD could be meant for {hosts}"),
            "set TF_HTTP_ADDRESS to an address on the host that it is for",
        ));
    }
    Ok(())
}
