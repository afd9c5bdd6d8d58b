//! A state as OpenTofu writes it when it is encrypted.

use std::collections::BTreeMap;

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use crate::backend::error::BackendError;
use crate::http::one_line;
use crate::model::text;

const NONCE_BYTES: usize = 12;

pub(crate) struct EncryptedState {
    /// What each key provider needs to make its key again, by the provider's address or alias.
    pub(super) metadata: BTreeMap<String, Vec<u8>>,
    /// The nonce, the ciphertext and the tag.
    data: Vec<u8>,
    header: Header,
}

/// What an envelope repeats of the state inside it.
#[derive(PartialEq, Deserialize)]
struct Header {
    serial: Option<u64>,
    lineage: Option<String>,
}

#[derive(Deserialize)]
struct Envelope {
    encryption_version: String,
    serial: Option<u64>,
    lineage: Option<String>,
    #[serde(default)]
    meta: Value,
    #[serde(default)]
    encrypted_data: Value,
}

impl EncryptedState {
    /// Returns `None` for any document that OpenTofu did not encrypt.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Result<Self, BackendError>> {
        let text = text::decode(bytes);
        // The search spares every plain state a pass of the parser.
        if !text.contains("\"encryption_version\"") {
            return None;
        }
        let envelope: Envelope = serde_json::from_str(&text).ok()?;
        match envelope.encryption_version.as_str() {
            "" => None,
            "v0" => Some(Self::decode(envelope).ok_or_else(|| damaged("it is malformed"))),
            other => Some(Err(BackendError::new(
                format!("its encryption is of version {}, and only v0 is known", one_line(other)),
                "upgrade gke-drift",
            ))),
        }
    }

    fn decode(envelope: Envelope) -> Option<Self> {
        let decode = |value: &Value| BASE64_STANDARD.decode(value.as_str()?).ok();
        let entries = envelope.meta.as_object().into_iter().flatten();
        let metadata = entries.map(|(name, value)| Some((name.clone(), decode(value)?)));
        Some(Self {
            metadata: metadata.collect::<Option<_>>()?,
            data: decode(&envelope.encrypted_data).filter(|data| data.len() > NONCE_BYTES)?,
            header: Header { serial: envelope.serial, lineage: envelope.lineage },
        })
    }

    /// Returns `None` unless the state was sealed with this key and this associated data.
    pub(super) fn open(&self, key: &[u8], associated_data: &[u8]) -> Option<Bytes> {
        let algorithms = [&AES_128_GCM, &AES_192_GCM, &AES_256_GCM];
        let algorithm = algorithms.into_iter().find(|it| it.key_len() == key.len())?;
        let key = LessSafeKey::new(UnboundKey::new(algorithm, key).ok()?);
        let (nonce, sealed) = self.data.split_at(NONCE_BYTES);
        let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
        let mut content = sealed.to_vec();
        let length = key.open_in_place(nonce, Aad::from(associated_data), &mut content).ok()?.len();
        content.truncate(length);
        Some(content.into())
    }

    /// As in OpenTofu, a state that its envelope misdescribes is refused.
    pub(super) fn check_header(&self, plaintext: &[u8]) -> Result<(), BackendError> {
        match serde_json::from_slice::<Header>(plaintext) {
            Ok(header) if header == self.header => Ok(()),
            _ => Err(damaged("its serial or lineage is not that of the state inside it")),
        }
    }
}

pub(super) fn damaged(how: &str) -> BackendError {
    let fix = "restore it from the backend's history";
    BackendError::new(format!("the encrypted state is damaged: {how}"), fix)
}
