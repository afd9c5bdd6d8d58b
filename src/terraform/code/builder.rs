//! Sorts the blocks of a folder's files into a module, and applies its override files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::address;
use super::error::CodeError;
use super::evaluation::IgnoreChanges;
use super::module::{
    ModuleCall, MovedBlock, OutputBlock, ParsedModule, ProviderName, RemovedBlock, Repetition,
    ResourceBlock, ResourceBlocks, Variable,
};
use crate::hcl::{
    self, Block, Data, Expr, ParsedAttribute, ParsedBody, Segment, TraversalStep, Value,
};
use crate::model::code::CodeLocation;

/// Gathers top-level blocks by identity. Override files must be added after all the others.
#[derive(Default)]
pub(super) struct ModuleBuilder {
    blocks: HashMap<String, Block>,
    module: ParsedModule,
}

fn declared_twice(name: &str, first: &CodeLocation, second: &CodeLocation) -> CodeError {
    CodeError::invalid(second, format!("{name} is also declared at {first}"))
}

impl ModuleBuilder {
    pub(super) fn add_file(&mut self, file: ParsedBody, overrides: bool) -> Result<(), CodeError> {
        file.blocks.into_iter().try_for_each(|block| self.add_block(block, overrides))
    }

    fn add_block(&mut self, block: Block, overrides: bool) -> Result<(), CodeError> {
        let label_count = match &*block.kind {
            "locals" => return self.add_locals(block.body, overrides),
            "moved" => return self.add_move(&block),
            "removed" => return self.add_removal(&block),
            "terraform" => {
                self.add_settings(block.body);
                return Ok(());
            }
            "language" => {
                self.module.has_tofu_syntax = true;
                return Ok(());
            }
            "resource" | "data" => 2,
            "variable" | "output" | "module" | "provider" => 1,
            _ => return Ok(()),
        };
        if block.labels.len() != label_count {
            let problem = format!("this {} block has the wrong number of labels", block.kind);
            return Err(CodeError::invalid(&block.at, problem));
        }
        let identity = format!("{} {}", block.kind, label(&block));
        match self.blocks.get_mut(&identity) {
            Some(base) if overrides => override_body(&mut base.body, block.body),
            Some(first) => return Err(declared_twice(&identity, &first.at, &block.at)),
            None => {
                self.blocks.insert(identity, block);
            }
        }
        Ok(())
    }

    fn add_settings(&mut self, settings: ParsedBody) {
        for block in settings.blocks {
            match &*block.kind {
                "backend" | "cloud" => {
                    let kind = block.labels.first().unwrap_or(&block.kind);
                    self.module.has_remote_variables = matches!(&**kind, "cloud" | "remote");
                }
                "encryption" => self.module.has_tofu_syntax = true,
                _ => continue,
            }
            self.module.settings.push(block);
        }
    }

    fn add_locals(&mut self, body: ParsedBody, overrides: bool) -> Result<(), CodeError> {
        for local in body.attributes {
            if !overrides && let Some(first) = self.module.locals.get(&local.name) {
                let name = format!("local.{}", local.name);
                return Err(declared_twice(&name, &first.at, &local.at));
            }
            Arc::make_mut(&mut self.module.locals).insert(local.name.clone(), local);
        }
        Ok(())
    }

    fn add_move(&mut self, block: &Block) -> Result<(), CodeError> {
        let address = |name| {
            let problem = "`from` and `to` must be plain addresses";
            let parts = block.body.attribute(name).and_then(|it| address::parts(&it.expr));
            parts.ok_or_else(|| CodeError::invalid(&block.at, problem))
        };
        self.module.moves.push(MovedBlock { from: address("from")?, to: address("to")? });
        Ok(())
    }

    fn add_removal(&mut self, block: &Block) -> Result<(), CodeError> {
        let invalid = |problem| CodeError::invalid(&block.at, problem);
        let from = block.body.attribute("from").and_then(|it| address::parts(&it.expr));
        let from = from.ok_or_else(|| invalid("`from` must be a plain address"))?;
        let destroy = lifecycle_argument(&block.body, "destroy").map(|argument| {
            let value = argument.expr.literal().and_then(|value| value.flag().ok());
            value.ok_or_else(|| invalid("`destroy` must be true or false"))
        });
        self.module.removals.push(RemovedBlock { from, destroy: destroy.transpose()? });
        Ok(())
    }

    pub(super) fn finish(self) -> Result<ParsedModule, CodeError> {
        let mut module = self.module;
        // In the order of the files, the first error is always the same one.
        let mut blocks: Vec<_> = self.blocks.into_values().collect();
        blocks.sort_by(|left, right| left.at.cmp(&right.at));
        for mut block in blocks {
            let name = block.labels[0].clone();
            module.has_tofu_syntax |= lifecycle_argument(&block.body, "enabled").is_some()
                || (&*block.kind == "provider" && block.body.attribute("for_each").is_some());
            match &*block.kind {
                "variable" => {
                    Arc::make_mut(&mut module.variables).insert(name, variable(block)?);
                }
                "module" => {
                    Arc::make_mut(&mut module.calls).insert(name, module_call(block));
                }
                "provider" => {
                    Arc::make_mut(&mut module.providers).insert(label(&block).into(), block.body);
                }
                "output" => {
                    let sensitive = flag(&block.body, "sensitive") == Some(true);
                    if let Some(value) = block.body.take("value") {
                        Arc::make_mut(&mut module.outputs)
                            .insert(name, OutputBlock { value, sensitive });
                    }
                }
                "data" => add_resource(Arc::make_mut(&mut module.data_sources), block),
                _ => add_resource(Arc::make_mut(&mut module.resources), block),
            }
        }
        Ok(module)
    }
}

fn add_resource(blocks: &mut ResourceBlocks, block: Block) {
    let of_type = blocks.entry(block.labels[0].clone()).or_default();
    Arc::make_mut(of_type).insert(block.labels[1].clone(), resource(block));
}

/// A block's labels, and a provider's alias, joined by dots.
fn label(block: &Block) -> String {
    let alias = block.body.literal_text("alias").filter(|_| &*block.kind == "provider");
    block.labels.iter().cloned().chain(alias).collect::<Vec<_>>().join(".")
}

/// An argument or block replaces everything of its name. Only `lifecycle` is merged.
fn override_body(base: &mut ParsedBody, new: ParsedBody) {
    let is_lifecycle = |block: &Block| &*block.kind == "lifecycle";
    let arguments = new.attributes.iter().map(|attribute| &attribute.name);
    let replaced: HashSet<_> =
        arguments.chain(new.blocks.iter().map(Block::generated_kind)).collect();
    base.attributes.retain(|attribute| !replaced.contains(&attribute.name));
    base.blocks.retain(|block| is_lifecycle(block) || !replaced.contains(block.generated_kind()));
    base.attributes.extend(new.attributes);
    for mut block in new.blocks {
        if is_lifecycle(&block)
            && let Some(lifecycle) = base.blocks.iter_mut().find(|old| is_lifecycle(old))
        {
            // Terraform takes an empty `ignore_changes` as one that is not set.
            let is_set = |it: &ParsedAttribute| it.expr.literal().is_none_or(|it| it.width() > 0);
            block.body.attributes.retain(is_set);
            override_body(&mut lifecycle.body, block.body);
        } else {
            base.blocks.push(block);
        }
    }
}

fn flag(body: &ParsedBody, name: &str) -> Option<bool> {
    body.literal(name)?.flag().ok()
}

fn variable(Block { mut body, at, .. }: Block) -> Result<Variable, CodeError> {
    let kind = body.attribute("type").map(|it| {
        hcl::parse_type(&it.expr).ok_or_else(|| CodeError::invalid(&it.at, "this is not a type"))
    });
    Ok(Variable {
        kind: kind.transpose()?,
        sensitive: flag(&body, "sensitive") == Some(true) || flag(&body, "ephemeral") == Some(true),
        nullable: flag(&body, "nullable") != Some(false),
        is_assumed: false,
        default: body.take("default"),
        at,
    })
}

/// Takes the arguments that repeat a block out of its body, and `depends_on` with them.
fn take_repetition(body: &mut ParsedBody) -> Repetition {
    body.take("depends_on");
    let for_each = body.take("for_each").map(Repetition::ForEach);
    let count = body.take("count").map(Repetition::Count);
    let enabled = lifecycle_argument(body, "enabled").cloned().map(Repetition::Enabled);
    for_each.or(count).or(enabled).unwrap_or(Repetition::Once)
}

fn lifecycle_argument<'a>(body: &'a ParsedBody, name: &str) -> Option<&'a ParsedAttribute> {
    body.block("lifecycle")?.body.attribute(name)
}

fn provider_name(expr: &Expr) -> ProviderName {
    if let Some((provider, [TraversalStep::Attribute(alias), rest @ ..])) = expr.as_reference() {
        let key = match rest {
            [TraversalStep::Index(key)] => Some(key.clone()),
            _ => None,
        };
        return ProviderName { name: format!("{provider}.{alias}").into(), key };
    }
    let segments = hcl::static_address(expr).unwrap_or_default();
    let names: Vec<_> = segments.iter().map_while(|segment| segment.name().cloned()).collect();
    ProviderName { name: names.join(".").into(), key: None }
}

/// The items of a tuple as they are written, whether or not the tuple was folded to a constant.
fn written_items(expr: &Expr) -> Vec<Expr> {
    match expr {
        Expr::Tuple(items) => items.clone(),
        Expr::Literal(Value { data: Data::Sequence(_, items), .. }) => {
            items.iter().cloned().map(Expr::Literal).collect()
        }
        _ => Vec::new(),
    }
}

/// The entries of an object as they are written, whether or not it was folded to a constant.
fn written_entries(expr: &Expr) -> Vec<(Expr, Expr)> {
    match expr {
        Expr::Object(entries) => entries.clone(),
        Expr::Literal(value) => {
            let pairs = value.pairs().unwrap_or_default().into_iter();
            pairs.map(|(key, value)| (Expr::Literal(key), Expr::Literal(value))).collect()
        }
        _ => Vec::new(),
    }
}

fn module_call(Block { labels, mut body, at, .. }: Block) -> ModuleCall {
    let source = body.literal_text("source");
    let source_argument = body.take("source");
    let version_argument = body.take("version");
    let providers = body
        .take("providers")
        .map(|providers| written_entries(&providers.expr))
        .unwrap_or_default();
    ModuleCall {
        address: format!("module.{}", labels[0]).into(),
        source,
        source_argument,
        version_argument,
        repetition: take_repetition(&mut body),
        providers: providers
            .iter()
            .map(|(inner, outer)| (provider_name(inner).name, provider_name(outer)))
            .collect(),
        inputs: body.attributes,
        at,
    }
}

fn resource(Block { kind, labels, mut body, at }: Block) -> ResourceBlock {
    let is_data = &*kind == "data";
    let ignored = lifecycle_argument(&body, "ignore_changes");
    let ignore_changes = ignored.map(|ignored| ignore_changes(&ignored.expr)).unwrap_or_default();
    let repetition = take_repetition(&mut body);
    body.blocks.retain(|block| {
        !matches!(
            &**block.generated_kind(),
            "lifecycle" | "provisioner" | "connection" | "timeouts"
        )
    });
    let implied_provider =
        || ProviderName { name: labels[0].split('_').next().unwrap_or_default().into(), key: None };
    ResourceBlock {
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
    if matches!(hcl::static_address(expr).as_deref(), Some([Segment::Name(all)]) if &**all == "all")
    {
        return IgnoreChanges::All;
    }
    let step = |segment| match segment {
        Segment::Name(name) | Segment::Key(Value { data: Data::Text(name), .. }) => {
            Some(name.to_string())
        }
        Segment::Key(_) => None,
    };
    let paths = written_items(expr).into_iter().filter_map(|path| hcl::static_address(&path));
    IgnoreChanges::Paths(paths.map(|path| path.into_iter().filter_map(step).collect()).collect())
}
