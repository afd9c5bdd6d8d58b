//! The functions that depend on nothing but their arguments.
//!
//! `try`, `can` and `sensitive` are part of the evaluator. Any other function is the host's.

mod collections;
mod decode;
mod digests;
mod format;
mod json;
mod network;
mod paths;
mod regexes;
mod strings;

use std::ops::RangeInclusive;

use self::ReadDepth::{Everything, OneElement, TopLevel};
pub(super) use self::digests::{Encoding, encoding};
pub(crate) use self::json::json_text;
pub(crate) use self::paths::clean_path;
pub(super) use self::regexes::RegexCache;
use super::value::{Data, EvalError, EvalResult, Items, Marks, Type, Value};

/// How far a function looks into its arguments. This decides the marks of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ReadDepth {
    /// The function returns one element, or one fact, and marks that itself.
    OneElement,
    /// The function rearranges elements, which keep their own marks and may be unknown.
    TopLevel,
    Everything,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    arity: RangeInclusive<usize>,
    reads: ReadDepth,
    /// The function may visit every element at any depth.
    visits_all: bool,
    body: fn(&[Value], &mut RegexCache) -> EvalResult,
}

const UNBOUNDED: usize = usize::MAX;

impl Function {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let visits_all = matches!(
            name,
            "coalesce" | "concat" | "contains" | "flatten" | "index" | "tolist" | "tomap"
        );
        let function = |arity, reads, body| {
            Some(Self { arity, reads, visits_all: visits_all || reads == Everything, body })
        };
        match name {
            "cidrsubnet" => {
                function(3..=3, Everything, |a, _| network::cidrsubnet(&a[0], &a[1], &a[2]))
            }
            "coalesce" => function(1..=UNBOUNDED, OneElement, |a, _| collections::coalesce(a)),
            "coalescelist" => {
                function(1..=UNBOUNDED, OneElement, |a, _| collections::coalescelist(a))
            }
            "compact" => function(1..=1, Everything, |a, _| collections::compact(&a[0])),
            "concat" => function(1..=UNBOUNDED, TopLevel, |a, _| collections::concat(a)),
            "contains" => function(2..=2, OneElement, |a, _| collections::contains(&a[0], &a[1])),
            "dirname" => function(1..=1, Everything, |a, _| paths::dirname(&a[0])),
            "distinct" => function(1..=1, Everything, |a, _| collections::distinct(&a[0])),
            "element" => function(2..=2, OneElement, |a, _| collections::element(&a[0], &a[1])),
            "flatten" => function(1..=1, TopLevel, |a, _| collections::flatten(&a[0])),
            "format" => {
                function(1..=UNBOUNDED, Everything, |a, _| format::format(&a[0].text()?, &a[1..]))
            }
            "index" => function(2..=2, OneElement, |a, _| collections::index(&a[0], &a[1])),
            "join" => function(2..=UNBOUNDED, Everything, |a, _| strings::join(&a[0], &a[1..])),
            "jsondecode" => function(1..=1, Everything, |a, _| decode::json(&a[0].text()?)),
            "keys" => function(1..=1, TopLevel, |a, _| collections::keys(&a[0])),
            "length" => function(1..=1, OneElement, |a, _| collections::length(&a[0])),
            "lookup" => {
                function(2..=3, OneElement, |a, _| collections::lookup(&a[0], &a[1], a.get(2)))
            }
            "lower" => {
                function(1..=1, Everything, |a, _| Ok(strings::ascii(&a[0])?.to_lowercase().into()))
            }
            "merge" => function(0..=UNBOUNDED, TopLevel, |a, _| collections::merge(a)),
            "min" => function(1..=UNBOUNDED, Everything, |a, _| collections::min(a)),
            "pathexpand" => function(1..=1, Everything, |a, _| paths::pathexpand(&a[0])),
            "regexall" => function(2..=2, Everything, |a, regexes| regexes.regexall(&a[0], &a[1])),
            "replace" => {
                function(3..=3, Everything, |a, regexes| regexes.replace(&a[0], &a[1], &a[2]))
            }
            "reverse" => function(1..=1, TopLevel, |a, _| collections::reverse(&a[0])),
            "setintersection" => {
                function(1..=UNBOUNDED, Everything, |a, _| collections::setintersection(a))
            }
            "setunion" => function(1..=UNBOUNDED, Everything, |a, _| collections::setunion(a)),
            "slice" => function(3..=3, TopLevel, |a, _| collections::slice(&a[0], &a[1], &a[2])),
            "sort" => function(1..=1, Everything, |a, _| collections::sort(&a[0])),
            "split" => function(2..=2, Everything, |a, _| strings::split(&a[0], &a[1])),
            "startswith" => function(2..=2, Everything, |a, _| {
                Ok(a[0].text()?.starts_with(&*a[1].text()?).into())
            }),
            "substr" => function(3..=3, Everything, |a, _| strings::substr(&a[0], &a[1], &a[2])),
            "tobool" => function(1..=1, Everything, |a, _| Type::Bool.convert(&a[0])),
            "tolist" => {
                function(1..=1, TopLevel, |a, _| Type::List(Type::Any.into()).convert(&a[0]))
            }
            "tomap" => function(1..=1, TopLevel, |a, _| Type::Map(Type::Any.into()).convert(&a[0])),
            "tonumber" => function(1..=1, Everything, |a, _| Type::Number.convert(&a[0])),
            "toset" => {
                function(1..=1, Everything, |a, _| Type::Set(Type::Any.into()).convert(&a[0]))
            }
            "tostring" => function(1..=1, Everything, |a, _| Type::String.convert(&a[0])),
            "trimspace" => function(1..=1, Everything, |a, _| Ok(a[0].text()?.trim().into())),
            "upper" => {
                function(1..=1, Everything, |a, _| Ok(strings::ascii(&a[0])?.to_uppercase().into()))
            }
            "values" => function(1..=1, TopLevel, |a, _| collections::values(&a[0])),
            "yamldecode" => function(1..=1, Everything, |a, _| decode::yaml(&a[0].text()?)),
            "zipmap" => function(2..=2, TopLevel, |a, _| collections::zipmap(&a[0], &a[1])),
            _ => None,
        }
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
        arguments.iter().map(cost).sum()
    }

    /// A function such as `replace` or `split` may build much more than it is given.
    pub(crate) fn cost_of_result(&self, result: &Value) -> usize {
        if self.reads == Everything { result.weight() } else { 0 }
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
        Ok((self.body)(arguments, regexes)?.marked(marks))
    }
}

/// A string is found among strings by an index that is built once.
fn is_text_search(items: &Items, arguments: &[Value]) -> bool {
    matches!(arguments, [_, Value { data: Data::Text(_), .. }]) && items.positions().is_some()
}
