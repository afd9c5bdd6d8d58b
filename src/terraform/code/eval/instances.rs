//! `count` and `for_each`: from a resource or module call to its instances.

use std::collections::HashMap;
use std::sync::Arc;

use super::evaluator::{Evaluator, ValueSlot, WhenEmpty, unknown_for};
use super::scope::{
    Each, ExprContext, InstanceId, ModuleCaller, ModuleRole, ModuleScope, ResourceInstance, ScopeId,
};
use crate::hcl::{self, Data, EvalError, EvalResult, MappingKind, Marks, Value};
use crate::model::code::CodeLocation;
use crate::terraform::code::module::{ModuleCall, Repetition, ResourceBlock};
use crate::terraform::code::tree::Callee;
use crate::terraform::code::{address, limits};
use crate::terraform::state::{Instance, Key};

impl<'a> Evaluator<'a> {
    pub(super) fn resource_instances(
        &mut self,
        scope: ScopeId,
        block: &'a ResourceBlock,
    ) -> EvalResult {
        self.instances(scope, &block.address, &block.repetition, &block.at, |this, context| {
            let recorded = this.recorded_instance(&block.address, &context);
            this.resources.push(ResourceInstance {
                block,
                context,
                recorded,
                read: HashMap::new(),
            });
            this.lazy_object(InstanceId::Resource(this.resources.len() - 1))
        })
    }

    pub(super) fn module_instances(
        &mut self,
        scope: ScopeId,
        call: &'a ModuleCall,
        callee: &'a Callee,
    ) -> EvalResult {
        self.instances(scope, &call.address, &call.repetition, &call.at, |this, context| match this
            .enter(&ModuleCaller { call, context }, callee)
        {
            Ok(inner) => this.lazy_object(InstanceId::Module(inner)),
            Err(not_on_disk) => Value::unknown(not_on_disk),
        })
    }

    /// The instances within what `resource_instances` or `module_instances` returned.
    pub(super) fn instance_ids(&self, instances: &Value) -> Vec<InstanceId> {
        let ids = |value| self.instance_ids(value);
        match &instances.data {
            Data::Lazy(handle) => vec![self.instance_of(*handle)],
            Data::Sequence(_, items) => items.iter().flat_map(ids).collect(),
            Data::Mapping(_, entries) => entries.values().flat_map(ids).collect(),
            _ => Vec::new(),
        }
    }

    fn recorded_instance(
        &self,
        address: &Arc<str>,
        context: &ExprContext,
    ) -> Option<&'a Instance<'a>> {
        let module = self.scopes[context.scope].recorded?;
        let with_key = |key: Option<&Key>| module.child(address, key)?.instance;
        // Terraform moves an instance by itself when `count` is added or taken away.
        with_key(context.each.key.as_ref()).or_else(|| match context.each.key {
            None => with_key(Some(&Key::Index(0))),
            Some(Key::Index(0)) => with_key(None),
            Some(_) => None,
        })
    }

    /// Makes one instance of a module, or says why its code is not at hand.
    pub(super) fn enter(
        &mut self,
        caller: &ModuleCaller<'a>,
        callee: &'a Callee,
    ) -> Result<ScopeId, Arc<str>> {
        let call = caller.call;
        let key = caller.context.each.key.as_ref();
        let outer = &self.scopes[caller.context.scope];
        let mut address = address::join(&outer.address, &call.address, key);
        let mut recorded = outer.recorded.and_then(|outer| outer.child(&call.address, key));
        let role = if callee.gke.is_some() { ModuleRole::GkeCode { call } } else { outer.role };
        let is_outer_uncertain = outer.is_version_uncertain;
        let mut add = |tree, address, recorded, role, is_version_uncertain| {
            self.scopes.push(ModuleScope {
                tree,
                address,
                caller: Some(caller.clone()),
                recorded,
                role,
                is_version_uncertain,
            });
            self.scopes.len() - 1
        };
        let is_uncertain = is_outer_uncertain || callee.is_version_uncertain;
        let tree = callee.tree.as_ref();
        let code = tree.map(|tree| add(tree, address.clone(), recorded, role, is_uncertain));
        let Some(gke) = &callee.gke else { return code.map_err(Arc::clone) };
        if let Some(inner) = gke.inner_call {
            address = address::join(&address, inner, None);
            recorded = recorded.and_then(|outer| outer.child(&inner.into(), None));
        }
        let role = ModuleRole::StandIn { call, gke, code: code.ok() };
        Ok(add(&gke.stand_in.tree, address, recorded, role, is_outer_uncertain))
    }

    /// One instance, a tuple of them or an object of them, as a reference sees it. Where it is not
    /// known which instances there are, it is a partial object of those that the state holds.
    fn instances(
        &mut self,
        scope: ScopeId,
        address: &'a Arc<str>,
        repetition: &'a Repetition,
        at: &'a CodeLocation,
        mut make: impl FnMut(&mut Self, ExprContext) -> Value,
    ) -> EvalResult {
        hcl::once(self, ValueSlot::Instances(scope, address), |this| {
            let at = this.shown_location(scope, at);
            let written = match repetition.argument() {
                Some(argument) => this.module_argument(scope, argument)?,
                None => Value::null(),
            };
            let sensitive = written.all_marks().sensitive;
            let (all, kind) = match this.expand(repetition, written) {
                Ok(all) if all.is_empty() && this.when_empty == WhenEmpty::Sample => {
                    (vec![sample_instance(repetition, sensitive)], MappingKind::Partial)
                }
                Ok(all) => (all, MappingKind::Object),
                Err(error) => {
                    let unknown = unknown_for(error, at)?.sensitive_if(sensitive);
                    if let Some(reason) = unknown.why_unknown() {
                        this.unexpanded.insert((scope, address), reason);
                    }
                    (this.held_in_state(scope, address, repetition, &unknown), MappingKind::Partial)
                }
            };
            let mut made = all.into_iter().map(|each| {
                let name = key_text(each.key.as_ref());
                (name, make(this, ExprContext { scope, each }))
            });
            Ok(match (repetition, kind) {
                (Repetition::Count(_), MappingKind::Object) => {
                    Value::tuple(made.map(|(_, instance)| instance))
                }
                (Repetition::Count(_) | Repetition::ForEach(_), _) => Value::mapping(kind, made),
                (Repetition::Once | Repetition::Enabled(_), _) => match made.next() {
                    Some((_, only)) => only,
                    None if kind == MappingKind::Partial => Value::mapping(kind, []),
                    None => Value::null(),
                },
            })
        })
    }

    /// The instances that the state holds, each with `unknown` for its `each.value`.
    fn held_in_state(
        &self,
        scope: ScopeId,
        address: &Arc<str>,
        repetition: &Repetition,
        unknown: &Value,
    ) -> Vec<Each> {
        let Some(module) = self.scopes[scope].recorded else { return Vec::new() };
        let fitting = module.keys(address).filter(|key| match key {
            Some(Key::Index(_)) => matches!(repetition, Repetition::Count(_)),
            Some(Key::Name(_)) => matches!(repetition, Repetition::ForEach(_)),
            None => matches!(repetition, Repetition::Enabled(_)),
        });
        let each = |key| Each { key, key_marks: Marks::default(), value: Some(unknown.clone()) };
        fitting.cloned().map(each).collect()
    }

    /// `written` is the value of the repetition's argument.
    fn expand(&mut self, repetition: &Repetition, written: Value) -> EvalResult<Vec<Each>> {
        match repetition {
            Repetition::Once => {
                self.reserve(1)?;
                Ok(vec![Each::default()])
            }
            Repetition::Enabled(_) => {
                self.reserve(1)?;
                Ok(if written.flag()? { vec![Each::default()] } else { Vec::new() })
            }
            Repetition::Count(_) => {
                let count = written.natural()?;
                self.reserve(count)?;
                let keys = (0..count as u64).map(|index| Some(Key::Index(index)));
                Ok(keys.map(|key| Each { key, key_marks: written.marks, value: None }).collect())
            }
            Repetition::ForEach(_) => {
                let collection = hcl::force(self, written)?;
                self.reserve(collection.width())?;
                // Terraform takes no list here, so a list is a set whose type was lost on the way.
                let is_set = collection.is_sequence();
                let each = |(key, value): (Value, Value)| {
                    keyed_instance(if is_set { &value } else { &key }, &value)
                };
                collection.pairs()?.into_iter().map(each).collect()
            }
        }
    }

    fn reserve(&mut self, instances: usize) -> EvalResult<()> {
        let Some(left) = self.instances_left.checked_sub(instances) else {
            return Err(EvalError::refused(format!(
                "count and for_each expand past the limit of {} instances",
                limits::INSTANCES
            )));
        };
        self.instances_left = left;
        Ok(())
    }
}

fn sample_instance(repetition: &Repetition, sensitive: bool) -> Each {
    let key = match repetition {
        Repetition::Count(_) => Some(Key::Index(0)),
        Repetition::ForEach(_) => Some(Key::Name(String::new())),
        Repetition::Once | Repetition::Enabled(_) => None,
    };
    let value = Value::unknown("the block makes no instance").sensitive_if(sensitive);
    Each { key, key_marks: Marks::default(), value: Some(value) }
}

fn keyed_instance(key: &Value, value: &Value) -> EvalResult<Each> {
    match &key.known()?.data {
        _ if key.marks.sensitive => Err(EvalError::invalid("for_each may not be sensitive")),
        Data::Text(name) => Ok(Each {
            key: Some(Key::Name(name.to_string())),
            key_marks: key.marks,
            value: Some(value.clone()),
        }),
        _ => Err(key.mismatch("a map or a set of strings")),
    }
}

fn key_text(key: Option<&Key>) -> Arc<str> {
    match key {
        Some(Key::Name(name)) => name.as_str().into(),
        Some(Key::Index(index)) => index.to_string().into(),
        None => Arc::default(),
    }
}
