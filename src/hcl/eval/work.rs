//! Runs a piece of an evaluation within the limits, and no more often than it must.

use std::collections::hash_map::Entry;

use super::host::Host;
use super::runtime::{CachedOperation, OperationKey};
use crate::hcl::limits;
use crate::hcl::value::{EvalError, EvalResult, Value};

/// An operation that costs fewer steps is cheaper to repeat than to cache.
const CHEAPEST_CACHED: usize = 256;

/// Runs recursive work one level deeper, at the cost of one step.
pub(crate) fn nested<'a, H: Host<'a>, T>(
    host: &mut H,
    work: impl FnOnce(&mut H) -> EvalResult<T>,
) -> EvalResult<T> {
    let runtime = host.runtime();
    if runtime.depth == limits::EVALUATION_DEPTH {
        return Err(EvalError::refused(format!(
            "references form a cycle, or a chain past the limit of {}",
            limits::EVALUATION_DEPTH
        )));
    }
    runtime.spend(1)?;
    runtime.depth += 1;
    let result = work(host);
    host.runtime().depth -= 1;
    result
}

/// Runs `work` so that no enclosing `try` or `can` takes note of the unknowns that it meets.
pub(crate) fn isolated<'a, H: Host<'a>, T>(host: &mut H, work: impl FnOnce(&mut H) -> T) -> T {
    let doubt = host.runtime().doubt.take();
    let result = work(host);
    host.runtime().doubt = doubt;
    result
}

/// The value of `slot`, which `work` computes when it is first asked for. A cycle is refused.
pub(crate) fn once<'a, H: Host<'a>>(
    host: &mut H,
    slot: H::Slot,
    work: impl FnOnce(&mut H) -> EvalResult,
) -> EvalResult {
    match host.runtime().slots.entry(slot) {
        Entry::Occupied(entry) => {
            let cycle = || EvalError::refused(format!("{slot} is part of a cycle of references"));
            return entry.get().clone().ok_or_else(cycle);
        }
        Entry::Vacant(entry) => entry.insert(None),
    };
    let result = isolated(host, work);
    let slots = &mut host.runtime().slots;
    match &result {
        Ok(value) => slots.insert(slot, Some(value.clone())),
        // A slot that stayed in progress would pass for a cycle when it is next read.
        Err(_) => slots.remove(&slot),
    };
    result
}

/// Applies the operation that is written at `site`, which costs `cost` steps. A costly result is
/// cached, since a loop tends to repeat one operation on the same large value.
pub(crate) fn cached<'a, H: Host<'a>, Site>(
    host: &mut H,
    site: &'a Site,
    operands: Vec<Value>,
    cost: usize,
    operation: impl FnOnce(&mut H, &[Value]) -> EvalResult,
) -> EvalResult {
    if cost < CHEAPEST_CACHED {
        host.runtime().spend(cost)?;
        return operation(host, &operands);
    }
    let key = OperationKey::new(site, &operands);
    if let Some(earlier) = host.runtime().operations.get(&key) {
        return earlier.result.clone();
    }
    host.runtime().spend(cost)?;
    let result = operation(host, &operands);
    let entry = CachedOperation { result: result.clone(), _operands: operands };
    host.runtime().operations.insert(key, entry);
    result
}
