//! One folder's declarations, with its override files applied.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::address::{self, Level};
use super::syntax::{Attribute, Block, Body, Expr, Segment};
use super::value::{Data, Type};
use super::{CodeError, IgnoreChanges, constraint};
use crate::model::code::CodeLocation;

type Named<T> = BTreeMap<Arc<str>, T>;

#[derive(Debug, Default)]
pub struct Module {
    pub variables: Named<Variable>,
    pub locals: Named<Attribute>,
    pub outputs: Named<Output>,
    /// By type, then by name.
    pub resources: Named<Named<Resource>>,
    pub data_sources: Named<Named<Resource>>,
    pub calls: Named<ModuleCall>,
    /// By name and alias, as in `google.west`.
    pub providers: Named<Body>,
    pub moves: Vec<Move>,
}

#[derive(Debug)]
pub struct Variable {
    /// `None` if it declares no type.
    pub kind: Option<Type>,
    pub default: Option<Attribute>,
    pub sensitive: bool,
    pub nullable: bool,
    pub at: CodeLocation,
}

#[derive(Debug)]
pub struct Output {
    pub value: Attribute,
    pub sensitive: bool,
}

#[derive(Debug)]
pub enum Repetition {
    Once,
    Count(Attribute),
    ForEach(Attribute),
    /// OpenTofu's `lifecycle { enabled = ... }`: one instance without a key, or none.
    Enabled(Attribute),
}

#[derive(Debug)]
pub struct Resource {
    /// Within its module: `google_compute_firewall.ssh` or `data.google_project.this`.
    pub address: Arc<str>,
    pub kind: Arc<str>,
    pub is_data: bool,
    pub repetition: Repetition,
    pub provider: Arc<str>,
    pub ignore_changes: IgnoreChanges,
    /// Without the arguments and blocks that are Terraform's own.
    pub body: Body,
    pub at: CodeLocation,
}

#[derive(Debug)]
pub struct ModuleCall {
    pub address: Arc<str>,
    /// `None` if it is not a plain string.
    pub source: Option<Arc<str>>,
    pub version: Option<Arc<str>>,
    pub repetition: Repetition,
    /// The module's name for a provider, to the caller's.
    pub providers: Named<Arc<str>>,
    pub inputs: Vec<Attribute>,
    pub at: CodeLocation,
}

#[derive(Debug)]
pub struct Move {
    pub from: Vec<Level>,
    pub to: Vec<Level>,
}

/// Gathers top-level blocks by identity. Override files must be added after all the others.
#[derive(Default)]
pub struct ModuleBuilder {
    blocks: HashMap<String, Block>,
    module: Module,
}

fn invalid(at: &CodeLocation, problem: impl Into<String>) -> CodeError {
    CodeError::Invalid { at: at.clone(), problem: problem.into() }
}

impl ModuleBuilder {
    pub fn add_file(&mut self, file: Body, overrides: bool) -> Result<(), CodeError> {
        file.blocks.into_iter().try_for_each(|block| self.add_block(block, overrides))
    }

    fn add_block(&mut self, block: Block, overrides: bool) -> Result<(), CodeError> {
        let twice = |name: &str, first: &CodeLocation, at| {
            Err(invalid(at, format!("{name} is also declared at {first}")))
        };
        match (&*block.kind, block.labels.len()) {
            ("locals", _) => {
                for local in block.body.attributes {
                    if let (false, Some(first)) = (overrides, self.module.locals.get(&local.name)) {
                        return twice(&format!("local.{}", local.name), &first.at, &local.at);
                    }
                    self.module.locals.insert(local.name.clone(), local);
                }
            }
            ("moved", _) => {
                let end = |name| address::levels(&block.body.attribute(name)?.expr);
                let ends = end("from").zip(end("to"));
                let (from, to) = ends
                    .ok_or_else(|| invalid(&block.at, "`from` and `to` must be plain addresses"))?;
                self.module.moves.push(Move { from, to });
            }
            ("resource" | "data", 2) | ("variable" | "output" | "module" | "provider", 1) => {
                let identity = format!("{} {}", block.kind, label(&block));
                match self.blocks.get_mut(&identity) {
                    Some(base) if overrides => override_body(&mut base.body, block.body),
                    Some(first) => return twice(&identity, &first.at, &block.at),
                    None => _ = self.blocks.insert(identity, block),
                }
            }
            ("resource" | "data" | "variable" | "output" | "module" | "provider", _) => {
                return Err(invalid(
                    &block.at,
                    format!("this {} block has the wrong number of labels", block.kind),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Module, CodeError> {
        let mut module = self.module;
        let mut blocks: Vec<_> = self.blocks.into_values().collect();
        blocks.sort_by(|left, right| left.at.cmp(&right.at));
        for mut block in blocks {
            let name = block.labels[0].clone();
            match &*block.kind {
                "variable" => _ = module.variables.insert(name, variable(block)?),
                "module" => _ = module.calls.insert(name, module_call(block)),
                "provider" => _ = module.providers.insert(label(&block).into(), block.body),
                "output" => {
                    let sensitive = flag(&block.body, "sensitive") == Some(true);
                    module.outputs.extend(
                        block.body.take("value").map(|value| (name, Output { value, sensitive })),
                    );
                }
                kind => {
                    let by_type = if kind == "data" {
                        &mut module.data_sources
                    } else {
                        &mut module.resources
                    };
                    by_type
                        .entry(name)
                        .or_default()
                        .insert(block.labels[1].clone(), resource(block));
                }
            }
        }
        Ok(module)
    }
}

fn label(block: &Block) -> String {
    let alias = block.body.literal_text("alias").filter(|_| &*block.kind == "provider");
    block.labels.iter().cloned().chain(alias).collect::<Vec<_>>().join(".")
}

/// Arguments replace arguments, and blocks replace all blocks of their name; only `lifecycle` is merged.
fn override_body(base: &mut Body, new: Body) {
    let replaced = |name: &Arc<str>| {
        new.attribute(name).is_some() || new.blocks.iter().any(|it| it.makes() == name)
    };
    base.attributes.retain(|attribute| !replaced(&attribute.name));
    base.blocks.retain(|block| &*block.kind == "lifecycle" || !replaced(block.makes()));
    base.attributes.extend(new.attributes);
    for mut block in new.blocks {
        match base
            .blocks
            .iter_mut()
            .find(|old| &*block.kind == "lifecycle" && old.kind == block.kind)
        {
            Some(lifecycle) => {
                // Terraform takes an empty `ignore_changes` as one that is not set.
                block
                    .body
                    .attributes
                    .retain(|it| it.expr.literal().is_none_or(|value| value.width() > 0));
                override_body(&mut lifecycle.body, block.body);
            }
            None => base.blocks.push(block),
        }
    }
}

fn flag(body: &Body, name: &str) -> Option<bool> {
    body.literal(name)?.flag().ok()
}

fn variable(Block { mut body, at, .. }: Block) -> Result<Variable, CodeError> {
    let kind = body
        .attribute("type")
        .map(|it| constraint::parse(&it.expr).ok_or_else(|| invalid(&it.at, "this is not a type")));
    Ok(Variable {
        kind: kind.transpose()?,
        sensitive: flag(&body, "sensitive") == Some(true) || flag(&body, "ephemeral") == Some(true),
        nullable: flag(&body, "nullable") != Some(false),
        default: body.take("default"),
        at,
    })
}

fn repetition(body: &mut Body) -> Repetition {
    body.take("depends_on");
    let enabled =
        body.block("lifecycle").and_then(|lifecycle| lifecycle.body.attribute("enabled")).cloned();
    let count = body.take("count").map(Repetition::Count).or(enabled.map(Repetition::Enabled));
    body.take("for_each").map(Repetition::ForEach).or(count).unwrap_or(Repetition::Once)
}

/// A provider reference such as `google-beta.west`. One that cannot be read names no provider.
fn provider_name(expr: &Expr) -> Arc<str> {
    let name = |segment| if let Segment::Name(name) = segment { Some(name) } else { None };
    let names = expr
        .address()
        .and_then(|segments| segments.into_iter().map(name).collect::<Option<Vec<_>>>());
    names.unwrap_or_default().join(".").into()
}

/// The items of a tuple or the entries of an object, whether or not it was folded to a constant.
fn written_items(expr: &Expr) -> Vec<(Expr, Expr)> {
    match expr {
        Expr::Tuple(items) => {
            items.iter().map(|item| (Expr::Tuple(Vec::new()), item.clone())).collect()
        }
        Expr::Object(entries) => entries.clone(),
        Expr::Literal(value) => {
            let pairs = value.pairs().unwrap_or_default().into_iter();
            pairs.map(|(key, value)| (Expr::Literal(key), Expr::Literal(value))).collect()
        }
        _ => Vec::new(),
    }
}

fn module_call(Block { labels, mut body, at, .. }: Block) -> ModuleCall {
    let mut text = |name| body.take(name)?.expr.literal()?.text().ok();
    let (source, version) = (text("source"), text("version"));
    let providers =
        body.take("providers").map(|providers| written_items(&providers.expr)).unwrap_or_default();
    ModuleCall {
        address: format!("module.{}", labels[0]).into(),
        source,
        version,
        repetition: repetition(&mut body),
        providers: providers
            .iter()
            .map(|(inner, outer)| (provider_name(inner), provider_name(outer)))
            .collect(),
        inputs: body.attributes,
        at,
    }
}

fn resource(Block { kind, labels, mut body, at }: Block) -> Resource {
    let is_data = &*kind == "data";
    let ignored =
        body.block("lifecycle").and_then(|lifecycle| lifecycle.body.attribute("ignore_changes"));
    let ignore_changes = ignored.map(|ignored| ignore_changes(&ignored.expr)).unwrap_or_default();
    let repetition = repetition(&mut body);
    body.blocks.retain(|block| {
        !matches!(&**block.makes(), "lifecycle" | "provisioner" | "connection" | "timeouts")
    });
    let implied_provider = || labels[0].split('_').next().unwrap_or_default().into();
    Resource {
        address: format!("{}{}.{}", if is_data { "data." } else { "" }, labels[0], labels[1])
            .into(),
        kind: labels[0].clone(),
        is_data,
        repetition,
        provider: body
            .take("provider")
            .map_or_else(implied_provider, |provider| provider_name(&provider.expr)),
        ignore_changes,
        body,
        at,
    }
}

fn ignore_changes(expr: &Expr) -> IgnoreChanges {
    if matches!(expr.address().as_deref(), Some([Segment::Name(all)]) if &**all == "all") {
        return IgnoreChanges::All;
    }
    let step = |segment| match segment {
        Segment::Name(name) => Some(name.to_string()),
        Segment::Key(key) => {
            if let Data::Text(key) = key.data {
                Some(key.to_string())
            } else {
                None
            }
        }
    };
    let paths = written_items(expr).into_iter().filter_map(|(_, path)| path.address());
    IgnoreChanges::Paths(paths.map(|path| path.into_iter().filter_map(step).collect()).collect())
}
