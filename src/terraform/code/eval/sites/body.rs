//! Walks the catalog over a resource's block, and traces each compared argument.

use std::sync::Arc;

use super::follow::Tracer;
use super::place::{LoopVariable, Place, Trace, named};
use crate::catalog::{self, Attribute, Form, TerraformType, keys};
use crate::hcl::{Block, Data, Expr, ParsedBody, Value};
use crate::model::ResourceType;
use crate::model::site::{ElementField, HolderKind, Shape};
use crate::terraform::code::eval::scope::{ModuleRole, ResourceId};
use crate::terraform::code::module::ResourceBlock;

/// A resource's traces by path, in the order of `Sites`.
pub(super) type Traces<'a> = Vec<(&'static str, Trace<'a>)>;

/// The walk over one instance.
struct BodyWalk<'t, 'e, 'a> {
    tracer: &'t mut Tracer<'e, 'a>,
    resource: &'a ResourceBlock,
    traces: Traces<'a>,
}

/// The parts of a `dynamic` block.
struct DynamicBlock<'a> {
    for_each: &'a Expr,
    iterator: &'a str,
    content: &'a ParsedBody,
}

impl<'a> Tracer<'_, 'a> {
    /// Traces a resource through each of its instances. The first with a say on a path has it.
    pub(super) fn resource(&mut self, instances: &[ResourceId]) -> Traces<'a> {
        let mut all = Traces::new();
        for &id in instances {
            let mut traces = self.instance(id);
            traces.retain(|(path, _)| all.iter().all(|(taken, _)| taken != path));
            all.append(&mut traces);
        }
        all
    }

    fn instance(&mut self, id: ResourceId) -> Traces<'a> {
        let resource = self.evaluator.resources[id].block;
        let context = self.evaluator.resources[id].context.clone();
        let Ok(terraform_type) = resource.kind.parse::<TerraformType>() else { return Vec::new() };
        let holder = self.holder(context.scope, HolderKind::Resource, &resource.at);
        let place = Place::new(context, holder);
        let traces = vec![("", place.end(&[], Shape::Value))];
        let mut walk = BodyWalk { tracer: self, resource, traces };
        let resource_type = terraform_type.resource_type();
        if terraform_type.is_policy() {
            walk.inline_blocks(resource_type, &place);
        } else {
            walk.body(catalog::tree(resource_type), &resource.body, &place);
        }
        if resource_type == ResourceType::Cluster {
            walk.argument(keys::cluster::MIN_MASTER_VERSION.attribute(), &resource.body, &place);
            walk.inline_blocks(ResourceType::NodePool, &place);
            // A cluster's own `node_config` is that of its default pool.
            let of_pool = catalog::tree(ResourceType::NodePool).iter();
            for node in of_pool.filter(|node| node.name == keys::cluster::NODE_CONFIG.name) {
                walk.body(std::slice::from_ref(node), &resource.body, &place);
            }
        }
        walk.traces
    }
}

impl<'a> BodyWalk<'_, '_, 'a> {
    fn body(&mut self, nodes: &'static [Attribute], body: &'a ParsedBody, place: &Place<'a>) {
        for node in nodes.iter().filter(|node| !node.slots.is_empty()) {
            self.argument(node, body, place);
            let blocks = blocks_of(body, |kind| node.answers_to(kind));
            if let [only] = blocks[..] {
                self.only_block(node, only, place);
            }
            if !blocks.is_empty() {
                let mut trace = self.blocks(&blocks, place);
                if node.is_block() {
                    // Each argument inside has a trace, and a default, of its own.
                    trace.default_of = None;
                }
                self.traces.push((&node.path, trace));
            }
        }
    }

    fn argument(&mut self, node: &'static Attribute, body: &'a ParsedBody, place: &Place<'a>) {
        if let Some(argument) = body.attribute(node.name) {
            let trace = self.expression(&argument.expr, place);
            self.traces.push((&node.path, trace));
        }
    }

    fn inline_blocks(&mut self, inline_type: ResourceType, place: &Place<'a>) {
        let Some(kind) = catalog::descriptor(inline_type).inline_block else { return };
        let blocks = blocks_of(&self.resource.body, |other| other == kind);
        if !blocks.is_empty() {
            let trace = self.blocks(&blocks, place);
            self.traces.push((kind, trace));
        }
    }

    fn expression(&mut self, expr: &'a Expr, place: &Place<'a>) -> Trace<'a> {
        let ResourceBlock { address, repetition, .. } = self.resource;
        let trace = self.tracer.follow(expr, place, (address, repetition));
        Trace { default_of: self.tracer.default_in(expr, place, repetition), ..trace }
    }

    /// Traces what is inside the one block of its kind, where that can be edited on its own.
    fn only_block(&mut self, node: &'static Attribute, block: &'a Block, place: &Place<'a>) {
        if let Some(trace) = self.elements(node, block, place) {
            self.traces.push((&node.path, trace));
            return;
        }
        let Some((body, inner)) = self.enter(block, place) else {
            self.lists_that_turn_on(node, block, place);
            return;
        };
        if node.is_block() {
            self.body(&node.children, body, &inner);
        } else if let Some(ports) = body.attribute("ports").filter(|_| node.form == Form::Traffic) {
            let trace = self.expression(&ports.expr, &inner);
            if trace.holder.kind != HolderKind::Resource && trace.shape == Shape::Value {
                self.traces.push((&node.path, Trace { shape: Shape::Ports, ..trace }));
            }
        }
    }

    /// The GKE module makes a block such as that of the authorized networks once it is given a
    /// list for it, so that list has a site even while there is no block.
    fn lists_that_turn_on(
        &mut self,
        node: &'static Attribute,
        block: &'a Block,
        place: &Place<'a>,
    ) {
        let role = self.tracer.evaluator.scopes[place.context.scope].role;
        let is_stand_in = matches!(role, ModuleRole::StandIn { .. });
        let Some(dynamic) = DynamicBlock::of(block).filter(|_| is_stand_in) else { return };
        for child in node.children.iter().filter(|_| node.form == Form::Presence) {
            if let [only] = blocks_of(dynamic.content, |kind| child.answers_to(kind))[..]
                && let Some(trace) = self.elements(child, only, place)
            {
                self.traces.push((&child.path, trace));
            }
        }
    }

    /// The body that a block stands for, if it stands for exactly one.
    fn enter(
        &mut self,
        block: &'a Block,
        place: &Place<'a>,
    ) -> Option<(&'a ParsedBody, Place<'a>)> {
        let Some(dynamic) = DynamicBlock::of(block) else {
            return Some((&block.body, place.clone()));
        };
        let collection = self.tracer.value(dynamic.for_each, place)?;
        let [(key, value)] = <[_; 1]>::try_from(collection.pairs().ok()?).ok()?;
        let mut inner = place.clone();
        inner.loops.push(LoopVariable {
            name: dynamic.iterator,
            source: place.source(dynamic.for_each, &collection, &key),
            value: Value::object([("key".into(), key), ("value".into(), value)]),
            is_iterator: true,
        });
        Some((dynamic.content, inner))
    }

    /// The list from which a `dynamic` block makes one block for each element, field by field.
    fn elements(
        &mut self,
        node: &Attribute,
        block: &'a Block,
        place: &Place<'a>,
    ) -> Option<Trace<'a>> {
        let dynamic = DynamicBlock::of(block)?;
        if !matches!(node.form, Form::Records | Form::Traffic) || !dynamic.content.blocks.is_empty()
        {
            return None;
        }
        let fields = dynamic.content.attributes.iter().map(|attribute| {
            let key = element_key(&attribute.expr, dynamic.iterator)?;
            Some(ElementField { argument: attribute.name.clone(), key })
        });
        let fields: Box<[ElementField]> = fields.collect::<Option<_>>()?;
        // A new list would lose whatever else the elements hold.
        let is_used = |key: &Arc<str>| fields.iter().any(|field| field.key.as_ref() == Some(key));
        let holds_more = |element: &Value| match &element.data {
            Data::Mapping(_, entries) => !entries.keys().all(is_used),
            _ => false,
        };
        if self.tracer.value(dynamic.for_each, place)?.items().ok()?.iter().any(holds_more) {
            return None;
        }
        let trace = self.expression(dynamic.for_each, place);
        let is_own_line = trace.holder.kind != HolderKind::Resource && trace.shape == Shape::Value;
        is_own_line.then_some(Trace { shape: Shape::Elements(fields), ..trace })
    }

    /// The trace of all the blocks of one kind. Only blocks that are spelt out can be replaced.
    fn blocks(&mut self, blocks: &[&'a Block], place: &Place<'a>) -> Trace<'a> {
        if let Some(dynamic) = blocks.iter().find_map(|block| DynamicBlock::of(block)) {
            return Trace { shape: Shape::Unknown, ..self.expression(dynamic.for_each, place) };
        }
        let repetition = &self.resource.repetition;
        let default_of = expressions_in(blocks.to_vec())
            .into_iter()
            .find_map(|expr| self.tracer.default_in(expr, place, repetition));
        Trace { default_of, ..place.end(&[], Shape::Value) }
    }
}

impl<'a> DynamicBlock<'a> {
    fn of(block: &'a Block) -> Option<Self> {
        if &*block.kind != "dynamic" {
            return None;
        }
        let iterator = block.body.attribute("iterator").and_then(|iterator| iterator.expr.word());
        Some(Self {
            for_each: &block.body.attribute("for_each")?.expr,
            iterator: iterator.unwrap_or(block.generated_kind()),
            content: &block.body.block("content")?.body,
        })
    }
}

fn blocks_of(body: &ParsedBody, is_wanted: impl Fn(&str) -> bool) -> Vec<&Block> {
    body.blocks.iter().filter(|block| is_wanted(block.generated_kind())).collect()
}

/// The expression of every argument in these blocks, at any depth.
pub(super) fn expressions_in(mut blocks: Vec<&Block>) -> Vec<&Expr> {
    let mut expressions = Vec::new();
    while let Some(block) = blocks.pop() {
        expressions.extend(block.body.attributes.iter().map(|attribute| &attribute.expr));
        blocks.extend(&block.body.blocks);
    }
    expressions
}

/// The `key` of an [`ElementField`], if the expression only hands on a part of the element.
fn element_key(expr: &Expr, iterator: &str) -> Option<Option<Arc<str>>> {
    if let Expr::Call(call) = expr {
        return match (&*call.name, &call.arguments[..]) {
            ("try", [first, ..]) => element_key(first, iterator),
            ("lookup", [map, key, ..]) if element_key(map, iterator)?.is_none() => {
                Some(Some(key.literal()?.text().ok()?))
            }
            _ => None,
        };
    }
    match named(expr).filter(|(name, _)| *name == (iterator, "value"))? {
        (_, []) => Some(None),
        (_, [step]) => Some(Some(step.constant_key()?.clone())),
        _ => None,
    }
}
