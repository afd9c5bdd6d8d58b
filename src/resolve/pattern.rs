//! Globs over resource names.

use std::fmt;
use std::str::FromStr;

use globset::{Glob, GlobBuilder, GlobSet};

use crate::model::{ResourceName, ResourceType, relative_link};

/// A resource name in which `*` stands for any part of one segment, and `**` for any number of segments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourcePattern(Glob);

#[derive(Debug, thiserror::Error)]
pub enum InvalidPattern {
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(
        "{0:?} can match no resource: write projects/P/locations/L/clusters/C, that plus /nodePools/N, \
         or projects/P/global/firewalls/F, with * for any part"
    )]
    Shape(String),
}

impl ResourcePattern {
    /// The one type of resource that it can match, if it spells that out.
    pub fn resource_type(&self) -> Option<ResourceType> {
        self.0.glob().parse::<ResourceName>().ok().map(|name| name.resource_type())
    }

    pub(super) fn reaches_project(&self, project: &str) -> bool {
        let segment = self.0.glob().split('/').nth(1).and_then(|segment| Glob::new(segment).ok());
        segment.is_some_and(|segment| segment.compile_matcher().is_match(project))
    }
}

impl FromStr for ResourcePattern {
    type Err = InvalidPattern;

    fn from_str(text: &str) -> Result<Self, InvalidPattern> {
        // A pasted self link spells a zonal cluster's location as `zones`.
        let path =
            relative_link(text.trim()).trim_end_matches('/').replace("/zones/", "/locations/");
        let pattern =
            Self(GlobBuilder::new(&path).literal_separator(true).case_insensitive(true).build()?);
        let open_ended =
            path.contains("**") || (path.contains('*') && path.split('/').count() >= 5);
        if pattern.resource_type().is_none() && !open_ended {
            return Err(InvalidPattern::Shape(text.to_owned()));
        }
        Ok(pattern)
    }
}

impl fmt::Display for ResourcePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.glob())
    }
}

/// Many patterns, matched in one pass.
#[derive(Debug, Default)]
pub(super) struct Patterns(GlobSet);

impl Patterns {
    pub(super) fn new<'a>(
        patterns: impl Iterator<Item = &'a ResourcePattern>,
    ) -> Result<Self, InvalidPattern> {
        Ok(Self(GlobSet::new(patterns.map(|pattern| &pattern.0))?))
    }

    /// The positions of the patterns that match, in order.
    pub(super) fn matching(&self, name: &ResourceName) -> Vec<usize> {
        if self.0.is_empty() { Vec::new() } else { self.0.matches(name.as_str()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        !Patterns::new([pattern.parse().unwrap()].iter())
            .unwrap()
            .matching(&name.parse().unwrap())
            .is_empty()
    }

    #[test]
    fn a_star_stays_within_one_segment() {
        let pool = "projects/acme-1/locations/us-east1-b/clusters/prod/nodePools/main";
        assert!(!matches("projects/acme-*/locations/*/clusters/*", pool));
        assert!(matches("projects/acme-*/locations/*/clusters/*/nodepools/*", pool));
        assert!(matches("projects/acme-1/**", pool));
        assert!(matches(
            "https://example.com/v1/projects/acme-1/zones/us-east1-b/clusters/prod/nodePools/main",
            pool
        ));
    }

    #[test]
    fn a_pattern_that_can_never_match_is_refused() {
        for text in [
            "allow-ssh",
            "*",
            "projects/acme/*",
            "projects/acme/global/firewall/ssh",
            "projects/[/**",
        ] {
            assert!(text.parse::<ResourcePattern>().is_err(), "{text}");
        }
    }
}
