//! `count` and `for_each`: from a resource or module call to its instances.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Caller, Each, Evaluator, Frame, ResourceInstance, Role, Scope, ScopeId, Slot, settle};
use crate::model::code::CodeLocation;
use crate::terraform::code::module::{ModuleCall, Repetition, Resource};
use crate::terraform::code::tree::Callee;
use crate::terraform::code::value::{Data, Fault, Handle, MappingKind, Marks, Outcome, Value};
use crate::terraform::code::{address, limits};
use crate::terraform::state::Key;

/// The instances within what `resource_instances` or `module_instances` gave.
pub fn handles(instances: &Value) -> Vec<Handle> {
    match &instances.data {
        Data::Lazy(handle) => vec![*handle],
        Data::Sequence(_, items) => items.iter().flat_map(handles).collect(),
        Data::Mapping(_, entries) => entries.values().flat_map(handles).collect(),
        _ => Vec::new(),
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn resource_instances(&mut self, scope: ScopeId, resource: &'a Resource) -> Outcome {
        self.instances(
            scope,
            &resource.address,
            &resource.repetition,
            &resource.at,
            |this, each| {
                let held = |key: Option<&Key>| {
                    this.scopes[scope].recorded?.child(&resource.address, key)?.instance
                };
                // Terraform moves an instance by itself when `count` is added or taken away.
                let recorded = held(each.key.as_ref()).or_else(|| match each.key {
                    None => held(Some(&Key::Index(0))),
                    Some(Key::Index(0)) => held(None),
                    Some(_) => None,
                });
                this.resources.push(ResourceInstance {
                    scope,
                    resource,
                    each,
                    recorded,
                    read: HashMap::new(),
                });
                Data::Lazy(Handle::Resource(this.resources.len() - 1)).into()
            },
        )
    }

    pub(super) fn module_instances(
        &mut self,
        scope: ScopeId,
        call: &'a ModuleCall,
        callee: &'a Callee,
    ) -> Outcome {
        self.instances(scope, &call.address, &call.repetition, &call.at, |this, each| {
            match this.enter(Caller { scope, call, each }, callee) {
                Ok(inner) => Data::Lazy(Handle::Module(inner)).into(),
                Err(not_on_disk) => Value::unknown(not_on_disk),
            }
        })
    }

    fn enter(&mut self, caller: Caller<'a>, callee: &'a Callee) -> Result<ScopeId, Arc<str>> {
        let (outer, call, key) =
            (&self.scopes[caller.scope], caller.call, caller.each.key.as_ref());
        let address = address::join(&outer.address, &call.address, key);
        let recorded = outer.recorded.and_then(|outer| outer.child(&call.address, key));
        let role = if callee.gke.is_some() { Role::GkeBody { call } } else { outer.role };
        let mut add = |tree, address, recorded, role| {
            self.scopes.push(Scope { tree, address, caller: Some(caller.clone()), recorded, role });
            self.scopes.len() - 1
        };
        let body = callee.tree.as_ref().map(|tree| add(tree, address.clone(), recorded, role));
        let Some(gke) = &callee.gke else { return body.map_err(Arc::clone) };
        let (address, recorded) = match gke.inner_call {
            Some(inner) => (
                address::join(&address, inner, None),
                recorded.and_then(|it| it.child(&inner.into(), None)),
            ),
            None => (address, recorded),
        };
        Ok(add(
            gke.stand_in,
            address,
            recorded,
            Role::StandIn { call, facts: &gke.facts, body: body.ok() },
        ))
    }

    /// One instance, a tuple of them or an object of them, as a reference sees it.
    fn instances(
        &mut self,
        scope: ScopeId,
        address: &'a Arc<str>,
        repetition: &'a Repetition,
        at: &'a CodeLocation,
        mut make: impl FnMut(&mut Self, Each) -> Value,
    ) -> Outcome {
        let (slot, at) = (Slot::Instances(scope, address), self.place(scope, at));
        self.once(slot, |this| {
            let (all, kind) = match this.expand(scope, repetition) {
                Ok(all) => (all, MappingKind::Object),
                Err(fault) => {
                    let unknown = settle(Err(fault), at)?;
                    this.unexpanded.extend(unknown.why_unknown().map(|reason| (slot, reason)));
                    (this.held_in_state(scope, address, repetition, &unknown), MappingKind::Partial)
                }
            };
            let named = |each: &Each| match &each.key {
                Some(Key::Name(name)) => name.as_str().into(),
                Some(Key::Index(index)) => index.to_string().into(),
                None => Arc::default(),
            };
            let made = all.into_iter().map(|each| (named(&each), make(this, each)));
            Ok(match (repetition, kind) {
                (Repetition::Count(_), MappingKind::Object) => {
                    Value::tuple(made.map(|(_, instance)| instance))
                }
                (Repetition::Count(_) | Repetition::ForEach(_), _) => Value::mapping(kind, made),
                (Repetition::Once | Repetition::Enabled(_), _) => match { made }.next() {
                    Some((_, only)) => only,
                    None if kind == MappingKind::Partial => Value::mapping(kind, []),
                    None => Value::null(),
                },
            })
        })
    }

    /// Where the instances are unknown, those in state still have the arguments that do not depend on `each.value`.
    fn held_in_state(
        &self,
        scope: ScopeId,
        address: &Arc<str>,
        repetition: &Repetition,
        unknown: &Value,
    ) -> Vec<Each> {
        let keys =
            self.scopes[scope].recorded.into_iter().flat_map(|recorded| recorded.keys(address));
        let fitting = keys.filter(|key| match key {
            Some(Key::Index(_)) => matches!(repetition, Repetition::Count(_)),
            Some(Key::Name(_)) => matches!(repetition, Repetition::ForEach(_)),
            None => matches!(repetition, Repetition::Enabled(_)),
        });
        fitting
            .map(|key| Each {
                key: key.clone(),
                key_marks: Marks::default(),
                value: Some(unknown.clone()),
            })
            .collect()
    }

    fn expand(&mut self, scope: ScopeId, repetition: &'a Repetition) -> Outcome<Vec<Each>> {
        let (Repetition::Count(written)
        | Repetition::ForEach(written)
        | Repetition::Enabled(written)) = repetition
        else {
            return self.reserve(1).map(|()| vec![Each::default()]);
        };
        let value = self.argument(written, &mut Frame::new(scope, Each::default()))?;
        match repetition {
            Repetition::Count(_) => {
                self.reserve(value.natural()?)?;
                let each = |index| Each {
                    key: Some(Key::Index(index)),
                    key_marks: value.marks,
                    value: None,
                };
                Ok((0..value.natural()? as u64).map(each).collect())
            }
            Repetition::ForEach(_) => {
                let collection = self.force(value)?;
                self.reserve(collection.width())?;
                // A list can only be a set whose type was lost on the way, since Terraform takes no list.
                let by_value = matches!(collection.data, Data::Sequence(..));
                let each = |(key, value): (Value, Value)| {
                    let key = if by_value { value.clone() } else { key };
                    match &key.known()?.data {
                        _ if key.marks.sensitive => {
                            Err(Fault::invalid("for_each may not be sensitive"))
                        }
                        Data::Text(name) => Ok(Each {
                            key: Some(Key::Name(name.to_string())),
                            key_marks: key.marks,
                            value: Some(value),
                        }),
                        _ => Err(key.mismatch("a map or a set of strings")),
                    }
                };
                collection.pairs()?.into_iter().map(each).collect()
            }
            _ => self
                .reserve(1)
                .and(value.flag())
                .map(|enabled| vec![Each::default(); usize::from(enabled)]),
        }
    }

    fn reserve(&mut self, instances: usize) -> Outcome<()> {
        let problem = || {
            format!("count and for_each expand past the limit of {} instances", limits::INSTANCES)
        };
        self.instances_left =
            self.instances_left.checked_sub(instances).ok_or_else(|| Fault::refused(problem()))?;
        Ok(())
    }
}
