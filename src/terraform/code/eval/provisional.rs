//! What rests on a module whose version is not certain.
//!
//! The code on disk may not be what Terraform runs, so whatever such a module decides by itself is
//! provisional. What its caller passes holds in any version. The inputs of the outermost such
//! module are traced, to tell the two apart.

use std::collections::BTreeSet;

use super::evaluator::Evaluator;
use super::recorded::StateTree;
use super::scope::{ExprContext, ScopeId};
use crate::hcl::{Data, EvalResult, Marks, Value};
use crate::resolve::Certainty;

impl Evaluator<'_> {
    /// Whether the module's version is not certain, though its caller's is.
    pub(super) fn is_first_uncertain(&self, scope: ScopeId) -> bool {
        let is_uncertain = |scope: ScopeId| self.scopes[scope].is_version_uncertain;
        let caller = self.scopes[scope].caller.as_ref();
        is_uncertain(scope) && caller.is_some_and(|caller| !is_uncertain(caller.context.scope))
    }

    /// Whether a value that was worked out in `scope` is provisional.
    pub(super) fn is_provisional(&self, scope: ScopeId, value: &Value) -> bool {
        self.has_provisional_marks(scope, value.all_marks())
            || (self.scopes[scope].is_version_uncertain && has_added_members(value))
    }

    pub(super) fn has_provisional_marks(&self, scope: ScopeId, marks: Marks) -> bool {
        let is_passed = marks.input.is_some() && !marks.from_default;
        marks.provisional || (self.scopes[scope].is_version_uncertain && !is_passed)
    }

    /// Marks a provisional value as such, before it goes where the tracing of `scope` ends.
    pub(super) fn leaving(&self, scope: ScopeId, value: Value) -> Value {
        let provisional = self.is_provisional(scope, &value);
        value.marked(Marks { provisional, ..Marks::default() })
    }

    /// The addresses in the state of a module's instances, if its version is not certain. Those
    /// that a `count` or `for_each` makes of the caller's inputs are left out.
    pub(super) fn provisional_instances(&mut self, scope: ScopeId) -> EvalResult<Vec<String>> {
        let is_uncertain = self.scopes[scope].is_version_uncertain;
        let Some(recorded) = self.scopes[scope].recorded.filter(|_| is_uncertain) else {
            return Ok(Vec::new());
        };
        let module = self.module(scope);
        let mut addresses = Vec::new();
        for name in recorded.names().collect::<BTreeSet<_>>() {
            // A module that is still called answers for its own instances.
            if module.calls.values().any(|call| call.address == *name) {
                continue;
            }
            let mut blocks = module.resources.values().flat_map(|named| named.values());
            let block = blocks.find(|block| block.address == *name);
            if let Some(argument) = block.and_then(|block| block.repetition.argument()) {
                let repetition = self.module_argument(scope, argument)?;
                if !self.has_provisional_marks(scope, repetition.marks) {
                    continue;
                }
            }
            addresses.extend(recorded.instances_of(name).flat_map(StateTree::state_addresses));
        }
        Ok(addresses)
    }

    /// How certain the code of the resource instance with this context is.
    pub(super) fn certainty(&self, context: &ExprContext) -> Certainty {
        if !self.scopes[context.scope].is_version_uncertain {
            Certainty::Certain
        } else if self.has_provisional_marks(context.scope, context.each.key_marks) {
            Certainty::Provisional
        } else {
            Certainty::Requested
        }
    }
}

/// Whether a list or map holds members that were passed beside others, which the module added.
fn has_added_members(value: &Value) -> bool {
    let is_passed = |member: &Value| member.all_marks().input.is_some();
    let members: Vec<bool> = match &value.data {
        Data::Sequence(_, items) => items.iter().map(is_passed).collect(),
        Data::Mapping(_, entries) => entries.values().map(is_passed).collect(),
        _ => Vec::new(),
    };
    members.contains(&true) && members.contains(&false)
}
