//! Signs in to Azure with an OIDC token that is given as text, or that a CI job can ask for.
//! object_store takes one only from a file.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::header;
use object_store::CredentialProvider;
use object_store::azure::AzureCredential;
use object_store::client::HttpRequestBody;
use serde_json::Value;
use url::Url;

use super::connector::{ObjectStoreConnector, form_request, store_error};
use crate::config::Environment;
use crate::http::{ErrorClass, RequestError, Token, TokenCache, first_set, parse_web_url};

/// Entra's tokens last at least an hour.
const LIFETIME: Duration = Duration::from_secs(3600);

pub(super) enum Assertion {
    Given(String),
    /// GitHub Actions issues one at this URL, to the holder of this token.
    Requested {
        url: Url,
        token: String,
    },
}

impl Assertion {
    pub(super) fn find(environment: &Environment) -> Option<Self> {
        let value = |variables| Some(first_set(environment, variables)?.1);
        if let Some(token) = value(&["ARM_OIDC_TOKEN"]) {
            return Some(Self::Given(token.to_owned()));
        }
        let url = value(&["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL"])?;
        let token = value(&["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"])?;
        let mut url = parse_web_url(url)?;
        url.query_pairs_mut().append_pair("audience", "api://AzureADTokenExchange");
        Some(Self::Requested { url, token: token.to_owned() })
    }

    async fn get(&self, connector: &ObjectStoreConnector) -> Result<String, RequestError> {
        let (url, token) = match self {
            Self::Given(assertion) => return Ok(assertion.clone()),
            Self::Requested { url, token } => (url, token),
        };
        let request = http::Request::get(url.as_str())
            .header(header::AUTHORIZATION, format!("Bearer {token}"))
            .body(HttpRequestBody::empty())
            .map_err(|error| RequestError::new(ErrorClass::Rejected, error))?;
        token_in(&connector.fetch(request).await?, "value")
    }
}

pub(super) struct OidcLogin {
    pub assertion: Assertion,
    pub client_id: String,
    pub token_url: Url,
    pub connector: ObjectStoreConnector,
    pub cache: TokenCache<String>,
}

impl OidcLogin {
    async fn sign_in(&self) -> Result<Token<String>, RequestError> {
        let assertion = self.assertion.get(&self.connector).await?;
        let form = [
            ("grant_type", "client_credentials"),
            ("scope", "https://storage.azure.com/.default"),
            ("client_id", &self.client_id),
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", &assertion),
        ];
        let reply = self.connector.fetch(form_request(&self.token_url, &form)?).await?;
        Ok(Token { value: token_in(&reply, "access_token")?, lifetime: LIFETIME })
    }
}

fn token_in(reply: &str, field: &str) -> Result<String, RequestError> {
    let reply: Value = serde_json::from_str(reply).unwrap_or_default();
    let token = reply[field].as_str().filter(|token| !token.contains(char::is_control));
    token.map(str::to_owned).ok_or_else(|| RequestError::bad_reply("it holds no token"))
}

impl fmt::Debug for OidcLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.client_id)
    }
}

#[async_trait]
impl CredentialProvider for OidcLogin {
    type Credential = AzureCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AzureCredential>> {
        let token = self.cache.get_or_fetch(None, || self.sign_in()).await.map_err(store_error)?;
        Ok(Arc::new(AzureCredential::BearerToken(token)))
    }
}
