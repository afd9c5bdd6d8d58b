//! Expressions that are read as an address, and not evaluated.

use std::sync::Arc;

use super::ast::{Expr, TraversalStep};
use super::native::parse_expression;
use crate::hcl::value::{Data, Value};

#[derive(Clone, Debug)]
pub(crate) enum Segment {
    Name(Arc<str>),
    Key(Value),
}

impl Segment {
    pub(crate) fn name(&self) -> Option<&Arc<str>> {
        match self {
            Self::Name(name) => Some(name),
            Self::Key(_) => None,
        }
    }
}

/// Splits an address such as `a.b["x"]`. It may be in quotes, since JSON has no other way to
/// write it. Returns `None` for any other expression.
pub(crate) fn static_address(expr: &Expr) -> Option<Vec<Segment>> {
    match expr {
        Expr::Literal(Value { data: Data::Text(text), .. }) => {
            unquoted(&parse_expression(text).ok()?)
        }
        _ => unquoted(expr),
    }
}

fn unquoted(expr: &Expr) -> Option<Vec<Segment>> {
    let (name, steps) = expr.as_reference()?;
    let mut segments = vec![Segment::Name(name.clone())];
    for step in steps {
        segments.push(match step {
            TraversalStep::Attribute(name) => Segment::Name(name.clone()),
            TraversalStep::Index(Expr::Literal(key)) => Segment::Key(key.clone()),
            TraversalStep::Index(_) | TraversalStep::Splat(_) => return None,
        });
    }
    Some(segments)
}
