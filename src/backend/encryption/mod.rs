//! Decrypts the states that OpenTofu encrypted, with `pbkdf2` and `gcp_kms` keys.

mod config;
mod envelope;
mod errors;
mod key_cache;
mod pbkdf2;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::Semaphore;

pub(crate) use self::config::Encryption;
use self::config::KeyProvider;
pub(crate) use self::envelope::EncryptedState;
use self::envelope::damaged;
use self::errors::{lacks, not_opened, unsupported};
use self::key_cache::{Key, KeyCache};
use super::error::BackendError;
use super::local::blocking;
use crate::google::{Google, KmsKey};
use crate::http::{ErrorClass, one_line};

/// The most key providers that are tried on one state, and the most in one chain.
const MAX_KEY_PROVIDERS: usize = 8;

pub(super) struct Decrypter {
    google: Google,
    keys: KeyCache,
    cores: Semaphore,
}

impl Decrypter {
    pub(super) fn new(google: Google) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { google, keys: KeyCache::default(), cores: Semaphore::new(cores) }
    }

    pub(super) async fn decrypt(
        &self,
        state: EncryptedState,
        encryption: &Encryption,
    ) -> Result<Bytes, BackendError> {
        let state = Arc::new(state);
        let providers = encryption.key_providers();
        let writers = providers.filter(|it| state.metadata.contains_key(it.metadata_name()));
        let mut tried = Vec::new();
        let mut first_failure = None;
        for provider in writers.take(MAX_KEY_PROVIDERS) {
            match self.key(provider, &state, encryption).await {
                Ok(key) => {
                    if let Some(plaintext) = self.open(&state, key, encryption).await? {
                        return Ok(plaintext);
                    }
                    tried.push(provider.address.as_str());
                }
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        Err(first_failure.unwrap_or_else(|| not_opened(&state, encryption, &tried)))
    }

    async fn open(
        &self,
        state: &Arc<EncryptedState>,
        key: Key,
        encryption: &Encryption,
    ) -> Result<Option<Bytes>, BackendError> {
        let state = state.clone();
        let associated_data = encryption.associated_data();
        self.on_a_core(move || {
            let plaintext = associated_data.iter().find_map(|data| state.open(&key, data));
            plaintext.map(|text| state.check_header(&text).map(|()| text)).transpose()
        })
        .await
    }

    /// Makes the key of the first provider in the chain, and then each of the others from that.
    async fn key(
        &self,
        provider: &KeyProvider,
        state: &EncryptedState,
        encryption: &Encryption,
    ) -> Result<Key, BackendError> {
        let mut key: Option<Key> = None;
        for link in chain(provider, encryption)?.into_iter().rev() {
            let metadata = state.metadata.get(link.metadata_name()).ok_or_else(|| {
                let cause = format!("the state was not written with {}", one_line(&link.address));
                BackendError::new(cause, "check the key provider's `chain`")
            })?;
            key = Some(match (link.kind(), key) {
                ("pbkdf2", Some(key)) => self.derive(key, metadata).await?,
                ("pbkdf2", None) => {
                    self.derive(required(link, "passphrase")?.as_bytes().into(), metadata).await?
                }
                ("gcp_kms", _) => self.unwrap(link, metadata).await?,
                (kind, _) => return Err(unsupported(kind)),
            });
        }
        Ok(key.unwrap_or_default())
    }

    async fn derive(&self, passphrase: Key, metadata: &[u8]) -> Result<Key, BackendError> {
        let secret = passphrase.clone();
        let parameters = metadata.to_vec();
        let derive = self.on_a_core(move || pbkdf2::derive(&secret, &parameters));
        self.keys.get_or_make(&[b"pbkdf2", &passphrase, metadata], derive).await
    }

    async fn unwrap(&self, provider: &KeyProvider, metadata: &[u8]) -> Result<Key, BackendError> {
        let name = required(provider, "kms_encryption_key")?;
        let key = KmsKey::parse(name).ok_or_else(|| {
            let cause =
                format!("{}'s `kms_encryption_key` names no key", one_line(&provider.address));
            BackendError::new(cause, format!("write it like {}", KmsKey::FORM))
        })?;
        let associated_data = optional(provider, "additional_authenticated_data")?;
        let fields: Value = serde_json::from_slice(metadata).unwrap_or_default();
        let ciphertext =
            fields["ciphertext"].as_str().and_then(|it| BASE64_STANDARD.decode(it).ok());
        let ciphertext = ciphertext.ok_or_else(|| damaged("its gcp_kms metadata is malformed"))?;
        let google = self.google.acting_as(provider.identity.as_ref());
        let decrypt = async {
            google.decrypt(&key, &ciphertext, associated_data).await.map_err(|error| {
                let cause = format!("Cloud KMS did not decrypt the state's key: {error}");
                if error.class() != ErrorClass::Rejected {
                    return BackendError::new(cause, error.fix());
                }
                let fix = format!("check that {name} wrote the state, and that it is enabled");
                BackendError::new(cause, fix)
            })
        };
        let bound_to = associated_data.unwrap_or_default().as_bytes();
        self.keys.get_or_make(&[b"gcp_kms", name.as_bytes(), bound_to, metadata], decrypt).await
    }

    async fn on_a_core<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, BackendError> + Send + 'static,
    ) -> Result<T, BackendError> {
        // The semaphore is never closed, so the result holds a permit.
        let _core = self.cores.acquire().await;
        blocking(work).await
    }
}

/// The provider, then the one whose key is its passphrase, and so on.
fn chain<'a>(
    provider: &'a KeyProvider,
    encryption: &'a Encryption,
) -> Result<Vec<&'a KeyProvider>, BackendError> {
    let mut chain = vec![provider];
    while let Some(address) = optional(chain[chain.len() - 1], "chain")? {
        let next = encryption.key_provider(address).filter(|_| chain.len() < MAX_KEY_PROVIDERS);
        chain.push(next.ok_or_else(|| {
            BackendError::new(
                format!("the `chain` of {} has no end", one_line(&provider.address)),
                format!(
                    "name another key provider in it, with at most {MAX_KEY_PROVIDERS} in a row"
                ),
            )
        })?);
    }
    Ok(chain)
}

fn optional<'a>(provider: &'a KeyProvider, name: &str) -> Result<Option<&'a str>, BackendError> {
    provider.settings.text(name).map_err(|unknown| lacks(provider, name, &unknown.to_string()))
}

fn required<'a>(provider: &'a KeyProvider, name: &str) -> Result<&'a str, BackendError> {
    optional(provider, name)?.ok_or_else(|| lacks(provider, name, &format!("`{name}` is not set")))
}
