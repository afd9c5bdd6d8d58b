//! Whether a value rests on the default of one of the root's variables.

use std::sync::Arc;

use super::follow::Tracer;
use super::place::{Name, Place, named, references};
use crate::hcl::Expr;
use crate::terraform::code::eval::scope::{ROOT, ScopeId};
use crate::terraform::code::module::Repetition;

/// The longest chain of locals and inputs that is searched, which bounds the stack.
const DEEPEST: usize = 64;

impl<'a> Tracer<'_, 'a> {
    /// The variable whose default went into the value of `expr`.
    pub(super) fn default_in(
        &mut self,
        expr: &'a Expr,
        place: &Place<'a>,
        repetition: &'a Repetition,
    ) -> Option<Arc<str>> {
        let variable = self.reachable_default(expr, place.context.scope, Some(repetition), 0)?;
        // The search sees whole locals, of which the value may take only another part.
        self.value(expr, place)?.all_marks().from_default.then_some(variable)
    }

    pub(super) fn takes_default(&self, name: &str) -> bool {
        let variable = self.evaluator.module(ROOT).variables.get(name);
        variable.is_some_and(|variable| variable.default.is_some())
            && !self.evaluator.root.given.values.contains_key(name)
            && self.evaluator.distrusted_defaults.is_none()
    }

    fn reachable_default(
        &mut self,
        expr: &'a Expr,
        scope: ScopeId,
        repetition: Option<&'a Repetition>,
        depth: usize,
    ) -> Option<Arc<str>> {
        if depth > DEEPEST {
            return None;
        }
        references(expr).into_iter().filter_map(named).find_map(|(name, _)| match name {
            ("each", _) => {
                self.reachable_default(&repetition?.argument()?.expr, scope, None, depth + 1)
            }
            _ => self.default_behind(scope, name, depth + 1),
        })
    }

    fn default_behind(&mut self, scope: ScopeId, name: Name<'a>, depth: usize) -> Option<Arc<str>> {
        if let Some(known) = self.defaults.get(&(scope, name)) {
            return known.clone();
        }
        // This entry ends a circle of locals.
        self.defaults.insert((scope, name), None);
        let variable = match name {
            ("var", variable) if scope == ROOT => {
                self.takes_default(variable).then(|| variable.into())
            }
            ("var", variable) => {
                let caller = self.evaluator.scopes[scope].caller.clone()?;
                let input = caller.call.inputs.iter().find(|input| &*input.name == variable)?;
                let repetition = Some(&caller.call.repetition);
                self.reachable_default(&input.expr, caller.context.scope, repetition, depth)
            }
            ("local", local) => {
                let local = self.evaluator.module(scope).locals.get(local)?;
                self.reachable_default(&local.expr, scope, None, depth)
            }
            _ => None,
        };
        self.defaults.insert((scope, name), variable.clone());
        variable
    }
}
