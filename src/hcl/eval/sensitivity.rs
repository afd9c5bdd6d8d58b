//! Whether an unknown value is sensitive.
//!
//! A known value takes the marks of its operands. But evaluation stops at the first unknown, and
//! never sees the secret in `"${unknown}${secret}"`. So an unknown value counts as sensitive if
//! anything that its expression refers to is.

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
        for inner in expr.subexpressions() {
            if reads_sensitive(host, inner, frame)? {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

/// Follows a reference as far as it is known. Any part of the value there may be what it means.
fn is_sensitive_reference<'a, H: Host<'a>>(
    host: &mut H,
    root: &'a str,
    steps: &'a [TraversalStep],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult<bool> {
    let Some((mut value, steps)) = if_known(resolve(host, root, steps, frame))? else {
        return Ok(false);
    };
    for step in steps {
        match if_known(take_step(host, &value, step, frame))? {
            Some(next) => value = next,
            None => break,
        }
    }
    Ok(value.all_marks().sensitive)
}

/// Turns every error but a refusal into `None`.
fn if_known<T>(result: EvalResult<T>) -> EvalResult<Option<T>> {
    match result {
        Err(refusal @ EvalError::Refused(_)) => Err(refusal),
        result => Ok(result.ok()),
    }
}
