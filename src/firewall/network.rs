//! One network's live firewall, with the declared clusters behind it. It outlives the scan that
//! read it, for the questions that are asked later.

use compact_str::CompactString;

use super::clusters::Clusters;
use super::index::RuleIndex;
use super::placed::Layer;

#[derive(Debug, PartialEq)]
pub(crate) struct Network {
    /// A link from `projects/` on.
    pub name: CompactString,
    pub rules: RuleIndex,
    /// The policies that apply to it, by full name and in order.
    pub policies: Vec<(CompactString, Layer)>,
    pub clusters: Clusters,
    /// What could not be read, and so may be missing from the rules or the clusters.
    pub unread: Vec<String>,
}
