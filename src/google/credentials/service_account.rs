//! Gets a token with a service-account key. yup-oauth2 signs the request and sends it.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::Connect;
use hyper_util::rt::TokioExecutor;
use jiff::Timestamp;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use url::Url;
use yup_oauth2::error::AuthError;
use yup_oauth2::{CustomHyperClientBuilder, Error, ServiceAccountAuthenticator, ServiceAccountKey};

use super::token::{self, AccessToken, SCOPE};
use crate::http::{ErrorClass, HttpClient, HyperConnector, RequestError, connection_error};

/// The OAuth error codes that mean "try again".
const TRANSIENT_CODES: [&str; 4] =
    ["internal_failure", "server_error", "temporarily_unavailable", "rate_limit_exceeded"];
/// Every JSON Web Token starts so, because this is `{"` and a letter in base64.
const JWT_PREFIX: &str = "eyJ";

pub(super) struct ServiceAccount {
    pub email: String,
    pub private_key: String,
    pub token_url: Url,
}

impl ServiceAccount {
    pub(super) async fn token(&self, http: &HttpClient) -> Result<AccessToken, RequestError> {
        match http.hyper_connector(&self.token_url).await? {
            HyperConnector::Direct(connector) => self.token_through(connector).await,
            HyperConnector::Tunnel(connector) => self.token_through(*connector).await,
        }
    }

    /// Each token gets a new authenticator, since its cache would keep a bad reply for ever.
    async fn token_through(
        &self,
        connector: impl Connect + Clone + Send + Sync + 'static,
    ) -> Result<AccessToken, RequestError> {
        let client = Client::builder(TokioExecutor::new()).build(connector);
        let client = CustomHyperClientBuilder::from(client);
        let authenticator = ServiceAccountAuthenticator::with_client(self.key(), client);
        let authenticator = authenticator.build().await.map_err(|_| {
            let message = "its private_key is not an RSA key in PEM form";
            RequestError::new(ErrorClass::Unauthenticated, message)
        })?;

        // yup-oauth2 logs tokens at debug level, and panics on an expiry that no clock can hold.
        let request = authenticator.token(&[SCOPE]).with_subscriber(NoSubscriber::new());
        let Ok(outcome) = AssertUnwindSafe(request).catch_unwind().await else {
            return Err(token::expiry_out_of_range());
        };
        let issued = outcome.map_err(|error| self.describe(&error))?;
        let now = Timestamp::now().as_second();
        let seconds_left = issued.expiration_time().map(|end| end.unix_timestamp() - now);
        AccessToken::new(issued.token().ok_or_else(unexpected_reply)?, seconds_left)
    }

    fn key(&self) -> ServiceAccountKey {
        ServiceAccountKey {
            client_email: self.email.clone(),
            private_key: self.private_key.clone(),
            token_uri: self.token_url.to_string(),
            key_type: None,
            project_id: None,
            private_key_id: None,
            client_id: None,
            auth_uri: None,
            auth_provider_x509_cert_url: None,
            client_x509_cert_url: None,
        }
    }

    fn describe(&self, error: &Error) -> RequestError {
        match error {
            Error::AuthError(refusal) => describe_refusal(refusal),
            Error::HttpError(_) | Error::HttpClientError(_) => {
                connection_error(&self.token_url, error)
            }
            _ => unexpected_reply(),
        }
    }
}

fn describe_refusal(refusal: &AuthError) -> RequestError {
    let is_transient = TRANSIENT_CODES.contains(&refusal.error.as_str());
    let class = if is_transient { ErrorClass::Unavailable } else { ErrorClass::Unauthenticated };
    // The server may echo the signed request, which is as good as a token for an hour.
    let message = refusal.to_string();
    let words: Vec<&str> = message
        .split_whitespace()
        .map(|word| if word.contains(JWT_PREFIX) { "[redacted]" } else { word })
        .collect();
    RequestError::new(class, words.join(" "))
}

/// yup-oauth2 hides the HTTP status, so a reply that is neither a token nor a refusal may be a
/// server error, and is retried as one.
fn unexpected_reply() -> RequestError {
    RequestError { class: ErrorClass::Unavailable, ..token::no_token() }
}
