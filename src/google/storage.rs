//! Cloud Storage, where Terraform's gcs backend keeps states.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::call::{Call, CallTarget};
use super::client::Google;
use super::error::ApiError;
use super::page::{RawItems, ReplyPage, ReplyShape};
use super::request::ApiRequest;
use crate::http::secret_header;

const OBJECT_FIELDS: &str = "name,generation,size,customerEncryption";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StorageObject {
    pub name: String,
    /// The generation changes whenever the content does.
    pub generation: String,
    /// The size as stored, which may be compressed.
    pub size: u64,
    pub needs_customer_key: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ObjectMetadata {
    name: String,
    generation: String,
    #[serde(default)]
    size: String,
    customer_encryption: Option<IgnoredAny>,
}

impl From<ObjectMetadata> for StorageObject {
    fn from(
        ObjectMetadata { name, generation, size, customer_encryption }: ObjectMetadata,
    ) -> Self {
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
pub(crate) struct CustomerKey(HeaderMap);

impl CustomerKey {
    /// Reads a key from the base64 of 32 bytes.
    pub(crate) fn parse(text: &str) -> Option<Self> {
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

/// How far below a prefix a listing goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Depth {
    /// Only the objects whose names have no further slash.
    Children,
    Any,
}

impl Google {
    /// Lists the objects whose names start with `prefix`.
    pub(crate) async fn objects(
        &self,
        bucket: &str,
        prefix: &str,
        depth: Depth,
    ) -> Result<Vec<StorageObject>, ApiError> {
        let read = |pages: Vec<ReplyPage>| {
            let objects = RawItems::from_pages(pages).parse::<ObjectMetadata>()?;
            Ok(objects.into_iter().map(StorageObject::from).collect())
        };
        let target = CallTarget::Bucket(bucket.to_owned());
        let mut request = self.request(Call::ListObjects, target, &["b", bucket, "o"]);
        if depth == Depth::Children {
            request = request.query("delimiter", "/");
        }
        request
            .query("prefix", prefix)
            .query("fields", &format!("items({OBJECT_FIELDS}),nextPageToken"))
            .list(ReplyShape::list("items", &["kind"]), read)
            .await
    }

    pub(crate) async fn object(&self, bucket: &str, name: &str) -> Result<StorageObject, ApiError> {
        let read = |page: ReplyPage| {
            Ok(StorageObject::from(ObjectMetadata {
                name: page.field("name")?,
                generation: page.field("generation")?,
                size: page.field("size")?,
                customer_encryption: page.field("customerEncryption")?,
            }))
        };
        self.on_object(bucket, name)
            .query("fields", OBJECT_FIELDS)
            .get(ReplyShape::RESOURCE, read)
            .await
    }

    /// Downloads exactly this generation. If it has been replaced, the error is "not found".
    pub(crate) async fn download(
        &self,
        bucket: &str,
        object: &StorageObject,
        key: Option<&CustomerKey>,
        max_bytes: usize,
    ) -> Result<Vec<u8>, ApiError> {
        let request = self
            .on_object(bucket, &object.name)
            .query("alt", "media")
            .query("generation", &object.generation);
        // Google refuses a key for an object that has none, such as an encrypted state's lock.
        if !object.needs_customer_key {
            return request.download(max_bytes).await;
        }
        let key_headers = key.map(|key| key.0.clone()).unwrap_or_default();
        request.headers(key_headers).download(max_bytes).await.map_err(|error| {
            // Google answers both a missing key and a wrong one with a 400.
            if error.status() != Some(StatusCode::BAD_REQUEST) {
                return error;
            }
            error.with_fix(
                "set GOOGLE_ENCRYPTION_KEY to the key that Terraform writes this state with",
            )
        })
    }

    fn on_object(&self, bucket: &str, name: &str) -> ApiRequest<'_> {
        self.request(
            Call::GetObject,
            CallTarget::Bucket(bucket.to_owned()),
            &["b", bucket, "o", name],
        )
    }
}
