//! The hosts that serve Terraform's own protocols, such as registries and HCP Terraform: where
//! their APIs are, and which token each takes.
//!
//! The CLI configuration is read at each use, so a rotated token needs no restart.

mod cli_config;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, header};
use serde_json::Value;
use url::Url;

use self::cli_config::CliConfig;
use crate::config::Environment;
use crate::http::{
    ErrorClass, GetRequest, HttpClient, HttpReply, Memo, Payload, RequestError, join_segments,
    secret_header,
};

const DISCOVERY_LIFETIME: Duration = Duration::from_secs(600);
/// A new token may cure a refusal, so it is kept for less time.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(20);
/// This is long enough for the callers that waited for a failed discovery to share its failure.
const OUTAGE_LIFETIME: Duration = Duration::from_secs(1);

pub(crate) struct Hosts {
    http: HttpClient,
    environment: Arc<Environment>,
    discovered: Memo<Url, Result<Arc<ServiceList>, RequestError>>,
}

/// A discovery document, and the URL at which its relative addresses start.
struct ServiceList {
    services: Value,
    base: Url,
}

impl ServiceList {
    fn url_of(&self, id: &str) -> Option<Url> {
        let url = self.base.join(self.services[id].as_str()?).ok()?;
        matches!(url.scheme(), "http" | "https").then_some(url)
    }
}

/// One API of a host, with the token that goes there and nowhere else.
#[derive(Clone)]
pub(crate) struct Service {
    pub url: Url,
    http: HttpClient,
    authorization: Option<HeaderValue>,
    /// Says how to give this service a token, as the start of a sentence.
    pub token_fix: String,
}

impl Hosts {
    pub(crate) fn new(http: HttpClient, environment: Environment) -> Self {
        let discovered = Memo::new(|found: &Result<_, RequestError>| match found {
            Ok(_) => DISCOVERY_LIFETIME,
            Err(error) if error.class.is_transient() => OUTAGE_LIFETIME,
            Err(_) => REFUSAL_LIFETIME,
        });
        Self { http, environment: Arc::new(environment), discovered }
    }

    /// Finds a service such as `modules.v1`, or returns `None` if the host does not offer it.
    ///
    /// A `token` given here is the host's, and wins over the variables and the files.
    pub(crate) async fn service(
        &self,
        host: &Url,
        id: &str,
        token: Option<&str>,
    ) -> Result<Option<Service>, RequestError> {
        let config = self.config().await;
        let own = self.authorized(&config, host, token);
        // The user wrote a `host` block, so the host's token goes wherever that says.
        if let Some(services) = config.services(host) {
            let list = ServiceList { services: services.clone(), base: discovery_url(host) };
            return Ok(list.url_of(id).map(|url| Service { url, ..own }));
        }
        let list = self.discovered.get(host.clone(), discover(&own)).await?;
        Ok(list.url_of(id).filter(|url| own.may_lead_to(url)).map(|url| {
            if url.origin() == host.origin() {
                Service { url, ..own }
            } else {
                self.authorized(&config, &url, None)
            }
        }))
    }

    /// The host itself as a service, with no discovery.
    pub(crate) async fn host(&self, host: &Url, token: Option<&str>) -> Service {
        self.authorized(&self.config().await, host, token)
    }

    async fn config(&self) -> CliConfig {
        let environment = Arc::clone(&self.environment);
        let loading = tokio::task::spawn_blocking(move || CliConfig::load(&environment));
        loading.await.unwrap_or_default()
    }

    fn authorized(&self, config: &CliConfig, url: &Url, token: Option<&str>) -> Service {
        let token = token.or_else(|| self.token_in_variable(url)).or_else(|| config.token(url));
        let host = url.host_str().unwrap_or_default();
        let variable = format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"));
        Service {
            url: url.clone(),
            http: self.http.clone(),
            authorization: token.and_then(|it| secret_header(&format!("Bearer {}", it.trim()))),
            token_fix: match &config.problem {
                Some(problem) => format!("{problem}; correct it, or set {variable}"),
                None => format!("set {variable}"),
            },
        }
    }

    fn token_in_variable(&self, url: &Url) -> Option<&str> {
        self.environment.iter().find_map(|(name, token)| {
            let named = name.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
            let spellings = [url.host_str()?, url.authority()];
            let is_meant = spellings.iter().any(|host| named.eq_ignore_ascii_case(host));
            (is_meant && !token.is_empty()).then_some(token)
        })
    }
}

impl Service {
    pub(crate) fn has_token(&self) -> bool {
        self.authorization.is_some()
    }

    /// Whether an address that the service gave is as well protected as the service is.
    pub(crate) fn may_lead_to(&self, url: &Url) -> bool {
        url.scheme() == "https" || url.scheme() == self.url.scheme()
    }

    /// Gets any URL. The token is sent only to the service's own scheme, host and port.
    pub(crate) async fn get(&self, url: &Url, payload: Payload) -> Result<HttpReply, RequestError> {
        let token = self.authorization.clone().map(|token| (header::AUTHORIZATION, token));
        let headers = HeaderMap::from_iter(token);
        GetRequest { url, headers, trusted_server: &self.url, payload }.send(&self.http).await
    }
}

fn discovery_url(host: &Url) -> Url {
    join_segments(host, &[".well-known", "terraform.json"])
}

/// A host with no such document, or with a page of another kind in its place, offers no services.
async fn discover(host: &Service) -> Result<Arc<ServiceList>, RequestError> {
    let url = discovery_url(&host.url);
    let list = match host.get(&url, Payload::Reply).await {
        Ok(reply) => {
            let services = serde_json::from_slice(&reply.body).unwrap_or_default();
            ServiceList { services, base: reply.url }
        }
        Err(error) if error.class == ErrorClass::NotFound => {
            ServiceList { services: Value::Null, base: url }
        }
        Err(error) => return Err(error),
    };
    Ok(Arc::new(list))
}
