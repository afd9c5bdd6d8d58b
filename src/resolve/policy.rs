//! What the configuration adds to Terraform's word: values to expect, and findings to set aside.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::pattern::{InvalidPattern, Patterns, ResourcePattern};
use crate::model::{Finding, Kind, Notice, NoticeKind, ResourceName, ResourceType};
use crate::projection::{Attributes, Expected};

#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub resource: ResourcePattern,
    pub attributes: Vec<Expected>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IgnoreRule {
    pub resource: ResourcePattern,
    /// Covers the attributes below it too.
    pub attribute: Option<String>,
    pub kind: Option<Kind>,
    pub reason: String,
    /// The last day on which it holds, in UTC.
    pub until: Option<Date>,
}

impl IgnoreRule {
    fn expired_on(&self, now: Timestamp) -> Option<Date> {
        self.until.filter(|until| *until < Offset::UTC.to_datetime(now).date())
    }

    fn covers(&self, finding: &Finding) -> bool {
        let covers_attribute = |block: &str| {
            let rest =
                finding.attribute.as_ref().and_then(|attribute| attribute.strip_prefix(block));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.kind.is_none_or(|kind| kind == finding.kind)
            && self.attribute.as_deref().is_none_or(covers_attribute)
    }
}

#[derive(Debug, Default)]
pub struct Policy {
    expectations: Vec<Expectation>,
    expectation_patterns: Patterns,
    ignores: Vec<IgnoreRule>,
    ignore_patterns: Patterns,
}

/// The positions of the expectations and ignore rules that matched something.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PolicyUse {
    expectations: BTreeSet<usize>,
    ignores: BTreeSet<usize>,
}

impl PolicyUse {
    pub fn merge(&mut self, other: &Self) {
        self.expectations.extend(&other.expectations);
        self.ignores.extend(&other.ignores);
    }
}

impl Policy {
    pub fn new(
        expectations: Vec<Expectation>,
        ignores: Vec<IgnoreRule>,
    ) -> Result<Self, InvalidPattern> {
        Ok(Self {
            expectation_patterns: Patterns::new(
                expectations.iter().map(|expectation| &expectation.resource),
            )?,
            ignore_patterns: Patterns::new(ignores.iter().map(|rule| &rule.resource))?,
            expectations,
            ignores,
        })
    }

    pub fn expectations(&self) -> &[Expectation] {
        &self.expectations
    }

    pub fn ignores(&self) -> &[IgnoreRule] {
        &self.ignores
    }

    /// All that is expected of one resource. Where expectations disagree, the later one wins.
    pub fn expected_of(&self, name: &ResourceName, used: &mut PolicyUse) -> Option<Attributes> {
        let matching = self.expectation_patterns.matching(name);
        used.expectations.extend(&matching);
        let expected =
            matching.iter().flat_map(|position| &self.expectations[*position].attributes);
        (!matching.is_empty()).then(|| Attributes::expecting(name.resource_type(), expected))
    }

    pub fn expects_clusters_in(&self, project: &str) -> bool {
        let prefix = format!("projects/{project}/locations");
        let is_on_clusters = |pattern: &ResourcePattern| {
            matches!(pattern.resource_type(), Some(ResourceType::Cluster | ResourceType::NodePool))
        };
        self.expectations
            .iter()
            .any(|it| is_on_clusters(&it.resource) && it.resource.may_match_within(&prefix))
    }

    /// Why a finding is set aside, if a rule in force covers it.
    pub fn reason_to_ignore(
        &self,
        finding: &Finding,
        now: Timestamp,
        used: &mut PolicyUse,
    ) -> Option<String> {
        let mut matching = self.ignore_patterns.matching(&finding.resource);
        matching.retain(|position| {
            self.ignores[*position].covers(finding)
                && self.ignores[*position].expired_on(now).is_none()
        });
        used.ignores.extend(&matching);
        let IgnoreRule { reason, until, .. } = &self.ignores[*matching.first()?];
        Some(until.map_or_else(|| reason.clone(), |until| format!("{reason} (until {until})")))
    }

    /// The rules that have expired and, if `used` is known for the whole fleet, those that matched nothing.
    pub fn idle_rules(&self, used: Option<&PolicyUse>, now: Timestamp) -> Vec<Notice> {
        let notice = |section: &str, pattern: &ResourcePattern, message: String| Notice {
            kind: NoticeKind::UnusedRule,
            scope: format!("{section} {pattern}"),
            message,
        };
        let ignores = self.ignores.iter().enumerate().filter_map(|(position, rule)| {
            let problem = match rule.expired_on(now) {
                Some(until) => format!("expired on {until}"),
                None if used?.ignores.contains(&position) => return None,
                None => "matches no finding".to_owned(),
            };
            Some(notice(
                "ignore",
                &rule.resource,
                format!("the ignore rule {:?} {problem}", rule.reason),
            ))
        });
        let expectations =
            self.expectations.iter().enumerate().filter_map(|(position, expectation)| {
                let message =
                    "the expectation matches no live resource in the projects that are scanned";
                (!used?.expectations.contains(&position))
                    .then(|| notice("expect", &expectation.resource, message.into()))
            });
        ignores.chain(expectations).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ignored(attribute: &str, at: &str) -> bool {
        let rule = IgnoreRule {
            resource: "projects/*/locations/*/clusters/*/nodePools/*".parse().unwrap(),
            attribute: Some("node_config.disk".into()),
            kind: Some(Kind::Changed),
            reason: "migration".into(),
            until: Some(jiff::civil::date(2027, 3, 1)),
        };
        let (pool, now) =
            ("projects/a/locations/b/clusters/c/nodePools/d".parse().unwrap(), at.parse().unwrap());
        let finding = Finding::new(&pool, Kind::Changed, Some(attribute), now);
        let policy = Policy::new(Vec::new(), vec![rule]).unwrap();
        let mut used = PolicyUse::default();
        let ignored = policy.reason_to_ignore(&finding, now, &mut used).is_some();
        assert_eq!(policy.idle_rules(Some(&used), now).is_empty(), ignored);
        ignored
    }

    #[test]
    fn a_rule_covers_what_is_below_its_attribute_and_nothing_beside_it() {
        let now = "2027-01-01T00:00:00Z";
        assert!(ignored("node_config.disk", now) && ignored("node_config.disk.size", now));
        assert!(!ignored("node_config.disk_type", now) && !ignored("node_config", now));
    }

    #[test]
    fn a_rule_holds_through_its_last_day_in_utc() {
        assert!(ignored("node_config.disk", "2027-03-01T23:59:59Z"));
        assert!(!ignored("node_config.disk", "2027-03-01T19:00:00-05:00"));
    }
}
