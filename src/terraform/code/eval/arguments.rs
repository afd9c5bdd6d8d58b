//! The arguments and nested blocks of a resource, with `dynamic` blocks expanded.

use std::collections::BTreeMap;

use super::evaluator::{Evaluator, unknown_for};
use super::scope::{ExprContext, ScopeFrame, ScopeId};
use crate::hcl::{self, Block, EvalError, EvalResult, Marks, ParsedAttribute, ParsedBody, Value};
use crate::model::code::CodeLocation;

/// A block takes about as much memory as this many elements.
const STEPS_PER_BLOCK: usize = 16;

pub(super) type EvaluatedBody<'a> = BTreeMap<&'a str, EvaluatedArgument<'a>>;

pub(super) struct EvaluatedArgument<'a> {
    pub content: ArgumentContent<'a>,
    pub at: &'a CodeLocation,
}

pub(super) enum ArgumentContent<'a> {
    /// An unknown value also stands for blocks whose number is not known.
    Value(Value),
    /// The marks are those of whatever decided how many blocks there are.
    Blocks(Vec<EvaluatedBody<'a>>, Marks),
}

impl<'a> Evaluator<'a> {
    /// The value of an argument. No `try` can catch an error in it, so an error makes it unknown.
    pub(super) fn argument(
        &mut self,
        attribute: &'a ParsedAttribute,
        frame: &mut ScopeFrame<'a>,
    ) -> EvalResult {
        let at = self.shown_location(frame.context.scope, &attribute.at);
        let value = hcl::isolated(self, |this| hcl::evaluate(this, &attribute.expr, frame));
        let value = value.or_else(|error| unknown_for(error, at))?;
        hcl::mark_unknown(self, value, &attribute.expr, frame).map_err(|error| error.at(at))
    }

    /// The value of an argument that no `count` or `for_each` repeats.
    pub(super) fn module_argument(
        &mut self,
        scope: ScopeId,
        attribute: &'a ParsedAttribute,
    ) -> EvalResult {
        self.argument(attribute, &mut ExprContext::of_module(scope).frame())
    }

    pub(super) fn whole_body(
        &mut self,
        body: &'a ParsedBody,
        frame: &mut ScopeFrame<'a>,
    ) -> EvalResult<EvaluatedBody<'a>> {
        self.part_of_body(body, frame, &|_| true)
    }

    /// Evaluates the arguments and blocks whose name is wanted.
    pub(super) fn part_of_body(
        &mut self,
        body: &'a ParsedBody,
        frame: &mut ScopeFrame<'a>,
        wanted: &dyn Fn(&str) -> bool,
    ) -> EvalResult<EvaluatedBody<'a>> {
        let mut evaluated = EvaluatedBody::new();
        for attribute in body.attributes.iter().filter(|attribute| wanted(&attribute.name)) {
            let content = ArgumentContent::Value(self.argument(attribute, frame)?);
            evaluated.insert(&attribute.name, EvaluatedArgument { content, at: &attribute.at });
        }
        let mut by_kind = BTreeMap::<&str, Vec<&Block>>::new();
        for block in body.blocks.iter().filter(|block| wanted(block.generated_kind())) {
            by_kind.entry(block.generated_kind()).or_default().push(block);
        }
        for (kind, blocks) in by_kind {
            let content = self.blocks_of_one_kind(&blocks, frame)?;
            evaluated.entry(kind).or_insert(EvaluatedArgument { content, at: &blocks[0].at });
        }
        Ok(evaluated)
    }

    /// One block that cannot be expanded makes them all unknown.
    fn blocks_of_one_kind(
        &mut self,
        blocks: &[&'a Block],
        frame: &mut ScopeFrame<'a>,
    ) -> EvalResult<ArgumentContent<'a>> {
        let mut bodies = Vec::new();
        let mut marks = Marks::default();
        for block in blocks {
            match hcl::nested(self, |this| this.expand_block(block, frame, &mut bodies)) {
                Ok(more) => marks |= more,
                Err(error) => {
                    let at = self.shown_location(frame.context.scope, &block.at);
                    let unknown = unknown_for(error, at)?;
                    let sensitive = self.blocks_read_sensitive(blocks, frame)?;
                    return Ok(ArgumentContent::Value(unknown.sensitive_if(sensitive)));
                }
            }
        }
        Ok(ArgumentContent::Blocks(bodies, marks))
    }

    /// Adds the bodies that a block stands for, and returns the marks of its `for_each`.
    fn expand_block(
        &mut self,
        block: &'a Block,
        frame: &mut ScopeFrame<'a>,
        bodies: &mut Vec<EvaluatedBody<'a>>,
    ) -> EvalResult<Marks> {
        if &*block.kind != "dynamic" {
            bodies.push(self.whole_body(&block.body, frame)?);
            return Ok(Marks::default());
        }
        let incomplete = || EvalError::invalid("a dynamic block needs for_each and content");
        let for_each = block.body.attribute("for_each").ok_or_else(incomplete)?;
        let content = block.body.block("content").ok_or_else(incomplete)?;
        let iterator = match block.body.attribute("iterator") {
            Some(iterator) => {
                iterator.expr.word().ok_or_else(|| EvalError::invalid("iterator must be a name"))?
            }
            None => block.generated_kind(),
        };
        let collection = self.argument(for_each, frame)?;
        let collection = hcl::force(self, collection)?;
        self.runtime.spend(STEPS_PER_BLOCK.saturating_mul(collection.width()))?;
        for (key, value) in collection.pairs()? {
            let element = Value::object([("key".into(), key), ("value".into(), value)]);
            let bindings = [(&**iterator, element)];
            bodies.push(frame.with_bindings(bindings, |it| self.whole_body(&content.body, it))?);
        }
        Ok(collection.marks)
    }

    fn blocks_read_sensitive(
        &mut self,
        blocks: &[&'a Block],
        frame: &mut ScopeFrame<'a>,
    ) -> EvalResult<bool> {
        let mut pending = blocks.to_vec();
        while let Some(block) = pending.pop() {
            for attribute in &block.body.attributes {
                if hcl::reads_sensitive(self, &attribute.expr, frame)? {
                    return Ok(true);
                }
            }
            pending.extend(&block.body.blocks);
        }
        Ok(false)
    }
}
