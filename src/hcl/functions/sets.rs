//! Functions that take lists as sets.

use std::collections::HashSet;

use crate::hcl::limits;
use crate::hcl::value::{Data, EvalError, EvalResult, SequenceKind, Type, Value, unify};

/// The arguments as sets of one type.
fn sets(lists: &[Value]) -> EvalResult<Vec<Value>> {
    let as_set = Type::Set(Type::Any.into());
    unify(lists.iter().map(|list| as_set.convert(list)).collect::<EvalResult<_>>()?)
}

fn fingerprints(items: &[Value]) -> HashSet<String> {
    items.iter().map(Value::fingerprint).collect()
}

pub(super) fn setunion(lists: &[Value]) -> EvalResult {
    let mut all = Vec::new();
    for set in sets(lists)? {
        all.extend_from_slice(set.items()?);
    }
    Ok(Value::sequence(SequenceKind::Set, all))
}

pub(super) fn setintersection(lists: &[Value]) -> EvalResult {
    first_filtered(lists, true)
}

pub(super) fn setsubtract(lists: &[Value]) -> EvalResult {
    first_filtered(lists, false)
}

/// The members of the first set that are in each of the others, or else in none of them.
fn first_filtered(lists: &[Value], is_in_others: bool) -> EvalResult {
    let sets = sets(lists)?;
    let mut kept = sets[0].items()?.to_vec();
    for set in &sets[1..] {
        let held = fingerprints(set.items()?);
        kept.retain(|item| held.contains(&item.fingerprint()) == is_in_others);
    }
    Ok(Value::sequence(SequenceKind::Set, kept))
}

/// The result is a list, unless an argument is a set.
pub(super) fn setproduct(lists: &[Value]) -> EvalResult {
    let factors = lists.iter().map(|list| unify(list.items()?.to_vec()));
    let factors = factors.collect::<EvalResult<Vec<_>>>()?;
    let count = factors.iter().map(Vec::len).fold(1, usize::saturating_mul);
    if count.saturating_mul(factors.len()) > limits::VALUE_ELEMENTS {
        return Err(EvalError::too_large());
    }
    let combination = |number: usize| {
        let mut stride = count;
        Value::tuple(factors.iter().map(|factor| {
            stride /= factor.len();
            factor[number / stride % factor.len()].clone()
        }))
    };
    // The size is checked before the combinations are compared, as those of a set are.
    let all = Value::list((0..count).map(combination)).within_limits()?;
    if lists.iter().any(|list| matches!(list.data, Data::Sequence(SequenceKind::Set, _))) {
        return Ok(Value::sequence(SequenceKind::Set, all.items()?.to_vec()));
    }
    Ok(all)
}

pub(super) fn matchkeys(values: &Value, keys: &Value, wanted: &Value) -> EvalResult {
    let values = unify(values.items()?.to_vec())?;
    if values.len() != keys.items()?.len() {
        return Err(EvalError::invalid("matchkeys is given lists of different lengths"));
    }
    let mut keys = unify([&keys.items()?[..], &wanted.items()?[..]].concat())?;
    let wanted = fingerprints(&keys.split_off(values.len()));
    let matching =
        values.into_iter().zip(keys).filter(|(_, key)| wanted.contains(&key.fingerprint()));
    Ok(Value::list(matching.map(|(value, _)| value)))
}
