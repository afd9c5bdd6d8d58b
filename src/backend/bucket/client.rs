//! Lists and downloads objects on S3 and Azure, through the object_store crate.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{Attributes, GetOptions, ObjectMeta, ObjectStore, RetryConfig};

use super::connector::request_error;
use super::fallback::NamedIdentity;
use crate::backend::error::BackendError;
use crate::config::Environment;
use crate::google::{Depth, StorageObject};
use crate::http::{ErrorClass, HttpClient, Payload, RequestError, first_set, root_cause};

/// Both services list at least this many objects a page.
const OBJECTS_PER_PAGE: usize = 1000;

pub(super) struct ObjectStoreClient {
    store: Box<dyn ObjectStore>,
    http: HttpClient,
    bucket: String,
    /// How to give this backend its credentials.
    access_fix: &'static str,
    /// The identity that the backend names, if it names one.
    named: Option<Arc<NamedIdentity>>,
}

impl ObjectStoreClient {
    pub(super) fn new(
        built: object_store::Result<impl ObjectStore>,
        http: &HttpClient,
        bucket: &str,
        access_fix: &'static str,
        named: Option<Arc<NamedIdentity>>,
    ) -> Result<Self, BackendError> {
        let store = built.map_err(|error| bad_settings(&error, access_fix))?;
        let bucket = bucket.to_owned();
        Ok(Self { store: Box::new(store), http: http.clone(), bucket, access_fix, named })
    }

    pub(super) async fn list(
        &self,
        prefix: &str,
        depth: Depth,
    ) -> Result<Vec<StorageObject>, BackendError> {
        let prefix = parse_path(prefix)?;
        let max_objects = self.http.limits().pages * OBJECTS_PER_PAGE;
        let list = || async {
            if depth == Depth::Children {
                let listing = self.store.list_with_delimiter(Some(&prefix)).await?;
                return Ok(listing.objects.into_iter().map(storage_object).collect());
            }
            let objects = self.store.list(Some(&prefix)).map_ok(storage_object);
            objects.take(max_objects + 1).try_collect::<Vec<_>>().await
        };
        let objects = self.retry(Payload::Reply, list).await.map_err(|error| self.error(&error))?;
        if objects.len() > max_objects {
            let cause = format!("more than the limit of {max_objects} objects");
            return Err(BackendError::new(cause, "give a longer prefix"));
        }
        Ok(objects)
    }

    /// Returns an object and its metadata, or `None` if there is no such object.
    pub(super) async fn head(
        &self,
        name: &str,
    ) -> Result<Option<(StorageObject, Attributes)>, BackendError> {
        let path = parse_path(name)?;
        let head = || async {
            let options = GetOptions { head: true, ..GetOptions::default() };
            let found = self.store.get_opts(&path, options).await?;
            Ok((storage_object(found.meta), found.attributes))
        };
        self.none_if_not_found(self.retry(Payload::Reply, head).await)
    }

    /// Returns `None` if the object has been replaced or deleted.
    pub(super) async fn download(
        &self,
        listed: &StorageObject,
    ) -> Result<Option<Bytes>, BackendError> {
        let path = parse_path(&listed.name)?;
        let get = || async {
            let found = self.store.get_opts(&path, GetOptions::default()).await?;
            if storage_object(found.meta.clone()).generation != listed.generation {
                return Ok(None);
            }
            found.bytes().await.map(Some)
        };
        let content = self.none_if_not_found(self.retry(Payload::State, get).await)?;
        Ok(content.flatten())
    }

    async fn retry<T, F>(&self, payload: Payload, call: impl Fn() -> F) -> Result<T, RequestError>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let attempt = || async { call().await.map_err(|error| request_error(&error)) };
        self.http.retry(&self.bucket, payload, attempt).await
    }

    fn none_if_not_found<T>(
        &self,
        outcome: Result<T, RequestError>,
    ) -> Result<Option<T>, BackendError> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.class == ErrorClass::NotFound => Ok(None),
            Err(error) => Err(self.error(&error)),
        }
    }

    fn error(&self, error: &RequestError) -> BackendError {
        let error = BackendError::of_request(error, self.access_fix);
        match &self.named {
            Some(named) => BackendError::new(format!("{error}; {named}"), error.fix()),
            None => error,
        }
    }
}

pub(super) fn bad_settings(error: &object_store::Error, access_fix: &str) -> BackendError {
    let cause = RequestError::new(ErrorClass::Rejected, root_cause(error));
    BackendError::of_request(&cause, access_fix)
}

/// Turns object_store's own retries off, since they would multiply ours.
pub(super) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

/// Returns the first of these variables that is set, checked so that it can go into a header.
pub(super) fn header_setting<'a>(
    environment: &'a Environment,
    variables: &[&'static str],
) -> Result<Option<&'a str>, BackendError> {
    let Some((variable, value)) = first_set(environment, variables) else { return Ok(None) };
    if value.contains(char::is_control) {
        let cause = format!("{variable} holds a line break or a control character");
        return Err(BackendError::new(cause, "set it again"));
    }
    Ok(Some(value))
}

fn parse_path(name: &str) -> Result<Path, BackendError> {
    Path::parse(name).map_err(|error| BackendError::new(error, "correct the key"))
}

/// Describes an object as Cloud Storage would, with its ETag as the generation.
fn storage_object(meta: ObjectMeta) -> StorageObject {
    let generation = match &meta.e_tag {
        // A listing and a GET differ in whether they quote the ETag.
        Some(etag) => etag.trim_start_matches("W/").trim_matches('"').to_owned(),
        None => format!("{} {}", meta.last_modified.timestamp(), meta.size),
    };
    let name = meta.location.into();
    StorageObject { name, generation, size: meta.size, needs_customer_key: false }
}
