//! Terraform code that declares given values, laid out as `terraform fmt` would.

use hcl_edit::expr::Expression;
use serde_json::{Value as Json, json};

use super::written::traffic_block;
use crate::catalog::{self, Attribute, Form, keys};
use crate::model::site::is_identifier;
use crate::model::{ESCAPED_SLASH, Finding, ResourceName, ResourceType};

/// One argument on its own.
pub(super) fn argument(name: &str, value: &Json) -> String {
    let name = if is_identifier(name) { name.to_owned() } else { quoted(name) };
    format!("{name} = {}", expression(value))
}

/// The lines that give attributes these values. `None` if the way to say so is to have no block.
pub(super) fn arguments<'a>(
    finding: &Finding,
    values: impl IntoIterator<Item = (&'a str, &'a Json)>,
) -> Option<String> {
    let mut block = BlockWriter::new(super::is_in_policy_resource(finding));
    let mut is_top_level = true;
    for (path, value) in values {
        block.add_at(catalog::tree(finding.resource.resource_type()), path, value);
        is_top_level &= !path.contains('.');
    }
    // An empty block at the top level was asked for. One around a deeper value is only a shell.
    let turns_something_on = is_top_level && !block.blocks.is_empty();
    (turns_something_on || block.has_arguments()).then(|| block.inner_lines().join("\n"))
}

/// The `import` block for a resource.
pub(super) fn import(name: &ResourceName) -> String {
    let is_regional_rule =
        name.resource_type() == ResourceType::PolicyRule && name.location().is_some();
    let id = match name.parent() {
        // The provider's ID for such a rule has no `rules` segment.
        Some(policy) if is_regional_rule => format!("{policy}/{}", name.leaf()),
        _ => name.as_str().replace(ESCAPED_SLASH, "/"),
    };
    let mut block = BlockWriter::new(false);
    block.arguments.push(("to", format!("{}.{}", name.terraform_type(), label(name))));
    block.arguments.push(("id", quoted(&id)));
    block.lines("import").join("\n")
}

/// The whole `resource` block, from an object of all attributes by path.
pub(super) fn resource(name: &ResourceName, attributes: &Json) -> Option<String> {
    if !catalog::descriptor(name.resource_type()).fits_in_snippet {
        return None;
    }
    let mut block = BlockWriter::new(false);
    block.add_identity(name.arguments())?;
    block.add_all(name.resource_type(), attributes)?;
    let header = format!("resource \"{}\" \"{}\"", name.terraform_type(), label(name));
    Some(block.lines(&header).join("\n"))
}

/// A `rule` block for a `*_with_rules` resource.
pub(super) fn rule_block(name: &ResourceName, attributes: &Json) -> Option<String> {
    let header = catalog::descriptor(name.resource_type()).inline_block?;
    let mut block = BlockWriter::new(true);
    block.add_identity(name.arguments().last())?;
    block.add_all(name.resource_type(), attributes)?;
    Some(block.lines(header).join("\n"))
}

/// Collects the arguments and nested blocks of one block.
struct BlockWriter {
    arguments: Vec<(&'static str, String)>,
    blocks: Vec<(&'static str, BlockWriter)>,
    /// Whether the block is in a `*_with_rules` resource, where some names differ.
    in_policy: bool,
}

impl BlockWriter {
    fn new(in_policy: bool) -> Self {
        Self { arguments: Vec::new(), blocks: Vec::new(), in_policy }
    }

    /// Adds the arguments that name a resource.
    fn add_identity<'a>(
        &mut self,
        arguments: impl IntoIterator<Item = (&'static str, &'a str)>,
    ) -> Option<()> {
        for (name, text) in arguments {
            let is_number = name == keys::policy_rule::PRIORITY.name;
            let value = if is_number {
                text.parse::<i64>().ok()?.to_string()
            } else {
                quoted(&text.replace(ESCAPED_SLASH, "/"))
            };
            self.arguments.push((name, value));
        }
        Some(())
    }

    /// Adds every attribute of an object by path, in the order of the catalog.
    fn add_all(&mut self, resource_type: ResourceType, attributes: &Json) -> Option<()> {
        let attributes = attributes.as_object()?;
        for attribute in catalog::attributes(resource_type) {
            let value = attributes.get(&*attribute.path);
            if let Some(value) = value.filter(|value| !attribute.is_omitted(value)) {
                self.add_at(catalog::tree(resource_type), &attribute.path, value);
            }
        }
        Some(())
    }

    /// Adds the attribute at `path` below `nodes`, with the blocks around it.
    fn add_at(&mut self, nodes: &'static [Attribute], path: &str, value: &Json) {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let Some(node) = nodes.iter().find(|node| node.name == first) else { return };
        if rest.is_empty() {
            self.add(node, value);
        } else {
            self.nested(node.name).add_at(&node.children, rest, value);
        }
    }

    /// The nested block of this name, which is added if there is none yet.
    fn nested(&mut self, name: &'static str) -> &mut Self {
        let existing = self.blocks.iter().position(|(existing, _)| *existing == name);
        let index = existing.unwrap_or(self.blocks.len());
        if existing.is_none() {
            self.blocks.push((name, Self::new(self.in_policy)));
        }
        &mut self.blocks[index].1
    }

    fn add(&mut self, node: &'static Attribute, value: &Json) {
        let name = node.stored_as.filter(|_| self.in_policy).unwrap_or(node.name);
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        match node.form {
            Form::Traffic => self.add_traffic(name, node.protocol_field, items),
            Form::Presence if value == true => self.blocks.push((name, Self::new(self.in_policy))),
            Form::Presence | Form::Block | Form::Record | Form::Records => {
                for fields in items.iter().filter_map(Json::as_object) {
                    if node.form == Form::Presence || !fields.is_empty() {
                        self.add_record(name, node, fields);
                    }
                }
            }
            _ => self.arguments.push((name, expression(value))),
        }
    }

    fn add_record(
        &mut self,
        name: &'static str,
        node: &'static Attribute,
        fields: &serde_json::Map<String, Json>,
    ) {
        let mut block = Self::new(self.in_policy);
        for (field, value) in fields {
            block.add_at(&node.children, field, value);
        }
        for field in &node.children {
            if field.required && !fields.contains_key(field.name) {
                block.add(field, &json!(""));
            }
        }
        self.blocks.push((name, block));
    }

    /// Adds one block for each entry, such as `tcp:22,443`.
    fn add_traffic(&mut self, name: &'static str, protocol_field: &'static str, entries: &[Json]) {
        for (protocol, ports) in entries.iter().map(traffic_block) {
            let mut block = Self::new(self.in_policy);
            block.arguments.push((protocol_field, quoted(protocol)));
            if !ports.is_empty() {
                block.arguments.push(("ports", expression(&json!(ports))));
            }
            self.blocks.push((name, block));
        }
    }

    /// Whether there is an argument at any depth.
    fn has_arguments(&self) -> bool {
        !self.arguments.is_empty() || self.blocks.iter().any(|(_, block)| block.has_arguments())
    }

    fn inner_lines(&self) -> Vec<String> {
        let width = self.arguments.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
        let arguments =
            self.arguments.iter().map(|(name, value)| format!("{name:width$} = {value}"));
        let blocks = self.blocks.iter().flat_map(|(name, block)| block.lines(name));
        arguments.chain(blocks).collect()
    }

    fn lines(&self, header: &str) -> Vec<String> {
        let mut lines = vec![format!("{header} {{")];
        lines.extend(self.inner_lines().iter().map(|line| format!("  {line}")));
        lines.push("}".to_owned());
        lines
    }
}

fn quoted(text: &str) -> String {
    Expression::from(text).to_string()
}

fn expression(value: &Json) -> String {
    match value {
        Json::String(text) => quoted(text),
        Json::Array(items) => {
            let items: Vec<String> = items.iter().map(expression).collect();
            format!("[{}]", items.join(", "))
        }
        Json::Object(entries) if !entries.is_empty() => {
            let entries: Vec<String> = entries
                .iter()
                .map(|(key, value)| format!("{} = {}", quoted(key), expression(value)))
                .collect();
            format!("{{ {} }}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// A Terraform name made from Google's. It must not start with a digit, as a policy's ID does.
fn label(name: &ResourceName) -> String {
    let label = name.short().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if label.starts_with(|c: char| c.is_ascii_digit()) { format!("rule_{label}") } else { label }
}
