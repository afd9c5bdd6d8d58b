//! The HashiCorp Configuration Language: its syntax, values, functions and lazy evaluation.
//!
//! The parsers turn text into a tree of [`Expr`]. [`evaluate`] works out one expression, and asks
//! a [`Host`] what the names in it mean and which files functions such as `file` may see.
//! This module knows no kind of block, and never touches the disk itself.
//!
//! Values and functions behave as Terraform's do. Whatever cannot be worked out for certain is
//! unknown, with a reason that quotes no value.

mod budget;
mod constraint;
mod eval;
mod functions;
mod limits;
mod syntax;
mod value;

pub(crate) use self::constraint::parse_type;
pub(crate) use self::eval::{
    DecodedTexts, EvalRuntime, FileKind, FileSystem, Frame, Host, HostFunction, cached, convert,
    evaluate, fileset, force, isolated, mark_unknown, nested, once, reads_sensitive,
};
pub(crate) use self::functions::{clean_path, json_text};
pub(crate) use self::limits::on_deep_stack;
pub(crate) use self::syntax::{
    Block, Expr, For, FunctionCall, JsonProperty, JsonSchema, ParsedAttribute, ParsedBody, Segment,
    SyntaxError, SyntaxErrorKind, TemplatePart, TraversalStep, parse_body, parse_expression,
    parse_json_body, static_address,
};
pub(crate) use self::value::{
    Data, EvalError, EvalResult, LazyHandle, MappingKind, Marks, ObjectField, SequenceKind, Type,
    Value,
};
