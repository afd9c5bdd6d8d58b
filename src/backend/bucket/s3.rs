//! The settings of Terraform's s3 backend.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use object_store::aws::{AmazonS3Builder, AwsCredential};

use super::access::{AwsIdentity, S3Access, s3_endpoint};
use super::aws_credentials::{ACCESS_FIX, CredentialChain, fixed};
use super::client::{ObjectStoreClient, header_setting, no_retries};
use super::connector::ObjectStoreConnector;
use super::fallback::BucketCredentials;
use super::location::Bucket;
use crate::backend::error::BackendError;
use crate::backend::web;
use crate::config::Environment;
use crate::http::{HttpClient, first_set, one_line};

const DEFAULT_INSTANCE_METADATA: &str = "http://169.254.169.254";
const DEFAULT_REGION: &str = "us-east-1";

/// The credentials of each identity, so that its buckets share one session.
#[derive(Default)]
pub(super) struct AwsIdentities(Mutex<HashMap<AwsIdentity, BucketCredentials<AwsCredential>>>);

impl AwsIdentities {
    fn get(
        &self,
        chain: &CredentialChain<'_>,
    ) -> Result<BucketCredentials<AwsCredential>, BackendError> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(credentials) = known().get(chain.identity) {
            return Ok(credentials.clone());
        }
        let own = AwsIdentity::default();
        let credentials = if *chain.identity == own {
            BucketCredentials::own(chain.provider()?)
        } else {
            let own = self.get(&CredentialChain { identity: &own, ..*chain });
            let own = own.map(|credentials| credentials.provider);
            BucketCredentials::with_fallback(describe(chain.identity), chain.provider(), own)
        };
        known().insert(chain.identity.clone(), credentials.clone());
        Ok(credentials)
    }
}

pub(super) fn connect(
    bucket: &Bucket,
    access: &S3Access,
    identities: &AwsIdentities,
    http: &HttpClient,
    environment: &Environment,
) -> Result<ObjectStoreClient, BackendError> {
    let (variable, metadata) = first_set(environment, &["AWS_EC2_METADATA_SERVICE_ENDPOINT"])
        .unwrap_or(("the default", DEFAULT_INSTANCE_METADATA));
    let instance_metadata = web::parse_endpoint(variable, metadata)?;
    let connector = ObjectStoreConnector { http: http.clone(), instance_metadata };
    let region = region(bucket, environment)?;
    let identity = &access.identity;
    let credentials = if access.is_foreign {
        BucketCredentials::own(fixed(identity.keys.as_ref().ok_or_else(foreign_endpoint)?)?)
    } else {
        identities.get(&CredentialChain { identity, region, connector: &connector, environment })?
    };
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&bucket.name)
        .with_region(region)
        .with_credentials(credentials.provider)
        .with_http_connector(connector)
        .with_retry(no_retries());
    let endpoint =
        bucket.endpoint.clone().map_or_else(|| s3_endpoint(environment), |it| Ok(Some(it)));
    if let Some(endpoint) = endpoint? {
        builder = builder.with_endpoint(endpoint);
    }
    let own_key = header_setting(environment, &["AWS_SSE_CUSTOMER_KEY"])?;
    if let Some(key) = access.customer_key.as_deref().or(own_key.filter(|_| !access.is_foreign)) {
        builder = builder.with_ssec_encryption(key);
    }
    ObjectStoreClient::new(builder.build(), http, &bucket.name, ACCESS_FIX, credentials.named)
}

fn foreign_endpoint() -> BackendError {
    BackendError::new(
        "only the repository's code names this s3 endpoint, so it gets no credentials",
        "if it may have your AWS credentials, set AWS_ENDPOINT_URL_S3 to it",
    )
}

fn describe(identity: &AwsIdentity) -> String {
    let web_role = identity.web_identity.as_ref().map(|(arn, _)| arn);
    match (identity.role.as_ref().map(|role| &role.arn).or(web_role), &identity.profile) {
        (Some(role), _) => format!("the role {}", one_line(role)),
        (None, Some(profile)) if identity.keys.is_none() => {
            format!("the profile {}", one_line(profile))
        }
        (None, _) => "the backend's credentials".to_owned(),
    }
}

fn region<'a>(bucket: &'a Bucket, environment: &'a Environment) -> Result<&'a str, BackendError> {
    let in_variable = first_set(environment, &["AWS_REGION", "AWS_DEFAULT_REGION"]);
    let region = bucket.region.as_deref().or(in_variable.map(|(_, region)| region));
    // The region becomes part of the host name that requests are signed for and sent to.
    let is_name = |region: &str| region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if !region.is_none_or(is_name) {
        let cause = "the AWS region is not a region's name";
        return Err(BackendError::new(cause, "write it like eu-west-1"));
    }
    Ok(region.unwrap_or(DEFAULT_REGION))
}
