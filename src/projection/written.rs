//! How a source writes a list, where Terraform would tell that from our canonical form of it.

use std::collections::BTreeSet;

use compact_str::{CompactString, ToCompactString, format_compact};
use ipnet::Ipv4Net;

use super::Attributes;
use super::json::{Node, Shape};
use super::read::{PROTOCOL_FIELDS, items};
use crate::catalog::{Attribute, Form, Spelling};
use crate::model::{ResourceType, Value, WrittenList};

/// Returns `None` if `json`, whose value is `value`, is written in the canonical way.
pub(super) fn written_list(node: &Attribute, json: Node, value: &Value) -> Option<WrittenList> {
    if node.form == Form::Records {
        return written_order(node, json);
    }
    // To the provider, all the lists of a classic rule are sets.
    let has_order = node.resource_type != ResourceType::Firewall;
    if !has_order && is_plainly_canonical(node, json, value) {
        return None;
    }
    let canonical = canonical_list(node, value)?;
    let entry = |item: Node| match node.form {
        Form::Traffic => traffic_block(item),
        _ => item.to_text(),
    };
    let written: WrittenList =
        items(&node.path, Some(json)).ok()?.map(entry).collect::<Option<_>>()?;
    let is_canonical =
        *written == *canonical || (!has_order && sorted(&written) == sorted(&canonical));
    (!is_canonical).then_some(written)
}

/// The names of a list's records, such as the keys of taints, unless they are in sorted order.
fn written_order(node: &Attribute, json: Node) -> Option<WrittenList> {
    let field = node.children.first()?;
    let name = |record: Node| record.get(field.name).or_else(|| record.get(&field.api))?.to_text();
    let names: WrittenList = json.children().map(name).collect::<Option<_>>()?;
    (!names.is_sorted()).then_some(names)
}

/// Tells most unordered lists to be canonical without writing their canonical form, which is slow.
fn is_plainly_canonical(node: &Attribute, json: Node, value: &Value) -> bool {
    match value {
        // The shortest way to write a set of addresses as networks is unique.
        Value::Addresses(addresses) => {
            let is_network = |range: Ipv4Net| range == range.trunc();
            let is_plain = |item: Node| match item.shape() {
                Shape::Text(text) => text.parse().is_ok_and(is_network),
                _ => false,
            };
            let count = json.children().count();
            json.children().all(is_plain) && (count == 1 || count == addresses.ranges().count())
        }
        Value::Traffic(_) => only_item(json).is_some_and(is_one_port),
        _ => node.form == Form::Set(Spelling::Exact),
    }
}

fn only_item(list: Node<'_>) -> Option<Node<'_>> {
    let mut items = list.children();
    items.next().filter(|_| items.next().is_none())
}

fn is_one_port(block: Node) -> bool {
    let protocol = PROTOCOL_FIELDS.into_iter().find_map(|name| block.get(name)?.to_text());
    let port = block.get("ports").and_then(only_item).and_then(Node::to_text);
    let is_number = |port: CompactString| port.bytes().all(|digit| digit.is_ascii_digit());
    matches!(protocol.as_deref(), Some("tcp" | "udp")) && port.is_some_and(is_number)
}

/// Whether two sources split the same ranges or ports into different entries, which a plan shows.
pub(crate) fn is_split_differently(
    node: &Attribute,
    ours: &Attributes,
    theirs: &Attributes,
) -> bool {
    let lists = [ours, theirs].map(|source| source.written_list(node));
    if !matches!(node.form, Form::Addresses | Form::Traffic) || lists[0] == lists[1] {
        return false;
    }
    let Some(canonical) = canonical_list(node, ours.get_or_zero(node)) else { return false };
    let meaning = |entry: &CompactString| match node.form {
        Form::Addresses => Spelling::Range.canonical(entry),
        _ => Spelling::Lowercase.canonical(entry),
    };
    let [ours, theirs] = lists.map(|list| {
        list.map_or(&canonical[..], |list| list).iter().map(meaning).collect::<BTreeSet<_>>()
    });
    ours != theirs
}

fn canonical_list(node: &Attribute, value: &Value) -> Option<Vec<CompactString>> {
    Some(match value {
        Value::Addresses(addresses) => {
            addresses.ranges().map(|it| it.to_compact_string()).collect()
        }
        Value::Traffic(traffic) => traffic.blocks(),
        Value::Set(members) if matches!(node.form, Form::Set(_)) => {
            members.iter().map(|member| member.as_text().into()).collect()
        }
        _ => return None,
    })
}

fn sorted(list: &[CompactString]) -> Vec<&CompactString> {
    let mut sorted: Vec<_> = list.iter().collect();
    sorted.sort_unstable();
    sorted
}

fn traffic_block(block: Node) -> Option<CompactString> {
    let protocol = PROTOCOL_FIELDS.into_iter().find_map(|name| block.get(name))?.to_text()?;
    let ports = items("", block.get("ports")).ok()?.map(Node::to_text);
    let ports: Vec<CompactString> = ports.collect::<Option<_>>()?;
    Some(if ports.is_empty() {
        protocol
    } else {
        format_compact!("{protocol}:{}", ports.join(","))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::catalog::keys::firewall::SOURCE_RANGES;
    use crate::model::AddressSet;
    use crate::projection::json::JsonTree;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn ranges_are_kept_as_written_exactly_if_their_set_is_spelt_otherwise(
            ranges in prop::collection::vec((0u8..8, 29u8..=32), 1..4),
        ) {
            let mut written: Vec<String> =
                ranges.iter().map(|(byte, length)| format!("10.0.0.{byte}/{length}")).collect();
            let addresses = AddressSet::parse(&written).unwrap();
            let mut canonical = addresses.cidrs();
            let json = json!(written);
            let tree = JsonTree::parse(&json, &[]).unwrap();
            let kept = written_list(&SOURCE_RANGES, tree.root(), &Value::addresses(addresses));
            written.sort();
            canonical.sort();
            prop_assert_eq!(kept.is_some(), written != canonical);
        }
    }
}
