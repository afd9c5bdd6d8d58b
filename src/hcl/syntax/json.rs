//! JSON syntax.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::ast::{Block, Expr, ParsedAttribute, ParsedBody};
use super::error::SyntaxError;
use super::lines::LineIndex;
use super::native::parse_template;
use crate::hcl::budget::ElementBudget;
use crate::hcl::value::Value;
use crate::model::code::CodeLocation;

/// What the properties of one body mean. JSON spells a block and a map alike, so only the
/// application can tell them apart.
pub(crate) trait JsonSchema: Copy {
    /// `holds_objects` says whether the value is an object, or an array that starts with one.
    fn property(self, name: &str, holds_objects: bool) -> JsonProperty;

    /// The schema of the body of a block within this body.
    #[must_use]
    fn within(self, kind: &str, labels: &[Arc<str>]) -> Self;
}

pub(crate) enum JsonProperty {
    Block {
        labels: usize,
    },
    /// An attribute whose strings are templates.
    Expression,
    /// An attribute whose strings are plain text.
    Literal,
    /// It may be a block or a map, and so becomes an attribute whose value is unknown.
    Ambiguous,
    Skipped,
}

pub(crate) fn parse_json_body(
    text: &str,
    file: &Arc<str>,
    schema: impl JsonSchema,
) -> Result<ParsedBody, SyntaxError> {
    // Counting comes first, since reading raw values bounds neither their number nor their depth.
    let mut budget = ElementBudget::default();
    let root = match budget.spend_on_json(text).and_then(|()| serde_json::from_str(text)) {
        Ok(root) => root,
        Err(error) if budget.is_exceeded() => {
            return Err(SyntaxError::too_many_elements(error.line()));
        }
        Err(error) => {
            let problem = "this is not valid JSON, or is nested past the limit of 128 levels";
            return Err(SyntaxError::invalid(error.line(), problem));
        }
    };
    JsonParser { text, lines: LineIndex::new(file, text), budget }.body(root, schema)
}

fn holds_objects(value: &RawValue) -> bool {
    value.get().strip_prefix('[').unwrap_or(value.get()).trim_start().starts_with('{')
}

struct JsonParser<'a> {
    text: &'a str,
    lines: LineIndex,
    /// What is left for the templates within strings.
    budget: ElementBudget,
}

impl<'a> JsonParser<'a> {
    fn locate(&self, value: &RawValue) -> CodeLocation {
        self.lines.locate(value.get().as_ptr().addr() - self.text.as_ptr().addr())
    }

    fn line(&self, value: &RawValue) -> usize {
        self.locate(value).line as usize
    }

    fn read<T: Deserialize<'a>>(&self, value: &'a RawValue) -> Result<T, SyntaxError> {
        serde_json::from_str(value.get())
            .map_err(|_| SyntaxError::invalid(self.line(value), "an object is required"))
    }

    /// The items of an array, or else the value itself.
    fn items(&self, value: &'a RawValue) -> Result<Vec<&'a RawValue>, SyntaxError> {
        match value.get().as_bytes() {
            [b'[', ..] => self.read(value),
            b"null" => Ok(Vec::new()),
            _ => Ok(vec![value]),
        }
    }

    /// The properties of an object or of an array of objects, without the comments.
    fn properties(&self, value: &'a RawValue) -> Result<Vec<(String, &'a RawValue)>, SyntaxError> {
        let mut all = Vec::new();
        for object in self.items(value)? {
            let Properties(properties) = self.read(object)?;
            all.extend(properties.into_iter().filter(|(name, _)| name != "//"));
        }
        Ok(all)
    }

    fn body(
        &mut self,
        object: &'a RawValue,
        schema: impl JsonSchema,
    ) -> Result<ParsedBody, SyntaxError> {
        let mut body = ParsedBody::default();
        for (name, value) in self.properties(object)? {
            let name = Arc::<str>::from(name);
            let expr = match schema.property(&name, holds_objects(value)) {
                JsonProperty::Block { labels } => {
                    body.blocks.extend(self.blocks(value, schema, &name, &[], labels)?);
                    continue;
                }
                JsonProperty::Skipped => continue,
                JsonProperty::Expression => self.expression(value)?,
                JsonProperty::Literal => self.literal(value)?,
                JsonProperty::Ambiguous => Expr::Literal(Value::unknown(
                    "JSON does not say whether it is a block or a map",
                )),
            };
            body.attributes.push(ParsedAttribute { name, expr, at: self.locate(value) });
        }
        Ok(body)
    }

    /// Each label is one more level of objects. `labels` holds those that have been read.
    fn blocks(
        &mut self,
        value: &'a RawValue,
        schema: impl JsonSchema,
        kind: &Arc<str>,
        labels: &[Arc<str>],
        label_count: usize,
    ) -> Result<Vec<Block>, SyntaxError> {
        let mut blocks = Vec::new();
        if labels.len() < label_count {
            for (label, inner) in self.properties(value)? {
                let labels = [labels, &[label.into()]].concat();
                blocks.extend(self.blocks(inner, schema, kind, &labels, label_count)?);
            }
            return Ok(blocks);
        }
        for object in self.items(value)? {
            let body = self.body(object, schema.within(kind, labels))?;
            let at = self.locate(object);
            blocks.push(Block { kind: kind.clone(), labels: labels.to_vec(), body, at });
        }
        Ok(blocks)
    }

    fn literal(&self, value: &'a RawValue) -> Result<Expr, SyntaxError> {
        let json: serde_json::Value = self.read(value)?;
        Ok(Expr::Literal(Value::from(&json)))
    }

    fn template(&mut self, text: &str, at: &RawValue) -> Result<Expr, SyntaxError> {
        parse_template(text, &mut self.budget)
            .map_err(|error| SyntaxError { line: self.line(at), ..error })
    }

    fn expression(&mut self, value: &'a RawValue) -> Result<Expr, SyntaxError> {
        match value.get().as_bytes() {
            [b'"', ..] => {
                let text: String = self.read(value)?;
                self.template(&text, value)
            }
            [b'[', ..] => {
                let items = self.items(value)?.into_iter().map(|item| self.expression(item));
                Ok(Expr::tuple(items.collect::<Result<_, _>>()?))
            }
            [b'{', ..] => {
                let Properties(properties) = self.read(value)?;
                let mut entries = Vec::with_capacity(properties.len());
                for (key, entry) in properties {
                    entries.push((self.template(&key, value)?, self.expression(entry)?));
                }
                Ok(Expr::object(entries))
            }
            _ => self.literal(value),
        }
    }
}

/// An object's properties in order, with repeats, since a repeated name is another block.
struct Properties<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Properties<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Properties<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(property) = map.next_entry()? {
            self.0.push(property);
        }
        Ok(self)
    }
}
