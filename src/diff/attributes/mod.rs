//! Compares one resource, attribute by attribute, with what its sources declare.

mod describe;
mod judge;
mod likeness;
mod members;

use compact_str::CompactString;
use jiff::Timestamp;
use serde_json::Value as Json;

use self::judge::Comparison;
use crate::catalog::{self, Attribute};
use crate::model::code::CodeLocation;
use crate::model::{DeclaredBy, ResourceType, Severity, Value};
use crate::projection::Attributes;
use crate::resolve::Sources;

/// One attribute that is not as declared.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub attribute: &'static Attribute,
    /// Not redacted: for judging, never for showing.
    pub declared: Value,
    pub live: Value,
    /// Null if `redacted`.
    pub declared_json: Json,
    pub live_json: Json,
    pub declared_by: DeclaredBy,
    pub code: Option<CodeLocation>,
    pub state_agrees: bool,
    pub redacted: bool,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// Not yet softened for `state_agrees`.
    pub severity: Severity,
    /// A phrase to follow the resource's name.
    pub summary: String,
    /// The keys of a map that differ.
    keys: Vec<CompactString>,
}

impl Difference {
    /// Whether `lifecycle.ignore_changes` covers all of it. Each path holds attribute names and may end in a map key.
    pub fn is_covered_by(&self, ignored: &[Vec<String>]) -> bool {
        let tree = catalog::tree(self.attribute.resource_type);
        let below: Vec<&[String]> =
            ignored.iter().filter_map(|path| rest_below(tree, path, self.attribute)).collect();
        let names_key = |key: &CompactString| {
            below.iter().any(|rest| rest.first().is_some_and(|named| named == key))
        };
        let names_field =
            |field: &str| below.iter().any(|rest| rest.first().is_some_and(|named| named == field));
        match self.attribute.form {
            _ if below.iter().any(|rest| rest.is_empty()) => true,
            _ if below.is_empty() => false,
            catalog::Form::Map => self.keys.iter().all(names_key),
            _ => {
                likeness::agree_apart_from(self.attribute, &self.declared, &self.live, names_field)
            }
        }
    }
}

/// What is left of `path` once it has reached `attribute`: nothing if it stops there or at a block above.
fn rest_below<'p>(
    nodes: &[Attribute],
    path: &'p [String],
    attribute: &Attribute,
) -> Option<&'p [String]> {
    let Some((first, rest)) = path.split_first() else { return Some(path) };
    let node = nodes
        .iter()
        .find(|node| node.answers_to(first) && node.slots.contains(&attribute.slots.start))?;
    if node == attribute { Some(rest) } else { rest_below(&node.children, rest, attribute) }
}

/// In catalog order. An attribute that either side does not know is passed over, and so is `master_version`.
pub fn differences(
    resource_type: ResourceType,
    sources: &Sources,
    live: &Attributes,
    now: Timestamp,
) -> Vec<Difference> {
    let live = live.as_read_by(sources.state);
    let mut comparison = None;
    let mut found = Vec::new();
    for attribute in catalog::attributes(resource_type) {
        let Some(actual) = live.get(attribute) else { continue };
        if sources.layers(attribute).any(|(_, declared)| declared != actual) {
            let comparison = comparison.get_or_insert_with(|| Comparison::new(sources, live, now));
            found.extend(comparison.difference(attribute, actual));
        }
    }
    without_echoes(found)
}

/// One change is one finding, even where it moves several attributes.
fn without_echoes(mut found: Vec<Difference>) -> Vec<Difference> {
    let is_explained = |follower: &Difference| {
        let mut leaders =
            std::iter::successors(follower.attribute.led_by(), |leader| leader.led_by());
        leaders.any(|leader| {
            found.iter().any(|other| other.attribute == leader && explains(other, follower))
        })
    };
    let mut explained = found.iter().map(is_explained).collect::<Vec<_>>().into_iter();
    found.retain(|_| explained.next() == Some(false));
    found
}

/// A harmless change hides no serious one, and one that can be set aside hides no broken expectation.
fn explains(leader: &Difference, follower: &Difference) -> bool {
    let is_quieter = leader.severity == Severity::Info && follower.severity > Severity::Info;
    let is_weaker = follower.declared_by == DeclaredBy::Expectation
        && leader.declared_by != DeclaredBy::Expectation;
    !is_quieter && !is_weaker
}
