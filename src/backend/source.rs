//! What the user writes to say where states are.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use url::Url;

use super::address::SourceAddress;
use super::bucket::{BucketLocation, StorageService};
use super::encryption::Encryption;
use super::error::BackendError;
use super::hcp::WorkspacePattern;
use super::http_address::{self, HttpAddress};
use super::local::{PathPattern, RootFiles};
use super::locate::Locator;
use super::{http_state, secrets, web};
use crate::config::{Environment, Stack};
use crate::http::{one_line, parse_web_url};
use crate::model::backend::RootBackend;

const ROOT_FIX: &str = "apply the root, or check its backend and the selected workspace";

/// A place that holds states. Neither `Display` nor `Debug` shows credentials or a query.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct StateSource {
    kind: SourceKind,
    encryption: Encryption,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum SourceKind {
    Stdin,
    Local(PathPattern),
    LocalRoot(RootFiles),
    Bucket(BucketLocation),
    Http(HttpAddress),
    Hcp(WorkspacePattern),
}

impl StateSource {
    /// Parses a source, with no I/O. A relative path starts at `base_dir`.
    pub(crate) fn parse(text: &str, base_dir: &Path) -> Result<Self, BackendError> {
        let kind = match text.trim() {
            "" => {
                let fix = "give a file, a folder, a glob or a URL";
                return Err(BackendError::new("a state source is empty", fix));
            }
            "-" => SourceKind::Stdin,
            text => match split_scheme(text) {
                Some((scheme, rest)) => parse_url(scheme, rest, base_dir)?,
                None => parse_path(text, base_dir)?,
            },
        };
        Ok(Self { kind, encryption: Encryption::default() })
    }

    /// Works out where a root's states are. The source carries the backend's own
    /// credentials.
    pub(crate) fn of_backend(
        root: &RootBackend,
        environment: &Environment,
    ) -> Result<Self, BackendError> {
        let backend = Locator { root, environment };
        let encryption = Encryption::of_terragrunt(&root.encryption, backend.place());
        Ok(Self { kind: backend.locate()?, encryption })
    }

    /// The key that Terragrunt gives the source's states. The code may add others.
    pub(crate) fn encryption(&self) -> &Encryption {
        &self.encryption
    }

    /// Parses the sources of one configuration.
    ///
    /// It refuses a set in which a password could reach a host that it is not for.
    pub(crate) fn parse_all(
        stacks: &[Stack],
        environment: &Environment,
    ) -> Result<Vec<Self>, BackendError> {
        let source_of = |stack: &Stack| match &stack.backend {
            Some(root) => Self::of_backend(root, environment),
            None => Self::parse(&stack.state, &stack.base_dir),
        };
        let sources: Vec<_> = stacks.iter().map(source_of).collect::<Result<_, _>>()?;
        let urls = sources.iter().filter_map(|source| match &source.kind {
            SourceKind::Http(address) if address.is_trusted => Some(&address.url),
            _ => None,
        });
        http_address::check_password_has_one_host(urls, environment)?;
        Ok(sources)
    }

    /// Whether this source's states are read over the network.
    pub(crate) fn is_remote(&self) -> bool {
        !matches!(self.kind, SourceKind::Stdin | SourceKind::Local(_) | SourceKind::LocalRoot(_))
    }

    /// Returns the source of all the states in this one's bucket, with the same credentials.
    pub(crate) fn whole_bucket(&self) -> Option<Self> {
        let SourceKind::Bucket(location) = &self.kind else { return None };
        Some(Self { kind: SourceKind::Bucket(location.whole_bucket()), ..self.clone() })
    }

    /// Sources of one group share their requests if they are listed at the same time.
    pub(crate) fn listing_group(&self) -> Option<String> {
        let SourceKind::Bucket(location) = &self.kind else { return None };
        location.listing_group()
    }

    /// A digest of what chooses its states and is left out of its name. Two sources hold the same
    /// states only if they agree in both.
    pub(crate) fn selector_digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match &self.kind {
            SourceKind::Bucket(location) => location.bucket.endpoint.hash(&mut hasher),
            SourceKind::Http(address) => address.url.query().hash(&mut hasher),
            SourceKind::Hcp(workspaces) => workspaces.host_and_tags().hash(&mut hasher),
            SourceKind::Stdin | SourceKind::Local(_) | SourceKind::LocalRoot(_) => {}
        }
        hasher.finish()
    }

    pub(super) fn kind(&self) -> &SourceKind {
        &self.kind
    }

    /// Returns the error for a listing of this source that found no state.
    pub(super) fn holds_no_state(&self) -> BackendError {
        let fix = match self.kind {
            SourceKind::Http(_) => &format!("check the address, or {}", http_state::ACCESS_FIX),
            SourceKind::Hcp(_) => {
                "check the names, that a workspace has been applied, and that the token may read it"
            }
            SourceKind::LocalRoot(_) => ROOT_FIX,
            SourceKind::Bucket(ref location) if location.is_of_root() => ROOT_FIX,
            _ => {
                "a folder or prefix is searched for *.tfstate; \
                check the path, or name other files with a glob"
            }
        };
        BackendError::no_state(self, fix)
    }
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let is_scheme = scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    is_scheme.then_some((scheme, rest))
}

fn parse_path(text: &str, base_dir: &Path) -> Result<SourceKind, BackendError> {
    secrets::check_path(text)?;
    Ok(SourceKind::Local(PathPattern::new(base_dir, text)))
}

fn parse_url(scheme: &str, rest: &str, base_dir: &Path) -> Result<SourceKind, BackendError> {
    let in_bucket = |service| {
        let address = SourceAddress::parse(rest)?;
        BucketLocation::parse(service, &address).map(SourceKind::Bucket)
    };
    match scheme.to_ascii_lowercase().as_str() {
        "file" => parse_path(rest, base_dir),
        "gs" | "gcs" => in_bucket(StorageService::Gcs),
        "s3" => in_bucket(StorageService::S3),
        "az" | "azure" | "azurerm" => in_bucket(StorageService::Azure),
        "hcp" => WorkspacePattern::parse(&SourceAddress::parse(rest)?).map(SourceKind::Hcp),
        "http" | "https" => parse_http_url(scheme, rest).map(|url| SourceKind::Http(url.into())),
        _ => Err(BackendError::new(
            format!("{}:// is not a known backend", one_line(scheme)),
            "use gs://, s3://, az://, https:// or hcp://, \
            or run: terraform state pull | gke-drift check --state -",
        )),
    }
}

fn parse_http_url(scheme: &str, rest: &str) -> Result<Url, BackendError> {
    secrets::check_http_address(rest)?;
    parse_web_url(&format!("{scheme}://{rest}")).ok_or_else(|| {
        BackendError::new(
            format!("a state's {scheme}:// address is not a URL"),
            "write it like https://HOST/PATH, and put a password in TF_HTTP_PASSWORD",
        )
    })
}

impl fmt::Display for StateSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            SourceKind::Stdin => f.write_str("standard input"),
            SourceKind::Local(pattern) => pattern.fmt(f),
            SourceKind::LocalRoot(files) => files.fmt(f),
            SourceKind::Bucket(location) => location.fmt(f),
            SourceKind::Http(address) => f.write_str(&web::without_secrets(&address.url)),
            SourceKind::Hcp(workspaces) => workspaces.fmt(f),
        }
    }
}

impl fmt::Debug for StateSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StateSource({self})")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_password_with_two_possible_hosts_is_refused() {
        let parse = |urls: [&str; 2], variables: &[&str]| {
            let environment = variables.iter().map(|name| (*name, "set")).collect();
            let stacks = urls.map(|url| Stack { state: url.to_owned(), ..Stack::default() });
            StateSource::parse_all(&stacks, &environment).is_ok()
        };
        let apart = ["https://a.example/x", "https://b.example/y"];
        assert!(!parse(apart, &["TF_HTTP_USERNAME"]));
        assert!(parse(apart, &[]));
        assert!(parse(apart, &["TF_HTTP_USERNAME", "TF_HTTP_ADDRESS"]));
        assert!(parse([apart[0], "https://a.example/y"], &["TF_HTTP_USERNAME"]));
        assert!(parse([apart[0], "https://me:own@b.example/y"], &["TF_HTTP_USERNAME"]));
    }

    /// Sources that hold `SECRET`, each with a scheme that is right, mistyped or missing.
    fn source_with_a_secret() -> impl Strategy<Value = String> {
        let path = r"[a-zé.]{0,4}(/[a-z*{}\[:é]{0,4}){0,3}";
        let scheme = "(gs|s3|az|hcp|https?|ftp)://";
        let bad_scheme = "(|//|https:/|https//|https ://|git::https://|'https://|file://)";
        let password = r"[0-9@/\[]{0,2}SECRET[@/\[]{0,2}";
        let query = "([a-z]{1,4}=SECRET|SECRET=[=a]?)";
        let forms = [
            format!(r"{scheme}(me:SECRET@)?{path}(\?(SECRET|{query}))?"),
            format!(r"({scheme}|{bad_scheme})me:{password}@host\.example/{path}"),
            format!(r"{bad_scheme}host\.example/{path}\?{query}"),
            format!(r"SECRET@host\.example/{path}"),
        ];
        proptest::string::string_regex(&forms.join("|")).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4096,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_source_shows_its_password_or_its_query(text in source_with_a_secret()) {
            let shown = format!("{:?}", StateSource::parse(&text, Path::new("")));
            prop_assert!(!shown.to_uppercase().contains("SECRET"), "{shown}");
        }
    }
}
