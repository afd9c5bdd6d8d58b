//! What a `source` names, once the environment has redirected it.

use std::path::{Path, PathBuf};

use super::tree::join;
use crate::config::Environment;
use crate::terraform::code::SourceParts;

/// The starts of the addresses that need no scheme.
const SHORTHANDS: [&str; 5] =
    ["git@", "github.com/", "gitlab.com/", "bitbucket.org/", "www.googleapis.com/"];

/// It has no `Debug`, since an address may hold a credential.
pub(super) struct Source {
    pub address: Address,
    /// The part after `//`, at which Terraform runs within the copy of the package.
    pub subfolder: String,
}

pub(super) enum Address {
    Local(PathBuf),
    Remote(String),
}

/// The same folder in another package. A package with no folder stands for one of its own name.
fn moved_to(package: &str, source: &str) -> String {
    let old = SourceParts::of(source);
    let own_name = || old.package.rsplit('/').next().unwrap_or_default().trim_end_matches(".git");
    let folder = old.folder.unwrap_or_else(own_name);
    match package.split_once('?') {
        Some((package, query)) => format!("{package}//{folder}?{query}"),
        None => format!("{}//{folder}", package.trim_end_matches('/')),
    }
}

impl Source {
    /// A relative path starts at `base`.
    pub(super) fn new(written: &str, base: &Path, environment: &Environment) -> Self {
        let mappings = environment.get("TG_SOURCE_MAP").unwrap_or_default().split(',');
        let mut mappings = mappings.filter_map(|mapping| mapping.split_once('='));
        match mappings.find(|(package, _)| *package == SourceParts::of(written).package) {
            Some((_, package)) => Self::parse(&moved_to(package, written), base),
            None => Self::parse(written, base),
        }
    }

    /// The same for `terraform.source`, which `TG_SOURCE` replaces.
    pub(super) fn of_module(written: &str, base: &Path, environment: &Environment) -> Self {
        match environment.get("TG_SOURCE") {
            Some(whole) if SourceParts::of(whole).folder.is_some() => Self::parse(whole, base),
            Some(package) => Self::parse(&moved_to(package, written), base),
            None => Self::new(written, base, environment),
        }
    }

    fn parse(source: &str, base: &Path) -> Self {
        let source = source.strip_prefix("file://").unwrap_or(source);
        let is_remote = source.contains("::")
            || source.contains("://")
            || source.contains(".amazonaws.com/")
            || SHORTHANDS.iter().any(|start| source.starts_with(start));
        let address = if is_remote && !source.starts_with(['.', '/']) {
            Address::Remote(source.to_owned())
        } else {
            Address::Local(join(base, source.split('?').next().unwrap_or(source)))
        };
        Self { address, subfolder: SourceParts::of(source).folder.unwrap_or_default().to_owned() }
    }
}
