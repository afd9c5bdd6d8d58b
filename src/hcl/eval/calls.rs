//! Function calls.

use super::expression::evaluate;
use super::host::{Frame, Host};
use super::traversal::force;
use super::work::{cached, isolated};
use super::{files, templates};
use crate::hcl::constraint::parse_type;
use crate::hcl::functions::Function;
use crate::hcl::syntax::{Expr, FunctionCall};
use crate::hcl::value::{EvalError, EvalResult, Marks, Value};

pub(super) fn call<'a, H: Host<'a>>(
    host: &mut H,
    call: &'a FunctionCall,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    if let Some(function) = &call.function {
        return call_pure(host, call, function, frame);
    }
    match (&*call.name, call.arguments.as_slice()) {
        ("try", attempts) if !call.spread => first_that_works(host, attempts, frame),
        ("can", [expr]) if !call.spread => Ok(match attempt(host, expr, frame)? {
            Some(value) => Value::from(true).marked(value.marks),
            None => Value::from(false),
        }),
        ("sensitive", [expr]) if !call.spread => {
            Ok(evaluate(host, expr, frame)?.sensitive_if(true))
        }
        ("convert", [expr, kind]) if !call.spread => {
            let kind = parse_type(kind).ok_or_else(|| EvalError::unknown("convert has no type"))?;
            let value = evaluate(host, expr, frame)?;
            let converted = kind.convert(&force(host, value)?)?;
            host.runtime().spend(kind.weight() + converted.weight())?;
            Ok(converted)
        }
        _ => call_with_host(host, call, frame),
    }
}

/// Calls a function that needs more than its arguments.
fn call_with_host<'a, H: Host<'a>>(
    host: &mut H,
    call: &'a FunctionCall,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let name = &*call.name;
    let of_host = H::function(name);
    let is_template = matches!(name, "templatefile" | "templatestring");
    if of_host.is_none() && !is_template && !files::is_file_function(name) {
        return Err(EvalError::unknown(format!("it calls {name}(), which is not evaluated")));
    }
    let arguments = arguments(host, call, frame)?;
    let context = &frame.context;
    let result = match of_host {
        Some(function) => function(host, &arguments, context)?,
        None if is_template => templates::call(host, name, &arguments, context)?,
        None => {
            let found = host.files(context).ok_or_else(|| EvalError::unknown("it reads a file"))?;
            files::call(host, &*found, name, &arguments)?
        }
    };
    Ok(arguments.iter().map(Value::all_marks).fold(result, Value::marked))
}

fn call_pure<'a, H: Host<'a>>(
    host: &mut H,
    call: &'a FunctionCall,
    function: &Function,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let arguments = arguments(host, call, frame)?;
    if matches!(&*call.name, "coalescelist" | "contains") && arguments.iter().any(Value::is_null) {
        host.runtime().note_doubt("whether a null is accepted depends on its type");
    }
    let cost = function.cost(&arguments);
    cached(host, call, arguments, cost, |host, arguments| {
        let shared = host.decoded_texts().filter(|_| call.name.ends_with("decode"));
        let runtime = host.runtime();
        let mut compute = || function.call(arguments, &mut runtime.regexes);
        let result = match (shared, arguments) {
            // A result carries the marks of its text, which another evaluation's may lack.
            (Some(shared), [text]) if text.is_primitive() && text.marks == Marks::default() => {
                shared.get_or_decode(&call.name, text, compute)?
            }
            _ => compute()?,
        };
        runtime.spend(function.cost_of_result(&result))?;
        Ok(result)
    })
}

fn arguments<'a, H: Host<'a>>(
    host: &mut H,
    call: &'a FunctionCall,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult<Vec<Value>> {
    let arguments = call.arguments.iter().map(|argument| evaluate(host, argument, frame));
    let mut arguments = arguments.collect::<EvalResult<Vec<_>>>()?;
    if let Some(last) = arguments.pop_if(|_| call.spread) {
        host.runtime().spend(last.width())?;
        arguments.extend(last.items()?.iter().map(|item| item.clone().marked(last.marks)));
    }
    arguments.into_iter().map(|argument| force(host, argument)).collect()
}

fn first_that_works<'a, H: Host<'a>>(
    host: &mut H,
    attempts: &'a [Expr],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let mut marks = Marks::default();
    for expr in attempts {
        if let Some(value) = attempt(host, expr, frame)? {
            return Ok(value.marked(marks));
        }
        marks = Marks::FROM_DEFAULT;
    }
    Err(EvalError::invalid("every argument of try fails"))
}

/// Returns `None` if the expression certainly fails. If it met an unknown on the way, it may fail
/// or not, so the result is unknown.
fn attempt<'a, H: Host<'a>>(
    host: &mut H,
    expr: &'a Expr,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult<Option<Value>> {
    isolated(host, |host| match evaluate(host, expr, frame) {
        Ok(value) => match host.runtime().doubt.take() {
            Some(doubt) => Err(EvalError::Unknown(doubt)),
            None => Ok(Some(value)),
        },
        Err(EvalError::Invalid(_)) => Ok(None),
        Err(error) => Err(error),
    })
}
