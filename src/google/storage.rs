//! Cloud Storage, where Terraform's gcs backend keeps states.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderValue};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::call::{Call, Scope};
use super::client::Request;
use super::listing::{Listing, Page, Shape};
use super::transport::secret_header;
use super::{ApiError, Google};

const OBJECT_FIELDS: &str = "name,generation,size,customerEncryption";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageObject {
    pub name: String,
    /// Changes whenever the content does.
    pub generation: String,
    /// As stored, which may be compressed.
    pub size: u64,
    pub needs_customer_key: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    generation: String,
    #[serde(default)]
    size: String,
    customer_encryption: Option<IgnoredAny>,
}

impl From<Metadata> for StorageObject {
    fn from(Metadata { name, generation, size, customer_encryption }: Metadata) -> Self {
        Self {
            name,
            generation,
            size: size.parse().unwrap_or(0),
            needs_customer_key: customer_encryption.is_some(),
        }
    }
}

/// A customer-supplied encryption key, as the headers that present it.
#[derive(Clone, Debug)]
pub struct CustomerKey(HeaderMap);

impl CustomerKey {
    /// From the base64 of 32 bytes.
    pub fn parse(text: &str) -> Option<Self> {
        let key = BASE64_STANDARD.decode(text.trim()).ok().filter(|key| key.len() == 32)?;
        let mut headers = HeaderMap::new();
        headers.insert("x-goog-encryption-algorithm", HeaderValue::from_static("AES256"));
        headers.insert("x-goog-encryption-key", secret_header(&BASE64_STANDARD.encode(&key))?);
        headers.insert(
            "x-goog-encryption-key-sha256",
            secret_header(&BASE64_STANDARD.encode(Sha256::digest(&key)))?,
        );
        Some(Self(headers))
    }
}

impl Google {
    /// Every object whose name starts with `prefix`, at any depth.
    pub async fn objects(
        &self,
        bucket: &str,
        prefix: &str,
    ) -> Result<Vec<StorageObject>, ApiError> {
        let read = |pages: Vec<Page>| {
            Ok(Listing::from_iter(pages)
                .parse::<Metadata>()?
                .into_iter()
                .map(StorageObject::from)
                .collect())
        };
        self.request(Call::ListObjects, Scope::Bucket(bucket.to_owned()), &["b", bucket, "o"])
            .query("prefix", prefix)
            .query("fields", &format!("items({OBJECT_FIELDS}),nextPageToken"))
            .list(Shape::list("items", &["kind"]), read)
            .await
    }

    pub async fn object(&self, bucket: &str, name: &str) -> Result<StorageObject, ApiError> {
        let read = |page: Page| {
            let (name, generation, size) =
                (page.field("name")?, page.field("generation")?, page.field("size")?);
            Ok(Metadata {
                name,
                generation,
                size,
                customer_encryption: page.field("customerEncryption")?,
            }
            .into())
        };
        self.on_object(bucket, name).query("fields", OBJECT_FIELDS).get(Shape::RESOURCE, read).await
    }

    /// The content of exactly this generation. If it has been replaced, the error is "not found".
    pub async fn download(
        &self,
        bucket: &str,
        object: &StorageObject,
        key: Option<&CustomerKey>,
        max_bytes: usize,
    ) -> Result<Vec<u8>, ApiError> {
        let mut request = self
            .on_object(bucket, &object.name)
            .query("alt", "media")
            .query("generation", &object.generation);
        // Google refuses a key for an object that has none, such as a lock beside an encrypted state.
        if let Some(CustomerKey(headers)) = key.filter(|_| object.needs_customer_key) {
            request.headers.clone_from(headers);
        }
        request.download(max_bytes).await
    }

    fn on_object(&self, bucket: &str, name: &str) -> Request<'_> {
        self.request(Call::GetObject, Scope::Bucket(bucket.to_owned()), &["b", bucket, "o", name])
    }
}
