//! The settings and the lock of Terraform's azurerm backend.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use object_store::Attribute;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::client::{ObjectStoreClient, header_setting, no_retries};
use super::connector::ObjectStoreConnector;
use super::location::Bucket;
use crate::backend::error::BackendError;
use crate::backend::lock::Lock;
use crate::backend::web;
use crate::config::Environment;
use crate::http::{HttpClient, first_set};

const ACCESS_FIX: &str = "set ARM_ACCESS_KEY or ARM_SAS_TOKEN, or ARM_CLIENT_ID, \
    ARM_CLIENT_SECRET and ARM_TENANT_ID for an identity with the role Storage Blob Data Reader";
const DEFAULT_INSTANCE_METADATA: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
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
    http: &HttpClient,
    environment: &Environment,
) -> Result<ObjectStoreClient, BackendError> {
    let (account, container) = bucket.name.split_once('/').unwrap_or_default();
    let (variable, metadata) = first_set(environment, &["ARM_MSI_ENDPOINT"])
        .unwrap_or(("the default", DEFAULT_INSTANCE_METADATA));
    let instance_metadata = web::parse_endpoint(variable, metadata)?;
    let mut builder = MicrosoftAzureBuilder::new()
        .with_account(account)
        .with_container_name(container)
        .with_msi_endpoint(metadata)
        .with_http_connector(ObjectStoreConnector { http: http.clone(), instance_metadata })
        .with_retry(no_retries());
    for (key, variables) in SETTINGS {
        if let Some(value) = header_setting(environment, variables)? {
            builder = builder.with_config(key, value);
        }
    }
    if let Some(endpoint) = &bucket.endpoint {
        builder = builder.with_endpoint(endpoint.to_string());
    }
    ObjectStoreClient::new(builder.build(), http, &bucket.name, ACCESS_FIX)
}

/// Terraform leases the state's blob, and describes the lease in the blob's metadata.
pub(super) async fn lock(
    client: &ObjectStoreClient,
    state: &str,
) -> Result<Option<Lock>, BackendError> {
    let Some((_, metadata)) = client.head(state).await? else { return Ok(None) };
    let encoded = metadata.get(&Attribute::Metadata("terraformlockid".into()));
    let decoded = encoded.and_then(|info| BASE64_STANDARD.decode(info.as_bytes()).ok());
    Ok(decoded.and_then(|info| Lock::parse(&info)))
}
