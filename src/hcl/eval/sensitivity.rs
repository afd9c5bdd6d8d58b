//! Whether an unknown value is sensitive.
//!
//! A known value takes the marks of its operands. But evaluation stops at the first unknown, and
//! never sees the secret in `"${unknown}${secret}"`. So an unknown value counts as sensitive if
//! anything that its expression refers to is.

use super::expression::evaluate;
use super::host::{Frame, Host};
use super::traversal::{resolve, take_step};
use super::work::{isolated, nested};
use crate::hcl::syntax::{Expr, TraversalStep};
use crate::hcl::value::{Data, EvalError, EvalResult, Value};

/// Marks `value`, the result of `expr`, as sensitive if it is unknown and may hold a secret.
pub(crate) fn mark_unknown<'a, H: Host<'a>>(
    host: &mut H,
    value: Value,
    expr: &'a Expr,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    if !matches!(value.data, Data::Unknown(_)) || value.marks.sensitive {
        return Ok(value);
    }
    Ok(value.sensitive_if(reads_sensitive(host, expr, frame)?))
}

/// Whether any part of the expression refers to something sensitive. It fails only at a limit.
pub(crate) fn reads_sensitive<'a, H: Host<'a>>(
    host: &mut H,
    expr: &'a Expr,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult<bool> {
    match expr {
        Expr::Call(call) if &*call.name == "sensitive" => return Ok(true),
        Expr::Call(call) if &*call.name == "nonsensitive" => return Ok(false),
        _ => {}
    }
    nested(host, |host| {
        if let Some((root, steps)) = expr.as_reference()
            && isolated(host, |host| is_sensitive_reference(host, root, steps, frame))?
        {
            return Ok(true);
        }
        if isolated(host, |host| is_sensitive_result(host, expr, frame))? {
            return Ok(true);
        }
        for inner in expr.subexpressions() {
            if reads_sensitive(host, inner, frame)? {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

fn is_sensitive_reference<'a, H: Host<'a>>(
    host: &mut H,
    root: &'a str,
    steps: &'a [TraversalStep],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult<bool> {
    match if_known(resolve(host, root, steps, frame))? {
        Some((value, steps)) => leads_to_sensitive(host, value, steps, frame),
        None => Ok(false),
    }
}

/// Takes the steps as far as they are known. Any part of the value there may be what they mean.
fn leads_to_sensitive<'a, H: Host<'a>>(
    host: &mut H,
    mut value: Value,
    steps: &'a [TraversalStep],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult<bool> {
    for step in steps {
        match if_known(take_step(host, &value, step, frame))? {
            Some(next) => value = next,
            None => break,
        }
    }
    Ok(value.all_marks().sensitive)
}

/// A function of the host's may give a secret that none of its arguments holds.
fn is_sensitive_result<'a, H: Host<'a>>(
    host: &mut H,
    expr: &'a Expr,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult<bool> {
    let (start, steps) = match expr {
        Expr::Traversal(start, steps) => (&**start, steps.as_slice()),
        _ => (expr, [].as_slice()),
    };
    if !matches!(start, Expr::Call(call) if H::function(&call.name).is_some()) {
        return Ok(false);
    }
    match if_known(evaluate(host, start, frame))? {
        Some(value) => leads_to_sensitive(host, value, steps, frame),
        None => Ok(false),
    }
}

/// Turns every error but a refusal into `None`.
fn if_known<T>(result: EvalResult<T>) -> EvalResult<Option<T>> {
    match result {
        Err(refusal @ EvalError::Refused(_)) => Err(refusal),
        result => Ok(result.ok()),
    }
}
