//! Terraform code that declares given values, laid out as `terraform fmt` would.

use std::collections::BTreeMap;

use hcl_edit::expr::Expression;
use serde_json::{Value as Json, json};

use crate::catalog::{self, Attribute, Form};
use crate::model::{Finding, ResourceName, ResourceType};

/// The inside of a block.
#[derive(Default)]
struct Body {
    arguments: Vec<(&'static str, String)>,
    blocks: Vec<(&'static str, Body)>,
    /// It is a `rule` block of a `*_with_rules` resource, where some names differ.
    in_policy: bool,
}

impl Body {
    fn inner(&self) -> Self {
        Self { in_policy: self.in_policy, ..Self::default() }
    }

    /// Adds the attribute at `path`, with the blocks around it.
    fn put(&mut self, nodes: &'static [Attribute], path: &str, value: &Json) {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let Some(node) = nodes.iter().find(|node| node.name == first) else { return };
        if rest.is_empty() {
            return self.add(node, value);
        }
        let at = self.blocks.iter().position(|(name, _)| *name == node.name).unwrap_or_else(|| {
            self.blocks.push((node.name, self.inner()));
            self.blocks.len() - 1
        });
        self.blocks[at].1.put(&node.children, rest, value);
    }

    fn add(&mut self, node: &'static Attribute, value: &Json) {
        let name = node.stored_as.filter(|_| self.in_policy).unwrap_or(node.name);
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        match node.form {
            Form::Traffic => {
                let key = if node.resource_type == ResourceType::Firewall {
                    "protocol"
                } else {
                    "ip_protocol"
                };
                self.blocks.extend(traffic(key, items).map(|body| (name, body)));
            }
            Form::Presence if value == true => self.blocks.push((name, self.inner())),
            Form::Presence | Form::Block | Form::Record | Form::Records => {
                for fields in items.iter().filter_map(Json::as_object) {
                    let mut body = self.inner();
                    fields.iter().for_each(|(field, value)| body.put(&node.children, field, value));
                    // A taint must have a value, even an empty one.
                    if name == "taint" && !fields.contains_key("value") {
                        body.put(&node.children, "value", &json!(""));
                    }
                    if node.form == Form::Presence || !fields.is_empty() {
                        self.blocks.push((name, body));
                    }
                }
            }
            _ => self.arguments.push((name, expression(value))),
        }
    }

    /// Whether it sets anything, or turns anything on by being there.
    fn says_something(&self, is_empty_block_meant: bool) -> bool {
        let inner = |(_, body): &(&str, Body)| is_empty_block_meant || body.says_something(false);
        !self.arguments.is_empty() || self.blocks.iter().any(inner)
    }

    fn lines(&self) -> Vec<String> {
        let width = self.arguments.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
        let arguments =
            self.arguments.iter().map(|(name, value)| format!("{name:width$} = {value}"));
        arguments
            .chain(self.blocks.iter().flat_map(|(name, body)| body.block_lines(name)))
            .collect()
    }

    fn block_lines(&self, header: &str) -> Vec<String> {
        let inside = self.lines().into_iter().map(|line| format!("  {line}"));
        [format!("{header} {{")].into_iter().chain(inside).chain(["}".to_owned()]).collect()
    }
}

/// One block for each protocol, from entries such as `tcp:22`.
fn traffic(protocol_key: &'static str, entries: &[Json]) -> impl Iterator<Item = Body> {
    let mut ports_of: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for mut parts in entries.iter().filter_map(Json::as_str).map(|entry| entry.split(':')) {
        ports_of.entry(parts.next().unwrap_or_default()).or_default().extend(parts);
    }
    ports_of.into_iter().map(move |(protocol, ports)| {
        let ports = (!ports.is_empty()).then(|| ("ports", expression(&json!(ports))));
        Body {
            arguments: [(protocol_key, quoted(protocol))].into_iter().chain(ports).collect(),
            ..Body::default()
        }
    })
}

fn quoted(text: &str) -> String {
    Expression::from(text).to_string()
}

fn expression(value: &Json) -> String {
    match value {
        Json::String(text) => quoted(text),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(expression).collect::<Vec<_>>().join(", "))
        }
        Json::Object(entries) if !entries.is_empty() => {
            let entries = entries
                .iter()
                .map(|(key, value)| format!("{} = {}", quoted(key), expression(value)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

pub fn argument(name: &str, value: &Json) -> String {
    format!("{name} = {}", expression(value))
}

/// The lines that give attributes these values. `None` if the way to say so is to have no block.
pub fn arguments<'a>(
    finding: &Finding,
    values: impl IntoIterator<Item = (&'a str, &'a Json)>,
) -> Option<String> {
    let mut body = Body { in_policy: super::is_in_policy_resource(finding), ..Body::default() };
    let mut is_top_level = true;
    for (path, value) in values {
        body.put(catalog::tree(finding.resource.resource_type()), path, value);
        is_top_level &= !path.contains('.');
    }
    body.says_something(is_top_level).then(|| body.lines().join("\n"))
}

/// A Terraform name made from Google's.
fn label(name: &ResourceName) -> String {
    let label = name.short().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if label.starts_with(|c: char| c.is_ascii_digit()) { format!("rule_{label}") } else { label }
}

pub fn import(name: &ResourceName) -> String {
    let id = match name.parent() {
        Some(policy)
            if name.resource_type() == ResourceType::PolicyRule && name.location().is_some() =>
        {
            format!("{policy}/{}", name.leaf())
        }
        _ => name.to_string(),
    };
    let arguments =
        vec![("to", format!("{}.{}", name.terraform_type(), label(name))), ("id", quoted(&id))];
    Body { arguments, ..Body::default() }.block_lines("import").join("\n")
}

fn rule(mut body: Body, name: &ResourceName, attributes: &Json) -> Option<Body> {
    if name.resource_type() == ResourceType::PolicyRule {
        body.arguments.push(("priority", name.leaf().parse::<i64>().ok()?.to_string()));
    }
    let attributes = attributes.as_object()?;
    for attribute in catalog::attributes(name.resource_type()) {
        // Only some policies have `target_type`, so its default is left unsaid.
        let is_needless = |value: &&Json| attribute.name == "target_type" && *value == "INSTANCES";
        if let Some(value) = attributes.get(&*attribute.path).filter(|value| !is_needless(value)) {
            body.put(catalog::tree(name.resource_type()), &attribute.path, value);
        }
    }
    Some(body)
}

/// The whole resource block of a firewall or policy rule.
pub fn resource(name: &ResourceName, attributes: &Json) -> Option<String> {
    let identity = match name.resource_type() {
        ResourceType::Firewall => ("name", name.leaf()),
        ResourceType::PolicyRule => ("firewall_policy", name.parent()?.rsplit('/').next()?),
        ResourceType::Cluster | ResourceType::NodePool => return None,
    };
    let project = Some(("project", name.scope_label()))
        .filter(|(_, project)| *project != crate::model::Scope::Organization.label());
    let identity = project
        .into_iter()
        .chain(name.location().map(|region| ("region", region)))
        .chain([identity]);
    let body = Body {
        arguments: identity.map(|(key, value)| (key, quoted(value))).collect(),
        ..Body::default()
    };
    let header = format!("resource \"{}\" \"{}\"", name.terraform_type(), label(name));
    Some(rule(body, name, attributes)?.block_lines(&header).join("\n"))
}

/// A `rule` block for a `*_with_rules` resource.
pub fn rule_block(name: &ResourceName, attributes: &Json) -> Option<String> {
    Some(
        rule(Body { in_policy: true, ..Body::default() }, name, attributes)?
            .block_lines("rule")
            .join("\n"),
    )
}
