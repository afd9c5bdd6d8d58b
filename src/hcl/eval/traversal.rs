//! Names, the steps that follow them, and the reading of lazy objects.

use super::expression::evaluate;
use super::host::{Frame, Host};
use super::work::{cached, nested};
use crate::hcl::syntax::TraversalStep;
use crate::hcl::value::{Data, EvalError, EvalResult, MappingKind, SequenceKind, Type, Value};

/// The value with which a reference starts, and the steps that are still to take from it.
pub(super) fn resolve<'a, H: Host<'a>>(
    host: &mut H,
    root: &'a str,
    steps: &'a [TraversalStep],
    frame: &Frame<'a, H::Context>,
) -> EvalResult<(Value, &'a [TraversalStep])> {
    match frame.bound(root) {
        Some(value) => Ok((value.clone(), steps)),
        None => host.resolve(root, steps, &frame.context),
    }
}

pub(super) fn traverse<'a, H: Host<'a>>(
    host: &mut H,
    start: Value,
    steps: &'a [TraversalStep],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    steps.iter().try_fold(start, |value, step| take_step(host, &value, step, frame))
}

pub(super) fn take_step<'a, H: Host<'a>>(
    host: &mut H,
    value: &Value,
    step: &'a TraversalStep,
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    match step {
        TraversalStep::Attribute(name) => member(host, value, name),
        TraversalStep::Index(index) => {
            let index = evaluate(host, index, frame)?;
            Ok(element_at(host, value, &index)?.marked(index.marks))
        }
        TraversalStep::Splat(steps) => nested(host, |host| splat(host, value, steps, frame)),
    }
}

fn element_at<'a>(host: &mut impl Host<'a>, value: &Value, index: &Value) -> EvalResult {
    if let Data::Mapping(..) | Data::Lazy(_) = value.data {
        return member(host, value, &index.text()?);
    }
    let (_, items) = value.ordered_items()?;
    let item = items.get(index.natural()?);
    let item = item.ok_or_else(|| EvalError::invalid("an index is out of range"))?;
    Ok(item.clone().marked(value.marks))
}

fn member<'a>(host: &mut impl Host<'a>, value: &Value, name: &str) -> EvalResult {
    match value.data {
        Data::Lazy(object) => Ok(host.member(object, name)?.marked(value.marks)),
        _ => value
            .entry(name)?
            .ok_or_else(|| EvalError::invalid("an attribute or key does not exist")),
    }
}

fn splat<'a, H: Host<'a>>(
    host: &mut H,
    source: &Value,
    steps: &'a [TraversalStep],
    frame: &mut Frame<'a, H::Context>,
) -> EvalResult {
    let (kind, items): (_, &[Value]) = match &source.data {
        Data::Unknown(_) | Data::Mapping(MappingKind::Partial, _) => {
            return Err(source.mismatch("a list"));
        }
        Data::Null if source.type_example().is_sequence() => {
            return Err(source.mismatch("a list that is not null"));
        }
        Data::Null => (SequenceKind::Tuple, &[]),
        Data::Sequence(SequenceKind::Set, items) => (SequenceKind::List, items),
        Data::Sequence(kind, items) => (*kind, items),
        _ => (SequenceKind::Tuple, std::slice::from_ref(source)),
    };
    host.runtime().spend(items.len())?;
    let results = items.iter().map(|item| traverse(host, item.clone(), steps, frame));
    Ok(Value::sequence(kind, results.collect::<EvalResult<_>>()?).marked(source.marks))
}

/// Turns a lazy object into an object of all its members. Any other value is returned as it is.
pub(crate) fn force<'a>(host: &mut impl Host<'a>, value: Value) -> EvalResult {
    let Data::Lazy(object) = value.data else { return Ok(value) };
    let (names, kind) = host.member_names(object);
    host.runtime().spend(names.len())?;
    let mut entries = Vec::with_capacity(names.len());
    for name in names {
        let member = member(host, &value, &name)?;
        entries.push((name, member));
    }
    Ok(Value::mapping(kind, entries).marked(value.marks))
}

/// Converts a value to a type. Of a lazy object, it reads only the members that the type names.
pub(crate) fn convert<'a>(host: &mut impl Host<'a>, kind: &'a Type, value: Value) -> EvalResult {
    let cost = value.weight() + kind.weight();
    cached(host, kind, vec![value], cost, |host, operands| {
        let forced = force_for_type(host, kind, &operands[0])?;
        let converted = kind.convert(&forced)?.within_limits()?;
        host.runtime().spend(converted.weight())?;
        Ok(converted)
    })
}

fn force_for_type<'a>(host: &mut impl Host<'a>, kind: &Type, value: &Value) -> EvalResult {
    match kind {
        _ if !value.holds_lazy() => Ok(value.clone()),
        Type::List(element) | Type::Set(element) | Type::Map(element) => {
            force(host, value.clone())?.map_elements(|item| force_for_type(host, element, item))
        }
        Type::Object(fields) => {
            let mut entries = Vec::new();
            for field in fields {
                let forced = match member(host, value, &field.name) {
                    Ok(member) => force_for_type(host, &field.kind, &member)?,
                    Err(EvalError::Unknown(reason)) => Value::unknown(reason),
                    // The conversion decides whether the attribute may be missing.
                    Err(EvalError::Invalid(_)) => continue,
                    Err(refusal) => return Err(refusal),
                };
                entries.push((field.name.clone(), forced));
            }
            Ok(Value::object(entries).marked(value.marks))
        }
        _ => Ok(value.clone()),
    }
}
