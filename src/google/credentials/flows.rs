//! The ways to get a token.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use http::{HeaderValue, Method, header};
use jiff::Timestamp;
use reqwest::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;
use yup_oauth2::authorized_user::AuthorizedUserSecret;
use yup_oauth2::external_account::{
    CredentialSource, ExternalAccountSecret, UrlCredentialSourceFormat,
};
use yup_oauth2::{
    AuthorizedUserAuthenticator, ExternalAccountAuthenticator, ServiceAccountAuthenticator,
    ServiceAccountKey,
};

use super::QUOTA_PROJECT_HEADER;
use super::file::{Federation, Key, KeyFile, WebUrl};
use super::relay::{Detour, Relay, SUBJECT_FILE_URL};
use crate::google::error::shell_word;
use crate::google::fetch::fetch;
use crate::http::{
    ErrorClass, HttpClient, Limits, RequestError, SMALL_REPLY_BYTES, join_segments, secret_header,
};

/// GKE and Compute do not accept the read-only scope, so it is IAM that keeps us from writing.
pub(super) const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const MAX_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(super) struct Token {
    pub header: HeaderValue,
    pub lifetime: Duration,
}

impl Token {
    pub fn new(token: &str, seconds_left: Option<i64>) -> Result<Self, RequestError> {
        let header = secret_header(&format!("Bearer {token}"))
            .filter(|_| !token.is_empty() && !token.contains(' '));
        // An expiry in the past means that our clock is wrong. A 401 will tell when the token really ends.
        let lifetime = seconds_left
            .and_then(|seconds| seconds.try_into().ok())
            .map_or(MAX_LIFETIME, Duration::from_secs);
        Ok(Self {
            header: header.ok_or_else(|| RequestError::bad_reply("it holds no token"))?,
            lifetime: lifetime.min(MAX_LIFETIME),
        })
    }
}

pub(super) struct Impersonation {
    pub url: Url,
    pub delegates: Vec<String>,
    pub quota_project: Option<HeaderValue>,
}

impl Impersonation {
    pub fn account(&self) -> String {
        impersonated_account(&self.url)
    }
}

pub(super) fn impersonated_account(url: &Url) -> String {
    url.path()
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .trim_end_matches(":generateAccessToken")
        .to_owned()
}

pub(super) struct Flows {
    pub transport: HttpClient,
}

impl Flows {
    pub async fn key_file(&self, file: &KeyFile) -> Result<Token, RequestError> {
        let relay = |detour| Relay::new(self.transport.clone(), detour);
        let (token, impersonation_url, delegates) = match &file.key {
            Key::ServiceAccount { client_email, private_key, token_uri } => {
                let key: ServiceAccountKey = serde_json::from_value(
                    json!({"client_email": client_email, "private_key": private_key, "token_uri": token_uri.0}),
                )
                .map_err(RequestError::bad_reply)?;
                return relay(None)
                    .token(|client| ServiceAccountAuthenticator::with_client(key, client).build())
                    .await;
            }
            Key::AuthorizedUser { client_id, client_secret, refresh_token, token_uri } => {
                let secret = AuthorizedUserSecret {
                    client_id: client_id.clone(),
                    client_secret: client_secret.clone(),
                    refresh_token: refresh_token.clone(),
                    key_type: String::new(),
                };
                let relay = relay(token_uri.parse().map(Detour::TokenUrl));
                return relay
                    .token(|client| {
                        AuthorizedUserAuthenticator::with_client(secret, client).build()
                    })
                    .await;
            }
            Key::ExternalAccount(federation) => {
                let relay =
                    relay(federation.credential_source.file.clone().map(Detour::SubjectFile));
                let secret = external_secret(federation);
                let token = relay
                    .token(|client| {
                        ExternalAccountAuthenticator::with_client(secret, client).build()
                    })
                    .await?;
                (token, federation.service_account_impersonation_url.as_ref(), Vec::new())
            }
            Key::ImpersonatedServiceAccount {
                service_account_impersonation_url,
                source_credentials,
                delegates,
            } => (
                Box::pin(self.key_file(source_credentials)).await?,
                Some(service_account_impersonation_url),
                delegates.clone(),
            ),
        };
        match impersonation_url.and_then(WebUrl::parse) {
            Some(url) => {
                self.impersonate(&token, &Impersonation { url, delegates, quota_project: None })
                    .await
            }
            None => Ok(token),
        }
    }

    /// Not yup-oauth2's flow, which it withholds whenever the process has GOOGLE_APPLICATION_CREDENTIALS, even empty.
    pub async fn metadata_server(&self, server: &Url) -> Result<Token, RequestError> {
        #[derive(Deserialize)]
        struct Issued {
            access_token: String,
            expires_in: Option<i64>,
        }
        let url = join_segments(
            server,
            &["computeMetadata", "v1", "instance", "service-accounts", "default", "token"],
        );
        let mut request = Request::new(Method::GET, url);
        request.headers_mut().insert("metadata-flavor", HeaderValue::from_static("Google"));
        let issued: Issued = self.ask(request).await?;
        Token::new(&issued.access_token, issued.expires_in)
    }

    /// The first contact. Off Google Cloud there is no such server, which must not take a call's whole budget to learn;
    /// in a new Pod it takes a moment to answer.
    pub async fn probe_metadata_server(
        &self,
        server: &Url,
        limits: &Limits,
    ) -> Result<Token, RequestError> {
        let unreachable = |failure: &RequestError| {
            failure.class == ErrorClass::Unavailable && failure.status.is_none()
        };
        let backoff = ConstantBuilder::new().with_delay(limits.first_retry * 5).with_max_times(3);
        let tries = (|| self.metadata_server(server)).retry(backoff).when(unreachable);
        let cause = match tokio::time::timeout(limits.stall / 3, tries).await {
            Ok(Err(failure)) if unreachable(&failure) => failure.message,
            Ok(answered) => return answered,
            Err(_) => "it does not answer".to_owned(),
        };
        Err(RequestError::new(
            ErrorClass::Unauthenticated,
            format!("{cause}; there is no key file or gcloud login either"),
        ))
    }

    /// Not yup-oauth2's flow, which starts only from a user's login and takes no delegates.
    pub async fn impersonate(
        &self,
        caller: &Token,
        impersonation: &Impersonation,
    ) -> Result<Token, RequestError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Issued {
            access_token: String,
            expire_time: Option<Timestamp>,
        }
        let mut request = Request::new(Method::POST, impersonation.url.clone());
        let headers = request.headers_mut();
        headers.insert(header::AUTHORIZATION, caller.header.clone());
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(project) = &impersonation.quota_project {
            headers.insert(QUOTA_PROJECT_HEADER, project.clone());
        }
        let body =
            json!({"scope": [SCOPE], "delegates": impersonation.delegates, "lifetime": "3600s"});
        *request.body_mut() = Some(body.to_string().into());
        let issued: Issued = self.ask(request).await.map_err(|failure| match failure.class {
            ErrorClass::Denied => failure.with_fix(format!(
                "gcloud iam service-accounts add-iam-policy-binding {} --member=PRINCIPAL --role=roles/iam.serviceAccountTokenCreator",
                shell_word(&impersonation.account())
            )),
            ErrorClass::ApiDisabled => failure.with_fix("gcloud services enable iamcredentials.googleapis.com"),
            _ => failure,
        })?;
        Token::new(
            &issued.access_token,
            issued.expire_time.map(|end| end.as_second() - Timestamp::now().as_second()),
        )
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T, RequestError> {
        serde_json::from_slice(
            &fetch(&self.transport, request, SMALL_REPLY_BYTES)
                .await
                .map_err(|error| error.cause)?,
        )
        .map_err(|_| RequestError::bad_reply("it holds no token"))
    }
}

fn external_secret(federation: &Federation) -> ExternalAccountSecret {
    let source = &federation.credential_source;
    let url = source
        .url
        .as_ref()
        .filter(|_| source.file.is_none())
        .map_or(SUBJECT_FILE_URL, |url| &url.0);
    ExternalAccountSecret {
        audience: federation.audience.clone(),
        subject_token_type: federation.subject_token_type.clone(),
        token_url: federation.token_url.0.clone(),
        service_account_impersonation_url: None,
        credential_source: CredentialSource::Url {
            url: url.to_owned(),
            headers: Some(source.headers.clone()),
            format: source.format.clone().unwrap_or(UrlCredentialSourceFormat::Text),
        },
        key_type: String::new(),
    }
}
