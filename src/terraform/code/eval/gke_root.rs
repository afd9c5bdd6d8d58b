//! The GKE module as the root, where Terragrunt's `source` names it. What the root's variables are
//! given then counts as what a caller passes.

use std::sync::Arc;

use super::evaluator::{Evaluator, RootModule};
use super::scope::{ExprContext, ModuleCaller, ModuleRole, ModuleScope, ROOT, ScopeId};
use crate::hcl::{EvalResult, Expr, ParsedAttribute, TraversalStep};
use crate::model::code::CodeLocation;
use crate::terraform::code::evaluation::Evaluation;
use crate::terraform::code::module::ModuleCall;
use crate::terraform::code::root::UNIT_FILE;
use crate::terraform::code::tree::GkeCall;

/// A call, made in the root, that hands each variable that was given a value to the stand-in.
pub(super) fn call_of_root(root: &RootModule, gke: &GkeCall) -> ModuleCall {
    let at = CodeLocation { file: root.path.shown(UNIT_FILE), line: 1 };
    // If values may come from elsewhere, any variable may have been given one.
    let may_have_more = root.why_defaults_do_not_count().is_some();
    let names = root.tree.folder.module.variables.keys().filter(|it| !gke.lacks.contains(&&***it));
    let input = |name: &Arc<str>| {
        let given = root.given.values.get(name);
        let variable = vec![TraversalStep::Attribute(name.clone())];
        (given.is_some() || may_have_more).then(|| ParsedAttribute {
            name: name.clone(),
            expr: Expr::Traversal(Box::new(Expr::Name("var".into())), variable),
            at: given.and_then(|given| given.at.clone()).unwrap_or_else(|| at.clone()),
        })
    };
    ModuleCall::of_unit(names.filter_map(input).collect(), at.clone())
}

impl<'a> Evaluator<'a> {
    /// `as_gke` has the root's call and stand-in, if the root is the GKE module.
    pub(super) fn declare_root(
        &mut self,
        as_gke: Option<&'a (ModuleCall, &'a GkeCall)>,
        types: &[&str],
        out: &mut Evaluation,
    ) -> EvalResult<()> {
        let Some((call, gke)) = as_gke else { return self.declare_module(ROOT, types, out) };
        let code = self.root.source.missing.is_none().then_some(ROOT);
        let mut recorded = self.scopes[ROOT].recorded;
        if let Some(inner) = gke.inner_call {
            recorded = recorded.and_then(|root| root.child(&inner.into(), None));
        }
        self.scopes.push(ModuleScope {
            tree: &gke.stand_in.tree,
            address: gke.inner_call.unwrap_or_default().into(),
            caller: Some(ModuleCaller { call, context: ExprContext::of_module(ROOT) }),
            recorded,
            role: ModuleRole::StandIn { call, gke, code },
            is_version_uncertain: false,
        });
        self.declare_module(self.scopes.len() - 1, types, out)?;
        if let Some(why) = &self.root.source.missing {
            let reason = format!("the unit's source is not read: {why}");
            out.unevaluated.push(self.missing_gke_code(ROOT, call, &reason));
            // The unit's own files may declare more.
            self.declare_module(ROOT, types, out)?;
        }
        Ok(())
    }

    /// Whether the variables of a scope are those of the root.
    pub(super) fn stands_in_for_root(&self, scope: ScopeId) -> bool {
        matches!(self.scopes[scope].role, ModuleRole::StandIn { call, .. } if call.is_of_unit())
    }
}
