//! The code as a compact tree, the same for native and JSON syntax.
//!
//! hcl-edit's tree keeps every space and comment, so it is lowered to this one and dropped.

mod json;
mod native;
mod prepare;
mod template;

use std::sync::Arc;

pub use hcl_edit::expr::BinaryOperator;

pub use self::json::{parse_json_configuration, parse_json_variables};
pub use self::native::{parse_body, parse_expression};
use super::CodeError;
use super::functions::Function;
use super::value::{Data, Value};
use crate::model::code::CodeLocation;

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Arc<str>,
    pub expr: Expr,
    pub at: CodeLocation,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Arc<str>,
    pub labels: Vec<Arc<str>>,
    pub body: Body,
    pub at: CodeLocation,
}

#[derive(Clone, Debug)]
pub enum Expr {
    /// Constant tuples and objects are folded into one of these, and so shared by every evaluation.
    Literal(Value),
    Name(Arc<str>),
    Tuple(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Template(Vec<Part>),
    Conditional(Box<[Expr; 3]>),
    Call(Box<Call>),
    Traversal(Box<Expr>, Vec<Step>),
    Not(Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    For(Box<For>),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: Arc<str>,
    pub function: Option<Function>,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub spread: bool,
}

#[derive(Clone, Debug)]
pub enum Step {
    Attribute(Arc<str>),
    Index(Expr),
    /// The steps to take from each element.
    Splat(Vec<Step>),
}

/// `for key, value in collection`
#[derive(Clone, Debug)]
pub struct Loop {
    pub key: Option<Arc<str>>,
    pub value: Arc<str>,
    pub collection: Expr,
}

#[derive(Clone, Debug)]
pub struct For {
    pub each: Loop,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub grouped: bool,
    pub condition: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum Part {
    Insert(Expr),
    If(Expr, Vec<Part>, Vec<Part>),
    For(Box<Loop>, Vec<Part>),
}

impl Body {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| &*attribute.name == name)
    }

    pub fn take(&mut self, name: &str) -> Option<Attribute> {
        self.attributes.extract_if(.., |attribute| &*attribute.name == name).next()
    }

    pub fn block(&self, kind: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| &*block.kind == kind)
    }

    pub fn literal(&self, name: &str) -> Option<&Value> {
        self.attribute(name)?.expr.literal()
    }

    pub fn literal_text(&self, name: &str) -> Option<Arc<str>> {
        self.literal(name)?.text().ok()
    }
}

impl Block {
    /// The name of the blocks that it makes, which for a `dynamic` block is its label.
    pub fn makes(&self) -> &Arc<str> {
        self.labels.first().filter(|_| &*self.kind == "dynamic").unwrap_or(&self.kind)
    }
}

impl Expr {
    pub fn literal(&self) -> Option<&Value> {
        match self {
            Self::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// A bare name, or in JSON a string.
    pub fn word(&self) -> Option<&Arc<str>> {
        match self {
            Self::Name(word) | Self::Literal(Value { data: Data::Text(word), .. }) => Some(word),
            _ => None,
        }
    }

    fn tuple(items: Vec<Self>) -> Self {
        match items.iter().map(|item| item.literal().cloned()).collect::<Option<Vec<_>>>() {
            Some(values) => Self::Literal(Value::tuple(values)),
            None => Self::Tuple(items),
        }
    }

    fn object(entries: Vec<(Self, Self)>) -> Self {
        let constant = |(key, value): &(Self, Self)| {
            Some((key.literal()?.text().ok()?, value.literal()?.clone()))
        };
        match entries.iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(values) => Self::Literal(Value::object(values)),
            None => Self::Object(entries),
        }
    }

    /// An expression that is written as an address, such as `google.west` or `module.a["x"]`, or as a string that
    /// holds one, which JSON and Terraform 0.11 require.
    pub fn address(&self) -> Option<Vec<Segment>> {
        let (name, steps) = match self {
            Self::Literal(Value { data: Data::Text(text), .. }) => {
                return parse_expression(text)
                    .ok()
                    .filter(|parsed| parsed.literal().is_none())?
                    .address();
            }
            Self::Traversal(start, steps) => (&**start, steps.as_slice()),
            other => (other, [].as_slice()),
        };
        let Self::Name(name) = name else { return None };
        let steps = steps.iter().map(|step| match step {
            Step::Attribute(name) => Some(Segment::Name(name.clone())),
            Step::Index(Self::Literal(key)) => Some(Segment::Key(key.clone())),
            Step::Index(_) | Step::Splat(_) => None,
        });
        std::iter::once(Some(Segment::Name(name.clone()))).chain(steps).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Segment {
    Name(Arc<str>),
    Key(Value),
}

/// Never quotes the text, which may be a file of secrets.
#[derive(Debug)]
pub struct SyntaxError {
    line: usize,
    problem: String,
}

impl SyntaxError {
    pub fn in_file(self, file: &Arc<str>) -> CodeError {
        CodeError::Invalid {
            at: CodeLocation { file: file.clone(), line: self.line as u32 },
            problem: self.problem,
        }
    }
}

/// Turns offsets in one file into places.
struct Lines {
    file: Arc<str>,
    ends: Vec<usize>,
}

impl Lines {
    fn new(file: &Arc<str>, text: &str) -> Self {
        Self {
            file: file.clone(),
            ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
        }
    }

    fn at(&self, offset: usize) -> CodeLocation {
        CodeLocation {
            file: self.file.clone(),
            line: self.ends.partition_point(|end| *end < offset) as u32 + 1,
        }
    }
}
