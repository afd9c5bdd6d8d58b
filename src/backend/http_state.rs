//! Terraform's http backend, which GitLab's managed state also is. Its locks cannot be read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use sha2::{Digest, Sha256};
use url::Url;

use super::entry::{Revision, StateEntry, StateHandle, StateStatus};
use super::error::BackendError;
use super::http_address::HttpAddress;
use super::web;
use crate::config::Environment;
use crate::http::{ErrorClass, GetRequest, HttpClient, Payload};
use crate::model::backend::DEFAULT_WORKSPACE;

pub(super) const ACCESS_FIX: &str = "set TF_HTTP_USERNAME and TF_HTTP_PASSWORD, \
    and TF_HTTP_ADDRESS to an address on the host that they are for";

/// Every address that has been listed, so that its ETag is kept between scans.
pub(super) struct HttpStates {
    http: HttpClient,
    environment: Environment,
    states: Mutex<HashMap<HttpAddress, Arc<HttpState>>>,
}

impl HttpStates {
    pub(super) fn new(http: HttpClient, environment: Environment) -> Self {
        Self { http, environment, states: Mutex::default() }
    }

    /// Returns the state at this address, or `None` if the server has none there.
    pub(super) async fn find(
        &self,
        address: &HttpAddress,
    ) -> Result<Option<StateEntry>, BackendError> {
        let url = &address.url;
        let state = self.state_at(address);
        let Some(revision) = state.revision().await? else { return Ok(None) };
        let shown = web::without_secrets(url);
        // The query may be what tells two states apart, and may be a secret.
        let query_hash = hash(url.query().unwrap_or_default().as_bytes());
        Ok(Some(StateEntry {
            identity: format!("{shown} {query_hash}"),
            url: shown,
            workspace: DEFAULT_WORKSPACE.to_owned(),
            path: ".".to_owned(),
            revision,
            lock: Ok(None),
            remote: None,
            handle: state,
        }))
    }

    fn state_at(&self, address: &HttpAddress) -> Arc<HttpState> {
        let mut states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
        let state = states.entry(address.clone()).or_insert_with(|| {
            Arc::new(HttpState {
                http: self.http.clone(),
                url: address.url.clone(),
                headers: address.headers(&self.environment),
                last_download: tokio::sync::Mutex::default(),
            })
        });
        Arc::clone(state)
    }
}

/// The protocol has no listing, so a poll is a conditional GET and the revision is a hash of the
/// content.
struct HttpState {
    http: HttpClient,
    url: Url,
    headers: HeaderMap,
    last_download: tokio::sync::Mutex<Option<Download>>,
}

struct Download {
    etag: Option<HeaderValue>,
    revision: Revision,
    /// A new revision's content is kept until it is read, so that it is downloaded only once.
    unread: Option<Bytes>,
}

impl HttpState {
    async fn revision(&self) -> Result<Option<Revision>, BackendError> {
        let mut last = self.last_download.lock().await;
        self.poll(&mut last).await
    }

    /// Brings `last` up to date. Returns the present revision, or `None` if there is no state.
    async fn poll(&self, last: &mut Option<Download>) -> Result<Option<Revision>, BackendError> {
        let mut headers = self.headers.clone();
        if let Some(etag) = last.as_ref().and_then(|download| download.etag.clone()) {
            headers.insert(header::IF_NONE_MATCH, etag);
        }
        let request = GetRequest {
            url: &self.url,
            headers,
            trusted_server: &self.url,
            payload: Payload::State,
        };
        let mut reply = match request.send(&self.http).await {
            Ok(reply) => reply,
            Err(error) if error.class == ErrorClass::NotFound => return Ok(None),
            Err(error) => return Err(BackendError::of_request(&error, ACCESS_FIX)),
        };
        if reply.status == StatusCode::NOT_MODIFIED {
            return Ok(last.as_ref().map(|download| download.revision.clone()));
        }
        if reply.status != StatusCode::OK || reply.body.is_empty() {
            return Ok(None);
        }
        let revision = Revision::new(hash(&reply.body));
        let unread = match last.take() {
            Some(download) if download.revision == revision => download.unread,
            _ => Some(reply.body.into()),
        };
        let etag = reply.headers.remove(header::ETAG);
        *last = Some(Download { etag, revision: revision.clone(), unread });
        Ok(Some(revision))
    }
}

#[async_trait]
impl StateHandle for HttpState {
    async fn read(&self, listed: &Revision, _: usize) -> Result<Bytes, BackendError> {
        let mut last = self.last_download.lock().await;
        if last.as_ref().is_none_or(|download| download.unread.is_none()) {
            // Forgetting the ETag makes the server send the content again.
            *last = None;
            self.poll(&mut last).await?;
        }
        let download = last.as_mut().filter(|download| download.revision == *listed);
        download.and_then(|download| download.unread.take()).ok_or_else(BackendError::gone)
    }

    async fn status(&self) -> Result<StateStatus, BackendError> {
        let revision = self.revision().await?.ok_or_else(BackendError::gone)?;
        Ok(StateStatus { revision, lock: None })
    }
}

fn hash(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}
