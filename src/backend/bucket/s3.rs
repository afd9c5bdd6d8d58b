//! The settings of Terraform's s3 backend.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use url::Url;

use super::client::{ObjectStoreClient, header_setting, no_retries};
use super::connector::ObjectStoreConnector;
use super::location::Bucket;
use crate::backend::error::BackendError;
use crate::backend::web;
use crate::config::Environment;
use crate::http::{HttpClient, first_set};

const ACCESS_FIX: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY \
    (for a profile: aws configure export-credentials --format env), or a role, \
    with s3:ListBucket and s3:GetObject";
const DEFAULT_INSTANCE_METADATA: &str = "http://169.254.169.254";
/// Without any of these variables, the machine's own role is tried.
const CREDENTIALS: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];
const SETTINGS: [(Key, &[&str]); 10] = [
    (Key::AccessKeyId, &["AWS_ACCESS_KEY_ID"]),
    (Key::SecretAccessKey, &["AWS_SECRET_ACCESS_KEY"]),
    (Key::Token, &["AWS_SESSION_TOKEN"]),
    (Key::WebIdentityTokenFile, &["AWS_WEB_IDENTITY_TOKEN_FILE"]),
    (Key::RoleArn, &["AWS_ROLE_ARN"]),
    (Key::RoleSessionName, &["AWS_ROLE_SESSION_NAME"]),
    (Key::StsEndpoint, &["AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT"]),
    (Key::ContainerCredentialsRelativeUri, &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]),
    (Key::ContainerCredentialsFullUri, &["AWS_CONTAINER_CREDENTIALS_FULL_URI"]),
    (Key::ContainerAuthorizationTokenFile, &["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]),
];

pub(super) fn connect(
    bucket: &Bucket,
    http: &HttpClient,
    environment: &Environment,
) -> Result<ObjectStoreClient, BackendError> {
    check_credentials_can_be_found(environment)?;
    let (variable, metadata) = first_set(environment, &["AWS_EC2_METADATA_SERVICE_ENDPOINT"])
        .unwrap_or(("the default", DEFAULT_INSTANCE_METADATA));
    let instance_metadata = web::parse_endpoint(variable, metadata)?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&bucket.name)
        .with_metadata_endpoint(metadata.trim_end_matches('/'))
        .with_http_connector(ObjectStoreConnector { http: http.clone(), instance_metadata })
        .with_retry(no_retries());
    for (key, variables) in SETTINGS {
        if let Some(value) = header_setting(environment, variables)? {
            builder = builder.with_config(key, value);
        }
    }
    if let Some(region) = region(bucket, environment)? {
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = endpoint(bucket, environment)? {
        builder = builder.with_endpoint(endpoint);
    }
    if let Some(key) = header_setting(environment, &["AWS_SSE_CUSTOMER_KEY"])? {
        builder = builder.with_ssec_encryption(key);
    }
    ObjectStoreClient::new(builder.build(), http, &bucket.name, ACCESS_FIX)
}

/// Refuses to fall back on the machine's own role when the variables show that it is not meant.
fn check_credentials_can_be_found(environment: &Environment) -> Result<(), BackendError> {
    if first_set(environment, CREDENTIALS).is_some() {
        return Ok(());
    }
    if environment.get("AWS_PROFILE").is_some() {
        let cause = "AWS_PROFILE is set, but AWS profiles are not read";
        return Err(BackendError::new(cause, ACCESS_FIX));
    }
    let metadata_disabled = environment.get("AWS_EC2_METADATA_DISABLED").unwrap_or_default();
    if metadata_disabled.eq_ignore_ascii_case("true") {
        let cause = "no credentials are set, and AWS_EC2_METADATA_DISABLED is";
        return Err(BackendError::new(cause, ACCESS_FIX));
    }
    Ok(())
}

fn region<'a>(
    bucket: &'a Bucket,
    environment: &'a Environment,
) -> Result<Option<&'a str>, BackendError> {
    let in_variable = first_set(environment, &["AWS_REGION", "AWS_DEFAULT_REGION"]);
    let region = bucket.region.as_deref().or(in_variable.map(|(_, region)| region));
    // The region becomes part of the host name that requests are signed for and sent to.
    let is_name = |region: &str| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if !region.is_none_or(is_name) {
        let cause = "the AWS region is not a region's name";
        return Err(BackendError::new(cause, "write it like eu-west-1"));
    }
    Ok(region)
}

fn endpoint(bucket: &Bucket, environment: &Environment) -> Result<Option<Url>, BackendError> {
    if let Some(endpoint) = &bucket.endpoint {
        return Ok(Some(endpoint.clone()));
    }
    first_set(environment, &["AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"])
        .map(|(variable, url)| web::parse_endpoint(variable, url))
        .transpose()
}
