//! The arguments and nested blocks of a resource, with `dynamic` blocks expanded.

use std::collections::BTreeMap;

use super::{Evaluator, Frame, settle};
use crate::model::code::CodeLocation;
use crate::terraform::code::syntax::{Block, Body};
use crate::terraform::code::value::{Fault, Marks, Outcome, Value};

/// A block takes about as much memory as this many elements.
const STEPS_PER_BLOCK: usize = 16;

pub type Arguments<'a> = BTreeMap<&'a str, Argument<'a>>;

pub struct Argument<'a> {
    pub content: Content<'a>,
    pub at: &'a CodeLocation,
}

pub enum Content<'a> {
    /// Also stands, as an unknown, for blocks of which it is not known how many there are.
    Value(Value),
    /// With the marks of what decided how many there are.
    Blocks(Vec<Arguments<'a>>, Marks),
}

impl<'a> Evaluator<'a> {
    /// Evaluates those parts of a body whose name is wanted.
    pub(super) fn arguments(
        &mut self,
        body: &'a Body,
        frame: &mut Frame<'a>,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Outcome<Arguments<'a>> {
        let mut arguments = Arguments::new();
        for attribute in body.attributes.iter().filter(|attribute| wanted(&attribute.name)) {
            let content = Content::Value(self.argument(attribute, frame)?);
            arguments.insert(&attribute.name, Argument { content, at: &attribute.at });
        }
        for block in body.blocks.iter().filter(|block| wanted(block.makes())) {
            let made = self.nested(|this| this.blocks(block, frame));
            let none_yet =
                Argument { content: Content::Blocks(Vec::new(), Marks::default()), at: &block.at };
            match (made, &mut arguments.entry(block.makes()).or_insert(none_yet).content) {
                (Err(fault), content) => {
                    *content =
                        Content::Value(settle(Err(fault), self.place(frame.scope, &block.at))?)
                }
                (Ok((more, more_marks)), Content::Blocks(blocks, marks)) => {
                    blocks.extend(more);
                    *marks |= more_marks;
                }
                (Ok(_), Content::Value(_)) => {}
            }
        }
        Ok(arguments)
    }

    fn blocks(
        &mut self,
        block: &'a Block,
        frame: &mut Frame<'a>,
    ) -> Outcome<(Vec<Arguments<'a>>, Marks)> {
        if &*block.kind != "dynamic" {
            return Ok((vec![self.arguments(&block.body, frame, &|_| true)?], Marks::default()));
        }
        let (Some(for_each), Some(content)) =
            (block.body.attribute("for_each"), block.body.block("content"))
        else {
            return Err(Fault::invalid("a dynamic block needs for_each and content"));
        };
        let iterator = match block.body.attribute("iterator") {
            Some(iterator) => {
                iterator.expr.word().ok_or_else(|| Fault::invalid("iterator must be a name"))?
            }
            None => block.makes(),
        };
        let collection =
            self.argument(for_each, frame).and_then(|collection| self.force(collection))?;
        self.spend(STEPS_PER_BLOCK.saturating_mul(collection.width()))?;
        let mut made = Vec::new();
        for (key, value) in collection.pairs()? {
            frame
                .bindings
                .push((iterator, Value::object([("key".into(), key), ("value".into(), value)])));
            let arguments = self.arguments(&content.body, frame, &|_| true);
            frame.bindings.pop();
            made.push(arguments?);
        }
        Ok((made, collection.marks))
    }
}
