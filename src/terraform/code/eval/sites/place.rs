//! A position in the code, and the result of following a value from there.

use std::sync::Arc;

use crate::hcl::{Data, Expr, TraversalStep, Value};
use crate::model::site::{Holder, Shape, Step};
use crate::terraform::code::eval::scope::{ExprContext, ScopeId};

/// Where an expression is written.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub context: ExprContext,
    /// The variables of the enclosing loops and `dynamic` blocks, innermost last.
    pub loops: Vec<LoopVariable<'a>>,
    pub holder: Arc<Holder>,
    /// The way from the holder's whole value to the expression.
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub(super) struct LoopVariable<'a> {
    pub name: &'a str,
    pub value: Value,
    /// The collection, and the element of it that the variable holds. A key or a member of a set
    /// has none.
    pub source: Option<(&'a Expr, Step)>,
    /// A `dynamic` block's iterator holds the element under the key `value`.
    pub is_iterator: bool,
}

/// A variable or local that a value passes through.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Hop<'a> {
    pub scope: ScopeId,
    pub name: Name<'a>,
    /// The part of its value that is meant.
    pub steps: Vec<Step>,
}

/// The first two words of a reference, such as `var` and `region`.
pub(super) type Name<'a> = (&'a str, &'a str);

/// Where one value was found to be written.
pub(super) struct Trace<'a> {
    pub holder: Arc<Holder>,
    pub steps: Vec<Step>,
    pub shape: Shape,
    pub hops: Vec<Hop<'a>>,
    pub default_of: Option<Arc<str>>,
}

impl<'a> Place<'a> {
    pub(super) fn new(context: ExprContext, holder: Arc<Holder>) -> Self {
        Self { context, loops: Vec::new(), holder, steps: Vec::new() }
    }

    /// The trace that ends here, `rest` further into the value.
    pub(super) fn end(&self, rest: &[Step], shape: Shape) -> Trace<'a> {
        let steps = [&self.steps, rest].concat();
        Trace { holder: self.holder.clone(), steps, shape, hops: Vec::new(), default_of: None }
    }
}

/// The key of a step that is written `.key` or `["key"]`.
pub(super) fn constant_key(step: &TraversalStep) -> Option<&Arc<str>> {
    match step {
        TraversalStep::Attribute(key)
        | TraversalStep::Index(Expr::Literal(Value { data: Data::Text(key), .. })) => Some(key),
        _ => None,
    }
}

/// The name that a reference starts with, and the steps after it.
pub(super) fn named(expr: &Expr) -> Option<(Name<'_>, &[TraversalStep])> {
    let (root, steps) = expr.as_reference()?;
    let (first, rest) = steps.split_first()?;
    Some(((root, constant_key(first)?), rest))
}

/// Every reference in an expression.
pub(super) fn references(expr: &Expr) -> Vec<&Expr> {
    let mut found = Vec::new();
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        if expr.as_reference().is_some() {
            found.push(expr);
        }
        pending.extend(expr.subexpressions());
    }
    found
}
