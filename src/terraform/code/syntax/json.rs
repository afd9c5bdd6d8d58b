//! JSON syntax: `*.tf.json` and `*.tfvars.json`.

use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::native::parse_template;
use super::{Attribute, Block, Body, Expr, Lines, SyntaxError};
use crate::model::code::CodeLocation;
use crate::terraform::code::value::Value;

pub fn parse_json_configuration(text: &str, file: &Arc<str>) -> Result<Body, SyntaxError> {
    let (reader, root) = Reader::new(text, file)?;
    reader.body(root, Place::File)
}

pub fn parse_json_variables(text: &str, file: &Arc<str>) -> Result<Body, SyntaxError> {
    let (reader, root) = Reader::new(text, file)?;
    reader.body(root, Place::Literals)
}

/// What a body belongs to. JSON spells a block and a map alike, and only this tells them apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    File,
    Terraform,
    /// Strings are not templates, and nothing is a block.
    Literals,
    /// Nothing is a block.
    Expressions,
    /// A cluster, pool or firewall rule, whose maps have telling names.
    KnownResource,
    /// A resource whose schema is not known: what looks like a block is unknown.
    OtherResource,
    Dynamic,
}

impl Place {
    /// How many labels the block of this name has, if it is one.
    fn labels_of(self, name: &str, value: &RawValue) -> Option<usize> {
        match (self, name) {
            (Self::File, "resource" | "data") => Some(2),
            (Self::File, "variable" | "output" | "module" | "provider")
            | (Self::Terraform, "backend") => Some(1),
            (Self::KnownResource | Self::OtherResource, "dynamic") => Some(1),
            (Self::File, "locals" | "moved" | "terraform") | (Self::Terraform, "cloud") => Some(0),
            (Self::OtherResource, "lifecycle") | (Self::Dynamic, "content") => Some(0),
            (
                Self::KnownResource,
                "for_each" | "metadata" | "sysctls" | "resource_manager_tags" | "tags",
            ) => None,
            (Self::KnownResource, _) if !name.ends_with("labels") && looks_like_block(value) => {
                Some(0)
            }
            _ => None,
        }
    }

    fn within(self, kind: &str, labels: &[Arc<str>]) -> Self {
        let known =
            ["google_container_cluster", "google_container_node_pool", "google_compute_firewall"];
        match (self, kind) {
            (Self::File, "terraform") => Self::Terraform,
            (Self::File, "variable") | (Self::Terraform, _) => Self::Literals,
            (Self::File, "resource") if known.contains(&&*labels[0]) => Self::KnownResource,
            (Self::File, "resource" | "data") => Self::OtherResource,
            (Self::KnownResource, "dynamic") => Self::Dynamic,
            (Self::KnownResource | Self::Dynamic, _) if kind != "lifecycle" => Self::KnownResource,
            _ => Self::Expressions,
        }
    }
}

fn looks_like_block(value: &RawValue) -> bool {
    value.get().strip_prefix('[').unwrap_or(value.get()).trim_start().starts_with('{')
}

struct Reader<'a> {
    text: &'a str,
    lines: Lines,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, file: &Arc<str>) -> Result<(Self, &'a RawValue), SyntaxError> {
        // A full parse first, since only that bounds the nesting.
        let root = serde_json::from_str::<serde_json::Value>(text)
            .and_then(|_| serde_json::from_str(text));
        let problem = "this is not valid JSON, or is nested past the limit of 128 levels";
        let root =
            root.map_err(|error| SyntaxError { line: error.line(), problem: problem.into() })?;
        Ok((Self { text, lines: Lines::new(file, text) }, root))
    }

    fn at(&self, value: &RawValue) -> CodeLocation {
        self.lines.at(value.get().as_ptr().addr() - self.text.as_ptr().addr())
    }

    fn read<T: Deserialize<'a>>(&self, value: &'a RawValue) -> Result<T, SyntaxError> {
        serde_json::from_str(value.get()).map_err(|_| SyntaxError {
            line: self.at(value).line as usize,
            problem: "an object is required".into(),
        })
    }

    /// The items of an array, or else the value itself.
    fn each(&self, value: &'a RawValue) -> Result<Vec<&'a RawValue>, SyntaxError> {
        match value.get().as_bytes() {
            [b'[', ..] => self.read(value),
            b"null" => Ok(Vec::new()),
            _ => Ok(vec![value]),
        }
    }

    /// The properties of an object or of an array of objects, comments aside.
    fn properties(&self, value: &'a RawValue) -> Result<Vec<(String, &'a RawValue)>, SyntaxError> {
        let mut all = Vec::new();
        for object in self.each(value)? {
            all.extend(
                self.read::<Properties>(object)?.0.into_iter().filter(|(name, _)| name != "//"),
            );
        }
        Ok(all)
    }

    fn body(&self, object: &'a RawValue, place: Place) -> Result<Body, SyntaxError> {
        let mut body = Body::default();
        for (name, value) in self.properties(object)? {
            if let Some(labels) = place.labels_of(&name, value) {
                self.blocks(value, place, &name.into(), &[], labels, &mut body.blocks)?;
                continue;
            }
            let expr = match place {
                Place::File | Place::Terraform => continue,
                Place::Literals => Expr::Literal((&self.read::<serde_json::Value>(value)?).into()),
                Place::OtherResource if name != "for_each" && looks_like_block(value) => {
                    Expr::Literal(Value::unknown(
                        "JSON does not say whether it is a block or a map",
                    ))
                }
                _ => self.expression(value)?,
            };
            body.attributes.push(Attribute { name: name.into(), expr, at: self.at(value) });
        }
        Ok(body)
    }

    fn blocks(
        &self,
        value: &'a RawValue,
        place: Place,
        kind: &Arc<str>,
        labels: &[Arc<str>],
        wanted_labels: usize,
        blocks: &mut Vec<Block>,
    ) -> Result<(), SyntaxError> {
        if labels.len() < wanted_labels {
            return self.properties(value)?.into_iter().try_for_each(|(label, value)| {
                self.blocks(
                    value,
                    place,
                    kind,
                    &[labels, &[label.into()]].concat(),
                    wanted_labels,
                    blocks,
                )
            });
        }
        for object in self.each(value)? {
            let body = self.body(object, place.within(kind, labels))?;
            blocks.push(Block {
                kind: kind.clone(),
                labels: labels.to_vec(),
                body,
                at: self.at(object),
            });
        }
        Ok(())
    }

    fn expression(&self, value: &'a RawValue) -> Result<Expr, SyntaxError> {
        let template = |text: &str| {
            parse_template(text)
                .map_err(|error| SyntaxError { line: self.at(value).line as usize, ..error })
        };
        Ok(match value.get().as_bytes() {
            [b'"', ..] => template(&self.read::<String>(value)?)?,
            [b'[', ..] => Expr::tuple(
                self.each(value)?
                    .into_iter()
                    .map(|item| self.expression(item))
                    .collect::<Result<_, _>>()?,
            ),
            [b'{', ..] => {
                let entry =
                    |(key, value): (String, _)| Ok((template(&key)?, self.expression(value)?));
                Expr::object(
                    self.read::<Properties>(value)?
                        .0
                        .into_iter()
                        .map(entry)
                        .collect::<Result<_, _>>()?,
                )
            }
            _ => Expr::Literal((&self.read::<serde_json::Value>(value)?).into()),
        })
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
