//! How a source writes a list, where Terraform would tell that from our canonical form of it.

use compact_str::{CompactString, format_compact};

use super::json::Node;
use super::read::{PROTOCOL_FIELDS, items};
use crate::catalog::{Attribute, Form};
use crate::model::{ResourceType, Value, WrittenList};

/// Returns `None` if `json`, whose value is `value`, is written in the canonical way.
pub(super) fn written_list(node: &Attribute, json: Node, value: &Value) -> Option<WrittenList> {
    let canonical: Vec<CompactString> = match value {
        Value::Addresses(addresses) => addresses.cidrs().into_iter().map(Into::into).collect(),
        Value::Traffic(traffic) => traffic.blocks(),
        Value::Set(members) if matches!(node.form, Form::Set(_)) => {
            members.iter().map(|member| member.as_text().into()).collect()
        }
        _ => return None,
    };
    let entry = |item: Node| match node.form {
        Form::Traffic => traffic_block(item),
        _ => item.to_text(),
    };
    let written: WrittenList =
        items(&node.path, Some(json)).ok()?.map(entry).collect::<Option<_>>()?;
    // To the provider, all the lists of a classic rule are sets.
    let is_canonical = if node.resource_type == ResourceType::Firewall {
        sorted(&written) == sorted(&canonical)
    } else {
        *written == *canonical
    };
    (!is_canonical).then_some(written)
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
