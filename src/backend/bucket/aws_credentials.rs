//! Finds AWS credentials in the order that Terraform's s3 backend does.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::aws::{
    AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential, AwsCredentialProvider,
};
use url::Url;

use super::access::{AwsIdentity, AwsKeys, AwsRole};
use super::aws_profile::Profiles;
use super::client::{bad_settings, header_setting, no_retries};
use super::connector::ObjectStoreConnector;
use super::sts::AssumedRole;
use crate::backend::error::BackendError;
use crate::backend::web;
use crate::config::Environment;
use crate::http::{TokenCache, first_set, one_line};

pub(super) const ACCESS_FIX: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
    or AWS_PROFILE, or a role, with s3:ListBucket and s3:GetObject";
/// The most profiles in a chain of `source_profile`. A longer one is taken for a loop.
const MAX_CHAIN: usize = 8;
const KEY_VARIABLES: [(Key, &[&str]); 3] = [
    (Key::AccessKeyId, &["AWS_ACCESS_KEY_ID"]),
    (Key::SecretAccessKey, &["AWS_SECRET_ACCESS_KEY"]),
    (Key::Token, &["AWS_SESSION_TOKEN"]),
];
const ROLE_VARIABLES: [(Key, &[&str]); 6] = [
    (Key::WebIdentityTokenFile, &["AWS_WEB_IDENTITY_TOKEN_FILE"]),
    (Key::RoleArn, &["AWS_ROLE_ARN"]),
    (Key::RoleSessionName, &["AWS_ROLE_SESSION_NAME"]),
    (Key::ContainerCredentialsRelativeUri, &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]),
    (Key::ContainerCredentialsFullUri, &["AWS_CONTAINER_CREDENTIALS_FULL_URI"]),
    (Key::ContainerAuthorizationTokenFile, &["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]),
];
/// Without any of these variables or a profile, the machine's own role is tried.
const SOURCES: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

type Found = Result<AwsCredentialProvider, BackendError>;

pub(super) struct CredentialChain<'a> {
    pub identity: &'a AwsIdentity,
    pub region: &'a str,
    pub connector: &'a ObjectStoreConnector,
    pub environment: &'a Environment,
}

impl CredentialChain<'_> {
    pub(super) fn provider(&self) -> Found {
        let caller = self.caller()?;
        match &self.identity.role {
            Some(role) => self.assume(role.clone(), caller),
            None => Ok(caller),
        }
    }

    fn caller(&self) -> Found {
        let AwsIdentity { keys, profile, web_identity, .. } = self.identity;
        if let Some(keys) = keys {
            return fixed(keys);
        }
        if let Some((role, file)) = web_identity {
            let file = file.as_ref().and_then(|file| file.to_str());
            return self.web_identity(role, file);
        }
        let is_set = |variables| first_set(self.environment, variables).is_some();
        if profile.is_none() && is_set(&SOURCES[..2]) {
            return self.of_environment();
        }
        let profiles = Profiles::read(self.identity, self.environment)?;
        let has_default = profiles
            .get("default")
            .is_some_and(|profile| profile.keys().is_some() || profile.role().is_some());
        let default = has_default.then_some("default");
        match profile.as_deref().or(self.environment.get("AWS_PROFILE")).or(default) {
            Some(name) => self.of_profile(&profiles, name, 0),
            None => self.of_environment(),
        }
    }

    fn of_profile(&self, profiles: &Profiles, name: &str, depth: usize) -> Found {
        let unusable = |problem: &str, fix: &str| {
            BackendError::new(format!("the AWS profile {} {problem}", one_line(name)), fix)
        };
        let profile = profiles.get(name).ok_or_else(|| unusable("does not exist", ACCESS_FIX))?;
        if depth > MAX_CHAIN {
            return Err(unusable("is its own source_profile", "break the loop in ~/.aws/config"));
        }
        let keys = || {
            let fix = "run: eval \"$(aws configure export-credentials --format env)\"";
            let keys = profile.keys().ok_or_else(|| unusable("has neither keys nor a role", fix));
            fixed(&keys?)
        };
        // A profile that is another's source gives its own keys, if it has any.
        let Some(role) = profile.role().filter(|_| depth == 0 || profile.keys().is_none()) else {
            return keys();
        };
        let caller = match (profile.get("source_profile"), profile.get("web_identity_token_file")) {
            (Some(source), _) if source == name => keys()?,
            (Some(source), _) => self.of_profile(profiles, source, depth + 1)?,
            (None, Some(file)) => return self.web_identity(&role.arn, Some(file)),
            (None, None) => self.of_environment()?,
        };
        self.assume(role, caller)
    }

    /// The keys or the role in the variables, or else the machine's own role.
    fn of_environment(&self) -> Found {
        let disabled = self.environment.get("AWS_EC2_METADATA_DISABLED").unwrap_or_default();
        if disabled.eq_ignore_ascii_case("true") && first_set(self.environment, SOURCES).is_none() {
            let cause = "no credentials are set, and AWS_EC2_METADATA_DISABLED is";
            return Err(BackendError::new(cause, ACCESS_FIX));
        }
        let mut builder = AmazonS3Builder::new();
        for (key, variables) in KEY_VARIABLES.into_iter().chain(ROLE_VARIABLES) {
            if let Some(value) = header_setting(self.environment, variables)? {
                builder = builder.with_config(key, value);
            }
        }
        self.build(builder)
    }

    fn web_identity(&self, role: &str, file: Option<&str>) -> Found {
        let file =
            file.or(self.environment.get("AWS_WEB_IDENTITY_TOKEN_FILE")).ok_or_else(|| {
                BackendError::new(
                    "there is no web identity token",
                    "set AWS_WEB_IDENTITY_TOKEN_FILE",
                )
            })?;
        let builder = AmazonS3Builder::new().with_config(Key::RoleArn, role);
        self.build(builder.with_config(Key::WebIdentityTokenFile, file))
    }

    /// object_store gives out its providers only as part of a store, so one is built for that.
    fn build(&self, builder: AmazonS3Builder) -> Found {
        let metadata = self.connector.instance_metadata.as_str().trim_end_matches('/');
        let store = builder
            .with_bucket_name("unused")
            .with_config(Key::StsEndpoint, self.sts_endpoint()?)
            .with_metadata_endpoint(metadata)
            .with_http_connector(self.connector.clone())
            .with_retry(no_retries())
            .build();
        Ok(store.map_err(|error| bad_settings(&error, ACCESS_FIX))?.credentials().clone())
    }

    fn assume(&self, role: AwsRole, caller: AwsCredentialProvider) -> Found {
        Ok(Arc::new(AssumedRole {
            role,
            caller,
            endpoint: self.sts_endpoint()?,
            region: self.region.to_owned(),
            connector: self.connector.clone(),
            cache: TokenCache::new(self.connector.http.limits()),
        }))
    }

    fn sts_endpoint(&self) -> Result<Url, BackendError> {
        if let Some(endpoint) = &self.identity.sts_endpoint {
            return Ok(endpoint.clone());
        }
        let variables = ["AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT", "AWS_ENDPOINT_URL"];
        let regional = format!("sts.{}.amazonaws.com", self.region);
        let (setting, url) =
            first_set(self.environment, &variables).unwrap_or(("the region", &regional));
        web::parse_endpoint(setting, url)
    }
}

pub(super) fn fixed(keys: &AwsKeys) -> Found {
    let AwsKeys { id, secret, token } = keys.clone();
    if id.contains(char::is_control) || token.iter().any(|it| it.contains(char::is_control)) {
        let cause = "an AWS key holds a line break or a control character";
        return Err(BackendError::new(cause, "set it again"));
    }
    let keys = AwsCredential { key_id: id, secret_key: secret, token };
    Ok(Arc::new(StaticCredentialProvider::new(keys)))
}
