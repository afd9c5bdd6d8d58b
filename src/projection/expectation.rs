//! The values that the configuration says a resource must have.

use serde_json::Value as Json;

use super::json::JsonTree;
use super::read::{AttributeReader, Dialect};
use super::{Attributes, ProjectionError};
use crate::catalog::{self, Attribute, Form, Spelling, keys};
use crate::model::{ResourceType, Value, Version};

/// One attribute and the value that it must have.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Expected {
    pub attribute: &'static Attribute,
    pub value: Value,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidExpectation {
    #[error("a {noun} has no attribute {path:?}; {}", suggestion.map_or_else(
        || "docs/attributes.md lists them".to_owned(),
        |suggestion| format!("did you mean {suggestion:?}?"),
    ))]
    NoSuchAttribute { noun: &'static str, path: String, suggestion: Option<&'static str> },
    #[error("{path} is a block: name an attribute in it, such as {example}")]
    Block { path: String, example: &'static str },
    #[error("{path} is not compared, so it cannot be expected ({reason})")]
    NotCompared { path: String, reason: &'static str },
    #[error("{path} cannot be {text:?}; {advice}")]
    NoSuchChoice { path: String, text: String, advice: String },
    #[error(transparent)]
    Value(#[from] ProjectionError),
}

impl Expected {
    /// A version must arrive as text, since the number 1.40 is 1.4.
    pub(crate) fn parse(
        resource_type: ResourceType,
        path: &str,
        json: &Json,
    ) -> Result<Self, InvalidExpectation> {
        let attribute = expectable(resource_type, path)?;
        let tree = JsonTree::parse(json, &[]).map_err(ProjectionError::from)?;
        let mut reader = AttributeReader::new(Dialect::Written);
        let value = reader.value(attribute, Some(tree.root()))?;
        if let Some(field) = reader.not_checked.first() {
            return Err(ProjectionError::invalid(field, "there is no such field").into());
        }
        // `latest` expects no version, and keeps the code and the state from declaring one.
        let is_latest = attribute == keys::cluster::MASTER_VERSION.attribute()
            && value.as_text().eq_ignore_ascii_case("latest");
        if attribute.form == Form::Text(Spelling::Version) && !is_latest {
            value
                .as_text()
                .parse::<Version>()
                .map_err(|error| ProjectionError::invalid(path, error))?;
        }
        check_choices(attribute, &value)?;
        Ok(Self { attribute, value })
    }
}

/// A value that the API can never return would be a finding for ever.
fn check_choices(node: &Attribute, value: &Value) -> Result<(), InvalidExpectation> {
    match (value, node.form) {
        (Value::Set(members), _) => {
            members.iter().try_for_each(|member| check_choices(node, member))
        }
        (Value::Record(_), _) => {
            node.children.iter().try_for_each(|field| check_choices(field, value.field(field.name)))
        }
        (Value::Text(text), Form::Text(Spelling::Words { on, off })) => {
            check_among(node, text, &[on, off])
        }
        (Value::Text(text), _) if !node.choices.is_empty() => check_among(node, text, node.choices),
        // Google adds values to its enums, so of the others only the shape is known.
        (Value::Text(text), Form::Text(Spelling::Choice) | Form::Set(Spelling::Choice))
            if !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
        {
            Err(no_such_choice(
                node,
                text,
                "its values have only letters, digits and underscores".into(),
            ))
        }
        _ => Ok(()),
    }
}

fn check_among(node: &Attribute, text: &str, choices: &[&str]) -> Result<(), InvalidExpectation> {
    if choices.contains(&text) {
        return Ok(());
    }
    let advice = match choices.iter().find(|choice| strsim::osa_distance(text, choice) <= 2) {
        Some(near) => format!("did you mean {near:?}?"),
        None => format!("its values are {}", choices.join(", ")),
    };
    Err(no_such_choice(node, text, advice))
}

fn no_such_choice(node: &Attribute, text: &str, advice: String) -> InvalidExpectation {
    InvalidExpectation::NoSuchChoice { path: node.path.to_string(), text: text.into(), advice }
}

fn expectable(
    resource_type: ResourceType,
    path: &str,
) -> Result<&'static Attribute, InvalidExpectation> {
    let Some(node) = catalog::node(resource_type, path) else {
        let suggestion = catalog::suggest(resource_type, path);
        return Err(InvalidExpectation::NoSuchAttribute {
            noun: resource_type.noun(),
            path: path.into(),
            suggestion,
        });
    };
    let path = path.to_owned();
    match node.form {
        Form::Block => Err(InvalidExpectation::Block { path, example: &node.compared()[0].path }),
        Form::Excluded(reason) => Err(InvalidExpectation::NotCompared { path, reason }),
        Form::BetaOnly => {
            Err(InvalidExpectation::NotCompared { path, reason: "The v1 API lacks it" })
        }
        _ => Ok(node),
    }
}

impl Attributes {
    /// Of two expectations for one attribute, the later wins. Those for other types are skipped.
    pub(crate) fn expecting<'a>(
        resource_type: ResourceType,
        expected: impl IntoIterator<Item = &'a Expected>,
    ) -> Self {
        let mut attributes = Self::new(resource_type);
        for Expected { attribute, value } in expected {
            if attribute.resource_type == resource_type {
                attributes.set(attribute, value.clone());
            }
        }
        attributes
    }
}
