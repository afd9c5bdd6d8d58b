//! Sends requests to one server, with the token that Terraform would use for it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use http::{HeaderMap, header};
use serde_json::Value;
use url::Url;

use crate::backend::error::BackendError;
use crate::backend::web::GetRequest;
use crate::config::Environment;
use crate::http::{ErrorClass, HttpClient, Payload, RequestError, join_segments, secret_header};
use crate::model::text;

pub(super) struct HcpServer {
    http: HttpClient,
    environment: Arc<Environment>,
    pub url: Url,
    /// The backend's own token, which comes before any other.
    token: Option<String>,
}

impl HcpServer {
    pub(super) fn new(
        http: HttpClient,
        environment: Arc<Environment>,
        url: Url,
        token: Option<String>,
    ) -> Self {
        Self { http, environment, url, token }
    }

    /// Gets a document from the API.
    pub(super) async fn get(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Value, RequestError> {
        let mut url = join_segments(&self.url, &[&["api", "v2"], path].concat());
        url.query_pairs_mut().extend_pairs(query);
        let body = self.download(&url, Payload::Reply).await?;
        match serde_json::from_slice::<Value>(&body) {
            Ok(reply) if !reply["data"].is_null() => Ok(reply),
            _ => Err(unexpected_reply()),
        }
    }

    /// Gets workspaces together with their current runs, which say what a lock is held for.
    pub(super) async fn get_with_runs(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Value, RequestError> {
        self.get(path, &[query, &[("include", "current_run")]].concat()).await
    }

    /// Gets any URL. The token is sent only if the URL is on this server.
    pub(super) async fn download(
        &self,
        url: &Url,
        payload: Payload,
    ) -> Result<Vec<u8>, RequestError> {
        let token = self.token.clone().or_else(|| self.token_in_variable());
        let token = token.or_else(|| self.token_of_terraform_login());
        let Some(bearer) = token.and_then(|it| secret_header(&format!("Bearer {}", it.trim())))
        else {
            let message = format!("there is no token for {}", self.url.authority());
            return Err(RequestError::new(ErrorClass::Unauthenticated, message));
        };
        let headers = HeaderMap::from_iter([(header::AUTHORIZATION, bearer)]);
        let request = GetRequest { url, headers, trusted_server: &self.url, payload };
        Ok(request.send(&self.http).await?.body)
    }

    pub(super) fn error(&self, error: &RequestError) -> BackendError {
        let host = self.url.host_str().unwrap_or_default();
        let variable = format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"));
        let fix = format!("set {variable} to a token that may read the workspace's state versions");
        BackendError::of_request(error, &fix)
    }

    fn token_in_variable(&self) -> Option<String> {
        let host = self.url.host_str()?;
        self.environment.iter().find_map(|(name, token)| {
            let named_host = name.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
            (named_host.eq_ignore_ascii_case(host) && !token.is_empty()).then(|| token.to_owned())
        })
    }

    fn token_of_terraform_login(&self) -> Option<String> {
        let home = Path::new(self.environment.get("HOME")?);
        let bytes = fs::read(home.join(".terraform.d/credentials.tfrc.json")).ok()?;
        let saved: Value = serde_json::from_str(&text::decode(&bytes)).ok()?;
        saved["credentials"][self.url.authority()]["token"].as_str().map(str::to_owned)
    }
}

pub(super) fn unexpected_reply() -> RequestError {
    RequestError::new(ErrorClass::BadReply, "the reply is not one of HCP Terraform's")
}
