//! Derives a key from a passphrase, as a state's metadata says.

use std::num::NonZeroU32;

use aws_lc_rs::pbkdf2::{self, PBKDF2_HMAC_SHA256, PBKDF2_HMAC_SHA512};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::envelope::damaged;
use crate::backend::error::BackendError;

/// The state dictates the work, so it is capped. OpenTofu's defaults are 600,000 and 32.
const MAX_ITERATIONS: u64 = 10_000_000;
const MAX_KEY_BYTES: u64 = 64;

#[derive(Deserialize)]
struct Metadata {
    salt: String,
    iterations: u64,
    hash_function: String,
    key_length: u64,
}

/// This takes a core for a good part of a second.
pub(super) fn derive(passphrase: &[u8], metadata: &[u8]) -> Result<Vec<u8>, BackendError> {
    let malformed = || damaged("its pbkdf2 metadata is malformed");
    let Metadata { salt, iterations, hash_function, key_length } =
        serde_json::from_slice(metadata).map_err(|_| malformed())?;
    if iterations > MAX_ITERATIONS || key_length > MAX_KEY_BYTES {
        return Err(BackendError::new(
            format!(
                "its key is past the limit of {MAX_ITERATIONS} iterations or of \
                 {MAX_KEY_BYTES} bytes"
            ),
            "lower the key provider's `iterations` or `key_length`, and apply",
        ));
    }
    let algorithm = match hash_function.as_str() {
        "sha256" => PBKDF2_HMAC_SHA256,
        "sha512" => PBKDF2_HMAC_SHA512,
        _ => return Err(malformed()),
    };
    let iterations = NonZeroU32::new(iterations as u32).filter(|_| key_length > 0);
    let salt = BASE64_STANDARD.decode(salt).map_err(|_| malformed())?;
    let mut key = vec![0; key_length as usize];
    pbkdf2::derive(algorithm, iterations.ok_or_else(malformed)?, &salt, passphrase, &mut key);
    Ok(key)
}
