//! The value of a variable in one instance of a module.

use super::evaluator::{Evaluator, ValueSlot, undeclared, unknown_for};
use super::scope::{ExprContext, ModuleCaller, ModuleRole, ROOT, ScopeId};
use crate::hcl::{self, EvalError, EvalResult, Marks, Type, Value};
use crate::terraform::code::gke;
use crate::terraform::code::module::Variable;
use crate::terraform::code::variables::GivenValue;

impl<'a> Evaluator<'a> {
    pub(super) fn variable(&mut self, scope: ScopeId, name: &'a str) -> EvalResult {
        let slot = ValueSlot::Variable(scope, name);
        // A stand-in declares no variables. What its call does not pass is null.
        if let ModuleRole::StandIn { gke: call, .. } = self.scopes[scope].role {
            return hcl::once(self, slot, |this| match name {
                gke::FACTS => Ok(call.facts.clone()),
                gke::IN_STATE => Ok(this.gke_parts_in_state(scope)),
                _ => Ok(this.passed(scope, name)?.unwrap_or_else(Value::null)),
            });
        }
        hcl::once(self, slot, |this| {
            let variable = this.module(scope).variables.get(name);
            let variable = variable.ok_or_else(|| undeclared(&format!("var.{name}")))?;
            let given =
                if scope == ROOT { this.given_to_root(name)? } else { this.passed(scope, name)? };
            let value = match given.filter(|given| variable.nullable || !given.is_null()) {
                Some(given) => given,
                None => this.default(scope, name, variable)?,
            };
            Ok(this.converted(variable, value)?.sensitive_if(variable.sensitive))
        })
    }

    fn converted(&mut self, variable: &'a Variable, value: Value) -> EvalResult {
        let kind = match &variable.kind {
            None | Some(Type::Any) => return Ok(value),
            Some(kind) => kind,
        };
        let sensitive = value.all_marks().sensitive;
        hcl::convert(self, kind, value)
            .or_else(|error| Ok(unknown_for(error, &variable.at)?.sensitive_if(sensitive)))
    }

    fn default(&mut self, scope: ScopeId, name: &str, variable: &'a Variable) -> EvalResult {
        Ok(match (&variable.default, &self.distrusted_defaults) {
            (None, _) => Value::unknown(format!("var.{name} has no value")),
            (Some(_), Some(why)) if scope == ROOT => {
                Value::unknown(format!("the default of var.{name} does not count: {why}"))
            }
            (Some(default), _) => self.module_argument(scope, default)?.marked(Marks::FROM_DEFAULT),
        })
    }

    fn given_to_root(&mut self, name: &str) -> EvalResult<Option<Value>> {
        let Some(GivenValue { expr, .. }) = self.root.given.values.get(name) else {
            return Ok(None);
        };
        let value = match hcl::evaluate(self, expr, &mut ExprContext::of_module(ROOT).frame()) {
            Ok(value) if expr.literal().is_some() || value.why_unknown().is_none() => value,
            Err(refusal @ EvalError::Refused(_)) => return Err(refusal),
            // The usual reason could quote the var file, such as a password that lacks its quotes.
            other => Value::unknown(format!("the value given for var.{name} is not a constant"))
                .marked(other.map(|value| value.all_marks()).unwrap_or_default()),
        };
        // Tracing tells what a unit gives from the values of a source of uncertain version.
        if self.root.source.is_version_uncertain {
            return value.traced_as(0).map(Some);
        }
        Ok(Some(value))
    }

    /// What the call of a module passes for one of its variables.
    fn passed(&mut self, scope: ScopeId, name: &str) -> EvalResult<Option<Value>> {
        let Some(ModuleCaller { call, context }) = &self.scopes[scope].caller else {
            return Ok(None);
        };
        let call = *call;
        let Some(position) = call.inputs.iter().position(|input| &*input.name == name) else {
            return Ok(None);
        };
        let input = &call.inputs[position];
        let outer = context.scope;
        let value = self.argument(input, &mut context.frame())?;
        let is_gke_input =
            self.scopes[scope].role.gke_call().is_some_and(|gke| std::ptr::eq(gke, call));
        if !is_gke_input && !self.is_first_uncertain(scope) {
            return Ok(Some(value));
        }
        // Tracing tells the caller's values from the module's own, and finds the caller's line.
        let value = self.leaving(outer, value);
        let number = u16::try_from(position).unwrap_or(u16::MAX);
        let cost = value.weight();
        hcl::cached(self, input, vec![value], cost, |_, value| value[0].traced_as(number)).map(Some)
    }
}
