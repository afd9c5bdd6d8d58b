//! One network's live firewall, with the declared clusters behind it. It outlives the scan that
//! read it, for the questions that are asked later.

use compact_str::CompactString;

use super::clusters::Clusters;
use super::index::RuleIndex;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Network {
    /// A link from `projects/` on.
    pub name: CompactString,
    pub rules: RuleIndex,
    pub clusters: Clusters,
    /// What could not be read, and so may be missing from the rules or the clusters.
    pub unread: Vec<Unread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    Rules,
    Policies,
    /// Some of its declared clusters.
    Clusters,
}
