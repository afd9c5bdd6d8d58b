//! Names, and the steps that follow them.

use std::sync::Arc;

use super::{Caller, Each, Evaluator, Frame, ROOT, Role, ScopeId, Slot, settle};
use crate::terraform::code::gke;
use crate::terraform::code::module::Variable;
use crate::terraform::code::syntax::Step;
use crate::terraform::code::value::{
    Data, Fault, Handle, MappingKind, Marks, Outcome, SequenceKind, Type, Value,
};
use crate::terraform::state::Key;

fn undeclared(name: &str) -> Fault {
    Fault::unknown(format!("{name} is not declared in the code that was read"))
}

/// The name that comes next, written `.name` or `["name"]`, and the steps after it.
fn next_name(steps: &[Step]) -> Outcome<(&str, &[Step])> {
    match steps {
        [Step::Attribute(name), rest @ ..] => Ok((name, rest)),
        [Step::Index(index), rest @ ..] => match index.literal().map(|literal| &literal.data) {
            Some(Data::Text(name)) => Ok((name, rest)),
            _ => Err(Fault::unknown("a reference is incomplete")),
        },
        _ => Err(Fault::unknown("a reference is incomplete")),
    }
}

impl Each {
    fn part(&self, name: &str) -> Option<Value> {
        match (name, &self.key) {
            ("index", Some(Key::Index(index))) => {
                Some(Value::from(*index as usize).marked(self.key_marks))
            }
            ("key", Some(Key::Name(key))) => Some(Value::from(key.as_str()).marked(self.key_marks)),
            ("value", _) => self.value.clone(),
            _ => None,
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn reference(
        &mut self,
        root: &'a str,
        steps: &'a [Step],
        frame: &mut Frame<'a>,
    ) -> Outcome {
        if let Some((_, bound)) = frame.bindings.iter().rfind(|(name, _)| *name == root) {
            return self.traverse(bound.clone(), steps, frame);
        }
        let (scope, module) = (frame.scope, self.module(frame.scope));
        let (name, mut steps) = next_name(steps)?;
        let value = match (root, name) {
            ("var", _) => self.variable(scope, name)?,
            ("local", _) => {
                let local =
                    module.locals.get(name).ok_or_else(|| undeclared(&format!("local.{name}")))?;
                self.once(Slot::Local(scope, name), |this| {
                    this.argument(local, &mut Frame::new(scope, Each::default()))
                })?
            }
            ("count" | "each", _) => {
                frame.each.part(name).ok_or_else(|| undeclared(&format!("{root}.{name}")))?
            }
            ("module", _) => {
                let call =
                    module.calls.get(name).ok_or_else(|| undeclared(&format!("module.{name}")))?;
                self.module_instances(scope, call, &self.scopes[scope].tree.callees[name])?
            }
            ("path", "module") => Data::Text(self.scopes[scope].tree.path.clone()).into(),
            ("path", "root") => ".".into(),
            ("terraform" | "tofu", "workspace" | "env") => self
                .inputs
                .workspace
                .ok_or_else(|| Fault::unknown("the state's workspace is not known"))?
                .into(),
            ("path" | "terraform" | "tofu" | "self" | "ephemeral", _) => {
                return Err(Fault::unknown(format!(
                    "{root}.{name} is known only while Terraform runs"
                )));
            }
            _ => {
                let (by_type, (kind, name)) = match root {
                    "data" => {
                        let second;
                        (second, steps) = next_name(steps)?;
                        (&module.data_sources, (name, second))
                    }
                    _ => (&module.resources, (root, name)),
                };
                let resource = by_type.get(kind).and_then(|by_name| by_name.get(name));
                self.resource_instances(
                    scope,
                    resource.ok_or_else(|| undeclared(&format!("{kind}.{name}")))?,
                )?
            }
        };
        self.traverse(value, steps, frame)
    }

    pub(super) fn traverse(
        &mut self,
        start: Value,
        steps: &'a [Step],
        frame: &mut Frame<'a>,
    ) -> Outcome {
        steps.iter().try_fold(start, |value, step| match step {
            Step::Attribute(name) => self.member(&value, name),
            Step::Index(index) => {
                let index = self.evaluate(index, frame)?;
                Ok(self.element(&value, &index)?.marked(index.marks))
            }
            Step::Splat(steps) => self.nested(|this| this.splat(value, steps, frame)),
        })
    }

    fn element(&mut self, value: &Value, index: &Value) -> Outcome {
        if let Data::Mapping(..) | Data::Lazy(_) = value.data {
            return self.member(value, &index.text()?);
        }
        let found = value.ordered_items()?.1.get(index.natural()?);
        Ok(found
            .ok_or_else(|| Fault::invalid("an index is out of range"))?
            .clone()
            .marked(value.marks))
    }

    fn member(&mut self, value: &Value, name: &str) -> Outcome {
        match value.data {
            Data::Lazy(Handle::Resource(instance)) => {
                Ok(self.resource_attribute(instance, name)?.marked(value.marks))
            }
            Data::Lazy(Handle::Module(scope)) => Ok(self.output(scope, name)?.marked(value.marks)),
            _ => value
                .entry(name)?
                .ok_or_else(|| Fault::invalid("an attribute or key does not exist")),
        }
    }

    fn splat(&mut self, source: Value, steps: &'a [Step], frame: &mut Frame<'a>) -> Outcome {
        let (kind, items) = match &source.data {
            Data::Unknown(_) | Data::Mapping(MappingKind::Partial, _) => {
                return Err(source.mismatch("a list"));
            }
            Data::Null if source.typical().is_sequence() => {
                return Err(source.mismatch("a list that is not null"));
            }
            Data::Null => (SequenceKind::Tuple, Vec::new()),
            Data::Sequence(SequenceKind::Set, items) => (SequenceKind::List, items.to_vec()),
            Data::Sequence(kind, items) => (*kind, items.to_vec()),
            _ => (SequenceKind::Tuple, vec![source.clone()]),
        };
        self.spend(items.len())?;
        let results = items
            .into_iter()
            .map(|item| self.traverse(item, steps, frame))
            .collect::<Outcome<_>>()?;
        Ok(Value::sequence(kind, results).marked(source.marks))
    }

    /// An instance as an object of all that is known of it. Any other value is returned as it is.
    pub(super) fn force(&mut self, value: Value) -> Outcome {
        let (names, whole): (Vec<Arc<str>>, _) = match value.data {
            Data::Lazy(Handle::Resource(instance)) => self.attribute_names(instance),
            Data::Lazy(Handle::Module(scope)) => {
                let scope = self.scope_with_outputs(scope);
                (
                    self.module(scope).outputs.keys().cloned().collect(),
                    self.knows_all_outputs(scope),
                )
            }
            _ => return Ok(value),
        };
        self.spend(names.len())?;
        let entries = names.into_iter().map(|name| Ok((name.clone(), self.member(&value, &name)?)));
        let kind = if whole { MappingKind::Object } else { MappingKind::Partial };
        Ok(Value::mapping(kind, entries.collect::<Outcome<Vec<_>>>()?).marked(value.marks))
    }

    /// Forces the instances that `kind` looks into, and of those only the attributes that it names.
    fn force_for(&mut self, kind: &Type, value: &Value) -> Outcome {
        match kind {
            _ if !value.holds_lazy() => Ok(value.clone()),
            Type::List(element) | Type::Set(element) | Type::Map(element) => {
                self.force(value.clone())?.map_elements(|item| self.force_for(element, item))
            }
            Type::Object(fields) => {
                let mut entries = Vec::new();
                for field in fields {
                    match self.member(value, &field.name) {
                        Ok(member) => entries
                            .push((field.name.clone(), self.force_for(&field.kind, &member)?)),
                        Err(Fault::Unknown(reason)) => {
                            entries.push((field.name.clone(), Value::unknown(reason)))
                        }
                        Err(Fault::Invalid(_)) => {}
                        Err(refusal) => return Err(refusal),
                    }
                }
                Ok(Value::object(entries).marked(value.marks))
            }
            _ => Ok(value.clone()),
        }
    }

    fn scope_with_outputs(&self, scope: ScopeId) -> ScopeId {
        match self.scopes[scope].role {
            Role::StandIn { body: Some(body), .. } => body,
            _ => scope,
        }
    }

    fn knows_all_outputs(&self, scope: ScopeId) -> bool {
        let scope = &self.scopes[scope];
        !matches!(scope.role, Role::StandIn { .. }) && scope.tree.folder.unread.is_empty()
    }

    fn output(&mut self, scope: ScopeId, name: &str) -> Outcome {
        let scope = self.scope_with_outputs(scope);
        let Some((name, output)) = self.module(scope).outputs.get_key_value(name) else {
            return Err(match self.knows_all_outputs(scope) {
                true => Fault::invalid("the module has no such output"),
                false => Fault::unknown(format!(
                    "it reads an output of {}, whose code is not on disk",
                    self.scopes[scope].address
                )),
            });
        };
        self.once(Slot::Output(scope, name), |this| {
            let value = this.argument(&output.value, &mut Frame::new(scope, Each::default()))?;
            Ok(value.marked(Marks { sensitive: output.sensitive, ..Marks::default() }))
        })
    }

    pub(super) fn variable(&mut self, scope: ScopeId, name: &'a str) -> Outcome {
        if let Role::StandIn { facts, .. } = self.scopes[scope].role {
            return self.once(Slot::Variable(scope, name), |this| match name {
                gke::FACTS => Ok(facts.clone()),
                _ => Ok(this.passed(scope, name)?.unwrap_or_else(Value::null)),
            });
        }
        let variable = self
            .module(scope)
            .variables
            .get(name)
            .ok_or_else(|| undeclared(&format!("var.{name}")))?;
        self.once(Slot::Variable(scope, name), |this| {
            let given =
                if scope == ROOT { this.given_to_root(name)? } else { this.passed(scope, name)? };
            let value = match given.filter(|given| variable.nullable || !given.is_null()) {
                Some(given) => given,
                None => this.default(scope, name, variable)?,
            };
            let value = match &variable.kind {
                None | Some(Type::Any) => value,
                Some(kind) => settle(this.convert(kind, value), &variable.at)?,
            };
            Ok(value.marked(Marks { sensitive: variable.sensitive, ..Marks::default() }))
        })
    }

    fn convert(&mut self, kind: &'a Type, value: Value) -> Outcome {
        let cost = value.weight() + kind.weight();
        self.operate(kind, vec![value], cost, |this, value| {
            let converted = kind.convert(&this.force_for(kind, &value[0])?)?.within_limits()?;
            this.spend(converted.weight())?;
            Ok(converted)
        })
    }

    fn default(&mut self, scope: ScopeId, name: &str, variable: &'a Variable) -> Outcome {
        Ok(match (&variable.default, &self.distrusted_defaults) {
            (None, _) => Value::unknown(format!("var.{name} has no value")),
            (Some(_), Some(why)) if scope == ROOT => {
                Value::unknown(format!("the default of var.{name} does not count: {why}"))
            }
            (Some(default), _) => self
                .argument(default, &mut Frame::new(scope, Each::default()))?
                .marked(Marks::FROM_DEFAULT),
        })
    }

    fn given_to_root(&mut self, name: &str) -> Outcome<Option<Value>> {
        let Some(expr) = self.given.get(name) else { return Ok(None) };
        // The reason for an unknown could name a word of the var file, such as a password that lacks its quotes.
        Ok(Some(match self.evaluate(expr, &mut Frame::new(ROOT, Each::default())) {
            Ok(value) if expr.literal().is_some() || value.why_unknown().is_none() => value,
            Err(refusal @ Fault::Refused(_)) => return Err(refusal),
            _ => Value::unknown(format!("the value given for var.{name} is not a constant")),
        }))
    }

    /// What the call of a module passes for one of its variables.
    fn passed(&mut self, scope: ScopeId, name: &str) -> Outcome<Option<Value>> {
        let Some(Caller { scope: outer, call, each }) = self.scopes[scope].caller.clone() else {
            return Ok(None);
        };
        let Some(position) = call.inputs.iter().position(|input| &*input.name == name) else {
            return Ok(None);
        };
        let value = self.argument(&call.inputs[position], &mut Frame::new(outer, each))?;
        match self.scopes[scope].role {
            Role::StandIn { call: gke, .. } | Role::GkeBody { call: gke }
                if std::ptr::eq(gke, call) =>
            {
                let (cost, input) = (value.weight(), u16::try_from(position).unwrap_or(u16::MAX));
                self.operate(&call.inputs[position], vec![value], cost, |_, value| {
                    value[0].passed_as(input)
                })
                .map(Some)
            }
            _ => Ok(Some(value)),
        }
    }
}
