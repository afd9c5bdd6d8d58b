//! Cloud KMS, which unwraps the key of a state that OpenTofu encrypted.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::call::{Call, CallTarget};
use super::client::Google;
use super::error::ApiError;
use super::page::{ReplyPage, ReplyShape};
use crate::http::RequestError;

const DECRYPTED: ReplyShape =
    ReplyShape { items: None, known: &["plaintext"], may_be_empty: false };

/// The name of a key, checked so that it can lead to no other resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KmsKey(String);

impl KmsKey {
    pub(crate) const FORM: &str = "projects/P/locations/L/keyRings/R/cryptoKeys/K";

    /// A version is dropped. OpenTofu can encrypt with one, but a ciphertext names its own.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let name = name.split_once("/cryptoKeyVersions/").map_or(name, |(key, _)| key);
        let segments: Vec<&str> = name.split('/').collect();
        let ["projects", project, "locations", location, "keyRings", ring, "cryptoKeys", key] =
            segments[..]
        else {
            return None;
        };
        let is_id = |id: &str| {
            id.starts_with(|c| c != '.')
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
        };
        [project, location, ring, key].into_iter().all(is_id).then(|| Self(name.to_owned()))
    }
}

impl Google {
    /// `associated_data` is what the ciphertext was bound to, in base64.
    pub(crate) async fn decrypt(
        &self,
        key: &KmsKey,
        ciphertext: &[u8],
        associated_data: Option<&str>,
    ) -> Result<Vec<u8>, ApiError> {
        let mut body = json!({"ciphertext": BASE64_STANDARD.encode(ciphertext)});
        if let Some(data) = associated_data {
            body["additionalAuthenticatedData"] = data.into();
        }
        let read = |page: ReplyPage| {
            let plaintext = BASE64_STANDARD.decode(page.field::<String>("plaintext")?);
            plaintext.map_err(|_| RequestError::bad_reply("its plaintext is not base64"))
        };
        let method = format!("{}:decrypt", key.0);
        let path: Vec<&str> = method.split('/').collect();
        let request = self.request(Call::Decrypt, CallTarget::Key(key.0.clone()), &path);
        request.body(body).get(DECRYPTED, read).await
    }
}
