//! The credentials that a backend block gives for its bucket.

use std::path::PathBuf;

use url::Url;

use crate::backend::error::BackendError;
use crate::backend::locate::Locator;
use crate::backend::web;
use crate::config::Environment;
use crate::google::CustomerKey;
use crate::http::first_set;
use crate::model::identity::GoogleIdentity;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::backend) enum StorageService {
    Gcs,
    S3,
    Azure,
}

/// None of these types has a `Debug`, since they hold secrets. A setting that is not known, or that
/// names a file which is not to be had, is left out, and our own credentials stand in for it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::backend) enum Access {
    Gcs(GcsAccess),
    S3(Box<S3Access>),
    Azure(AzureAccess),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::backend) struct GcsAccess {
    pub identity: Option<GoogleIdentity>,
    /// The key, or the path of a file that holds it.
    pub encryption_key: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::backend) struct S3Access {
    pub identity: AwsIdentity,
    pub customer_key: Option<String>,
    /// Only a repository's code names the server, so nothing of ours may be sent there.
    pub is_foreign: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::backend) struct AwsIdentity {
    pub keys: Option<AwsKeys>,
    pub profile: Option<String>,
    pub credentials_files: Vec<PathBuf>,
    pub config_files: Vec<PathBuf>,
    /// A role, and the file with the OIDC token that it is assumed with.
    pub web_identity: Option<(String, Option<PathBuf>)>,
    pub role: Option<AwsRole>,
    pub sts_endpoint: Option<Url>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::backend) struct AwsKeys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::backend) struct AwsRole {
    pub arn: String,
    pub external_id: Option<String>,
    pub session_name: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(in crate::backend) struct AzureAccess {
    /// The block's `environment`.
    pub cloud: Option<String>,
    /// The block's settings, each as the variable that Terraform would otherwise take it from.
    pub variables: Vec<(&'static str, String)>,
    /// As in Terraform, a block uses the Azure CLI's login unless it says otherwise.
    pub may_use_cli: bool,
}

const AZURE_VARIABLES: [(&str, &str); 7] = [
    ("access_key", "ARM_ACCESS_KEY"),
    ("sas_token", "ARM_SAS_TOKEN"),
    ("client_id", "ARM_CLIENT_ID"),
    ("client_secret", "ARM_CLIENT_SECRET"),
    ("tenant_id", "ARM_TENANT_ID"),
    ("use_oidc", "ARM_USE_OIDC"),
    ("oidc_token", "ARM_OIDC_TOKEN"),
];

impl Access {
    /// The access of a source that names no credentials.
    pub(super) fn own(service: StorageService) -> Self {
        match service {
            StorageService::Gcs => Self::Gcs(GcsAccess::default()),
            StorageService::S3 => Self::S3(Box::default()),
            StorageService::Azure => Self::Azure(AzureAccess::default()),
        }
    }

    pub(super) fn service(&self) -> StorageService {
        match self {
            Self::Gcs(_) => StorageService::Gcs,
            Self::S3(_) => StorageService::S3,
            Self::Azure(_) => StorageService::Azure,
        }
    }

    pub(in crate::backend) fn of_gcs(backend: &Locator<'_>) -> Self {
        let key = |text: &str| match CustomerKey::parse(text) {
            Some(_) => Some(text.to_owned()),
            None => Some(backend.place().file(text)?.display().to_string()),
        };
        Self::Gcs(GcsAccess {
            identity: backend.place().google_identity(backend.settings()),
            encryption_key: backend.settings().known("encryption_key").and_then(key),
        })
    }

    pub(in crate::backend) fn of_s3(
        backend: &Locator<'_>,
        endpoint: Option<&Url>,
    ) -> Result<Self, BackendError> {
        let is_in_repository = backend.root.repository.is_some();
        let mut identity = aws_identity(backend);
        if !is_in_repository {
            let endpoint = backend.endpoint("endpoints.sts")?;
            identity.sts_endpoint = endpoint.or(backend.endpoint("sts_endpoint")?);
        }
        let is_foreign = match endpoint.filter(|_| is_in_repository) {
            Some(named) => {
                s3_endpoint(backend.environment)?.is_none_or(|own| own.origin() != named.origin())
            }
            None => false,
        };
        let customer_key = backend.settings().known("sse_customer_key").map(str::to_owned);
        Ok(Self::S3(Box::new(S3Access { identity, customer_key, is_foreign })))
    }

    pub(in crate::backend) fn of_azure(backend: &Locator<'_>) -> Self {
        let settings = backend.settings();
        let mut variables: Vec<_> = AZURE_VARIABLES
            .iter()
            .filter_map(|(name, variable)| Some((*variable, settings.known(name)?.to_owned())))
            .collect();
        let file = settings.known("oidc_token_file_path").and_then(|it| backend.place().file(it));
        variables.extend(file.map(|it| ("ARM_OIDC_TOKEN_FILE_PATH", it.display().to_string())));
        let flag = |name, variable| {
            let text = settings.known(name).or(backend.environment.get(variable));
            text.map(|text| text.eq_ignore_ascii_case("true"))
        };
        Self::Azure(AzureAccess {
            cloud: settings.known("environment").map(str::to_owned),
            variables,
            may_use_cli: flag("use_cli", "ARM_USE_CLI") != Some(false)
                && flag("use_msi", "ARM_USE_MSI") != Some(true),
        })
    }
}

/// The server that the environment puts in the place of Amazon's.
pub(super) fn s3_endpoint(environment: &Environment) -> Result<Option<Url>, BackendError> {
    first_set(environment, &["AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"])
        .map(|(variable, url)| web::parse_endpoint(variable, url))
        .transpose()
}

fn aws_identity(backend: &Locator<'_>) -> AwsIdentity {
    let settings = backend.settings();
    let text = |name: &str| settings.known(name).map(str::to_owned);
    let files = |name| -> Vec<PathBuf> {
        let paths = settings.list(name).unwrap_or_default().iter();
        paths.filter_map(|path| backend.place().file(path)).collect()
    };
    // Before Terraform 1.6, a role's settings were at the top of the block.
    let of_role = |name: &str| text(&format!("assume_role.{name}")).or_else(|| text(name));
    let token_file = files("assume_role_with_web_identity.web_identity_token_file").pop();
    AwsIdentity {
        keys: text("access_key").zip(text("secret_key")).map(|(id, secret)| AwsKeys {
            id,
            secret,
            token: text("token"),
        }),
        profile: text("profile"),
        credentials_files: [files("shared_credentials_file"), files("shared_credentials_files")]
            .concat(),
        config_files: files("shared_config_files"),
        web_identity: text("assume_role_with_web_identity.role_arn").map(|arn| (arn, token_file)),
        role: of_role("role_arn").map(|arn| AwsRole {
            arn,
            external_id: of_role("external_id"),
            session_name: of_role("session_name"),
        }),
        sts_endpoint: None,
    }
}
