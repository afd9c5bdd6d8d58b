//! Native syntax: hcl-edit's tree, lowered.

use std::sync::Arc;

use hcl_edit::expr::{Expression, Object, ObjectKey, TraversalOperator, UnaryOperator};
use hcl_edit::structure::Structure;
use hcl_edit::{Decorated, Ident, Span, parser};

use super::prepare::{self, Context};
use super::template::{self, Quoting};
use super::{
    Attribute, BinaryOperator, Block, Body, Call, Expr, For, Lines, Loop, Step, SyntaxError,
};
use crate::terraform::code::functions::Function;
use crate::terraform::code::limits;
use crate::terraform::code::value::{Marks, Value};

pub fn parse_body(text: &str, file: &Arc<str>) -> Result<Body, SyntaxError> {
    let (body, prepared) = parse(text, Context::Body, parser::parse_body)?;
    Ok(lower_body(body, &Lines::new(file, &prepared), 0))
}

pub fn parse_expression(text: &str) -> Result<Expr, SyntaxError> {
    Ok(lower(&parse(text.trim(), Context::Expression, parser::parse_expr)?.0))
}

pub fn parse_template(text: &str) -> Result<Expr, SyntaxError> {
    Ok(template::lower(&parse(text, Context::Template, parser::parse_template)?.0, Quoting::Bare))
}

fn parse<T>(
    text: &str,
    context: Context<'static>,
    parser: fn(&str) -> Result<T, parser::Error>,
) -> Result<(T, String), SyntaxError> {
    let attempt = |group_size| {
        let prepared = prepare::prepare(text, context, group_size)?;
        let parsed = parser(&prepared).map_err(|error| explain(&error, &prepared))?;
        Ok((parsed, prepared))
    };
    // With each item in a group of its own, no key is a repeat.
    attempt(128).or_else(|error: SyntaxError| {
        if error.problem.contains("redefined object key") { attempt(1) } else { Err(error) }
    })
}

/// The parser's own words are no help where the character that stopped it looks like a proper one.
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
    SyntaxError { line: error.location().line(), problem: problem.into() }
}

fn lower_body(body: hcl_edit::structure::Body, lines: &Lines, block_offset: usize) -> Body {
    let mut lowered = Body::default();
    for structure in body {
        let offset = structure.span().map_or(block_offset, |span| span.start);
        match structure {
            Structure::Attribute(attribute) => {
                let expr = lower(&attribute.value);
                lowered.attributes.push(Attribute {
                    name: name(&attribute.key),
                    expr,
                    at: lines.at(offset),
                });
            }
            Structure::Block(block) => lowered.blocks.push(Block {
                kind: name(&block.ident),
                labels: block.labels.iter().map(|label| label.as_str().into()).collect(),
                body: lower_body(block.body, lines, offset),
                at: lines.at(offset),
            }),
        }
    }
    lowered.attributes.shrink_to_fit();
    lowered.blocks.shrink_to_fit();
    lowered
}

fn loses_a_zero(version: &str) -> bool {
    matches!(version.as_bytes(), [b'1', b'.', b'3'..=b'9', b'0'])
}

fn name(ident: &Decorated<Ident>) -> Arc<str> {
    ident.as_str().into()
}

pub fn lower_loop(
    key: Option<&Decorated<Ident>>,
    value: &Decorated<Ident>,
    collection: &Expression,
) -> Loop {
    Loop { key: key.map(name), value: name(value), collection: lower(collection) }
}

pub fn lower(expression: &Expression) -> Expr {
    match expression {
        Expression::Null(_) => Expr::Literal(Value::null()),
        Expression::Bool(flag) => Expr::Literal((**flag).into()),
        Expression::Number(number) => {
            let written = number
                .as_repr()
                .and_then(|written| Value::parse_number(&written.replace(' ', "")).ok());
            let marks = Marks {
                lost_zero: number.as_repr().is_some_and(|written| loses_a_zero(written)),
                ..Marks::default()
            };
            Expr::Literal(written.unwrap_or_else(|| Value::from_number(f64::NAN)).marked(marks))
        }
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
        Expression::FuncCall(call) => {
            let path: Vec<_> = call
                .name
                .namespace
                .iter()
                .chain([&call.name.name])
                .map(|part| part.as_str())
                .collect();
            let name: Arc<str> = path.join("::").trim_start_matches("core::").into();
            let arguments = call.args.iter().map(lower).collect();
            let spread = call.args.expand_final();
            Expr::Call(Box::new(Call { function: Function::named(&name), name, arguments, spread }))
        }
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

fn lower_items(object: &Object, entries: &mut Vec<(Expr, Expr)>) {
    for (key, value) in object.iter() {
        let key = match (key, value.expr()) {
            (ObjectKey::Ident(key), Expression::Object(group))
                if key.as_str().starts_with(prepare::GROUP_KEY) =>
            {
                lower_items(group, entries);
                continue;
            }
            (ObjectKey::Ident(key), _) => Expr::Literal(key.as_str().into()),
            (ObjectKey::Expression(Expression::Null(_)), _) => Expr::Literal("null".into()),
            (ObjectKey::Expression(key), _) => lower(key),
        };
        entries.push((key, lower(value.expr())));
    }
}

/// `[*]` takes all the steps after it; `.*` only the attributes that follow it directly.
fn lower_steps(mut operators: &[Decorated<TraversalOperator>], splats: usize) -> Option<Vec<Step>> {
    let mut steps = Vec::with_capacity(operators.len());
    while let [operator, rest @ ..] = operators {
        operators = rest;
        steps.push(match operator.value() {
            TraversalOperator::GetAttr(attribute) => Step::Attribute(name(attribute)),
            TraversalOperator::Index(index) => Step::Index(lower(index)),
            TraversalOperator::LegacyIndex(index) => {
                Step::Index(Expr::Literal(Value::from_number(**index as f64)))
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
                Step::Splat(lower_steps(within, splats + 1)?)
            }
        });
    }
    Some(steps)
}
