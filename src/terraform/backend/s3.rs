//! The settings of Terraform's s3 backend.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use super::bucket::Bucket;
use super::error::BackendError;
use super::object_store::{Connector, Remote, no_retries};
use super::web;
use crate::config::Environment;
use crate::google::{Google, first_set};

const ACCESS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (for a profile: aws configure export-credentials \
    --format env), or a role, with s3:ListBucket and s3:GetObject";
/// Without any of these, the machine's own role is tried.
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
    google: &Google,
    environment: &Environment,
) -> Result<Remote, BackendError> {
    if first_set(environment, CREDENTIALS).is_none() {
        if environment.get("AWS_PROFILE").is_some() {
            return Err(BackendError::new(
                "AWS_PROFILE is set, but AWS profiles are not read",
                ACCESS,
            ));
        } else if environment
            .get("AWS_EC2_METADATA_DISABLED")
            .is_some_and(|off| off.eq_ignore_ascii_case("true"))
        {
            return Err(BackendError::new(
                "no credentials are set, and AWS_EC2_METADATA_DISABLED is",
                ACCESS,
            ));
        }
    }
    let url = |names| {
        first_set(environment, names).map(|(name, url)| web::endpoint(name, url)).transpose()
    };
    let metadata = first_set(environment, &["AWS_EC2_METADATA_SERVICE_ENDPOINT"]);
    let (name, metadata) = metadata.unwrap_or(("the default", "http://169.254.169.254"));
    let connector = Connector {
        google: google.clone(),
        access: ACCESS,
        instance_metadata: web::endpoint(name, metadata)?,
    };
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&bucket.name)
        .with_metadata_endpoint(metadata.trim_end_matches('/'))
        .with_http_connector(connector.clone())
        .with_retry(no_retries());
    for (key, names) in SETTINGS {
        if let Some((name, value)) = first_set(environment, names) {
            builder = builder.with_config(key, web::printable(name, value)?);
        }
    }
    let region =
        first_set(environment, &["AWS_REGION", "AWS_DEFAULT_REGION"]).map(|(_, region)| region);
    if let Some(region) = bucket.region.as_deref().or(region) {
        // It becomes part of the host name that requests are signed for and sent to.
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(BackendError::new(
                "the AWS region is not a region's name",
                "write it like eu-west-1",
            ));
        }
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = bucket.endpoint.clone().or(url(&[
        "AWS_ENDPOINT_URL_S3",
        "AWS_S3_ENDPOINT",
        "AWS_ENDPOINT_URL",
    ])?) {
        builder = builder.with_endpoint(endpoint);
    }
    if let Some((name, key)) = first_set(environment, &["AWS_SSE_CUSTOMER_KEY"]) {
        builder = builder.with_ssec_encryption(web::printable(name, key)?);
    }
    Remote::new(builder.build(), &bucket.name, connector)
}
