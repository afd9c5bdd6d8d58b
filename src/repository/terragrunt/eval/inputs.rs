//! A configuration's `inputs`, merged across its files.

use super::{Evaluator, ScopeId, unknown_for};
use crate::hcl::{self, Data, EvalResult, Expr, MappingKind, Value};
use crate::model::code::CodeLocation;
use crate::repository::terragrunt::merge::{Strategy, merge};
use crate::terraform::code::NamedValues;

impl<'a> Evaluator<'a> {
    pub(in crate::repository::terragrunt) fn inputs(
        &mut self,
        config: ScopeId,
    ) -> EvalResult<NamedValues> {
        let mut merged = NamedValues::default();
        for (scope, strategy) in self.layers(config) {
            merged = merge(self.own_inputs(scope)?, merged, strategy);
        }
        Ok(merged)
    }

    pub(super) fn own_inputs(&mut self, scope: ScopeId) -> EvalResult<NamedValues> {
        match self.scopes[scope].body.attribute("inputs") {
            Some(inputs) => self.named_values(&inputs.expr, &inputs.at, scope),
            None => Ok(NamedValues::default()),
        }
    }

    /// The entries of an object. One that fails or is unknown spoils no other, and neither does an
    /// unknown map spoil what `merge` lays over it.
    pub(super) fn named_values(
        &mut self,
        expr: &'a Expr,
        at: &CodeLocation,
        scope: ScopeId,
    ) -> EvalResult<NamedValues> {
        let mut all = NamedValues::default();
        match expr {
            Expr::Call(call) if &*call.name == "merge" && !call.spread => {
                for map in &call.arguments {
                    let more = hcl::nested(self, |this| this.named_values(map, at, scope))?;
                    self.runtime.spend(all.known.len() + more.known.len())?;
                    all = merge(all, more, Strategy::Shallow);
                }
            }
            Expr::Object(entries) => {
                for (key, value) in entries {
                    let key = self.value(key, at, scope.into())?;
                    let value = self.value(value, at, scope.into())?.marked(key.marks);
                    match key.text() {
                        Ok(name) => {
                            all.known.insert(name, self.input_value(value)?);
                        }
                        Err(error) => {
                            let rest = Some(unknown_for(error, at)?.marked(value.all_marks()));
                            let more = NamedValues { rest, ..NamedValues::default() };
                            self.runtime.spend(all.known.len())?;
                            all = merge(all, more, Strategy::Shallow);
                        }
                    }
                }
            }
            _ => {
                let value = self.value(expr, at, scope.into())?;
                if let Data::Mapping(_, entries) = &value.data {
                    for (name, entry) in entries.iter() {
                        let entry = entry.clone().marked(value.marks);
                        all.known.insert(name.clone(), self.input_value(entry)?);
                    }
                }
                if let Err(error) = value.entries()
                    && !value.is_null()
                {
                    all.rest = Some(unknown_for(error, at)?.marked(value.marks));
                }
            }
        }
        Ok(all)
    }

    /// A whole configuration means nothing to another evaluator, so it does not leave this one.
    fn input_value(&mut self, value: Value) -> EvalResult {
        self.tree.without_made_up_name(&without_configs(&self.handed_on(&value)?)?)
    }
}

fn without_configs(value: &Value) -> EvalResult {
    match value.data {
        Data::Lazy(_) => Ok(Value::mapping(MappingKind::Partial, []).marked(value.marks)),
        _ if value.holds_lazy() => value.map_elements(without_configs),
        _ => Ok(value.clone()),
    }
}
