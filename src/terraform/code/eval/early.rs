//! What is worked out before any state is at hand: module sources, backends and encryption.

use std::sync::Arc;

use super::evaluator::{Evaluator, unknown_for};
use super::scope::{ExprContext, ModuleCaller, ModuleRole, ROOT, ScopeId};
use crate::hcl::{self, EvalResult, Expr, ParsedAttribute};
use crate::model::code::CodeLocation;
use crate::terraform::code::loader::CallTargets;
use crate::terraform::code::module::CallTarget;

impl<'a> Evaluator<'a> {
    /// The whole value of an expression in the root, which is at `at`.
    pub(super) fn early_value(&mut self, expr: &'a Expr, at: &CodeLocation) -> EvalResult {
        let mut frame = ExprContext::of_module(ROOT).frame();
        let value = hcl::evaluate(self, expr, &mut frame).and_then(|it| hcl::force(self, it));
        let value = value.or_else(|error| unknown_for(error, at))?;
        hcl::mark_unknown(self, value, expr, &mut frame)
    }

    /// Adds the targets of the pending calls in a module and below it. `key` is the names of the
    /// calls that lead here, each followed by a dot.
    pub(super) fn pending_targets(
        &mut self,
        scope: ScopeId,
        key: &str,
        targets: &mut CallTargets,
    ) -> EvalResult<()> {
        let tree = self.scopes[scope].tree;
        for ((name, call), callee) in tree.folder.module.calls.iter().zip(tree.callees.values()) {
            if callee.is_pending {
                let source = self.target_part(scope, call.source_argument.as_ref())?;
                let target = CallTarget {
                    source: source.and_then(|it| it.ok_or_else(|| "it has none".into())),
                    version: self.target_part(scope, call.version_argument.as_ref())?,
                };
                targets.insert(format!("{key}{name}"), target);
            } else if callee.tree.as_ref().is_ok_and(|tree| tree.has_pending_calls) {
                // A source is the same in every instance, so it cannot rest on `each` or `count`.
                let caller = ModuleCaller { call, context: ExprContext::of_module(scope) };
                let Ok(inner) = self.enter(&caller, callee) else { continue };
                let inner = match self.scopes[inner].role {
                    ModuleRole::StandIn { code: Some(code), .. } => code,
                    _ => inner,
                };
                self.pending_targets(inner, &format!("{key}{name}."), targets)?;
            }
        }
        Ok(())
    }

    /// The text of a call's `source` or `version`, or why that is not known.
    fn target_part(
        &mut self,
        scope: ScopeId,
        argument: Option<&'a ParsedAttribute>,
    ) -> EvalResult<Result<Option<Arc<str>>, Arc<str>>> {
        let Some(argument) = argument else { return Ok(Ok(None)) };
        let value = self.module_argument(scope, argument)?;
        Ok(match value.why_unknown() {
            Some(reason) => Err(reason),
            None if value.marks.sensitive => Err("it is sensitive, which is not allowed".into()),
            None if value.is_null() => Ok(None),
            None => value.text().map(Some).map_err(|_| "it is not a string".into()),
        })
    }
}
