//! One item of a list from GKE or Compute.

use std::collections::HashMap;

use compact_str::CompactString;
use serde_json::value::RawValue;

use super::json::{JsonTree, Node};
use super::live_cluster::SKIPPED_FIELDS;
use super::naming::Namer;
use super::read::{AttributeReader, Dialect};
use super::{Attributes, LiveCluster, Result};
use crate::catalog;
use crate::model::{ResourceName, ResourceType};

/// Google keeps the priorities from here on for the rules that every policy is born with.
const FIRST_PREDEFINED_PRIORITY: i64 = 2_147_483_548;

/// A live resource of any type that has a list of its own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LiveResource {
    Cluster(Box<LiveCluster>),
    /// A resource that is nothing but its attributes.
    Plain(Attributes),
}

impl LiveResource {
    /// Reads one item of the list of `parent`, which is `projects/P` or a policy's full name.
    pub(crate) fn parse(
        listed_type: ResourceType,
        parent: &str,
        raw: &RawValue,
    ) -> Result<(ResourceName, Self)> {
        let is_cluster = listed_type == ResourceType::Cluster;
        let skipped = if is_cluster { SKIPPED_FIELDS } else { &[] };
        let tree = JsonTree::from_text(raw.get(), skipped)?;
        let json = tree.root();
        let field = |name: &str| json.get(name)?.to_text();
        let name = Namer::new(&field).listed(listed_type, parent)?;
        let resource = if is_cluster {
            Self::Cluster(Box::new(LiveCluster::read(json)?))
        } else {
            Self::Plain(plain_attributes(listed_type, name.leaf(), json)?)
        };
        Ok((name, resource))
    }

    /// The name of an item that [`Self::parse`] refuses, if enough of it makes sense.
    pub(crate) fn name_of(
        listed_type: ResourceType,
        parent: &str,
        raw: &RawValue,
    ) -> Option<ResourceName> {
        // The other fields stay unparsed, since any of them may be what is wrong with the item.
        let fields: HashMap<CompactString, &RawValue> = serde_json::from_str(raw.get()).ok()?;
        let field =
            |name: &str| JsonTree::from_text(fields.get(name)?.get(), &[]).ok()?.root().to_text();
        Namer::new(&field).listed(listed_type, parent).ok()
    }

    pub(crate) fn attributes(&self) -> &Attributes {
        match self {
            Self::Cluster(cluster) => &cluster.attributes,
            Self::Plain(attributes) => attributes,
        }
    }

    pub(crate) fn as_cluster(&self) -> Option<&LiveCluster> {
        match self {
            Self::Cluster(cluster) => Some(cluster),
            Self::Plain(_) => None,
        }
    }
}

/// Whether this is a rule that Google puts in every policy, and that no resource can declare.
pub(crate) fn is_predefined_rule(name: &ResourceName) -> bool {
    name.resource_type() == ResourceType::PolicyRule
        && name.leaf().parse().is_ok_and(|priority: i64| priority >= FIRST_PREDEFINED_PRIORITY)
}

fn plain_attributes(resource_type: ResourceType, leaf: &str, json: Node) -> Result<Attributes> {
    let read = AttributeReader::new(Dialect::Api).resource(resource_type, json);
    let mut attributes =
        read.map_err(|error| match catalog::descriptor(resource_type).inline_block {
            Some(block) => error.within(&format!("{block} {leaf}")),
            None => error.within(leaf),
        })?;
    attributes.imply_any_peer();
    Ok(attributes.finish())
}
