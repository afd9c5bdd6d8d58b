//! The settings and the lock of Terraform's azurerm backend.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};
use object_store::{Attribute, Attributes};

use super::bucket::Bucket;
use super::entry::Lock;
use super::error::BackendError;
use super::object_store::{Connector, Remote, no_retries};
use super::web;
use crate::config::Environment;
use crate::google::{Google, first_set};

const ACCESS: &str = "set ARM_ACCESS_KEY or ARM_SAS_TOKEN, or ARM_CLIENT_ID, ARM_CLIENT_SECRET and ARM_TENANT_ID \
    for an identity with the role Storage Blob Data Reader";
const SETTINGS: [(Key, &[&str]); 8] = [
    (Key::AccessKey, &["ARM_ACCESS_KEY"]),
    (Key::SasKey, &["ARM_SAS_TOKEN"]),
    (Key::ClientId, &["ARM_CLIENT_ID", "AZURE_CLIENT_ID"]),
    (Key::ClientSecret, &["ARM_CLIENT_SECRET"]),
    (Key::AuthorityId, &["ARM_TENANT_ID", "AZURE_TENANT_ID"]),
    (Key::FederatedTokenFile, &["ARM_OIDC_TOKEN_FILE_PATH", "AZURE_FEDERATED_TOKEN_FILE"]),
    (Key::AuthorityHost, &["AZURE_AUTHORITY_HOST"]),
    (Key::UseAzureCli, &["ARM_USE_CLI"]),
];

pub(super) fn connect(
    bucket: &Bucket,
    google: &Google,
    environment: &Environment,
) -> Result<Remote, BackendError> {
    let (account, container) = bucket.name.split_once('/').unwrap_or_default();
    let metadata = first_set(environment, &["ARM_MSI_ENDPOINT"]);
    let (name, metadata) = metadata
        .unwrap_or(("the default", "http://169.254.169.254/metadata/identity/oauth2/token"));
    let connector = Connector {
        google: google.clone(),
        access: ACCESS,
        instance_metadata: web::endpoint(name, metadata)?,
    };
    let mut builder = MicrosoftAzureBuilder::new()
        .with_account(account)
        .with_container_name(container)
        .with_msi_endpoint(metadata)
        .with_http_connector(connector.clone())
        .with_retry(no_retries());
    for (key, names) in SETTINGS {
        if let Some((name, value)) = first_set(environment, names) {
            builder = builder.with_config(key, web::printable(name, value)?);
        }
    }
    if let Some(endpoint) = &bucket.endpoint {
        builder = builder.with_endpoint(endpoint.to_string());
    }
    Remote::new(builder.build(), &bucket.name, connector)
}

/// Terraform leases the blob and describes the lease in the blob's metadata.
pub(super) fn lock(attributes: &Attributes) -> Option<Lock> {
    let info = attributes.get(&Attribute::Metadata("terraformlockid".into()))?;
    Lock::parse(&BASE64_STANDARD.decode(info.as_bytes()).ok()?)
}
