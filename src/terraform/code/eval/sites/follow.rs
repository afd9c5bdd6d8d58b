//! Follows a value back through whatever hands it on unchanged, to where it is written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::place::{Hop, LoopVariable, Name, Place, Trace, named};
use crate::hcl::{self, Data, Expr, For, FunctionCall, SequenceKind, TraversalStep, Value};
use crate::model::code::CodeLocation;
use crate::model::site::{Holder, HolderKind, Shape, Step};
use crate::terraform::code::eval::evaluator::Evaluator;
use crate::terraform::code::eval::scope::{ExprContext, ModuleRole, ROOT, ScopeId};
use crate::terraform::code::module::{ModuleCall, Repetition};
use crate::terraform::state::Key;

/// The most expressions that one value is followed through. It ends a circle of locals.
const MOST_EXPRESSIONS: usize = 64;

/// For each key that a `for` expression makes, the loop's variables that make it.
type LoopIndex<'a> = HashMap<Arc<str>, Vec<LoopVariable<'a>>>;

pub(super) struct Tracer<'e, 'a> {
    pub evaluator: &'e mut Evaluator<'a>,
    /// The references that some trace went through.
    pub followed: HashSet<(ScopeId, *const Expr)>,
    /// For each name that has been asked about, the root's variable whose default it may read.
    pub defaults: HashMap<(ScopeId, Name<'a>), Option<Arc<str>>>,
    loop_indexes: HashMap<(ScopeId, Option<Key>, *const For), LoopIndex<'a>>,
    holders: HashSet<Arc<Holder>>,
}

/// An expression, and the part of its value that is being looked for.
struct Cursor<'a> {
    expr: &'a Expr,
    place: Place<'a>,
    /// The block that `each` belongs to here, with its address.
    repetition: Option<(&'a Arc<str>, &'a Repetition)>,
    wanted: Vec<Step>,
}

enum Move<'a> {
    To(Cursor<'a>),
    End(Trace<'a>),
}

impl<'e, 'a> Tracer<'e, 'a> {
    pub(super) fn new(evaluator: &'e mut Evaluator<'a>) -> Self {
        Self {
            evaluator,
            followed: HashSet::new(),
            defaults: HashMap::new(),
            loop_indexes: HashMap::new(),
            holders: HashSet::new(),
        }
    }

    /// `repetition` is that of the resource in which `expr` is written.
    pub(super) fn follow(
        &mut self,
        expr: &'a Expr,
        place: &Place<'a>,
        repetition: (&'a Arc<str>, &'a Repetition),
    ) -> Trace<'a> {
        let repetition = Some(repetition);
        let mut cursor = Cursor { expr, place: place.clone(), repetition, wanted: Vec::new() };
        let mut hops = Vec::new();
        for _ in 0..MOST_EXPRESSIONS {
            match self.advance(&cursor, &mut hops) {
                Some(Move::To(next)) => cursor = next,
                Some(Move::End(trace)) => return Trace { hops, ..trace },
                // The whole of an expression can be replaced, however it computes its value.
                None if cursor.wanted.is_empty() => {
                    return Trace { hops, ..cursor.place.end(&[], Shape::Value) };
                }
                None => break,
            }
        }
        Trace { hops, ..cursor.place.end(&cursor.wanted, Shape::Unknown) }
    }

    /// The holder of this kind in a module instance, or the call of a module that was downloaded.
    pub(super) fn holder(
        &mut self,
        scope: ScopeId,
        kind: HolderKind,
        at: &CodeLocation,
    ) -> Arc<Holder> {
        let holder = match self.foreign_call(scope) {
            Some(call) => Holder {
                kind: HolderKind::ForeignModule(call.address.clone()),
                at: call.at.clone(),
            },
            None => Holder { kind, at: at.clone() },
        };
        if let Some(shared) = self.holders.get(&holder) {
            return shared.clone();
        }
        let holder = Arc::new(holder);
        self.holders.insert(holder.clone());
        holder
    }

    /// The outermost call on the way to a module instance whose source is not a local path.
    pub(super) fn foreign_call(&self, mut scope: ScopeId) -> Option<&'a ModuleCall> {
        let mut foreign = None;
        while let Some(caller) = &self.evaluator.scopes[scope].caller {
            let source = caller.call.source.as_deref().unwrap_or_default();
            if !source.starts_with("./") && !source.starts_with("../") {
                foreign = Some(caller.call);
            }
            scope = caller.context.scope;
        }
        foreign
    }

    pub(super) fn value(&mut self, expr: &'a Expr, place: &Place<'a>) -> Option<Value> {
        let bindings = place.loops.iter().map(|variable| (variable.name, variable.value.clone()));
        let value = place.context.frame().with_bindings(bindings, |frame| {
            hcl::isolated(self.evaluator, |evaluator| hcl::evaluate(evaluator, expr, frame))
        });
        value.ok()
    }

    /// The step that an expression names. A sensitive key must not be shown, so it names none.
    fn step(&mut self, expr: &'a Expr, place: &Place<'a>) -> Option<Step> {
        let value = self.value(expr, place).filter(|value| !value.marks.sensitive)?;
        step_of(&value)
    }

    /// Returns `None` if the cursor's expression does not simply hand on another's value.
    fn advance(&mut self, cursor: &Cursor<'a>, hops: &mut Vec<Hop<'a>>) -> Option<Move<'a>> {
        match cursor.expr {
            Expr::Literal(value) => has_room_for(value, &cursor.wanted)
                .then(|| Move::End(cursor.place.end(&cursor.wanted, Shape::Value))),
            Expr::Tuple(items) => match cursor.wanted.first()? {
                Step::Index(index) => Some(cursor.descend(items.get(*index)?)),
                Step::Key(_) => None,
            },
            Expr::Object(entries) => self.entry(entries, cursor),
            Expr::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                let holds = self.value(condition, &cursor.place)?.flag().ok()?;
                let branch = if holds { then } else { otherwise };
                // A constant branch has no line of its own to replace.
                let is_constant = branch.literal().is_some() && cursor.wanted.is_empty();
                (!is_constant).then(|| cursor.go_to(branch, []))
            }
            Expr::Call(call) => self.call(call, cursor),
            Expr::For(each) => self.element(each, cursor),
            Expr::Name(_) | Expr::Traversal(..) => self.reference(cursor, hops),
            _ => None,
        }
    }

    fn entry(&mut self, entries: &'a [(Expr, Expr)], cursor: &Cursor<'a>) -> Option<Move<'a>> {
        let wanted = cursor.wanted.first()?;
        for (key, value) in entries.iter().rev() {
            if self.step(key, &cursor.place)? == *wanted {
                return Some(cursor.descend(value));
            }
        }
        let can_be_added = cursor.wanted.len() == 1;
        can_be_added.then(|| Move::End(cursor.place.end(&cursor.wanted, Shape::Value)))
    }

    fn call(&mut self, call: &'a FunctionCall, cursor: &Cursor<'a>) -> Option<Move<'a>> {
        let first = call.arguments.first().filter(|_| !call.spread)?;
        match &*call.name {
            "try" | "coalesce" | "tobool" | "tonumber" | "tostring" | "tolist" | "tomap" => {
                Some(cursor.go_to(first, []))
            }
            "toset" if cursor.wanted.is_empty() => Some(cursor.go_to(first, [])),
            "lookup" => {
                let key = self.step(call.arguments.get(1)?, &cursor.place)?;
                Some(cursor.go_to(first, [key]))
            }
            "merge" => {
                let Step::Key(key) = cursor.wanted.first()? else { return None };
                for map in call.arguments.iter().rev() {
                    if self.value(map, &cursor.place)?.entry(key).ok()?.is_some() {
                        return Some(cursor.go_to(map, []));
                    }
                }
                Some(cursor.go_to(call.arguments.last()?, []))
            }
            _ => None,
        }
    }

    /// Goes to the turn of a `for` expression that makes the wanted key.
    fn element(&mut self, each: &'a For, cursor: &Cursor<'a>) -> Option<Move<'a>> {
        let (Step::Key(wanted), rest) = cursor.wanted.split_first()? else { return None };
        // An index is kept for each instance, which says nothing of an enclosing loop's turn.
        if each.grouped || !cursor.place.loops.is_empty() {
            return None;
        }
        let context = &cursor.place.context;
        let id = (context.scope, context.each.key.clone(), std::ptr::from_ref(each));
        if !self.loop_indexes.contains_key(&id) {
            let index = self.index_loop(each, &cursor.place).unwrap_or_default();
            self.loop_indexes.insert(id.clone(), index);
        }
        let loops = self.loop_indexes[&id].get(wanted)?.clone();
        let place = Place { loops, ..cursor.place.clone() };
        Some(Move::To(Cursor { expr: &each.value, place, wanted: rest.to_vec(), ..*cursor }))
    }

    fn index_loop(&mut self, each: &'a For, place: &Place<'a>) -> Option<LoopIndex<'a>> {
        let head = &each.each;
        let collection = self.value(&head.collection, place)?;
        let mut index = LoopIndex::new();
        for (key, value) in collection.pairs().ok()? {
            let source = element_step(&collection, &key).map(|step| (&head.collection, step));
            let mut turn = place.clone();
            turn.loops.push(LoopVariable { name: &head.value, value, source, is_iterator: false });
            if let Some(name) = &head.key {
                turn.loops.push(LoopVariable {
                    name,
                    value: key,
                    source: None,
                    is_iterator: false,
                });
            }
            if let Some(condition) = &each.condition
                && !self.value(condition, &turn)?.flag().ok()?
            {
                continue;
            }
            let made = self.value(each.key.as_ref()?, &turn)?.text().ok()?;
            index.insert(made, turn.loops);
        }
        Some(index)
    }

    fn reference(&mut self, cursor: &Cursor<'a>, hops: &mut Vec<Hop<'a>>) -> Option<Move<'a>> {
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
            ("var", variable) if scope == ROOT => self.root_variable(variable, wanted.clone())?,
            ("var", variable) => self.input(scope, variable, wanted.clone())?,
            _ => return None,
        };
        self.followed.insert((scope, cursor.expr));
        hops.push(Hop { scope, name, steps: wanted });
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
        let (collection, element) = variable.source.clone()?;
        let mut wanted = self.wanted_after(steps, cursor)?;
        if variable.is_iterator {
            wanted = wanted.strip_prefix(&[Step::Key("value".into())])?.to_vec();
        }
        wanted.insert(0, element);
        let mut place = cursor.place.clone();
        place.loops.truncate(depth);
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
        let given = root.given.get(&name);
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

    /// Whether the module takes this input, as far as its code is at hand.
    fn has_input(&self, scope: ScopeId, name: &str) -> bool {
        let scope = match self.evaluator.scopes[scope].role {
            ModuleRole::StandIn { code: None, .. } => return true,
            ModuleRole::StandIn { code: Some(code), .. } => code,
            _ => scope,
        };
        self.evaluator.module(scope).variables.contains_key(name)
    }
}

impl<'a> Cursor<'a> {
    /// Goes to an expression whose value, after `steps`, is this one's.
    fn go_to(&self, expr: &'a Expr, steps: impl IntoIterator<Item = Step>) -> Move<'a> {
        let wanted = steps.into_iter().chain(self.wanted.iter().cloned()).collect();
        Move::To(Self { expr, place: self.place.clone(), wanted, ..*self })
    }

    /// Goes to the element that the first wanted step names.
    fn descend(&self, element: &'a Expr) -> Move<'a> {
        let mut wanted = self.wanted.clone();
        let mut place = self.place.clone();
        place.steps.push(wanted.remove(0));
        Move::To(Self { expr: element, place, wanted, ..*self })
    }
}

/// Goes to the start of an expression that no `count` or `for_each` repeats.
fn start(expr: &Expr, context: ExprContext, holder: Arc<Holder>, wanted: Vec<Step>) -> Move<'_> {
    Move::To(Cursor { expr, place: Place::new(context, holder), repetition: None, wanted })
}

fn step_of(key: &Value) -> Option<Step> {
    match &key.data {
        Data::Text(key) => Some(Step::Key(key.clone())),
        _ => key.natural().ok().map(Step::Index),
    }
}

/// The step to the element with this key. A set is not in the order in which it is written.
pub(super) fn element_step(collection: &Value, key: &Value) -> Option<Step> {
    let is_set = matches!(collection.data, Data::Sequence(SequenceKind::Set, _));
    step_of(key).filter(|_| !is_set && !key.marks.sensitive)
}

/// Whether a constant holds the wanted part, or the object to which it could be added.
fn has_room_for(value: &Value, wanted: &[Step]) -> bool {
    let Some((first, rest)) = wanted.split_first() else { return true };
    match (first, &value.data) {
        (Step::Key(key), Data::Mapping(_, entries)) => {
            entries.find(key).map_or(rest.is_empty(), |entry| has_room_for(entry, rest))
        }
        (Step::Index(index), Data::Sequence(_, items)) => {
            items.get(*index).is_some_and(|item| has_room_for(item, rest))
        }
        _ => false,
    }
}
