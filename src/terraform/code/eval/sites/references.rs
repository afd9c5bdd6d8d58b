//! Follows one reference: to a local, a variable's value, a module's input or a loop's collection.

use std::sync::Arc;

use super::follow::{Cursor, Move, Tracer};
use super::place::{Hop, Hops, LoopSource, Place, named};
use crate::hcl::{Expr, TraversalStep, Value};
use crate::model::site::{Holder, HolderKind, Shape, Step};
use crate::terraform::code::eval::scope::{ExprContext, ModuleRole, ROOT, ScopeId};
use crate::terraform::code::gke::INPUTS_OF_EVERY_RELEASE;
use crate::terraform::code::module::{Repetition, Variable};
use crate::terraform::code::unit::InputSite;
use crate::terraform::state::Key;

impl<'a> Tracer<'_, 'a> {
    pub(super) fn reference(
        &mut self,
        cursor: &Cursor<'a>,
        hops: &mut Hops<'a>,
    ) -> Option<Move<'a>> {
        let (root, steps) = cursor.expr.as_reference()?;
        if let Some(depth) = cursor.place.loops.iter().rposition(|it| it.name == &**root) {
            return self.loop_variable(depth, steps, cursor);
        }
        let (name, steps) = named(cursor.expr)?;
        let wanted = self.wanted_after(steps, cursor)?;
        let scope = cursor.place.context.scope;
        let next = match name {
            ("each", "value") => return self.each_value(wanted, cursor),
            ("local", local) => self.local(scope, local, wanted.clone())?,
            ("var", variable) if scope == ROOT || self.evaluator.stands_in_for_root(scope) => {
                self.root_variable(variable, wanted.clone())?
            }
            ("var", variable) => self.input(scope, variable, wanted.clone())?,
            _ => return None,
        };
        hops.push((cursor.expr, Hop { scope, name, steps: wanted }));
        Some(next)
    }

    /// What is wanted of the value that a reference's `steps` start from.
    fn wanted_after(
        &mut self,
        steps: &'a [TraversalStep],
        cursor: &Cursor<'a>,
    ) -> Option<Vec<Step>> {
        let mut wanted = Vec::new();
        for step in steps {
            wanted.push(match step {
                TraversalStep::Attribute(key) => Step::Key(key.clone()),
                TraversalStep::Index(index) => self.step(index, &cursor.place)?,
                TraversalStep::Splat(_) => return None,
            });
        }
        wanted.extend_from_slice(&cursor.wanted);
        Some(wanted)
    }

    fn loop_variable(
        &mut self,
        depth: usize,
        steps: &'a [TraversalStep],
        cursor: &Cursor<'a>,
    ) -> Option<Move<'a>> {
        let variable = &cursor.place.loops[depth];
        let LoopSource { collection, element, steps: outer_steps } = variable.source.clone()?;
        let mut wanted = self.wanted_after(steps, cursor)?;
        if variable.is_iterator {
            wanted = wanted.strip_prefix(&[Step::Key("value".into())])?.to_vec();
        }
        wanted.insert(0, element);
        let mut place = cursor.place.clone();
        place.loops.truncate(depth);
        place.steps = outer_steps;
        Some(Move::To(Cursor { expr: collection, place, wanted, ..*cursor }))
    }

    fn each_value(&mut self, mut wanted: Vec<Step>, cursor: &Cursor<'a>) -> Option<Move<'a>> {
        let (address, Repetition::ForEach(for_each)) = cursor.repetition? else { return None };
        let context = &cursor.place.context;
        let Some(Key::Name(key)) = &context.each.key else { return None };
        wanted.insert(0, Step::Key(key.as_str().into()));
        let holder = self.holder(context.scope, HolderKind::ForEach(address.clone()), &for_each.at);
        Some(start(&for_each.expr, ExprContext::of_module(context.scope), holder, wanted))
    }

    fn local(&mut self, scope: ScopeId, name: &str, wanted: Vec<Step>) -> Option<Move<'a>> {
        let local = self.evaluator.module(scope).locals.get(name)?;
        let holder = self.holder(scope, HolderKind::Local(local.name.clone()), &local.at);
        Some(start(&local.expr, ExprContext::of_module(scope), holder, wanted))
    }

    fn root_variable(&mut self, name: &str, wanted: Vec<Step>) -> Option<Move<'a>> {
        let (name, variable) = self.evaluator.module(ROOT).variables.get_key_value(name)?;
        let name = name.clone();
        let context = ExprContext::of_module(ROOT);
        let root = self.evaluator.root;
        let given = root.given.values.get(&name);
        if let Some((_, sites)) = &root.given.unit
            && given.map_or_else(|| can_take_input(variable), |given| given.is_input)
        {
            let InputSite { holder, steps, mut shape } = sites.input(&name, &wanted);
            if given.is_none() && variable.is_assumed && !INPUTS_OF_EVERY_RELEASE.contains(&&*name)
            {
                shape = Shape::Unknown;
            }
            return Some(Move::End(Place::new(context, holder).end(&steps, shape)));
        }
        if let Some((given, at)) = given.and_then(|given| Some((given, given.at.as_ref()?))) {
            let holder = self.holder(ROOT, HolderKind::VarFile(name), at);
            return Some(start(&given.expr, context, holder, wanted));
        }
        if let Some(default) = &variable.default
            && self.takes_default(&name)
        {
            let holder = self.holder(ROOT, HolderKind::VariableDefault(name), &default.at);
            return Some(start(&default.expr, context, holder, wanted));
        }
        let holder = self.holder(ROOT, HolderKind::OutsideVariable(name), &variable.at);
        Some(Move::End(Place::new(context, holder).end(&wanted, Shape::Unknown)))
    }

    fn input(&mut self, scope: ScopeId, name: &str, wanted: Vec<Step>) -> Option<Move<'a>> {
        let caller = self.evaluator.scopes[scope].caller.clone()?;
        let call = caller.call;
        let kind = HolderKind::Input { call: call.address.clone(), name: name.into() };
        let passed = call.inputs.iter().find(|input| &*input.name == name);
        let holder = self.holder(caller.context.scope, kind, passed.map_or(&call.at, |it| &it.at));
        let place = Place::new(caller.context, holder);
        if let Some(input) = passed {
            let repetition = Some((&call.address, &call.repetition));
            return Some(Move::To(Cursor { expr: &input.expr, place, repetition, wanted }));
        }
        // A part of an input cannot be passed without the rest of it.
        let can_be_added = wanted.is_empty() && self.has_input(scope, name);
        let shape = if can_be_added { Shape::Value } else { Shape::Unknown };
        Some(Move::End(place.end(&wanted, shape)))
    }

    /// Whether the module certainly takes this input.
    fn has_input(&self, scope: ScopeId, name: &str) -> bool {
        let scope = match self.evaluator.scopes[scope].role {
            ModuleRole::StandIn { code: None, .. } => {
                return INPUTS_OF_EVERY_RELEASE.contains(&name);
            }
            ModuleRole::StandIn { code: Some(code), .. } => code,
            _ => scope,
        };
        self.evaluator.module(scope).variables.contains_key(name)
    }
}

/// A variable with no type gets an input as text, which cannot stand for a list or a map.
fn can_take_input(variable: &Variable) -> bool {
    let default = variable.default.as_ref().and_then(|default| default.expr.literal());
    variable.kind.is_some() || variable.is_assumed || default.is_some_and(Value::is_primitive)
}

/// Goes to the start of an expression that no `count` or `for_each` repeats.
fn start(expr: &Expr, context: ExprContext, holder: Arc<Holder>, wanted: Vec<Step>) -> Move<'_> {
    Move::To(Cursor { expr, place: Place::new(context, holder), repetition: None, wanted })
}
