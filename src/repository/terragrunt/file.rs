//! One parsed file of Terragrunt's, and the names that such files have.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::outputs::WantedOutputs;
use crate::hcl::{
    self, Block, Expr, JsonProperty, JsonSchema, ParsedAttribute, ParsedBody, SyntaxError,
};
use crate::model::code::CodeLocation;

/// A folder that has both is read from the first.
pub(super) const UNIT_FILES: [&str; 2] = ["terragrunt.hcl.json", "terragrunt.hcl"];
pub(super) const STACK_FILE: &str = "terragrunt.stack.hcl";
pub(super) const STACK_FOLDER: &str = ".terragrunt-stack";
pub(super) const VALUES_FILE: &str = "terragrunt.values.hcl";

/// Whether a file of this name makes a unit or a stack.
pub(crate) fn is_config_file(name: &str) -> bool {
    UNIT_FILES.contains(&name) || name == STACK_FILE
}

pub(super) struct ConfigFile {
    /// The body lacks the `locals` blocks.
    pub body: ParsedBody,
    pub locals: HashMap<Arc<str>, ParsedAttribute>,
    /// The first line, which stands for the whole file.
    pub start: CodeLocation,
    /// The outputs that the file reads, of whichever dependency.
    pub wanted_outputs: WantedOutputs,
    /// The file belongs to a fetched package, and so is not the user's to edit.
    pub is_fetched: bool,
    /// The position of each labelled block, since a stack may have thousands.
    positions: HashMap<(Arc<str>, Arc<str>), usize>,
}

impl ConfigFile {
    pub(super) fn parse(
        text: &str,
        shown: Arc<str>,
        is_fetched: bool,
    ) -> Result<Self, SyntaxError> {
        let mut body = if shown.ends_with(".hcl.json") {
            hcl::parse_json_body(text, &shown, BodyKind::File)?
        } else if shown.ends_with(".json") {
            hcl::parse_json_body(text, &shown, BodyKind::Literals)?
        } else {
            hcl::parse_body(text, &shown)?
        };
        let wanted_outputs = wanted_outputs(&body);
        let blocks = body.blocks.extract_if(.., |block| &*block.kind == "locals");
        let mut locals = HashMap::new();
        for local in blocks.flat_map(|block| block.body.attributes) {
            if let Some(first) = locals.insert(local.name.clone(), local) {
                let problem = format!("local.{} is set again below; keep only one", first.name);
                return Err(SyntaxError::invalid(first.at.line as usize, problem));
            }
        }
        let positions = body.blocks.iter().enumerate().filter_map(|(position, block)| {
            Some(((block.kind.clone(), block.labels.first()?.clone()), position))
        });
        let positions = positions.collect();
        let start = CodeLocation { file: shown, line: 1 };
        Ok(Self { body, locals, start, wanted_outputs, is_fetched, positions })
    }

    pub(super) fn block(&self, kind: &str, label: &str) -> Option<&Block> {
        self.positions.get(&(kind.into(), label.into())).map(|at| &self.body.blocks[*at])
    }
}

/// A bare `include` has the empty label.
pub(super) fn label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label)
}

pub(super) fn blocks_of<'a>(
    body: &'a ParsedBody,
    kind: &'static str,
) -> impl DoubleEndedIterator<Item = &'a Block> {
    body.blocks.iter().filter(move |block| &*block.kind == kind)
}

/// The expression of every argument in a body, at any depth.
pub(super) fn arguments_in(body: &ParsedBody) -> Vec<&Expr> {
    let own = body.attributes.iter().map(|attribute| &attribute.expr);
    own.chain(body.blocks.iter().flat_map(|block| arguments_in(&block.body))).collect()
}

/// Every expression in a body, with those within others.
pub(super) fn expressions_in(body: &ParsedBody) -> Vec<&Expr> {
    let mut found = arguments_in(body);
    let mut next = 0;
    while let Some(expr) = found.get(next) {
        found.extend(expr.subexpressions());
        next += 1;
    }
    found
}

fn wanted_outputs(body: &ParsedBody) -> WantedOutputs {
    let mut names = BTreeSet::new();
    for expr in expressions_in(body) {
        let Expr::Traversal(_, steps) = expr else { continue };
        let mut keys = steps.iter().map(|step| step.constant_key());
        if keys.any(|key| key.is_some_and(|key| &**key == "outputs")) {
            let Some(name) = keys.next().flatten() else { return WantedOutputs::All };
            names.insert(name.clone());
        } else if expr.as_reference().is_some_and(|(root, _)| &**root == "dependency") {
            return WantedOutputs::All;
        }
    }
    WantedOutputs::Named(names)
}

/// What a JSON body belongs to.
#[derive(Clone, Copy)]
enum BodyKind {
    File,
    /// The `terraform` block.
    Settings,
    /// An `include`, whose label is optional. A labelled one is a block within it.
    Include,
    Expressions,
    /// A var file, whose strings are not templates.
    Literals,
}

impl JsonSchema for BodyKind {
    fn property(self, name: &str, holds_objects: bool) -> JsonProperty {
        let block = |labels| JsonProperty::Block { labels };
        match (self, name) {
            (Self::File, "dependency" | "generate" | "feature") if holds_objects => block(1),
            (Self::File, "locals" | "terraform" | "remote_state" | "include") if holds_objects => {
                block(0)
            }
            (Self::Settings, "extra_arguments" | "before_hook" | "after_hook") => block(1),
            (Self::Include, _) if holds_objects => block(0),
            (Self::Literals, _) => JsonProperty::Literal,
            _ => JsonProperty::Expression,
        }
    }

    fn within(self, kind: &str, _: &[Arc<str>]) -> Self {
        match (self, kind) {
            (Self::File, "terraform") => Self::Settings,
            (Self::File, "include") => Self::Include,
            _ => Self::Expressions,
        }
    }
}

/// The label and body of each `include`, in either syntax.
pub(super) fn includes_in(body: &ParsedBody) -> Vec<(&str, &Block)> {
    let mut includes = Vec::new();
    for block in blocks_of(body, "include") {
        if block.body.blocks.is_empty() {
            includes.push((label(block), block));
        }
        includes.extend(block.body.blocks.iter().map(|inner| (&*inner.kind, inner)));
    }
    includes
}
