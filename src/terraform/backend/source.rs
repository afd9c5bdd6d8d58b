//! What the user writes to say where states are.

use std::fmt;
use std::path::Path;

use url::Url;

use super::error::BackendError;
use super::{bucket, hcp, http, local, web};
use crate::config::Environment;
use crate::google::{one_line, web_url};

/// A place that holds states. Neither `Display` nor `Debug` shows credentials or a query.
#[derive(Clone, PartialEq, Eq)]
pub struct Source(Location);

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Location {
    Stdin,
    Local(local::Pattern),
    Bucket(bucket::Location),
    Http(Url),
    Hcp(hcp::Workspaces),
}

impl Source {
    /// Does no I/O. A relative path starts at `base_dir`.
    pub fn parse(text: &str, base_dir: &Path) -> Result<Self, BackendError> {
        let text = text.trim();
        let is_scheme = |(scheme, _): &(&str, &str)| {
            scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
        };
        let Some((scheme, rest)) = text.split_once("://").filter(is_scheme) else {
            return match text {
                "" => Err(BackendError::new(
                    "a state source is empty",
                    "give a file, a folder, a glob or a URL",
                )),
                "-" => Ok(Self(Location::Stdin)),
                path => Ok(Self(Location::Local(local::Pattern::new(base_dir, path)))),
            };
        };
        let in_bucket = |service| {
            bucket::Location::parse(service, &Address::parse(rest)?).map(Location::Bucket)
        };
        let location = match scheme.to_ascii_lowercase().as_str() {
            "file" => Location::Local(local::Pattern::new(base_dir, rest)),
            "gs" | "gcs" => in_bucket(bucket::Service::Gcs)?,
            "s3" => in_bucket(bucket::Service::S3)?,
            "az" | "azure" | "azurerm" => in_bucket(bucket::Service::Azure)?,
            "hcp" => Location::Hcp(hcp::Workspaces::parse(&Address::parse(rest)?)?),
            "http" | "https" => Location::Http(web_url(text).ok_or_else(|| {
                let fix = "write it like https://HOST/PATH, and put a password in TF_HTTP_PASSWORD";
                BackendError::new(format!("a state's {scheme}:// address is not a URL"), fix)
            })?),
            _ => {
                let fix = "use gs://, s3://, az://, https:// or hcp://, or run: terraform state pull | gke-drift check --state -";
                return Err(BackendError::new(
                    format!("{}:// is not a known backend", one_line(scheme)),
                    fix,
                ));
            }
        };
        Ok(Self(location))
    }

    /// Parses the sources of one configuration, each a text and its base folder, and refuses a set in which a password
    /// could reach a host that it is not for.
    pub fn parse_all<'a>(
        sources: impl IntoIterator<Item = (&'a str, &'a Path)>,
        environment: &Environment,
    ) -> Result<Vec<Self>, BackendError> {
        let sources: Vec<_> = sources
            .into_iter()
            .map(|(text, base_dir)| Self::parse(text, base_dir))
            .collect::<Result<_, _>>()?;
        let urls = sources.iter().filter_map(|source| {
            if let Location::Http(url) = &source.0 { Some(url) } else { None }
        });
        http::check_one_owner(urls, environment)?;
        Ok(sources)
    }

    pub(super) fn location(&self) -> &Location {
        &self.0
    }
}

impl Location {
    pub fn when_empty(&self) -> &'static str {
        match self {
            Self::Hcp(_) => {
                "check the names, that a workspace has been applied, and that the token may read it"
            }
            _ => {
                "a folder or prefix is searched for *.tfstate; check the path, or name other files with a glob"
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Location::Stdin => f.write_str("standard input"),
            Location::Local(pattern) => pattern.fmt(f),
            Location::Bucket(location) => location.fmt(f),
            Location::Http(url) => f.write_str(&web::shown(url)),
            Location::Hcp(workspaces) => workspaces.fmt(f),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({self})")
    }
}

/// What follows `scheme://`. As in the clouds' own tools, the path is literal, with no percent-encoding.
pub(super) struct Address<'a> {
    pub path: &'a str,
    parameters: Vec<(String, String)>,
}

impl<'a> Address<'a> {
    fn parse(text: &'a str) -> Result<Self, BackendError> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        if path.split('/').next().is_some_and(|authority| authority.contains(['@', ':'])) {
            let fix = "put credentials in the variables that Terraform reads; docs/state-backends.md lists them";
            return Err(BackendError::new(
                "a state's URL has a user, a password or a port where a name belongs",
                fix,
            ));
        }
        Ok(Self {
            path,
            parameters: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        })
    }

    /// The values of these parameters. Any other is an error.
    pub fn parameters<const N: usize>(
        &self,
        known: [&str; N],
    ) -> Result<[Option<&str>; N], BackendError> {
        if let Some((name, value)) =
            self.parameters.iter().find(|(name, _)| !known.contains(&name.as_str()))
        {
            // Without a value it is no name: a glob's `?`, or a pasted secret.
            let what = if value.is_empty() {
                "the text after `?`".to_owned()
            } else {
                format!("`{}`", one_line(name))
            };
            let takes = if N == 0 { "none".to_owned() } else { known.join(" and ") };
            return Err(BackendError::new(
                format!("{what} is not a parameter of {}", one_line(self.path)),
                format!(
                    "this backend takes {takes}; credentials go in the variables that Terraform reads"
                ),
            ));
        }
        Ok(known.map(|wanted| {
            self.parameters.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
        }))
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
            Source::parse_all(urls.map(|url| (url, Path::new(""))), &environment).is_ok()
        };
        let apart = ["https://a.example/x", "https://b.example/y"];
        assert!(!parse(apart, &["TF_HTTP_USERNAME"]));
        assert!(parse(apart, &[]) && parse(apart, &["TF_HTTP_USERNAME", "TF_HTTP_ADDRESS"]));
        assert!(parse([apart[0], "https://a.example/y"], &["TF_HTTP_USERNAME"]));
        assert!(parse([apart[0], "https://me:own@b.example/y"], &["TF_HTTP_USERNAME"]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_url_shows_its_password_or_a_parameters_value(
            text in "(gs|s3|az|hcp|https?|ftp)://(me:SECRET@)?[a-zé.]{0,4}(/[a-z*{}\\[:é]{0,4}){0,3}(\\?([a-z]{1,4}=)?SECRET)?",
        ) {
            let shown = format!("{:?}", Source::parse(&text, Path::new("")));
            prop_assert!(!shown.contains("SECRET"), "{shown}");
        }
    }
}
