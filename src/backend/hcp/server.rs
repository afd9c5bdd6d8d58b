//! Sends requests to one server, with the token that Terraform would use for it.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::locks::LocalLocks;
use crate::backend::error::BackendError;
use crate::hosts::{Hosts, Service};
use crate::http::{ErrorClass, Payload, RequestError, join_segments};

pub(super) struct HcpServer {
    pub hosts: Arc<Hosts>,
    pub url: Url,
    /// The backend's own token, which comes before any other.
    pub token: Option<String>,
    pub local_locks: Arc<LocalLocks>,
}

impl HcpServer {
    /// Gets a document from the API.
    pub(super) async fn get(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Value, RequestError> {
        let api = self.api().await?;
        let mut url = join_segments(&api.url, path);
        url.query_pairs_mut().extend_pairs(query);
        let reply =
            api.get(&url, Payload::Reply).await.map_err(|error| with_token_fix(&api, error))?;
        match serde_json::from_slice::<Value>(&reply.body) {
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

    /// Gets a state from any URL. The token is sent only if the URL is on the API's server.
    pub(super) async fn download(&self, address: &str) -> Result<Vec<u8>, RequestError> {
        let api = self.api().await?;
        let url = api.url.join(address).map_err(|_| unexpected_reply())?;
        let reply = api.get(&url, Payload::State).await;
        Ok(reply.map_err(|error| with_token_fix(&api, error))?.body)
    }

    /// Finds the API by service discovery. A server that does not say has it in HashiCorp's place.
    async fn api(&self) -> Result<Service, RequestError> {
        let token = self.token.as_deref();
        let mut api = self.hosts.host(&self.url, token).await;
        if !api.has_token() {
            return Err(no_token(&api));
        }
        match self.hosts.service(&self.url, "tfe.v2", token).await {
            Ok(Some(discovered)) => api = discovered,
            Err(error) if error.class.is_transient() => return Err(error),
            Ok(None) | Err(_) => api.url = join_segments(&self.url, &["api", "v2"]),
        }
        Ok(api)
    }
}

fn no_token(api: &Service) -> RequestError {
    let message = format!("there is no token for {}", api.url.authority());
    with_token_fix(api, RequestError::new(ErrorClass::Unauthenticated, message))
}

fn with_token_fix(api: &Service, error: RequestError) -> RequestError {
    let fix = format!("{} to a token that may read the workspace's state versions", api.token_fix);
    match error.class {
        ErrorClass::Unauthenticated | ErrorClass::Denied => error.with_fix(fix),
        ErrorClass::NotFound => error.with_fix(format!("check the name, or {fix}")),
        _ => error,
    }
}

pub(super) fn explain(error: &RequestError) -> BackendError {
    BackendError::of_request(error, "check the organization, the workspace and the token")
}

pub(super) fn unexpected_reply() -> RequestError {
    RequestError::new(ErrorClass::BadReply, "the reply is not one of HCP Terraform's")
}
