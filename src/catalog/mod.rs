//! What each resource type and attribute is: its names in Terraform and in the API, how its values
//! compare, how much a change matters and how to undo one.
//!
//! A resource type is a [`Descriptor`] and a tree of [`Attribute`]s. Both are written under
//! `rows/`, with the builders in `row.rs`. CONTRIBUTING.md says how to add either.

mod advice;
mod attribute;
mod delegate;
mod descriptor;
pub(crate) mod keys;
mod modifiers;
mod role;
mod row;
mod rows;
mod spelling;
mod terraform_type;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::sync::OnceLock;

pub(crate) use advice::{Caution, GcloudFlag, GcloudLimit};
pub(crate) use attribute::{Attribute, Direction, Form, Leader, Omitted, Risk, Special};
pub(crate) use delegate::Delegate;
pub(crate) use descriptor::{Descriptor, GcloudGroup, Listed, Logged, Service};
pub(crate) use keys::Key;
pub(crate) use role::Role;
pub(crate) use rows::{DELEGATES, descriptor, exclusions_in_force};
pub(crate) use spelling::Spelling;
use strum::EnumCount;
pub(crate) use terraform_type::TerraformType;

use crate::model::ResourceType;

/// The most attributes that one resource type may have, since a set of them is a fixed bitset.
pub(crate) const CAPACITY: usize = 256;

/// A value for each resource type, built when it is first used.
type PerType<T> = [OnceLock<T>; ResourceType::COUNT];

struct Index {
    attributes: Vec<&'static Attribute>,
    by_path: HashMap<&'static str, &'static Attribute>,
}

/// The top-level attributes, blocks and exclusions of a type.
pub(crate) fn tree(resource_type: ResourceType) -> &'static [Attribute] {
    static TREES: PerType<Vec<Attribute>> = [const { OnceLock::new() }; _];
    TREES[resource_type as usize].get_or_init(|| {
        let mut tree = rows::of(resource_type);
        attribute::place(&mut tree, resource_type, "", &mut 0);
        tree
    })
}

fn index(resource_type: ResourceType) -> &'static Index {
    fn gather(nodes: &'static [Attribute], index: &mut Index) {
        for node in nodes {
            index.by_path.insert(&node.path, node);
            if node.has_value() {
                index.attributes.push(node);
            }
            if node.is_block() {
                gather(&node.children, index);
            }
        }
    }
    static INDEXES: PerType<Index> = [const { OnceLock::new() }; _];
    INDEXES[resource_type as usize].get_or_init(|| {
        let mut index = Index { attributes: Vec::new(), by_path: HashMap::new() };
        gather(tree(resource_type), &mut index);
        index
    })
}

/// Every attribute that is compared, in the order of the tree.
pub(crate) fn attributes(resource_type: ResourceType) -> &'static [&'static Attribute] {
    &index(resource_type).attributes
}

/// The compared attribute at a dotted Terraform path.
pub(crate) fn find(resource_type: ResourceType, path: &str) -> Option<&'static Attribute> {
    node(resource_type, path).filter(|node| node.has_value())
}

/// The attribute, block or exclusion at a dotted Terraform path.
pub(crate) fn node(resource_type: ResourceType, path: &str) -> Option<&'static Attribute> {
    index(resource_type).by_path.get(path).copied()
}

/// Whether the path is a compared attribute, or a block above some.
pub(crate) fn is_known(resource_type: ResourceType, path: &str) -> bool {
    node(resource_type, path).is_some_and(|node| !node.slots.is_empty())
}

/// The attribute or block that a path which is not in the catalog most likely meant.
pub(crate) fn suggest(resource_type: ResourceType, misspelt: &str) -> Option<&'static str> {
    let misspelt = misspelt.to_ascii_lowercase();
    let similarity = |node: &Attribute| {
        let to_path = strsim::normalized_damerau_levenshtein(&misspelt, &node.path);
        let to_name = strsim::normalized_damerau_levenshtein(&misspelt, node.name) * 0.9;
        // A path such as `resource_labels.env` reaches into an attribute that is compared whole.
        let rest = misspelt.strip_prefix(&*node.path);
        let is_inside = node.has_value() && rest.is_some_and(|rest| rest.starts_with('.'));
        to_path.max(to_name).max(if is_inside { 0.8 } else { 0.0 })
    };
    let known = index(resource_type).by_path.values().filter(|node| !node.slots.is_empty());
    let (score, path) = known
        .map(|node| (similarity(node), &*node.path))
        .max_by(|(a, a_path), (b, b_path)| a.total_cmp(b).then(b_path.cmp(a_path)))?;
    (score >= 0.6).then_some(path)
}
