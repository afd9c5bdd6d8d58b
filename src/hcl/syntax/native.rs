//! Native syntax. hcl-edit parses it, and this file lowers the result.

use std::sync::Arc;

use hcl_edit::expr::{Expression, FuncCall, Object, ObjectKey, TraversalOperator, UnaryOperator};
use hcl_edit::structure::Structure;
use hcl_edit::{Decorated, Formatted, Ident, Number, Span, parser};

use super::ast::{
    BinaryOperator, Block, Expr, For, FunctionCall, Loop, ParsedAttribute, ParsedBody,
    TraversalStep,
};
use super::error::SyntaxError;
use super::lines::LineIndex;
use super::prepare::{self, ScanMode, prepare};
use super::template::{self, Quoting};
use crate::hcl::budget::ElementBudget;
use crate::hcl::functions::Function;
use crate::hcl::limits;
use crate::hcl::value::{Marks, Value};

pub(crate) fn parse_body(text: &str, file: &Arc<str>) -> Result<ParsedBody, SyntaxError> {
    let text = prepare(text, ScanMode::Body, &mut ElementBudget::default())?;
    let body = parser::parse_body(&text).map_err(|error| explain(&error, &text))?;
    Ok(lower_body(body, &LineIndex::new(file, &text), 0))
}

pub(crate) fn parse_expression(text: &str) -> Result<Expr, SyntaxError> {
    let text = prepare(text.trim(), ScanMode::Expression, &mut ElementBudget::default())?;
    let expression = parser::parse_expr(&text).map_err(|error| explain(&error, &text))?;
    Ok(lower(&expression))
}

/// Parses a string of a JSON file. All the strings of one file share a budget.
pub(crate) fn parse_template(text: &str, budget: &mut ElementBudget) -> Result<Expr, SyntaxError> {
    let text = prepare(text, ScanMode::Template, budget)?;
    let parsed = parser::parse_template(&text).map_err(|error| explain(&error, &text))?;
    Ok(template::lower(&parsed, Quoting::Bare))
}

/// The parser's message is no help where the character that stopped it looks like a proper one.
fn explain(error: &parser::Error, text: &str) -> SyntaxError {
    let rest = text
        .get(error.location().offset()..)
        .and_then(|rest| rest.lines().next())
        .unwrap_or_default();
    let problem = match rest.chars().next() {
        _ if rest.contains('\r') => {
            "lines end in a carriage return alone; save the file with LF or CRLF"
        }
        Some('\u{a0}') => {
            "there is a no-break space here, as in text copied from a web page; retype the spaces"
        }
        Some('“' | '”') => {
            "there is a curly quote here, as in text copied from a web page; retype the quotes"
        }
        _ => error.message(),
    };
    SyntaxError::invalid(error.location().line(), problem)
}

fn lower_body(
    body: hcl_edit::structure::Body,
    lines: &LineIndex,
    block_offset: usize,
) -> ParsedBody {
    let mut lowered = ParsedBody::default();
    for structure in body {
        let offset = structure.span().map_or(block_offset, |span| span.start);
        match structure {
            Structure::Attribute(attribute) => {
                let expr = lower(&attribute.value);
                lowered.attributes.push(ParsedAttribute {
                    name: name(&attribute.key),
                    expr,
                    at: lines.locate(offset),
                });
            }
            Structure::Block(block) => lowered.blocks.push(Block {
                kind: name(&block.ident),
                labels: block.labels.iter().map(|label| label.as_str().into()).collect(),
                body: lower_body(block.body, lines, offset),
                at: lines.locate(offset),
            }),
        }
    }
    lowered.attributes.shrink_to_fit();
    lowered.blocks.shrink_to_fit();
    lowered
}

fn name(ident: &Decorated<Ident>) -> Arc<str> {
    ident.as_str().into()
}

pub(super) fn lower_loop(
    key: Option<&Decorated<Ident>>,
    value: &Decorated<Ident>,
    collection: &Expression,
) -> Loop {
    Loop { key: key.map(name), value: name(value), collection: lower(collection) }
}

pub(super) fn lower(expression: &Expression) -> Expr {
    match expression {
        Expression::Null(_) => Expr::Literal(Value::null()),
        Expression::Bool(flag) => Expr::Literal((**flag).into()),
        Expression::Number(number) => Expr::Literal(lower_number(number)),
        Expression::String(text) => Expr::Literal(text.as_str().into()),
        Expression::Array(items) => Expr::tuple(items.iter().map(lower).collect()),
        Expression::Object(object) => {
            let mut entries = Vec::new();
            lower_items(object, &mut entries);
            Expr::object(entries)
        }
        Expression::StringTemplate(quoted) => template::lower(quoted, Quoting::Quoted),
        Expression::HeredocTemplate(heredoc) => {
            let indented = heredoc.delimiter.as_str() == prepare::INDENTED_HEREDOC;
            template::lower(&heredoc.template, Quoting::Heredoc { indented })
        }
        Expression::Parenthesis(inner) => lower(inner.inner()),
        Expression::Variable(variable) => Expr::Name(name(variable)),
        Expression::Conditional(it) => {
            Expr::Conditional(Box::new([&it.cond_expr, &it.true_expr, &it.false_expr].map(lower)))
        }
        Expression::FuncCall(call) => Expr::Call(Box::new(lower_call(call))),
        Expression::Traversal(traversal) => match lower_steps(&traversal.operators, 0) {
            Some(steps) => Expr::Traversal(Box::new(lower(&traversal.expr)), steps),
            None => Expr::Literal(Value::unknown(format!(
                "it has more than {} splats in a row",
                limits::NESTING
            ))),
        },
        Expression::UnaryOp(it) => match *it.operator {
            UnaryOperator::Not => Expr::Not(Box::new(lower(&it.expr))),
            UnaryOperator::Neg => Expr::Binary(
                BinaryOperator::Minus,
                Box::new([Expr::Literal(0.into()), lower(&it.expr)]),
            ),
        },
        Expression::BinaryOp(it) => {
            Expr::Binary(*it.operator, Box::new([&it.lhs_expr, &it.rhs_expr].map(lower)))
        }
        Expression::ForExpr(it) => Expr::For(Box::new(For {
            each: lower_loop(
                it.intro.key_var.as_ref(),
                &it.intro.value_var,
                &it.intro.collection_expr,
            ),
            key: it.key_expr.as_ref().map(lower),
            value: lower(&it.value_expr),
            grouped: it.grouping,
            condition: it.cond.as_ref().map(|condition| lower(&condition.expr)),
        })),
    }
}

/// A number is read from its spelling, which shows whether an `f64` can hold it exactly.
fn lower_number(number: &Formatted<Number>) -> Value {
    let written = number.as_repr().map_or("", |written| written);
    let lost_zero = matches!(written.as_bytes(), [b'1', b'.', b'3'..=b'9', b'0']);
    let value = Value::parse_number(&written.replace(' ', ""));
    value.unwrap_or_else(|_| Value::imprecise()).marked(Marks { lost_zero, ..Marks::default() })
}

fn lower_call(call: &FuncCall) -> FunctionCall {
    let path = call.name.namespace.iter().chain([&call.name.name]);
    let path: Vec<&str> = path.map(|part| part.as_str()).collect();
    let name: Arc<str> = path.join("::").trim_start_matches("core::").into();
    let mut arguments: Vec<_> = call.args.iter().map(lower).collect();
    if let ("ceil" | "floor", [Expr::Call(inner)]) = (&*name, &mut arguments[..])
        && &*inner.name == "log"
    {
        inner.function = Some(Function::log_to_be_rounded());
    }
    FunctionCall {
        function: Function::named(&name),
        name,
        arguments,
        spread: call.args.expand_final(),
    }
}

/// Adds the items of an object to `entries`, and joins the groups that `prepare` split it into.
fn lower_items(object: &Object, entries: &mut Vec<(Expr, Expr)>) {
    for (key, value) in object.iter() {
        let key = match (key, value.expr()) {
            (ObjectKey::Ident(key), Expression::Array(groups))
                if key.as_str() == prepare::GROUPS_KEY =>
            {
                for group in groups.iter().filter_map(Expression::as_object) {
                    lower_items(group, entries);
                }
                continue;
            }
            (ObjectKey::Ident(key), _) => Expr::Literal(key.as_str().into()),
            (ObjectKey::Expression(Expression::Null(_)), _) => Expr::Literal("null".into()),
            (ObjectKey::Expression(key), _) => lower(key),
        };
        entries.push((key, lower(value.expr())));
    }
}

/// `[*]` takes all the steps after it, and `.*` only the attributes that follow it directly.
/// Returns `None` if splats are nested past the limit.
fn lower_steps(
    mut operators: &[Decorated<TraversalOperator>],
    splats: usize,
) -> Option<Vec<TraversalStep>> {
    let mut steps = Vec::with_capacity(operators.len());
    while let [operator, rest @ ..] = operators {
        operators = rest;
        steps.push(match operator.value() {
            TraversalOperator::GetAttr(attribute) => TraversalStep::Attribute(name(attribute)),
            TraversalOperator::Index(index) => TraversalStep::Index(lower(index)),
            TraversalOperator::LegacyIndex(index) => {
                TraversalStep::Index(Expr::Literal(Value::from_number(**index as f64)))
            }
            _ if splats == limits::NESTING => return None,
            splat => {
                let within = rest.iter().take_while(|next| {
                    matches!(splat, TraversalOperator::FullSplat(_))
                        || matches!(
                            next.value(),
                            TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_)
                        )
                });
                let (within, after) = rest.split_at(within.count());
                operators = after;
                TraversalStep::Splat(lower_steps(within, splats + 1)?)
            }
        });
    }
    Some(steps)
}
