//! What rests on a module whose version is not certain.
//!
//! The code on disk may not be what Terraform runs, so whatever such a module decides by itself is
//! provisional. What its caller passes holds in any version. The inputs of the outermost such
//! module are traced, to tell the two apart.

use super::evaluator::Evaluator;
use super::scope::{ExprContext, ScopeId};
use crate::hcl::{Data, Marks, Value};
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
