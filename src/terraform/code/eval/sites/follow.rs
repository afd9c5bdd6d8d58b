//! Follows a value back through whatever hands it on unchanged, to where it is written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::place::{Hops, LoopVariable, Name, Place, Trace, step_of};
use crate::hcl::{self, Data, Expr, For, FunctionCall, Value};
use crate::model::code::CodeLocation;
use crate::model::site::{Holder, HolderKind, Shape, Step};
use crate::terraform::code::eval::evaluator::Evaluator;
use crate::terraform::code::eval::scope::ScopeId;
use crate::terraform::code::module::{ModuleCall, Repetition};
use crate::terraform::code::root::Layer;
use crate::terraform::state::Key;

/// The most expressions that one value is followed through. It ends a circle of locals.
const MOST_EXPRESSIONS: usize = 64;

/// For each key that a `for` expression makes, the loop's variables that make it.
type LoopIndex<'a> = HashMap<Arc<str>, Vec<LoopVariable<'a>>>;

pub(super) struct Tracer<'e, 'a> {
    pub evaluator: &'e mut Evaluator<'a>,
    /// For each name that has been asked about, the root's variable whose default it may read.
    pub defaults: HashMap<(ScopeId, Name<'a>), Option<Arc<str>>>,
    loop_indexes: HashMap<(ScopeId, Option<Key>, *const For), LoopIndex<'a>>,
    holders: HashSet<Arc<Holder>>,
}

/// An expression, and the part of its value that is being looked for.
pub(super) struct Cursor<'a> {
    pub expr: &'a Expr,
    pub place: Place<'a>,
    /// The block that `each` belongs to here, with its address.
    pub repetition: Option<(&'a Arc<str>, &'a Repetition)>,
    pub wanted: Vec<Step>,
}

pub(super) enum Move<'a> {
    To(Cursor<'a>),
    End(Trace<'a>),
}

impl<'e, 'a> Tracer<'e, 'a> {
    pub(super) fn new(evaluator: &'e mut Evaluator<'a>) -> Self {
        Self {
            evaluator,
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
        let root = self.evaluator.root;
        let mut holder = match self.foreign_call(scope) {
            Some(call) => Holder {
                kind: HolderKind::ForeignModule(call.address.clone()),
                at: call.at.clone(),
            },
            None => Holder { kind, at: at.clone() },
        };
        let is_fetched = matches!(root.path.layer_of(&holder.at.file), Layer::Fetched);
        if let Some((unit, _)) = &root.given.unit
            && (is_fetched || self.evaluator.stands_in_for_root(scope))
        {
            holder =
                Holder { kind: HolderKind::ForeignModule("the unit".into()), at: unit.clone() };
        }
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

    pub(super) fn step(&mut self, expr: &'a Expr, place: &Place<'a>) -> Option<Step> {
        match expr.literal() {
            Some(key) => step_of(key),
            None => step_of(&self.value(expr, place)?),
        }
    }

    /// Returns `None` if the cursor's expression does not simply hand on another's value.
    fn advance(&mut self, cursor: &Cursor<'a>, hops: &mut Hops<'a>) -> Option<Move<'a>> {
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
            "coalescelist" if cursor.wanted.is_empty() => Some(cursor.go_to(first, [])),
            "concat" => {
                let (&Step::Index(mut index), rest) = cursor.wanted.split_first()? else {
                    return None;
                };
                for list in &call.arguments {
                    let length = self.value(list, &cursor.place)?.items().ok()?.len();
                    if index < length {
                        let wanted = [&[Step::Index(index)], rest].concat();
                        let place = cursor.place.clone();
                        return Some(Move::To(Cursor { expr: list, place, wanted, ..*cursor }));
                    }
                    index -= length;
                }
                None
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
        let place = Place { loops, is_loop_result: true, ..cursor.place.clone() };
        Some(Move::To(Cursor { expr: &each.value, place, wanted: rest.to_vec(), ..*cursor }))
    }

    fn index_loop(&mut self, each: &'a For, place: &Place<'a>) -> Option<LoopIndex<'a>> {
        let head = &each.each;
        let collection = self.value(&head.collection, place)?;
        let mut index = LoopIndex::new();
        for (key, value) in collection.pairs().ok()? {
            let source = place.source(&head.collection, &collection, &key);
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
        place.is_loop_result = false;
        Move::To(Self { expr: element, place, wanted, ..*self })
    }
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
