//! Says why a state could not be decrypted, and what would let it be.

use super::config::{Encryption, KeyProvider};
use super::envelope::EncryptedState;
use crate::backend::error::BackendError;
use crate::http::one_line;

const USE_A_KNOWN_KEY: &str = "encrypt the state with a pbkdf2 or gcp_kms key, \
    or save the output of `tofu state pull` and name that file as the state";

pub(super) fn lacks(provider: &KeyProvider, name: &str, problem: &str) -> BackendError {
    let address = one_line(&provider.address);
    let cause = format!("the state is encrypted by OpenTofu with {address}, whose {problem}");
    BackendError::new(cause, format!("set TF_ENCRYPTION to: {}", example(&address, name)))
}

/// Writes the block that gives a key provider one argument.
fn example(address: &str, argument: &str) -> String {
    let mut labels = address.split('.').skip(1);
    let kind = labels.next().unwrap_or_default();
    let name = labels.next().unwrap_or_default();
    format!("key_provider \"{kind}\" \"{name}\" {{ {argument} = \"...\" }}")
}

pub(super) fn unsupported(kind: &str) -> BackendError {
    let cause = match kind {
        "external" => "an external program, and gke-drift runs none".to_owned(),
        _ => format!("a key from {}, which is not supported", one_line(kind)),
    };
    BackendError::new(format!("the state is encrypted by OpenTofu with {cause}"), USE_A_KNOWN_KEY)
}

/// Explains why no key opened the state, although none failed to be made.
pub(super) fn not_opened(
    state: &EncryptedState,
    encryption: &Encryption,
    tried: &[&str],
) -> BackendError {
    if encryption.has_external_method() {
        return unsupported("external");
    }
    if tried.is_empty() {
        return no_key(state);
    }
    let cause = format!("the key of {} does not decrypt the state", one_line(&tried.join(" or ")));
    let fix = if encryption.has_unknown_associated_data() {
        "give the method's `aad` in TF_ENCRYPTION, since it is not known"
    } else {
        "give the passphrase, and any `aad`, that the state was written with; \
         TF_ENCRYPTION overrides the code"
    };
    BackendError::new(cause, fix)
}

fn no_key(state: &EncryptedState) -> BackendError {
    let name =
        one_line(state.metadata.keys().next().map_or("a key that it does not name", |it| it));
    let block = match name.strip_prefix("key_provider.").and_then(|it| it.split_once('.')) {
        Some(("pbkdf2", _)) => example(&name, "passphrase"),
        Some(("gcp_kms", _)) => example(&name, "kms_encryption_key"),
        Some((kind, _)) => return unsupported(kind),
        None => "the key provider with that `encrypted_metadata_alias`".to_owned(),
    };
    BackendError::new(
        format!("the state is encrypted by OpenTofu with {name}, and no such key is configured"),
        format!("give the code that has its `encryption` block, or set TF_ENCRYPTION to: {block}"),
    )
}
