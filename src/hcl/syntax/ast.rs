//! The tree that both native and JSON syntax are parsed into.

use std::sync::Arc;

pub(crate) use hcl_edit::expr::BinaryOperator;

use crate::hcl::functions::Function;
use crate::hcl::value::{Data, Value};
use crate::model::code::CodeLocation;

#[derive(Clone, Debug, Default)]
pub(crate) struct ParsedBody {
    pub attributes: Vec<ParsedAttribute>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub(crate) struct ParsedAttribute {
    pub name: Arc<str>,
    pub expr: Expr,
    pub at: CodeLocation,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub kind: Arc<str>,
    pub labels: Vec<Arc<str>>,
    pub body: ParsedBody,
    pub at: CodeLocation,
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    /// A constant tuple or object is folded into a literal, which every evaluation shares.
    Literal(Value),
    Name(Arc<str>),
    Tuple(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Template(Vec<TemplatePart>),
    /// The condition, the result if it holds, and the result if not.
    Conditional(Box<[Expr; 3]>),
    Call(Box<FunctionCall>),
    Traversal(Box<Expr>, Vec<TraversalStep>),
    Not(Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    For(Box<For>),
}

#[derive(Clone, Debug)]
pub(crate) struct FunctionCall {
    pub name: Arc<str>,
    /// This is `None` unless the name is that of a pure function.
    pub function: Option<Function>,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub spread: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum TraversalStep {
    Attribute(Arc<str>),
    Index(Expr),
    /// The steps to take from each element.
    Splat(Vec<TraversalStep>),
}

/// The head of a loop: `for key, value in collection`.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    pub key: Option<Arc<str>>,
    pub value: Arc<str>,
    pub collection: Expr,
}

#[derive(Clone, Debug)]
pub(crate) struct For {
    pub each: Loop,
    /// The key is present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    /// The value is followed by `...`, so the values of one key are gathered.
    pub grouped: bool,
    pub condition: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) enum TemplatePart {
    Insert(Expr),
    If(Expr, Vec<TemplatePart>, Vec<TemplatePart>),
    For(Box<Loop>, Vec<TemplatePart>),
}

impl ParsedBody {
    pub(crate) fn attribute(&self, name: &str) -> Option<&ParsedAttribute> {
        self.attributes.iter().find(|attribute| &*attribute.name == name)
    }

    pub(crate) fn take(&mut self, name: &str) -> Option<ParsedAttribute> {
        self.attributes.extract_if(.., |attribute| &*attribute.name == name).next()
    }

    pub(crate) fn block(&self, kind: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| &*block.kind == kind)
    }

    pub(crate) fn literal(&self, name: &str) -> Option<&Value> {
        self.attribute(name)?.expr.literal()
    }

    pub(crate) fn literal_text(&self, name: &str) -> Option<Arc<str>> {
        self.literal(name)?.text().ok()
    }
}

impl Block {
    /// The kind of the blocks that this one stands for. For a `dynamic` block, that is its label.
    pub(crate) fn generated_kind(&self) -> &Arc<str> {
        self.labels.first().filter(|_| &*self.kind == "dynamic").unwrap_or(&self.kind)
    }
}

impl Expr {
    pub(crate) fn literal(&self) -> Option<&Value> {
        match self {
            Self::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// The text of a bare name, which JSON writes as a string.
    pub(crate) fn word(&self) -> Option<&Arc<str>> {
        match self {
            Self::Name(word) | Self::Literal(Value { data: Data::Text(word), .. }) => Some(word),
            _ => None,
        }
    }

    pub(super) fn tuple(items: Vec<Self>) -> Self {
        if items.iter().any(|item| item.literal().is_none()) {
            return Self::Tuple(items);
        }
        let mut values = Vec::with_capacity(items.len());
        values.extend(items.iter().filter_map(Self::literal).cloned());
        Self::Literal(Value::tuple(values))
    }

    pub(super) fn object(entries: Vec<(Self, Self)>) -> Self {
        let constant = |(key, value): &(Self, Self)| {
            Some((key.literal()?.text().ok()?, value.literal()?.clone()))
        };
        match entries.iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(values) => Self::Literal(Value::object(values)),
            None => Self::Object(entries),
        }
    }

    /// The first name and the steps of a reference such as `a.b[0]`.
    pub(crate) fn as_reference(&self) -> Option<(&Arc<str>, &[TraversalStep])> {
        match self {
            Self::Name(name) => Some((name, &[])),
            Self::Traversal(start, steps) => match &**start {
                Self::Name(name) => Some((name, steps)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The expressions directly within this one. The first name of a reference is not one of them.
    pub(crate) fn subexpressions(&self) -> Vec<&Self> {
        match self {
            Self::Literal(_) | Self::Name(_) => Vec::new(),
            Self::Tuple(items) => items.iter().collect(),
            Self::Object(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Template(parts) => parts.iter().flat_map(TemplatePart::expressions).collect(),
            Self::Conditional(parts) => parts.iter().collect(),
            Self::Call(call) => call.arguments.iter().collect(),
            Self::Traversal(start, steps) => {
                let start = Some(&**start).filter(|start| !matches!(start, Self::Name(_)));
                start.into_iter().chain(steps.iter().flat_map(TraversalStep::indexes)).collect()
            }
            Self::Not(operand) => vec![operand],
            Self::Binary(_, operands) => operands.iter().collect(),
            Self::For(expression) => {
                let For { each, key, value, condition, .. } = &**expression;
                [&each.collection, value].into_iter().chain(key).chain(condition).collect()
            }
        }
    }
}

impl TraversalStep {
    /// The key of a step that is written `.key` or `["key"]`.
    pub(crate) fn constant_key(&self) -> Option<&Arc<str>> {
        match self {
            Self::Attribute(key)
            | Self::Index(Expr::Literal(Value { data: Data::Text(key), .. })) => Some(key),
            _ => None,
        }
    }

    fn indexes(&self) -> Vec<&Expr> {
        match self {
            Self::Attribute(_) => Vec::new(),
            Self::Index(index) => vec![index],
            Self::Splat(steps) => steps.iter().flat_map(Self::indexes).collect(),
        }
    }
}

impl TemplatePart {
    fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Insert(expr) => vec![expr],
            Self::If(condition, then, otherwise) => {
                let branches = then.iter().chain(otherwise).flat_map(Self::expressions);
                branches.chain([condition]).collect()
            }
            Self::For(each, body) => {
                body.iter().flat_map(Self::expressions).chain([&each.collection]).collect()
            }
        }
    }
}
