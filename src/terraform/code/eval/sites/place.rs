//! A position in the code, and the result of following a value from there.

use std::sync::Arc;

use crate::hcl::{Data, Expr, SequenceKind, TraversalStep, Value};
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
    /// The expression is the result of a `for`, so it is only one element of what `steps` name.
    pub is_loop_result: bool,
}

#[derive(Clone)]
pub(super) struct LoopVariable<'a> {
    pub name: &'a str,
    pub value: Value,
    /// A key or a member of a set has no source.
    pub source: Option<LoopSource<'a>>,
    /// A `dynamic` block's iterator holds the element under the key `value`.
    pub is_iterator: bool,
}

/// The element of a collection that a loop's variable holds.
#[derive(Clone)]
pub(super) struct LoopSource<'a> {
    pub collection: &'a Expr,
    pub element: Step,
    /// The `steps` of the place where the collection is written.
    pub steps: Vec<Step>,
}

/// A variable or local that a value passes through.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Hop<'a> {
    pub scope: ScopeId,
    pub name: Name<'a>,
    /// The part of its value that is meant.
    pub steps: Vec<Step>,
}

/// The hops of one trace, each with the reference that led to it.
pub(super) type Hops<'a> = Vec<(&'a Expr, Hop<'a>)>;

/// The first two words of a reference, such as `var` and `region`.
pub(super) type Name<'a> = (&'a str, &'a str);

/// Where one value was found to be written.
pub(super) struct Trace<'a> {
    pub holder: Arc<Holder>,
    pub steps: Vec<Step>,
    pub shape: Shape,
    pub hops: Hops<'a>,
    pub default_of: Option<Arc<str>>,
}

impl<'a> Place<'a> {
    pub(super) fn new(context: ExprContext, holder: Arc<Holder>) -> Self {
        Self { context, loops: Vec::new(), holder, steps: Vec::new(), is_loop_result: false }
    }

    /// The source of the element with this key, in a collection that is written here. A set has
    /// none, since it is not in the order in which it is written.
    pub(super) fn source(
        &self,
        collection: &'a Expr,
        whole: &Value,
        key: &Value,
    ) -> Option<LoopSource<'a>> {
        let is_set = matches!(whole.data, Data::Sequence(SequenceKind::Set, _));
        let element = step_of(key).filter(|_| !is_set)?;
        Some(LoopSource { collection, element, steps: self.steps.clone() })
    }

    /// The trace that ends here, `rest` further into the value.
    pub(super) fn end(&self, rest: &[Step], shape: Shape) -> Trace<'a> {
        let shape = if self.is_loop_result && rest.is_empty() { Shape::Unknown } else { shape };
        let steps = [&self.steps, rest].concat();
        Trace { holder: self.holder.clone(), steps, shape, hops: Vec::new(), default_of: None }
    }
}

/// The step that a key or an index names. A sensitive key must not be shown, so it names none.
pub(super) fn step_of(key: &Value) -> Option<Step> {
    match &key.data {
        _ if key.marks.sensitive => None,
        Data::Text(key) => Some(Step::Key(key.clone())),
        _ => key.natural().ok().map(Step::Index),
    }
}

/// The name that a reference starts with, and the steps after it.
pub(super) fn named(expr: &Expr) -> Option<(Name<'_>, &[TraversalStep])> {
    let (root, steps) = expr.as_reference()?;
    let (first, rest) = steps.split_first()?;
    Some(((root, first.constant_key()?), rest))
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
