//! The module registry protocol, and the download of archives.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, header};
use percent_encoding::percent_decode_str;
use regex::Regex;
use semver::Version;
use serde::Deserialize;
use url::Url;

use super::archive::Format;
use super::source::RegistryModule;
use super::version::parse_version;
use crate::config::Environment;
use crate::hosts::{Hosts, Service};
use crate::http::{
    ErrorClass, GetRequest, HttpClient, HttpReply, Limits, Payload, Proxies, RequestError,
    SettingsError, join_segments, secret_header,
};
use crate::repository::fetch_error::FetchError;
use crate::repository::outages::Outages;

const LOCATION_HEADER: &str = "x-terraform-get";

static LOCATION_IN_PAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"<meta\s+name=["']terraform-get["']\s+content=["']([^"']+)"#)
        .expect("the pattern is a constant")
});

/// A scan can do without a module, so it waits far less for a registry than it does for Google.
fn limits() -> Limits {
    Limits {
        call: Duration::from_secs(5),
        throttled_call: Duration::from_secs(10),
        download: Duration::from_secs(120),
        retries: 1,
        reply_bytes: 16 << 20,
        state_bytes: 64 << 20,
        ..Limits::default()
    }
}

pub(super) struct RegistryClient {
    http: HttpClient,
    hosts: Hosts,
    outages: Outages,
}

/// What a package's web address answers with.
pub(super) enum Download {
    Archive(Format, Vec<u8>),
    /// The source that the package is really at.
    Elsewhere(String),
}

#[derive(Deserialize)]
struct VersionList {
    modules: Vec<ListedModule>,
}

#[derive(Deserialize)]
struct ListedModule {
    versions: Vec<ListedVersion>,
}

#[derive(Deserialize)]
struct ListedVersion {
    version: String,
}

#[derive(Deserialize)]
struct LocationReply {
    location: String,
}

impl RegistryClient {
    pub(super) fn new(environment: &Environment) -> Self {
        // Google's client has refused any bad proxy setting before a scan starts.
        let proxies = Proxies::from_environment(environment, &mut SettingsError::default());
        let http = HttpClient::new(proxies, limits());
        let hosts = Hosts::new(http.clone(), environment.clone());
        Self { http, hosts, outages: Outages::default() }
    }

    pub(super) async fn service(&self, module: &RegistryModule) -> Result<Service, FetchError> {
        let host = &module.host;
        let access_fix = token_fix(&self.hosts.host(host, None).await);
        let found = self.hosts.service(host, "modules.v1", None);
        self.ask(host, &access_fix, found).await?.ok_or_else(|| {
            let cause = format!("{} offers no module registry", host.authority());
            FetchError::new(cause, "check the host in the source")
        })
    }

    /// As in Terraform, a version that cannot be read is passed over.
    pub(super) async fn versions(
        &self,
        registry: &Service,
        module: &RegistryModule,
    ) -> Result<Arc<[Version]>, FetchError> {
        let reply = self.call(registry, module, &["versions"]).await?;
        let list: VersionList = serde_json::from_slice(&reply.body).map_err(|_| bad_reply())?;
        let listed = &list.modules.first().ok_or_else(bad_reply)?.versions;
        Ok(listed.iter().filter_map(|listed| parse_version(&listed.version)).collect())
    }

    /// Returns the source that a version is at.
    pub(super) async fn location(
        &self,
        registry: &Service,
        module: &RegistryModule,
        version: &Version,
    ) -> Result<String, FetchError> {
        let reply = self.call(registry, module, &[&version.to_string(), "download"]).await?;
        let in_body = serde_json::from_slice(&reply.body).map(|it: LocationReply| it.location);
        let location = in_body.ok().or_else(|| in_header(&reply)).ok_or_else(bad_reply)?;
        Ok(absolute(&reply.url, location))
    }

    /// The token of `registry`, which gave the address, goes along only if the address is its own.
    pub(super) async fn download(
        &self,
        url: &Url,
        registry: Option<&Service>,
    ) -> Result<Download, FetchError> {
        let url = &as_requested(url);
        let request = async {
            match (registry, basic_login(url)) {
                (Some(registry), None) => registry.get(url, Payload::State).await,
                (_, login) => {
                    let headers = HeaderMap::from_iter(login.map(|it| (header::AUTHORIZATION, it)));
                    let payload = Payload::State;
                    GetRequest { url, headers, trusted_server: url, payload }.send(&self.http).await
                }
            }
        };
        let reply = self.ask(url, "check the login or signature in its address", request).await?;
        if let Some(format) = Format::of(&reply.body) {
            return Ok(Download::Archive(format, reply.body));
        }
        let location = in_header(&reply).or_else(|| in_page(&reply)).ok_or_else(|| {
            let cause = "the download is not a zip, tar or tar.gz archive";
            FetchError::new(cause, "check the source; one in Git starts with git::")
        })?;
        Ok(Download::Elsewhere(absolute(&reply.url, location)))
    }

    async fn call(
        &self,
        registry: &Service,
        module: &RegistryModule,
        action: &[&str],
    ) -> Result<HttpReply, FetchError> {
        let path: Vec<_> = module.path.split('/').chain(action.iter().copied()).collect();
        let url = join_segments(&registry.url, &path);
        self.ask(&url, &token_fix(registry), registry.get(&url, Payload::Reply)).await
    }

    /// Makes a request, unless the server has just failed to answer another.
    async fn ask<T>(
        &self,
        url: &Url,
        access_fix: &str,
        request: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, FetchError> {
        let server = url.origin().ascii_serialization();
        self.outages.check(&server)?;
        request.await.map_err(|error| {
            let explained = explain(&error, access_fix);
            if error.class == ErrorClass::Unavailable && error.status.is_none() {
                self.outages.note(&server, explained)
            } else {
                explained
            }
        })
    }
}

fn token_fix(registry: &Service) -> String {
    format!("{} to a token that may read the module", registry.token_fix)
}

fn explain(error: &RequestError, access_fix: &str) -> FetchError {
    if error.class == ErrorClass::TooLarge {
        return FetchError::past_limit(error);
    }
    let fix = error.fix.clone().unwrap_or_else(|| match error.class {
        ErrorClass::Unauthenticated | ErrorClass::Denied => access_fix.into(),
        ErrorClass::NotFound => format!("check the source, or {access_fix}"),
        _ => "check the source, the network and HTTPS_PROXY".into(),
    });
    FetchError::new(error, fix)
}

fn bad_reply() -> FetchError {
    FetchError::new(
        "the reply is not a module registry's",
        "check the host, and that no proxy or login page answers in its place",
    )
}

/// Terraform keeps its own parameters from the server, and marks a request for a page. A signed
/// address is left exactly as it is.
fn as_requested(url: &Url) -> Url {
    let is_own = |pair: &&str| pair.starts_with("archive=") || pair.starts_with("checksum=");
    let pairs = url.query().unwrap_or_default().split_terminator('&');
    let extensions = [".zip", ".tar", ".tar.gz", ".tgz"];
    let is_archive = pairs.clone().any(|pair| pair.starts_with("archive="))
        || extensions.iter().any(|extension| url.path().ends_with(extension));
    let mark = (!is_archive).then_some("terraform-get=1");
    let query = pairs.filter(|pair| !is_own(pair)).chain(mark).collect::<Vec<_>>().join("&");
    let mut requested = url.clone();
    requested.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    requested
}

fn basic_login(url: &Url) -> Option<http::HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login: Vec<u8> = percent_decode_str(&login).collect();
    secret_header(&format!("Basic {}", BASE64_STANDARD.encode(login)))
}

fn in_header(reply: &HttpReply) -> Option<String> {
    Some(reply.headers.get(LOCATION_HEADER)?.to_str().ok()?.to_owned())
}

fn in_page(reply: &HttpReply) -> Option<String> {
    let page = String::from_utf8_lossy(&reply.body);
    Some(LOCATION_IN_PAGE.captures(&page)?[1].replace("&amp;", "&"))
}

/// Only a location that starts like a path is relative, since `github.com/a/b` is a source too.
fn absolute(base: &Url, location: String) -> String {
    let is_relative = ["/", "./", "../"].iter().any(|start| location.starts_with(start));
    base.join(&location).ok().filter(|_| is_relative).map_or(location, String::from)
}
