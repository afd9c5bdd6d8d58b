//! Parses the URL of a bucket and of a place in it.

use std::fmt;

use url::Url;

use super::access::{Access, StorageService};
use crate::backend::address::SourceAddress;
use crate::backend::error::BackendError;
use crate::backend::layout::{self, Layout};
use crate::backend::web;
use crate::backend::workspaces::Workspaces;

impl StorageService {
    fn scheme(self) -> &'static str {
        match self {
            Self::Gcs => "gs",
            Self::S3 => "s3",
            Self::Azure => "az",
        }
    }

    fn example_url(self) -> &'static str {
        match self {
            Self::Gcs => "gs://BUCKET/PREFIX/",
            Self::S3 => "s3://BUCKET/KEY",
            Self::Azure => "az://ACCOUNT/CONTAINER/KEY",
        }
    }

    fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Gcs => &[],
            Self::S3 => &["region", "endpoint"],
            Self::Azure => &["endpoint"],
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::backend) struct Bucket {
    /// On Azure the name is `ACCOUNT/CONTAINER`.
    pub name: String,
    pub region: Option<String>,
    pub endpoint: Option<Url>,
    pub access: Access,
}

impl Bucket {
    pub(super) fn layout(&self) -> Layout {
        match self.access.service() {
            StorageService::Gcs => Layout::Gcs,
            StorageService::S3 => Layout::S3,
            StorageService::Azure => Layout::Azure,
        }
    }

    pub(super) fn url_of(&self, key: &str) -> String {
        format!("{}://{}/{key}", self.access.service().scheme(), self.name)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(in crate::backend) struct BucketLocation {
    pub bucket: Bucket,
    pub(super) objects: Objects,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Objects {
    /// An object's name, a prefix or a glob.
    Pattern(String),
    OfRoot(Workspaces),
}

impl BucketLocation {
    /// `name` is the bucket's, or on Azure the account's and the container's.
    pub(crate) fn of_root(
        name: &[&str],
        workspaces: Workspaces,
        access: Access,
    ) -> Result<Self, BackendError> {
        if !name.iter().copied().all(is_bucket_name) {
            return Err(BackendError::new(
                "the backend does not name a bucket",
                "use only letters, digits, dots, hyphens and underscores in its name",
            ));
        }
        let bucket = Bucket { name: name.join("/"), region: None, endpoint: None, access };
        Ok(Self { bucket, objects: Objects::OfRoot(workspaces) })
    }

    pub(crate) fn whole_bucket(&self) -> Self {
        Self { bucket: self.bucket.clone(), objects: Objects::Pattern(String::new()) }
    }

    pub(crate) fn is_of_root(&self) -> bool {
        matches!(self.objects, Objects::OfRoot(_))
    }

    /// The bucket's URL, if other roots in it may need the same listings. On Cloud Storage each
    /// root has a folder to itself.
    pub(crate) fn listing_group(&self) -> Option<String> {
        let may_share = self.is_of_root() && self.bucket.layout() != Layout::Gcs;
        may_share.then(|| self.bucket.url_of(""))
    }

    pub(crate) fn parse(
        service: StorageService,
        address: &SourceAddress<'_>,
    ) -> Result<Self, BackendError> {
        address.allow_only(service.parameters())?;
        let name_length = if service == StorageService::Azure { 2 } else { 1 };
        let mut segments = address.path.splitn(name_length + 1, '/');
        let name: Vec<&str> = segments.by_ref().take(name_length).collect();
        if name.len() < name_length || !name.iter().copied().all(is_bucket_name) {
            return Err(BackendError::new(
                "a state's URL does not name a bucket",
                format!("write it like {}", service.example_url()),
            ));
        }
        let key = segments.next().unwrap_or_default().trim_start_matches('/');
        if let Some((_, glob)) = layout::split_glob(key) {
            layout::compile_glob(glob)?;
        }
        let region = address.parameter("region").map(str::to_owned);
        let endpoint = address
            .parameter("endpoint")
            .map(|url| web::parse_endpoint("the endpoint parameter", url))
            .transpose()?;
        let bucket =
            Bucket { name: name.join("/"), region, endpoint, access: Access::own(service) };
        Ok(Self { bucket, objects: Objects::Pattern(key.to_owned()) })
    }
}

impl fmt::Display for BucketLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match &self.objects {
            Objects::Pattern(key) => self.bucket.url_of(key),
            Objects::OfRoot(workspaces) => self.bucket.url_of(&workspaces.shown()),
        })
    }
}

fn is_bucket_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
