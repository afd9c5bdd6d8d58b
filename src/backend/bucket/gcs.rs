//! The calls and the encryption key of Terraform's gcs backend.

use std::fs;

use bytes::Bytes;

use super::access::GcsAccess;
use crate::backend::error::BackendError;
use crate::config::Environment;
use crate::google::{ApiError, CustomerKey, Depth, Google, StorageObject};
use crate::http::{ErrorClass, first_set};
use crate::model::text;

pub(super) struct GcsBucket {
    google: Google,
    name: String,
    key: Option<CustomerKey>,
}

impl GcsBucket {
    pub(super) fn new(
        name: &str,
        access: &GcsAccess,
        google: &Google,
        environment: &Environment,
    ) -> Result<Self, BackendError> {
        let key = match &access.encryption_key {
            Some(key) => Some(customer_key("the gcs backend's `encryption_key`", key)?),
            None => first_set(environment, &["GOOGLE_ENCRYPTION_KEY"])
                .map(|(variable, key)| customer_key(variable, key))
                .transpose()?,
        };
        let google = google.acting_as(access.identity.as_ref());
        Ok(Self { google, name: name.to_owned(), key })
    }

    pub(super) async fn list(
        &self,
        prefix: &str,
        depth: Depth,
    ) -> Result<Vec<StorageObject>, BackendError> {
        Ok(self.google.objects(&self.name, prefix, depth).await?)
    }

    pub(super) async fn head(&self, name: &str) -> Result<Option<StorageObject>, BackendError> {
        none_if_not_found(self.google.object(&self.name, name).await)
    }

    /// Returns `None` if the object has been replaced or deleted.
    pub(super) async fn download(
        &self,
        object: &StorageObject,
        max_bytes: usize,
    ) -> Result<Option<Bytes>, BackendError> {
        let content = self.google.download(&self.name, object, self.key.as_ref(), max_bytes).await;
        none_if_not_found(content.map(Bytes::from))
    }
}

/// As in Terraform, the setting holds the key or the path of a file that does.
fn customer_key(setting: &str, value: &str) -> Result<CustomerKey, BackendError> {
    let key_in_file = || CustomerKey::parse(&text::decode(&fs::read(value).ok()?));
    match CustomerKey::parse(value).or_else(key_in_file) {
        Some(key) => Ok(key),
        None => Err(BackendError::new(
            format!("{setting} is not a key"),
            "set it to the base64 of the 32-byte key, or to a file that holds that",
        )),
    }
}

fn none_if_not_found<T>(outcome: Result<T, ApiError>) -> Result<Option<T>, BackendError> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.class() == ErrorClass::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}
