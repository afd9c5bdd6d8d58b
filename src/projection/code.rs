//! The arguments that Terraform code sets on one resource. Whatever it leaves out stays unknown.

use std::sync::Arc;

use compact_str::CompactString;
use serde_json::Value as Json;

use super::json::Document;
use super::naming::argument_text;
use super::read::{Dialect, Reader};
use super::{Attributes, TerraformType};
use crate::catalog::{self, Attribute, Form, Spelling};
use crate::model::code::{Argument, Body, CodeLocation, Written};
use crate::model::{ResourceType, Value, Version};

#[derive(Clone, Debug, PartialEq)]
pub struct Coded {
    /// Empty for a `*_with_rules` resource.
    pub attributes: Attributes,
    /// What would be compared if it could be evaluated.
    pub unknown: Vec<UnknownArgument>,
    pub cluster: CodedCluster,
    /// The `rule` blocks of a `*_with_rules` resource, by priority.
    pub rules: Vec<(i64, Attributes)>,
}

/// Empty unless the resource is a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodedCluster {
    pub min_master_version: Option<CodedVersion>,
    /// The `node_pool` blocks, by name.
    pub pools: Vec<(CompactString, Attributes)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CodedVersion {
    /// As written, so it may be `latest`.
    pub text: CompactString,
    pub at: CodeLocation,
    pub is_sensitive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnknownArgument {
    pub attribute: String,
    pub at: CodeLocation,
    pub reason: Arc<str>,
}

pub fn from_code(terraform_type: TerraformType, body: &Body) -> Coded {
    let resource_type = terraform_type.resource_type();
    let mut walk = Walk { unknown: Vec::new(), prefix: "" };
    let (mut attributes, mut cluster, mut rules) =
        (Attributes::new(resource_type), CodedCluster::default(), Vec::new());
    if terraform_type.is_policy() {
        let by_priority = walk.inline(body, ("rule", "priority"), resource_type).into_iter();
        rules = by_priority
            .filter_map(|(priority, rule)| Some((priority.parse().ok()?, rule)))
            .collect();
    } else {
        attributes = walk.resource(resource_type, body, false);
    }
    if terraform_type == TerraformType::Cluster {
        if let Some(location) =
            body.get("location").and_then(|location| argument_text(&location.written))
        {
            attributes.drop_own_zone(&location);
        }
        cluster.min_master_version =
            body.get("min_master_version").and_then(|version| walk.version(version));
        cluster.pools = walk.inline(body, ("node_pool", "name"), ResourceType::NodePool);
    }
    Coded { attributes, unknown: walk.unknown, cluster, rules }
}

struct Walk {
    unknown: Vec<UnknownArgument>,
    /// The repeated block that holds the resource being read, if it is inline.
    prefix: &'static str,
}

impl Walk {
    fn resource(
        &mut self,
        resource_type: ResourceType,
        body: &Body,
        sensitive: bool,
    ) -> Attributes {
        let mut attributes = Attributes::new(resource_type);
        self.block(catalog::tree(resource_type), body, sensitive, &mut attributes);
        attributes.finish()
    }

    fn inline(
        &mut self,
        body: &Body,
        names: (&'static str, &str),
        of: ResourceType,
    ) -> Vec<(CompactString, Attributes)> {
        let (block, key) = names;
        let Some(argument) = body.get(block) else { return Vec::new() };
        if let Written::Unknown(reason) = &argument.written {
            self.give_up(block, argument, reason.clone());
        }
        self.prefix = block;
        let mut resources = Vec::new();
        for body in bodies(argument).iter() {
            let Some(key_argument) = body.get(key) else { continue };
            match (&key_argument.written, argument_text(&key_argument.written)) {
                (Written::Unknown(reason), _) => self.give_up(key, key_argument, reason.clone()),
                (_, name) => resources
                    .extend(name.map(|name| (name, self.resource(of, body, argument.sensitive)))),
            }
        }
        resources
    }

    fn version(&mut self, argument: &Argument) -> Option<CodedVersion> {
        if let Written::Unknown(reason) = &argument.written {
            self.give_up("min_master_version", argument, reason.clone());
        }
        Some(CodedVersion {
            text: argument_text(&argument.written)?,
            at: argument.at.clone(),
            is_sensitive: argument.sensitive,
        })
    }

    fn block(
        &mut self,
        nodes: &[Attribute],
        body: &Body,
        inside_sensitive: bool,
        into: &mut Attributes,
    ) {
        for (name, argument) in body {
            let Some(node) =
                nodes.iter().find(|node| node.answers_to(name) && !node.slots.is_empty())
            else {
                continue;
            };
            let sensitive = inside_sensitive || argument.sensitive;
            let value = if node.is_block() && !matches!(argument.written, Written::Unknown(_)) {
                let bodies = bodies(argument);
                let Some(inner) = bodies.first() else { continue };
                self.block(&node.children, inner, sensitive, into);
                (node.form == Form::Presence).then_some(Value::True)
            } else {
                let sensitive = sensitive || holds_sensitive(argument);
                if sensitive {
                    into.mark_sensitive(node);
                }
                let value = leaf(node, argument, sensitive)
                    .map_err(|reason| self.give_up(&node.path, argument, reason));
                value.ok().and_then(|value| declared(node, value))
            };
            if let Some(value) = value {
                into.set(node, value);
                into.set_location(node, &argument.at);
            }
        }
    }

    fn give_up(&mut self, path: &str, argument: &Argument, reason: Arc<str>) {
        let attribute = if self.prefix.is_empty() {
            path.to_owned()
        } else {
            format!("{}.{path}", self.prefix)
        };
        self.unknown.push(UnknownArgument { attribute, at: argument.at.clone(), reason });
    }
}

/// The blocks of one name, whether they are written as blocks or assigned as objects.
fn bodies(argument: &Argument) -> std::borrow::Cow<'_, [Body]> {
    let as_body = |object: &Json| {
        let members = object.as_object()?.iter().filter(|(_, value)| !value.is_null());
        let member = |value: &Json| Argument {
            written: Written::Value(value.clone()),
            at: argument.at.clone(),
            sensitive: argument.sensitive,
        };
        Some(members.map(|(name, value)| (name.clone(), member(value))).collect::<Body>())
    };
    match &argument.written {
        Written::Blocks(bodies) => bodies.into(),
        Written::Value(Json::Array(objects)) => objects.iter().filter_map(as_body).collect(),
        Written::Value(object) => as_body(object).into_iter().collect(),
        Written::Unknown(_) => Vec::new().into(),
    }
}

fn holds_sensitive(argument: &Argument) -> bool {
    argument.sensitive
        || matches!(&argument.written, Written::Blocks(bodies) if bodies.iter().flat_map(Body::values).any(holds_sensitive))
}

/// One unknown part makes the whole value unknown.
fn as_json(argument: &Argument) -> Result<Json, Arc<str>> {
    let object = |body: &Body| {
        body.iter().map(|(name, inner)| Ok((name.clone(), as_json(inner)?))).collect()
    };
    match &argument.written {
        Written::Value(json) => Ok(json.clone()),
        Written::Blocks(bodies) => {
            bodies.iter().map(object).collect::<Result<Vec<Json>, _>>().map(Json::Array)
        }
        Written::Unknown(reason) => Err(reason.clone()),
    }
}

fn leaf(node: &Attribute, argument: &Argument, sensitive: bool) -> Result<Value, Arc<str>> {
    let json = as_json(argument)?;
    let document = Document::parse(&json, &[]).map_err(|error| error.to_string())?;
    let value = Reader::new(Dialect::Written).value(node, Some(document.root()));
    value.map_err(|error| {
        if sensitive {
            "its value, which is sensitive, is not valid".into()
        } else {
            error.to_string().into()
        }
    })
}

/// What the provider makes of a value: some only hand the choice to GKE.
fn declared(node: &Attribute, value: Value) -> Option<Value> {
    match node.form {
        Form::Text(Spelling::Version) if Version::is_alias(value.as_text()) => None,
        // `count = 0` is the documented way to write "no accelerator".
        Form::Records if node.name == "guest_accelerator" => Some(Value::set(
            value.members().iter().filter(|gpu| !gpu.field("count").is_zero()).cloned().collect(),
        )),
        _ if !value.is_zero() || node.default.is_some() => Some(value),
        Form::Flag => Some(value),
        Form::Text(Spelling::Choice) => None,
        _ => Some(value).filter(|_| !node.computed),
    }
}
