//! OpenTofu's `encryption` block, gathered from all the places where it may be written.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::credentials::RootPlace;
use crate::model::backend::{Setting, Settings};
use crate::model::identity::GoogleIdentity;

/// The keys that a state may be encrypted with. The default has none.
///
/// It keeps no `state` block. An envelope names the key providers that wrote it, and a wrong key
/// opens nothing, so trying those gives what following the methods and their fallbacks would.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Encryption {
    /// Both maps go by address, such as `key_provider.pbkdf2.main` or `method.aes_gcm.main`.
    key_providers: BTreeMap<String, KeyProvider>,
    methods: BTreeMap<String, Settings>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct KeyProvider {
    pub address: String,
    pub settings: Settings,
    pub identity: Option<GoogleIdentity>,
}

impl Encryption {
    /// Reads Terragrunt's `remote_state.encryption`, which stands for one key provider.
    pub(in crate::backend) fn of_terragrunt(settings: &Settings, place: RootPlace<'_>) -> Self {
        let mut encryption = Self::default();
        if let Some(kind) = settings.known("key_provider") {
            encryption.add_block(&["key_provider", kind, "default"], settings.clone(), place);
        }
        encryption
    }

    /// Lays a block over any with the same kind and labels, argument by argument. Only
    /// `key_provider` and `method` blocks count.
    pub(crate) fn add_block(&mut self, header: &[&str], settings: Settings, place: RootPlace<'_>) {
        let address = header.join(".");
        match header {
            ["method", _, _] => self.methods.entry(address).or_default().extend(settings),
            ["key_provider", _, _] => {
                let provider = self.key_providers.entry(address.clone()).or_default();
                provider.address = address;
                provider.identity =
                    overlay(provider.identity.take(), place.google_identity(&settings));
                provider.settings.extend(settings);
            }
            _ => {}
        }
    }

    pub(super) fn key_providers(&self) -> impl Iterator<Item = &KeyProvider> {
        self.key_providers.values()
    }

    pub(super) fn key_provider(&self, address: &str) -> Option<&KeyProvider> {
        self.key_providers.get(address)
    }

    pub(super) fn has_external_method(&self) -> bool {
        self.methods.keys().any(|address| address.starts_with("method.external."))
    }

    /// The `aad` of each method, and none. An envelope does not say which method wrote it.
    pub(super) fn associated_data(&self) -> BTreeSet<Vec<u8>> {
        let bytes = |method: &Settings| -> Option<Vec<u8>> {
            method.list("aad").ok()?.iter().map(|byte| byte.parse().ok()).collect()
        };
        self.methods.values().filter_map(bytes).chain([Vec::new()]).collect()
    }

    /// Whether some method's `aad` could not be worked out.
    pub(super) fn has_unknown_associated_data(&self) -> bool {
        let mut settings = self.methods.values().flat_map(Settings::iter);
        settings.any(|(name, setting)| name == "aad" && matches!(setting, Setting::Unknown(_)))
    }
}

fn overlay(
    weaker: Option<GoogleIdentity>,
    stronger: Option<GoogleIdentity>,
) -> Option<GoogleIdentity> {
    match (weaker, stronger) {
        (Some(weaker), Some(stronger)) if stronger.impersonate.is_none() => {
            Some(GoogleIdentity { secret: stronger.secret, ..weaker })
        }
        (Some(weaker), Some(stronger)) => {
            Some(GoogleIdentity { secret: stronger.secret.or(weaker.secret), ..stronger })
        }
        (weaker, stronger) => stronger.or(weaker),
    }
}

impl KeyProvider {
    /// Its type, such as `pbkdf2`.
    pub(super) fn kind(&self) -> &str {
        self.address.split('.').nth(1).unwrap_or_default()
    }

    /// The name under which an envelope holds its metadata.
    pub(super) fn metadata_name(&self) -> &str {
        self.settings.known("encrypted_metadata_alias").unwrap_or(&self.address)
    }
}
