//! Parses native and JSON syntax into one compact tree.
//!
//! hcl-edit's tree keeps every space and comment, so it is lowered to this one and dropped.

mod address;
mod ast;
mod error;
mod json;
mod lines;
mod native;
mod prepare;
mod template;

pub(crate) use self::address::{Segment, static_address};
pub(crate) use self::ast::{
    BinaryOperator, Block, Expr, For, FunctionCall, Loop, ParsedAttribute, ParsedBody,
    TemplatePart, TraversalStep,
};
pub(crate) use self::error::{SyntaxError, SyntaxErrorKind};
pub(crate) use self::json::{JsonProperty, JsonSchema, parse_json_body};
pub(crate) use self::native::{parse_body, parse_expression, parse_template};
