//! Credentials that a backend names, with our own to stand in when they cannot be had.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use object_store::CredentialProvider;
use tokio::time::Instant;

use super::connector::{request_error, store_error};
use crate::backend::error::BackendError;
use crate::http::{ErrorClass, RequestError};

/// How long an identity is left alone after it has failed.
const PAUSE: Duration = Duration::from_secs(60);

pub(super) type Provider<C> = Arc<dyn CredentialProvider<Credential = C>>;

/// The credentials of some buckets. Clones share their tokens.
pub(super) struct BucketCredentials<C> {
    pub provider: Provider<C>,
    pub named: Option<Arc<NamedIdentity>>,
}

impl<C> Clone for BucketCredentials<C> {
    fn clone(&self) -> Self {
        Self { provider: self.provider.clone(), named: self.named.clone() }
    }
}

impl<C: Send + Sync + 'static> BucketCredentials<C> {
    pub(super) fn own(provider: Provider<C>) -> Self {
        Self { provider, named: None }
    }

    /// `description` says in words what `named` is.
    pub(super) fn with_fallback(
        description: String,
        named: Result<Provider<C>, BackendError>,
        own: Result<Provider<C>, BackendError>,
    ) -> Self {
        let identity = Arc::new(NamedIdentity { description, failure: Mutex::default() });
        let provider = Arc::new(Fallback { identity: identity.clone(), named, own });
        Self { provider, named: Some(identity) }
    }
}

/// What became of the identity that a backend names.
pub(super) struct NamedIdentity {
    description: String,
    failure: Mutex<Option<(Instant, RequestError)>>,
}

impl NamedIdentity {
    fn failure(&self) -> MutexGuard<'_, Option<(Instant, RequestError)>> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Says whose credentials the last call had.
impl fmt::Display for NamedIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let description = &self.description;
        match &*self.failure() {
            None => write!(f, "called with {description}"),
            Some((_, error)) => write!(
                f,
                "called with the credentials in the environment, since {description} could not \
                 be used: {error}"
            ),
        }
    }
}

struct Fallback<C> {
    identity: Arc<NamedIdentity>,
    named: Result<Provider<C>, BackendError>,
    own: Result<Provider<C>, BackendError>,
}

impl<C> fmt::Debug for Fallback<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.identity.description)
    }
}

#[async_trait]
impl<C: Send + Sync + 'static> CredentialProvider for Fallback<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let is_paused = self.identity.failure().as_ref().is_some_and(|it| it.0.elapsed() < PAUSE);
        if !is_paused {
            let outcome = ask(&self.named).await;
            *self.identity.failure() =
                outcome.as_ref().err().map(|it| (Instant::now(), it.clone()));
            if let Ok(credential) = outcome {
                return Ok(credential);
            }
        }
        ask(&self.own).await.map_err(store_error)
    }
}

async fn ask<C>(provider: &Result<Provider<C>, BackendError>) -> Result<Arc<C>, RequestError> {
    match provider {
        Ok(provider) => provider.get_credential().await.map_err(|error| request_error(&error)),
        Err(error) => {
            Err(RequestError::new(ErrorClass::Unauthenticated, error).with_fix(error.fix()))
        }
    }
}
