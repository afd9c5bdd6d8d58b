//! What all pure functions have in common: their arity, their cost, and marks and unknowns.

use std::ops::RangeInclusive;

use self::ReadDepth::{Everything, OneElement, TopLevel};
use super::regexes::RegexCache;
use crate::hcl::value::{Data, EvalError, EvalResult, Items, Marks, Value};

/// How far a function looks into its arguments. This decides the marks of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReadDepth {
    /// The function returns one element, or one fact, and marks that itself.
    OneElement,
    /// The function rearranges elements, which keep their own marks and may be unknown.
    TopLevel,
    Everything,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Body {
    Plain(fn(&[Value]) -> EvalResult),
    /// The function takes one string, and gives one.
    Text(fn(&str) -> EvalResult<String>),
    /// The function writes the bytes of one string as text.
    Bytes(fn(&[u8]) -> String),
    Regex(fn(&[Value], &mut RegexCache) -> EvalResult),
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    arity: RangeInclusive<usize>,
    reads: ReadDepth,
    /// The function may visit every element at any depth.
    visits_all: bool,
    /// The function may build much more than it is given, as `replace` and `split` do.
    builds: bool,
    /// The steps that a call takes, however small its arguments are.
    base_cost: usize,
    body: Body,
}

impl Function {
    pub(super) fn new(arity: RangeInclusive<usize>, reads: ReadDepth, body: Body) -> Self {
        let reads_all = reads == Everything;
        Self { arity, reads, visits_all: reads_all, builds: reads_all, base_cost: 0, body }
    }

    pub(super) fn visiting_all(self) -> Self {
        Self { visits_all: true, ..self }
    }

    pub(super) fn building(self) -> Self {
        Self { builds: true, ..self }
    }

    pub(super) fn costing(self, base_cost: usize) -> Self {
        Self { base_cost, ..self }
    }

    /// About how many elements a call visits.
    pub(crate) fn cost(&self, arguments: &[Value]) -> usize {
        let cost = |argument: &Value| match (&argument.data, self.reads) {
            (Data::Sequence(_, items), OneElement)
                if self.visits_all && is_text_search(items, arguments) =>
            {
                1
            }
            _ if self.visits_all || argument.is_primitive() => argument.weight(),
            (_, OneElement) => 1,
            _ => argument.width(),
        };
        self.base_cost + arguments.iter().map(cost).sum::<usize>()
    }

    pub(crate) fn cost_of_result(&self, result: &Value) -> usize {
        if self.builds { result.weight() } else { 0 }
    }

    pub(crate) fn call(&self, arguments: &[Value], regexes: &mut RegexCache) -> EvalResult {
        if !self.arity.contains(&arguments.len()) {
            return Err(EvalError::invalid("a function has the wrong number of arguments"));
        }
        let marks = arguments.iter().fold(Marks::default(), |marks, argument| match self.reads {
            OneElement => marks,
            TopLevel => marks | argument.marks,
            Everything => marks | argument.all_marks(),
        });
        if self.reads == Everything
            && let Some(reason) = arguments.iter().find_map(Value::why_unknown)
        {
            return Err(EvalError::Unknown(reason));
        }
        let result = match self.body {
            Body::Plain(body) => body(arguments)?,
            Body::Text(body) => body(&arguments[0].text()?)?.into(),
            Body::Bytes(body) => body(arguments[0].text()?.as_bytes()).into(),
            Body::Regex(body) => body(arguments, regexes)?,
        };
        Ok(result.marked(marks))
    }
}

/// A string is found among strings by an index that is built once.
fn is_text_search(items: &Items, arguments: &[Value]) -> bool {
    matches!(arguments, [_, Value { data: Data::Text(_), .. }]) && items.positions().is_some()
}
