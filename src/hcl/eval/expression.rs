//! Collections, operators, conditionals, loops and templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::calls::call;
use super::host::{Frame, Host};
use super::sensitivity::mark_unknown;
use super::traversal::{force, resolve, traverse};
use super::work::{cached, isolated, nested};
use crate::hcl::limits;
use crate::hcl::syntax::{BinaryOperator, Expr, For, Loop, TemplatePart};
use crate::hcl::value::{
    Arithmetic, Data, EvalError, EvalResult, Marks, Value, check_text_length, unify,
};

/// Never fails with `EvalError::Unknown`. That becomes an unknown value, so that what is around it
/// can stay known. Pass a result that is to be kept through [`mark_unknown`].
pub(crate) fn evaluate<'a, H: Host<'a>>(
    host: &mut H,
    expr: &'a Expr,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let value = match nested(host, |host| compute(host, expr, frame)) {
        Err(EvalError::Unknown(reason)) => Value::unknown(reason),
        result => result?.within_limits()?,
    };
    if let Data::Unknown(reason) = &value.data {
        host.runtime().note_doubt(reason.clone());
    }
    Ok(value)
}

/// Evaluates an expression whose value is kept in a collection.
fn element<'a, H: Host<'a>>(
    host: &mut H,
    expr: &'a Expr,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let value = evaluate(host, expr, frame)?;
    mark_unknown(host, value, expr, frame)
}

fn compute<'a, H: Host<'a>>(
    host: &mut H,
    expr: &'a Expr,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    match expr {
        Expr::Literal(value) => Ok(value.clone()),
        Expr::Name(name) => resolve(host, name, &[], frame).map(|(value, _)| value),
        Expr::Traversal(start, steps) => {
            let (start, steps) = match &**start {
                Expr::Name(name) => resolve(host, name, steps, frame)?,
                start => (evaluate(host, start, frame)?, steps.as_slice()),
            };
            traverse(host, start, steps, frame)
        }
        Expr::Tuple(items) => {
            let items = items.iter().map(|item| element(host, item, frame));
            items.collect::<EvalResult<Vec<_>>>().map(Value::tuple)
        }
        Expr::Object(entries) => object(host, entries, frame),
        Expr::Template(parts) => template(host, parts, frame),
        Expr::Conditional(parts) => conditional(host, parts, frame),
        Expr::Call(function_call) => call(host, function_call, frame),
        Expr::Not(operand) => {
            let operand = evaluate(host, operand, frame)?;
            Ok(Value::from(!operand.flag()?).marked(operand.marks))
        }
        Expr::Binary(BinaryOperator::And, operands) => logical(host, false, operands, frame),
        Expr::Binary(BinaryOperator::Or, operands) => logical(host, true, operands, frame),
        Expr::Binary(operator, operands) => binary(host, *operator, operands, frame),
        Expr::For(expression) => for_expression(host, expression, frame),
    }
}

fn object<'a, H: Host<'a>>(
    host: &mut H,
    entries: &'a [(Expr, Expr)],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let mut pairs = Vec::with_capacity(entries.len());
    let mut marks = Marks::default();
    for (key, value) in entries {
        let key = evaluate(host, key, frame)?;
        marks |= key.marks;
        pairs.push((key.text()?, element(host, value, frame)?));
    }
    Ok(Value::object(pairs).marked(marks))
}

/// The branch that is not chosen helps to decide the result's type, so it is evaluated too.
fn conditional<'a, H: Host<'a>>(
    host: &mut H,
    parts: &'a [Expr; 3],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let [condition, if_true, if_false] = parts;
    let condition = evaluate(host, condition, frame)?;
    let (chosen, other) = if condition.flag()? { (if_true, if_false) } else { (if_false, if_true) };
    let chosen = evaluate(host, chosen, frame)?;
    if matches!(chosen.data, Data::Unknown(_) | Data::Lazy(_)) {
        return Ok(chosen.marked(condition.marks));
    }
    let other = match other {
        // A template is a string even if it fails or is unknown.
        Expr::Template(_) => Ok("".into()),
        _ => isolated(host, |host| evaluate(host, other, frame)),
    };
    let result = match other {
        Ok(other) => {
            let cost = chosen.weight() + other.weight();
            cached(host, parts, vec![chosen, other], cost, |_, both| {
                Ok(unify(both.to_vec())?.swap_remove(0))
            })?
        }
        Err(refusal @ EvalError::Refused(_)) => return Err(refusal),
        Err(_) => chosen,
    };
    Ok(result.marked(condition.marks))
}

fn binary<'a, H: Host<'a>>(
    host: &mut H,
    operator: BinaryOperator,
    [left, right]: &'a [Expr; 2],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let left = evaluate(host, left, frame)?;
    let right = evaluate(host, right, frame)?;
    host.runtime().spend(left.weight().min(right.weight()))?;
    let calculate = |arithmetic: Arithmetic| arithmetic.apply(left.number()?, right.number()?);
    let result = match operator {
        BinaryOperator::Plus => calculate(Arithmetic::Add)?,
        BinaryOperator::Minus => calculate(Arithmetic::Subtract)?,
        BinaryOperator::Mul => calculate(Arithmetic::Multiply)?,
        BinaryOperator::Div => calculate(Arithmetic::Divide)?,
        BinaryOperator::Mod => calculate(Arithmetic::Remainder)?,
        BinaryOperator::Less => Value::from(left.number()? < right.number()?),
        BinaryOperator::LessEq => Value::from(left.number()? <= right.number()?),
        BinaryOperator::Greater => Value::from(left.number()? > right.number()?),
        BinaryOperator::GreaterEq => Value::from(left.number()? >= right.number()?),
        BinaryOperator::Eq => Value::from(left.equals(&right)?),
        BinaryOperator::NotEq => Value::from(!left.equals(&right)?),
        BinaryOperator::And | BinaryOperator::Or => unreachable!("`logical` evaluates these"),
    };
    Ok(result.marked(left.all_marks() | right.all_marks()))
}

/// Evaluates `&&` or `||`. An operand that equals `decisive` is the result, even if the other is
/// unknown.
fn logical<'a, H: Host<'a>>(
    host: &mut H,
    decisive: bool,
    [left, right]: &'a [Expr; 2],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let mut operand = |expr| match evaluate(host, expr, frame) {
        Err(refusal @ EvalError::Refused(_)) => Err(refusal),
        Ok(value) if value.is_null() => {
            Ok(Err(EvalError::unknown("only newer Terraform takes null for false")))
        }
        value => Ok(value.and_then(|value| Ok((value.flag()?, value.marks)))),
    };
    match (operand(left)?, operand(right)?) {
        (Ok((flag, marks)), other) | (other, Ok((flag, marks))) if flag == decisive => {
            if other.is_err() {
                host.runtime().note_doubt("only newer Terraform skips an operand that fails");
            }
            Ok(Value::from(decisive).marked(marks))
        }
        (Err(unknown @ EvalError::Unknown(_)), _) | (_, Err(unknown @ EvalError::Unknown(_))) => {
            Err(unknown)
        }
        (Err(invalid), _) | (_, Err(invalid)) => Err(invalid),
        (Ok((_, left)), Ok((_, right))) => Ok(Value::from(!decisive).marked(left | right)),
    }
}

/// Calls `body` for each element with the loop's variables bound. Returns the collection's marks.
fn for_each_element<'a, H: Host<'a>>(
    host: &mut H,
    each: &'a Loop,
    frame: &mut Frame<'a, H::Context>,
    mut body: impl FnMut(&mut H, &mut Frame<'a, H::Context>) -> EvalResult<()>,
) -> EvalResult<Marks> {
    let collection = evaluate(host, &each.collection, frame)?;
    let collection = force(host, collection)?;
    host.runtime().spend(collection.width())?;
    for (key, value) in collection.pairs()? {
        let key = each.key.as_deref().map(|name| (name, key));
        let bindings = key.into_iter().chain([(&*each.value, value)]);
        frame.with_bindings(bindings, |frame| body(host, frame))?;
    }
    Ok(collection.marks)
}

fn for_expression<'a, H: Host<'a>>(
    host: &mut H,
    expression: &'a For,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let mut items = Vec::new();
    let mut groups = BTreeMap::<Arc<str>, Vec<Value>>::new();
    let mut marks = Marks::default();
    let collection_marks = for_each_element(host, &expression.each, frame, |host, frame| {
        if let Some(condition) = &expression.condition {
            let condition = evaluate(host, condition, frame)?;
            marks |= condition.marks;
            if !condition.flag()? {
                return Ok(());
            }
        }
        let Some(key) = &expression.key else {
            items.push(element(host, &expression.value, frame)?);
            return Ok(());
        };
        let key = evaluate(host, key, frame)?;
        marks |= key.marks;
        let group = groups.entry(key.text()?).or_default();
        if !expression.grouped && !group.is_empty() {
            return Err(EvalError::invalid("two items of a `for` expression give the same key"));
        }
        group.push(element(host, &expression.value, frame)?);
        Ok(())
    })?;
    let entry = |mut group: Vec<Value>| {
        if expression.grouped { Value::tuple(group) } else { group.swap_remove(0) }
    };
    let result = match expression.key {
        Some(_) => Value::object(groups.into_iter().map(|(key, group)| (key, entry(group)))),
        None => Value::tuple(items),
    };
    Ok(result.marked(collection_marks | marks))
}

/// The text of a template so far, and the marks of all that went into it.
#[derive(Default)]
struct RenderedText {
    text: String,
    marks: Marks,
}

fn template<'a, H: Host<'a>>(
    host: &mut H,
    parts: &'a [TemplatePart],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let mut rendered = RenderedText::default();
    render(host, parts, frame, &mut rendered)?;
    Ok(Value::from(rendered.text).marked(rendered.marks))
}

fn render<'a, H: Host<'a>>(
    host: &mut H,
    parts: &'a [TemplatePart],
    frame: &mut Frame<'a, H::Context>,
    out: &mut RenderedText,
) -> EvalResult<()> {
    for part in parts {
        let marks = match part {
            TemplatePart::Insert(expr) => {
                let value = evaluate(host, expr, frame)?;
                let piece = value.text()?;
                host.runtime().spend(piece.len() / limits::TEXT_BYTES_PER_ELEMENT)?;
                check_text_length(out.text.len() + piece.len())?;
                out.text.push_str(&piece);
                value.marks
            }
            TemplatePart::If(condition, then, otherwise) => {
                let condition = evaluate(host, condition, frame)?;
                let branch = if condition.flag()? { then } else { otherwise };
                nested(host, |host| render(host, branch, frame, out))?;
                condition.marks
            }
            TemplatePart::For(each, body) => for_each_element(host, each, frame, |host, frame| {
                nested(host, |host| render(host, body, frame, out))
            })?,
        };
        out.marks |= marks;
    }
    Ok(())
}
