//! Addresses of module and resource instances, as `moved` blocks and the state write them.

use std::sync::Arc;

use super::syntax::{Expr, Segment};
use super::value::Data;
use crate::terraform::state::Key;

/// One level of an address: `module.a`, `google_compute_firewall.b` or `data.google_project.c`, and its key.
pub type Level = (Arc<str>, Option<Key>);

pub fn levels(expr: &Expr) -> Option<Vec<Level>> {
    let segments = expr.address()?;
    let (mut rest, mut levels) = (segments.as_slice(), Vec::new());
    while !rest.is_empty() {
        let name;
        (name, rest) = match rest {
            [Segment::Name(data), Segment::Name(kind), Segment::Name(name), rest @ ..]
                if &**data == "data" =>
            {
                (format!("data.{kind}.{name}"), rest)
            }
            [Segment::Name(kind), Segment::Name(name), rest @ ..] => {
                (format!("{kind}.{name}"), rest)
            }
            _ => return None,
        };
        let mut key = None;
        if let [Segment::Key(written), after @ ..] = rest {
            rest = after;
            key = Some(match &written.data {
                Data::Text(text) => Key::Name(text.to_string()),
                _ => Key::Index(written.natural().ok()? as u64),
            });
        }
        levels.push((name.into(), key));
    }
    Some(levels)
}

/// The address of an instance within the module at `module`, which is empty for the root.
pub fn join(module: &str, name: &str, key: Option<&Key>) -> String {
    let dot = if module.is_empty() { "" } else { "." };
    match key {
        Some(key) => format!("{module}{dot}{name}{key}"),
        None => format!("{module}{dot}{name}"),
    }
}

/// Whether `inner` is `outer`, an instance of it or something within it. The root, whose address
/// is empty, contains everything.
pub fn contains(outer: &str, inner: &str) -> bool {
    let Some(rest) = inner.strip_prefix(outer) else { return false };
    outer.is_empty() || rest.is_empty() || rest.starts_with(['.', '['])
}
