//! Follows each input back through whatever hands it on unchanged, to where it is written.
//!
//! This runs after the evaluation proper, so that a limit which it reaches costs a snippet and
//! never a verdict.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Context, Evaluator, MAIN, ScopeId, Slot, Stage};
use crate::hcl::{self, Data, Expr, Frame, FunctionCall, ParsedAttribute, TraversalStep, Value};
use crate::model::site::{Holder, HolderKind, Step};
use crate::repository::terragrunt::file::{VALUES_FILE, arguments_in};
use crate::repository::terragrunt::merge::{Strategy, merge};
use crate::repository::terragrunt::origin::{Form, Origin, Parts, elements};
use crate::terraform::code::NamedValues;

impl<'a> Evaluator<'a> {
    /// The origin of a configuration's merged inputs. A new input belongs in its own file.
    pub(in crate::repository::terragrunt) fn inputs_origin(
        &mut self,
        config: ScopeId,
    ) -> Arc<Origin> {
        let own = self.own_inputs_origin(config);
        let mut values = NamedValues::default();
        let mut by_step: BTreeMap<Step, Arc<Origin>> = BTreeMap::new();
        for (scope, strategy) in self.layers(config) {
            let origin = self.own_inputs_origin(scope);
            let weak = self.own_inputs(scope).unwrap_or_default();
            for (name, value) in &weak.known {
                let step = Step::Key(name.clone());
                let part = origin.part(&step);
                let merged = match (values.known.get(name), by_step.get(&step).cloned()) {
                    (Some(over), Some(strong)) if strategy == Strategy::Deep => {
                        Origin::deep_merged((value, part), (over, strong))
                    }
                    (_, strong) => strong.unwrap_or(part),
                };
                by_step.insert(step, merged);
            }
            values = merge(weak, values, strategy);
        }
        let parts = Parts { by_step, additions: Some(own.clone()), is_spread: true };
        Arc::new(own.with(Form::Parts(parts)))
    }

    /// What the unit's other blocks read, such as the prefix of its state.
    pub(in crate::repository::terragrunt) fn other_reads(&mut self) -> Vec<Arc<Origin>> {
        let mut reads = Vec::new();
        for (scope, _) in self.layers(MAIN) {
            let here = self.place(scope, HolderKind::UnitInputs, None);
            let blocks = self.scopes[scope].body.blocks.iter();
            for expr in blocks.flat_map(|block| arguments_in(&block.body)) {
                reads.extend(self.reads(expr, &here, scope.into()));
            }
        }
        reads
    }

    /// A place in a scope's file, with no form yet. A fetched file is changed through the stack.
    fn place(
        &self,
        scope: ScopeId,
        kind: HolderKind,
        argument: Option<&ParsedAttribute>,
    ) -> Origin {
        let file = self.scopes[scope].file;
        let copy = self.tree.copies.get(self.terragrunt_dir(scope));
        let holder = match copy.filter(|_| file.is_fetched) {
            Some(copy) => {
                let block = format!("{} {:?}", copy.kind, copy.label);
                Holder { kind: HolderKind::ForeignModule(block.into()), at: copy.at.clone() }
            }
            None => Holder { kind, at: argument.map_or(&file.start, |it| &it.at).clone() },
        };
        Origin::new(holder, Form::Buried)
    }

    fn own_inputs_origin(&mut self, scope: ScopeId) -> Arc<Origin> {
        let Some(inputs) = self.scopes[scope].body.attribute("inputs") else {
            let place = self.place(scope, HolderKind::NewUnitInputs, None);
            return Arc::new(place.with(Form::Literal(Value::object([]))));
        };
        let here = self.place(scope, HolderKind::UnitInputs, Some(inputs));
        self.traced_once(Slot::Member(scope, "inputs"), &here, |this| {
            this.origin(&inputs.expr, &here, scope.into())
        })
    }

    /// `here` stands in for a value that is part of a cycle.
    fn traced_once(
        &mut self,
        slot: Slot<'a>,
        here: &Origin,
        trace: impl FnOnce(&mut Self) -> Arc<Origin>,
    ) -> Arc<Origin> {
        if let Some(known) = self.origins.get(&slot) {
            return known.clone().unwrap_or_else(|| Arc::new(here.clone()));
        }
        self.origins.insert(slot, None);
        let origin = trace(self);
        self.origins.insert(slot, Some(origin.clone()));
        origin
    }

    fn local_origin(&mut self, scope: ScopeId, name: &str) -> Option<Arc<Origin>> {
        let local = self.scopes[scope].file.locals.get(name)?;
        let here = self.place(scope, HolderKind::Local(local.name.clone()), Some(local));
        Some(self.traced_once(Slot::Local(scope, &local.name), &here, |this| {
            this.origin(&local.expr, &here, Context { scope, stage: Stage::Locals })
        }))
    }

    fn locals_origin(&mut self, scope: ScopeId, here: &Origin) -> Arc<Origin> {
        self.traced_once(Slot::Member(scope, "locals"), here, |this| {
            let names = this.scopes[scope].file.locals.keys();
            let local =
                |name: &Arc<str>| Some((Step::Key(name.clone()), this.local_origin(scope, name)?));
            let by_step = names.filter_map(local).collect();
            Arc::new(here.with(spread(by_step, here)))
        })
    }

    fn values_origin(&mut self, scope: ScopeId, here: &Origin) -> Arc<Origin> {
        self.traced_once(Slot::Member(scope, "values"), here, |this| {
            let folder = this.scopes[scope].folder().to_owned();
            if let Ok(Some((stack, block))) = this.copying_block(&folder)
                && let Some(values) = block.body.attribute("values")
            {
                let name = format!("{} {:?}", block.kind, block.labels[0]);
                let place = this.place(stack, HolderKind::StackValues(name.into()), Some(values));
                return this.origin(&values.expr, &place, stack.into());
            }
            let Ok(file) = this.open(&folder.join(VALUES_FILE)) else {
                return Arc::new(here.clone());
            };
            let mut by_step = BTreeMap::new();
            for value in &this.scopes[file].body.attributes {
                let place = this.place(file, HolderKind::VarFile(value.name.clone()), Some(value));
                let origin = this.origin(&value.expr, &place, file.into());
                by_step.insert(Step::Key(value.name.clone()), origin);
            }
            Arc::new(here.with(spread(by_step, here)))
        })
    }

    /// The value of an expression, if it certainly has one.
    fn peek(&mut self, expr: &'a Expr, context: Context) -> Option<Value> {
        hcl::isolated(self, |this| hcl::evaluate(this, expr, &mut Frame::new(context))).ok()
    }

    /// A sensitive key must not be shown, so it names no step.
    fn step(&mut self, key: &'a Expr, context: Context) -> Option<Step> {
        let key = self.peek(key, context).filter(|key| !key.marks.sensitive)?;
        match &key.data {
            Data::Text(key) => Some(Step::Key(key.clone())),
            _ => key.natural().ok().map(Step::Index),
        }
    }

    /// `here` is the place at which `expr` is written.
    fn origin(&mut self, expr: &'a Expr, here: &Origin, context: Context) -> Arc<Origin> {
        let trace = |this: &mut Self| {
            Ok(this.follow(expr, here, context).unwrap_or_else(|| {
                let reads = this.reads(expr, here, context);
                Arc::new(Origin { reads, ..here.with(Form::Computed) })
            }))
        };
        hcl::nested(self, trace).unwrap_or_else(|_| Arc::new(here.with(Form::Buried)))
    }

    /// Returns `None` if the expression computes its value.
    fn follow(&mut self, expr: &'a Expr, here: &Origin, context: Context) -> Option<Arc<Origin>> {
        let mut by_step = BTreeMap::new();
        let mut add = |this: &mut Self, step: Step, part| {
            let origin = this.origin(part, &here.inside(&step, Form::Buried), context);
            by_step.insert(step, origin);
        };
        match expr {
            Expr::Literal(value) => return Some(Arc::new(here.with(Form::Literal(value.clone())))),
            Expr::Tuple(items) => {
                (0..).zip(items).for_each(|(index, item)| add(self, Step::Index(index), item));
            }
            Expr::Object(entries) => {
                for (key, entry) in entries {
                    let step = self.step(key, context)?;
                    add(self, step, entry);
                }
            }
            Expr::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                let branch =
                    if self.peek(condition, context)?.flag().ok()? { then } else { otherwise };
                let reads = self.reads(condition, here, context);
                return self.operand(branch, here, context).map(|origin| origin.reading(&reads));
            }
            Expr::Call(call) => return self.call(expr, call, here, context),
            Expr::Name(_) | Expr::Traversal(..) => {
                let (origin, is_whole) = self.reference(expr, here, context)?;
                return is_whole.then_some(origin);
            }
            _ => return None,
        }
        Some(Arc::new(here.with(Form::written_out(by_step))))
    }

    /// The origin of an expression that stands for the one around it. A plain constant has no line
    /// of its own to replace.
    fn operand(&mut self, expr: &'a Expr, here: &Origin, context: Context) -> Option<Arc<Origin>> {
        let is_plain = expr.literal().is_some_and(|it| it.entries().is_err());
        (!is_plain).then(|| self.origin(expr, here, context))
    }

    fn call(
        &mut self,
        expr: &'a Expr,
        call: &'a FunctionCall,
        here: &Origin,
        context: Context,
    ) -> Option<Arc<Origin>> {
        let arguments = call.arguments.as_slice();
        match (&*call.name, arguments) {
            _ if call.spread => None,
            ("read_terragrunt_config", _) => match self.peek(expr, context)?.data {
                Data::Lazy(config) => Some(Arc::new(here.with(Form::Config(config.0)))),
                _ => None,
            },
            ("try", _) => {
                let works = arguments.iter().find(|it| self.peek(it, context).is_some())?;
                self.operand(works, here, context)
            }
            ("tolist" | "tomap" | "tostring", [only]) => self.operand(only, here, context),
            ("lookup", [map, key, ..]) => {
                let Step::Key(name) = self.step(key, context)? else { return None };
                self.peek(map, context)?.entry(&name).ok()??;
                let reads = self.reads(key, here, context);
                Some(self.origin(map, here, context).part(&Step::Key(name)).reading(&reads))
            }
            ("merge" | "concat", _) => {
                let mut by_step = BTreeMap::new();
                let mut last = None;
                for argument in arguments {
                    let value = self.peek(argument, context)?;
                    let origin = self.origin(argument, here, context);
                    for (step, _) in elements(&value) {
                        let place = if value.is_sequence() {
                            Step::Index(by_step.len())
                        } else {
                            step.clone()
                        };
                        by_step.insert(place, origin.part(&step));
                    }
                    last = Some(origin);
                }
                // A key that is added to a shared map would reach more than was meant.
                let is_own =
                    |last: &Arc<Origin>| last.holder == here.holder && last.steps == here.steps;
                let buried = || Arc::new(here.with(Form::Buried));
                let additions = Some(last.filter(is_own).unwrap_or_else(buried));
                let parts = Parts { by_step, additions, is_spread: false };
                Some(Arc::new(here.with(Form::Parts(parts))))
            }
            _ => None,
        }
    }

    /// Follows a reference as far as its steps are known, and says whether that is to its end.
    fn reference(
        &mut self,
        expr: &'a Expr,
        here: &Origin,
        context: Context,
    ) -> Option<(Arc<Origin>, bool)> {
        let (start, mut steps) = match expr {
            Expr::Traversal(start, steps) => (&**start, steps.as_slice()),
            _ => (expr, [].as_slice()),
        };
        let scope = self.lexical(context.scope);
        let config = |scope| Arc::new(here.with(Form::Config(scope)));
        let mut origin = match start.word().map(|root| &**root) {
            Some("values") => self.values_origin(scope, here),
            Some("local") => {
                let name = steps.split_off_first()?.constant_key()?;
                self.local_origin(scope, name)?
            }
            Some("include") => {
                let mut exposed = self.exposed(scope);
                if !matches!(exposed.data, Data::Lazy(_)) {
                    exposed = exposed.entry(steps.split_off_first()?.constant_key()?).ok()??;
                }
                let Data::Lazy(included) = exposed.data else { return None };
                config(included.0)
            }
            Some(_) => return None,
            None => self.follow(start, here, context)?,
        };
        for step in steps {
            let (step, reads) = match step {
                TraversalStep::Attribute(key) => (Some(Step::Key(key.clone())), Vec::new()),
                TraversalStep::Index(key) => {
                    (self.step(key, context), self.reads(key, here, context))
                }
                TraversalStep::Splat(_) => (None, Vec::new()),
            };
            let Some(step) = step else { return Some((origin.reading(&reads), false)) };
            origin = match (&origin.form, &step) {
                (Form::Config(config), Step::Key(key)) => match &**key {
                    "locals" => self.locals_origin(*config, here),
                    "inputs" => {
                        self.traced_once(Slot::Member(*config, "merged inputs"), here, |this| {
                            this.inputs_origin(*config)
                        })
                    }
                    _ => return None,
                },
                _ => origin.part(&step).reading(&reads),
            };
        }
        Some((origin, true))
    }

    /// The origins of all that an expression refers to.
    fn reads(&mut self, expr: &'a Expr, here: &Origin, context: Context) -> Vec<Arc<Origin>> {
        let mut reads = Vec::new();
        let mut pending = vec![expr];
        while let Some(expr) = pending.pop() {
            if self.runtime.spend(1).is_err() {
                break;
            }
            let is_reference = matches!(expr, Expr::Name(_) | Expr::Traversal(..));
            match is_reference.then(|| self.reference(expr, here, context)).flatten() {
                Some((origin, _)) => reads.push(origin),
                None => pending.extend(expr.subexpressions()),
            }
        }
        reads
    }
}

/// The parts of a value that no one place holds, and to which none can be added.
fn spread(by_step: BTreeMap<Step, Arc<Origin>>, here: &Origin) -> Form {
    let additions = Some(Arc::new(here.with(Form::Buried)));
    Form::Parts(Parts { by_step, additions, is_spread: true })
}
