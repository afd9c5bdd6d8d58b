//! Addresses of module and resource instances, as `moved` blocks and the state write them.

use std::sync::Arc;

use crate::hcl::{self, Data, Expr, Segment};
use crate::terraform::state::Key;

/// One name of an address and its key. The name is `module.a`, `google_compute_firewall.b` or
/// `data.google_project.c`.
pub(super) type AddressPart = (Arc<str>, Option<Key>);

/// Splits an address. Returns `None` if the expression is not one.
pub(super) fn parts(expr: &Expr) -> Option<Vec<AddressPart>> {
    let mut segments = hcl::static_address(expr)?.into_iter().peekable();
    let mut parts = Vec::new();
    while let Some(first) = segments.next() {
        let mut name = first.name()?.to_string();
        let further_words = if name == "data" { 2 } else { 1 };
        for _ in 0..further_words {
            name = format!("{name}.{}", segments.next()?.name()?);
        }
        let key = match segments.next_if(|segment| segment.name().is_none()) {
            Some(Segment::Key(key)) => Some(match &key.data {
                Data::Text(text) => Key::Name(text.to_string()),
                _ => Key::Index(key.natural().ok()? as u64),
            }),
            _ => None,
        };
        parts.push((name.into(), key));
    }
    Some(parts)
}

/// The address of an instance within the module at `module`, which is empty for the root.
pub(super) fn join(module: &str, name: &str, key: Option<&Key>) -> String {
    let dot = if module.is_empty() { "" } else { "." };
    match key {
        Some(key) => format!("{module}{dot}{name}{key}"),
        None => format!("{module}{dot}{name}"),
    }
}

/// Whether `inner` is `outer`, an instance of it or something within it. The root, whose address
/// is empty, contains everything.
pub(super) fn contains(outer: &str, inner: &str) -> bool {
    let Some(rest) = inner.strip_prefix(outer) else { return false };
    outer.is_empty() || rest.is_empty() || rest.starts_with(['.', '['])
}
