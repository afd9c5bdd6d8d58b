//! States in object storage. Finding them is the same for GCS, S3 and Azure; a [`Store`] makes the calls.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures_util::future::{join, join_all};
use url::Url;

use super::entry::{Handle, Lock, Revision, StateEntry, StateStatus};
use super::error::BackendError;
use super::layout::{self, Layout};
use super::object_store::Remote;
use super::source::Address;
use super::{azure, s3, web};
use crate::config::Environment;
use crate::google::{ApiError, CustomerKey, ErrorClass, Google, StorageObject, first_set};

/// Another store's object is described as one of Google's is, with its ETag as the generation.
pub(super) type Object = StorageObject;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Service {
    Gcs,
    S3,
    Azure,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Bucket {
    service: Service,
    /// For Azure, `ACCOUNT/CONTAINER`.
    pub name: String,
    pub region: Option<String>,
    pub endpoint: Option<Url>,
}

impl Bucket {
    fn layout(&self) -> Layout {
        match self.service {
            Service::Gcs => Layout::Gcs,
            Service::S3 => Layout::S3,
            Service::Azure => Layout::Azure,
        }
    }

    fn url(&self, key: &str) -> String {
        let scheme = match self.service {
            Service::Gcs => "gs",
            Service::S3 => "s3",
            Service::Azure => "az",
        };
        format!("{scheme}://{}/{key}", self.name)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Location {
    bucket: Bucket,
    /// An object's name, a prefix or a glob.
    key: String,
}

impl Location {
    pub fn parse(service: Service, address: &Address<'_>) -> Result<Self, BackendError> {
        let (form, names, [region, endpoint]) = match service {
            Service::Gcs => {
                ("gs://BUCKET/PREFIX/", 1, address.parameters([]).map(|[]| [None, None])?)
            }
            Service::S3 => ("s3://BUCKET/KEY", 1, address.parameters(["region", "endpoint"])?),
            Service::Azure => (
                "az://ACCOUNT/CONTAINER/KEY",
                2,
                address.parameters(["endpoint"]).map(|[url]| [None, url])?,
            ),
        };
        let mut parts = address.path.splitn(names + 1, '/');
        let is_name = |name: &&str| {
            name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let name: Vec<_> = parts.by_ref().take(names).filter(is_name).collect();
        if name.len() < names {
            return Err(BackendError::new(
                "a state's URL does not name a bucket",
                format!("write it like {form}"),
            ));
        }
        let key = parts.next().unwrap_or_default().trim_start_matches('/').to_owned();
        layout::split_glob(&key).map(|(_, glob)| layout::compile(glob)).transpose()?;
        let endpoint =
            endpoint.map(|url| web::endpoint("the endpoint parameter", url)).transpose()?;
        Ok(Self {
            bucket: Bucket {
                service,
                name: name.join("/"),
                region: region.map(str::to_owned),
                endpoint,
            },
            key,
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.bucket.url(&self.key))
    }
}

/// One [`Store`] for each bucket, so that its credentials are kept between scans.
pub(super) struct Buckets {
    google: Google,
    environment: Environment,
    stores: Mutex<HashMap<Bucket, Arc<Store>>>,
}

impl Buckets {
    pub fn new(google: Google, environment: Environment) -> Self {
        Self { google, environment, stores: Mutex::default() }
    }

    pub async fn list(
        &self,
        Location { bucket, key }: &Location,
    ) -> Result<Vec<StateEntry>, BackendError> {
        let store = self.store(bucket)?;
        let glob = layout::split_glob(key);
        if glob.is_none() && !key.is_empty() && !key.ends_with('/') {
            let (object, lock) = join(store.head(key), store.lock(key)).await;
            if let Some(object) = object? {
                return Ok(vec![store.entry(
                    key.rsplit_once('/').map_or("", |(root, _)| root),
                    object,
                    lock,
                )]);
            }
        }
        // What is no object is a prefix, as a gcs backend's `prefix` is written without its slash.
        let root = match glob {
            Some((fixed, _)) => fixed.to_owned(),
            None if key.is_empty() || key.ends_with('/') => key.clone(),
            None => format!("{key}/"),
        };
        let matcher = glob.map(|(_, glob)| layout::compile(glob)).transpose()?;
        let is_wanted = |name: &str| {
            let below = name.strip_prefix(&root).unwrap_or(name);
            let is_state = bucket.layout().is_state(name);
            let matches = matcher.as_ref().map_or(is_state, |matcher| {
                let in_matching_folder =
                    || below.match_indices('/').any(|(end, _)| matcher.is_match(&below[..end]));
                let is_file =
                    !key.ends_with('/') && !below.ends_with('/') && !layout::is_companion(below);
                (is_file && matcher.is_match(below)) || (is_state && in_matching_folder())
            });
            matches && !below.split('/').any(layout::is_skipped_folder)
        };
        let objects = store.list(&root).await?;
        let names: HashSet<&str> = objects.iter().map(|object| object.name.as_str()).collect();
        let entries = objects.iter().filter(|object| is_wanted(&object.name)).map(|object| async {
            let unlocked =
                store.lock_name(&object.name).is_some_and(|lock| !names.contains(lock.as_str()));
            let lock = if unlocked { None } else { Box::pin(store.lock(&object.name)).await };
            store.entry(&root, object.clone(), lock)
        });
        Ok(join_all(entries).await)
    }

    fn store(&self, bucket: &Bucket) -> Result<Arc<Store>, BackendError> {
        let mut stores = self.stores.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = stores.get(bucket) {
            return Ok(Arc::clone(store));
        }
        let client = match bucket.service {
            Service::Gcs => Client::Gcs(self.google.clone(), self.customer_key()?),
            Service::S3 => Client::Remote(s3::connect(bucket, &self.google, &self.environment)?),
            Service::Azure => {
                Client::Remote(azure::connect(bucket, &self.google, &self.environment)?)
            }
        };
        Ok(Arc::clone(
            stores
                .entry(bucket.clone())
                .or_insert(Arc::new(Store { bucket: bucket.clone(), client })),
        ))
    }

    /// As in Terraform, the variable holds the key or the path of a file that does.
    fn customer_key(&self) -> Result<Option<CustomerKey>, BackendError> {
        let Some((name, value)) = first_set(&self.environment, &["GOOGLE_ENCRYPTION_KEY"]) else {
            return Ok(None);
        };
        let in_file =
            || CustomerKey::parse(&crate::model::text::decode(&std::fs::read(value).ok()?));
        let unusable = || {
            BackendError::new(
                format!("{name} is not a key"),
                "set it to the base64 of the 32-byte key, or to a file that holds that",
            )
        };
        CustomerKey::parse(value).or_else(in_file).map(Some).ok_or_else(unusable)
    }
}

pub(super) struct Store {
    bucket: Bucket,
    client: Client,
}

enum Client {
    Gcs(Google, Option<CustomerKey>),
    Remote(Remote),
}

impl Store {
    pub async fn read(&self, object: &Object, max_bytes: usize) -> Result<Bytes, BackendError> {
        if object.size > max_bytes as u64 {
            return Err(BackendError::too_large(max_bytes));
        }
        let content = match &self.client {
            Client::Gcs(google, key) => {
                found(google.download(&self.bucket.name, object, key.as_ref(), max_bytes).await)?
                    .map(Bytes::from)
            }
            Client::Remote(remote) => remote.read(object).await?,
        };
        content.ok_or_else(BackendError::gone)
    }

    pub async fn status(&self, name: &str) -> Result<StateStatus, BackendError> {
        // The lock comes first: an apply that ends between the two calls has by then changed the revision.
        let lock = self.lock(name).await;
        let object = self.head(name).await?.ok_or_else(BackendError::gone)?;
        Ok(StateStatus { revision: Revision(object.generation), lock })
    }

    fn entry(self: &Arc<Self>, root: &str, object: Object, lock: Option<Lock>) -> StateEntry {
        let (url, layout) = (self.bucket.url(&object.name), self.bucket.layout());
        StateEntry {
            identity: self
                .bucket
                .endpoint
                .as_ref()
                .map_or_else(|| url.clone(), |endpoint| format!("{url} at {endpoint}")),
            url,
            workspace: layout.workspace(&object.name).to_owned(),
            path: layout.folder(root, &object.name),
            revision: Revision(object.generation.clone()),
            lock,
            handle: Handle::Object(Arc::clone(self), object),
        }
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Object>, BackendError> {
        match &self.client {
            Client::Gcs(google, _) => Ok(google.objects(&self.bucket.name, prefix).await?),
            Client::Remote(remote) => remote.list(prefix).await,
        }
    }

    async fn head(&self, name: &str) -> Result<Option<Object>, BackendError> {
        match &self.client {
            Client::Gcs(google, _) => found(google.object(&self.bucket.name, name).await),
            Client::Remote(remote) => Ok(remote.head(name).await?.map(|(object, _)| object)),
        }
    }

    /// The object that holds a state's lock. Azure has none: it notes the lock on the state itself.
    fn lock_name(&self, state: &str) -> Option<String> {
        match self.bucket.service {
            Service::Gcs => {
                Some(format!("{}.tflock", state.strip_suffix(".tfstate").unwrap_or(state)))
            }
            Service::S3 => Some(format!("{state}.tflock")),
            Service::Azure => None,
        }
    }

    async fn lock(&self, state: &str) -> Option<Lock> {
        match (self.lock_name(state), &self.client) {
            (None, Client::Remote(remote)) => azure::lock(&remote.head(state).await.ok()??.1),
            (name, _) => Lock::parse(
                &self.read(&self.head(&name?).await.ok()??, Lock::MAX_BYTES).await.ok()?,
            ),
        }
    }
}

fn found<T>(outcome: Result<T, ApiError>) -> Result<Option<T>, BackendError> {
    match outcome {
        Err(error) if error.class() == ErrorClass::NotFound => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
