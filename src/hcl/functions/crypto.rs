//! `rsadecrypt` and `uuidv5`.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, Pkcs1PrivateDecryptingKey, PrivateDecryptingKey};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use uuid::Uuid;

use super::encode::{base64_bytes, utf8};
use crate::hcl::value::{EvalError, EvalResult, Value};

/// What was encrypted is a secret, so the result is sensitive, though Terraform's is not.
pub(super) fn rsadecrypt(ciphertext: &Value, key: &Value) -> EvalResult {
    let ciphertext = base64_bytes(&ciphertext.text()?)?;
    let key = private_key(&key.text()?).ok_or_else(|| {
        EvalError::unknown("rsadecrypt is given no PKCS #1 or #8 key of 2,048 to 8,192 bits")
    })?;
    let mut buffer = vec![0; key.min_output_size()];
    let plaintext = key
        .decrypt(&ciphertext, &mut buffer)
        .map_err(|_| EvalError::invalid("rsadecrypt is given what its key does not decrypt"))?;
    Ok(Value::from(utf8(plaintext.to_vec())?).sensitive_if(true))
}

fn private_key(pem: &str) -> Option<Pkcs1PrivateDecryptingKey> {
    let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => {
            let pkcs8 = KeyPair::from_der(key.secret_pkcs1_der()).ok()?.as_der().ok()?;
            PrivateDecryptingKey::from_pkcs8(pkcs8.as_ref())
        }
        other => PrivateDecryptingKey::from_pkcs8(other.secret_der()),
    };
    Pkcs1PrivateDecryptingKey::new(key.ok()?).ok()
}

pub(super) fn uuidv5(namespace: &str, name: &str) -> EvalResult {
    let namespace = match namespace {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        id => id.parse().map_err(|_| EvalError::invalid("uuidv5 is given no namespace"))?,
    };
    Ok(Uuid::new_v5(&namespace, name.as_bytes()).to_string().into())
}
