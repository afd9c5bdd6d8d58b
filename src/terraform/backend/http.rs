//! Terraform's http backend, which GitLab's managed state also is. Its locks cannot be read.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use url::Url;

use super::entry::{Handle, Revision, StateEntry, StateStatus};
use super::error::BackendError;
use super::layout::DEFAULT_WORKSPACE;
use super::web::{self, Get};
use crate::config::Environment;
use crate::google::{ErrorClass, Google, Payload, first_set, secret_header, web_url};

const ACCESS: &str = "set TF_HTTP_USERNAME and TF_HTTP_PASSWORD, and TF_HTTP_ADDRESS to an address on the host that they are for";

pub(super) struct Http {
    google: Google,
    environment: Environment,
    states: Mutex<HashMap<Url, Arc<State>>>,
}

/// The protocol has no listing, so a poll is a conditional GET and the revision is the content's hash.
pub(super) struct State {
    url: Url,
    last: tokio::sync::Mutex<Option<Poll>>,
}

struct Poll {
    etag: Option<HeaderValue>,
    revision: Revision,
    /// A new revision's content, until it is read.
    unread: Option<Bytes>,
}

impl Http {
    pub fn new(google: Google, environment: Environment) -> Self {
        Self { google, environment, states: Mutex::default() }
    }

    pub async fn list(&self, url: &Url) -> Result<StateEntry, BackendError> {
        let new = || Arc::new(State { url: url.clone(), last: tokio::sync::Mutex::default() });
        let state = Arc::clone(
            self.states
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(url.clone())
                .or_insert_with(new),
        );
        let absent = || {
            BackendError::new(
                format!("{} holds no state", web::shown(url)),
                format!("check the address, or {ACCESS}"),
            )
        };
        let revision =
            self.poll(&state.url, &mut *state.last.lock().await).await?.ok_or_else(absent)?;
        Ok(StateEntry {
            url: web::shown(url),
            // The query may be what tells two states apart, and may be a secret.
            identity: format!(
                "{} {}",
                web::shown(url),
                hash(url.query().unwrap_or_default().as_bytes())
            ),
            workspace: DEFAULT_WORKSPACE.to_owned(),
            path: ".".to_owned(),
            revision,
            lock: None,
            handle: Handle::Http(state),
        })
    }

    pub async fn read(&self, state: &State, listed: &Revision) -> Result<Bytes, BackendError> {
        let mut last = state.last.lock().await;
        if last.as_ref().is_none_or(|poll| poll.unread.is_none()) {
            *last = None;
            self.poll(&state.url, &mut last).await?;
        }
        last.as_mut()
            .filter(|poll| poll.revision == *listed)
            .and_then(|poll| poll.unread.take())
            .ok_or_else(BackendError::gone)
    }

    pub async fn status(&self, state: &State) -> Result<StateStatus, BackendError> {
        let revision = self
            .poll(&state.url, &mut *state.last.lock().await)
            .await?
            .ok_or_else(BackendError::gone)?;
        Ok(StateStatus { revision, lock: None })
    }

    /// The present revision, if there is a state.
    async fn poll(
        &self,
        url: &Url,
        last: &mut Option<Poll>,
    ) -> Result<Option<Revision>, BackendError> {
        let mut headers = HeaderMap::new();
        headers.extend(self.authorization(url).map(|value| (header::AUTHORIZATION, value)));
        headers.extend(
            last.as_ref()
                .and_then(|poll| poll.etag.clone())
                .map(|etag| (header::IF_NONE_MATCH, etag)),
        );
        let get = Get { url, headers, owner: url, payload: Payload::State };
        let mut reply = match get.send(&self.google).await {
            Err(failure) if failure.class == ErrorClass::NotFound => return Ok(None),
            reply => reply.map_err(|failure| BackendError::of_request(&failure, ACCESS))?,
        };
        if reply.status != StatusCode::NOT_MODIFIED {
            if reply.status != StatusCode::OK || reply.body.is_empty() {
                return Ok(None);
            }
            let (etag, revision) =
                (reply.headers.remove(header::ETAG), Revision(hash(&reply.body)));
            let unread = last
                .take()
                .filter(|poll| poll.revision == revision)
                .map_or(Some(reply.body.into()), |poll| poll.unread);
            *last = Some(Poll { etag, revision, unread });
        }
        Ok(last.as_ref().map(|poll| poll.revision.clone()))
    }

    /// The URL's own credentials, or else Terraform's, unless `TF_HTTP_ADDRESS` says that they are another host's.
    fn authorization(&self, url: &Url) -> Option<HeaderValue> {
        let credentials = if lacks_credentials(url) {
            let owner = first_set(&self.environment, &["TF_HTTP_ADDRESS"])
                .map(|(_, address)| web_url(address));
            if owner.is_some_and(|owner| owner.is_none_or(|owner| owner.origin() != url.origin())) {
                return None;
            }
            let password = self
                .environment
                .get("TF_HTTP_PASSWORD")
                .unwrap_or_default()
                .trim_end_matches(['\r', '\n']);
            format!("{}:{password}", first_set(&self.environment, &["TF_HTTP_USERNAME"])?.1)
                .into_bytes()
        } else {
            percent_decode_str(&format!(
                "{}:{}",
                url.username(),
                url.password().unwrap_or_default()
            ))
            .collect()
        };
        secret_header(&format!("Basic {}", BASE64_STANDARD.encode(credentials)))
    }
}

fn lacks_credentials(url: &Url) -> bool {
    url.username().is_empty() && url.password().is_none()
}

/// Terraform has one address, so its variables name no host. With several, only `TF_HTTP_ADDRESS` can say whose they are.
pub(super) fn check_one_owner<'a>(
    urls: impl Iterator<Item = &'a Url>,
    environment: &Environment,
) -> Result<(), BackendError> {
    let is_set = |name| first_set(environment, &[name]).is_some();
    let hosts: BTreeSet<_> = urls
        .filter(|url| lacks_credentials(url))
        .map(|url| url.origin().ascii_serialization())
        .collect();
    if hosts.len() > 1 && is_set("TF_HTTP_USERNAME") && !is_set("TF_HTTP_ADDRESS") {
        let cause = format!(
            "TF_HTTP_PASSWORD could be meant for {}",
            Vec::from_iter(hosts).join(" or for ")
        );
        return Err(BackendError::new(
            cause,
            "set TF_HTTP_ADDRESS to an address on the host that it is for",
        ));
    }
    Ok(())
}

fn hash(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}
