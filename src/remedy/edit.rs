//! An edit to the code: where it goes, what to write there, and what else it would change.

use serde_json::{Map, Value as Json, json};

use super::written::traffic_block;
use super::{declaration, hcl};
use crate::catalog::{Attribute, Form};
use crate::model::site::{ElementField, HolderKind, Names, Shape, Site, Step};
use crate::model::{Finding, RemedyContext};

pub(super) struct Edit<'a> {
    /// Where to edit, in words that fit the middle of a sentence.
    pub place: String,
    /// Code that is valid at that place. `None` wherever that is not certain.
    pub snippet: Option<String>,
    /// `None` stands for the resource's own block, which serves no other resource.
    site: Option<&'a Site>,
    finding: &'a Finding,
    context: &'a RemedyContext,
}

impl<'a> Edit<'a> {
    /// An edit to the resource's own block, of which `snippet` is a part.
    pub(super) fn of_block(
        finding: &'a Finding,
        context: &'a RemedyContext,
        snippet: Option<String>,
    ) -> Self {
        let site = context.sites.as_ref().and_then(|sites| sites.at("").next());
        Self::at(site, finding, context).with_block_code(snippet)
    }

    /// The edit that gives an attribute a value.
    pub(super) fn of_value(
        finding: &'a Finding,
        context: &'a RemedyContext,
        attribute: &Attribute,
        value: &Json,
    ) -> Self {
        let sites = sites_of(context, attribute);
        for site in &sites {
            if let Some(snippet) = assignment(site, attribute, value, finding) {
                return Self { snippet: Some(snippet), ..Self::at(Some(site), finding, context) };
            }
        }
        let edit = Self::at(sites.last().copied(), finding, context);
        if !edit.is_in_block()
            && let Some((child, value)) = only_child(attribute, value)
        {
            return Self::of_value(finding, context, child, value);
        }
        edit.with_block_code(hcl::arguments(finding, [(&*attribute.path, value)]))
    }

    /// The edit of an attribute whose new value may not be shown.
    pub(super) fn of_hidden_value(
        finding: &'a Finding,
        context: &'a RemedyContext,
        attribute: &Attribute,
    ) -> Self {
        Self::at(sites_of(context, attribute).first().copied(), finding, context)
    }

    fn at(site: Option<&'a Site>, finding: &'a Finding, context: &'a RemedyContext) -> Self {
        let place = site.and_then(place).unwrap_or_else(|| declaration(finding));
        Self { place, snippet: None, site, finding, context }
    }

    fn with_block_code(self, code: Option<String>) -> Self {
        let is_json = self.finding.code.as_ref().is_some_and(|at| is_json(&at.file));
        Self { snippet: code.filter(|_| self.is_in_block() && !is_json), ..self }
    }

    /// Whether the value is certainly written in a resource block that is the user's own.
    pub(super) fn is_in_block(&self) -> bool {
        match (self.site, &self.context.sites) {
            (Some(site), _) => {
                site.holder.kind == HolderKind::Resource && site.shape == Shape::Value
            }
            (None, Some(_)) => true,
            (None, None) => !self.address().starts_with("module."),
        }
    }

    /// Names what else the edit would change.
    pub(super) fn warning(&self) -> Option<String> {
        let is_in_module =
            self.site.is_some_and(|it| matches!(it.holder.kind, HolderKind::ForeignModule(_)));
        let others = match self.site.and_then(|site| site.users.as_deref()) {
            // It is not known which input of the module is edited, nor so what that serves.
            _ if is_in_module => Names::default(),
            Some(users) => users.without(self.address()),
            None => self.context.other_instances.clone(),
        };
        let states = &self.context.other_states;
        let mut served = Vec::new();
        if !others.is_empty() {
            served.push(others.to_string());
        }
        if !states.is_empty() && !self.site.is_some_and(|site| site.is_per_workspace) {
            let kind = self.site.map(|site| &site.holder.kind);
            served.push(match kind {
                Some(HolderKind::VarFile(_) | HolderKind::OutsideVariable(_)) => {
                    format!("any of the root's other states ({states}) that reads the same value")
                }
                _ => format!("the root's other states ({states})"),
            });
        }
        if let Some(units) = self.site.and_then(|site| site.other_units.as_deref()) {
            served.push(format!("other Terragrunt units ({units})"));
        }
        if let Some(folder) = self.shared_folder().filter(|_| !is_in_module) {
            served.push(format!("any other root that uses {folder}"));
        }
        let caveat = if self.context.sites.is_some() { "also serves" } else { "may also serve" };
        (!served.is_empty()).then(|| {
            format!(
                "The code to edit {caveat} {}, so an edit there can change them too.",
                served.join(", and ")
            )
        })
    }

    /// The edit's folder, if that is a module of the repository which other roots may call too.
    fn shared_folder(&self) -> Option<&str> {
        let at = match self.site.map(|site| &site.holder) {
            Some(holder) if matches!(holder.kind, HolderKind::VarFile(_)) => return None,
            Some(holder) => &holder.at,
            None => self.finding.code.as_ref()?,
        };
        let (folder, _) = at.file.rsplit_once('/')?;
        (folder != self.context.root.as_deref()?).then_some(folder)
    }

    fn address(&self) -> &str {
        self.finding.address.as_deref().unwrap_or_default()
    }
}

pub(super) fn sites_of<'a>(context: &'a RemedyContext, attribute: &Attribute) -> Vec<&'a Site> {
    context.sites.as_ref().map(|sites| sites.of(&attribute.path)).unwrap_or_default()
}

/// Returns `None` for the resource's own block, which the finding names.
fn place(site: &Site) -> Option<String> {
    let steps: String = site.steps.iter().map(Step::to_string).collect();
    let at = &site.holder.at;
    Some(match &site.holder.kind {
        HolderKind::Resource => return None,
        HolderKind::ForEach(address) => format!("for_each{steps} of {address} ({at})"),
        HolderKind::Input { call, name } => format!("the input {name}{steps} of {call} ({at})"),
        HolderKind::ForeignModule(call) => format!("the inputs of {call} ({at})"),
        HolderKind::Local(name) => format!("local.{name}{steps} ({at})"),
        HolderKind::VariableDefault(name) => format!("the default of var.{name}{steps} ({at})"),
        HolderKind::VarFile(name) => format!("{name}{steps} ({at})"),
        HolderKind::UnitInputs => format!("inputs{steps} ({at})"),
        HolderKind::NewUnitInputs => format!("a new `inputs` of {}", at.file),
        HolderKind::StackValues(block) => format!("values{steps} of {block} ({at})"),
        HolderKind::OutsideVariable(name) => {
            format!("var.{name}{steps}, which is set outside the code")
        }
    })
}

/// The one line that gives an attribute a value at a site outside the resource's block.
fn assignment(
    site: &Site,
    attribute: &Attribute,
    value: &Json,
    finding: &Finding,
) -> Option<String> {
    let name = match &site.holder.kind {
        HolderKind::Input { name, .. } | HolderKind::Local(name) | HolderKind::VarFile(name) => {
            name
        }
        HolderKind::ForEach(_) => "for_each",
        HolderKind::VariableDefault(_) => "default",
        HolderKind::UnitInputs | HolderKind::NewUnitInputs => "inputs",
        HolderKind::StackValues(_) => "values",
        HolderKind::Resource | HolderKind::ForeignModule(_) | HolderKind::OutsideVariable(_) => {
            return None;
        }
    };
    let name = match site.steps.last() {
        Some(Step::Key(key)) => key,
        Some(Step::Index(_)) => return None,
        None => name,
    };
    let is_blocks = attribute.is_block()
        || matches!(attribute.form, Form::Traffic | Form::Record | Form::Records);
    let written = match &site.shape {
        Shape::Value if !is_blocks => value.clone(),
        Shape::Ports => ports(&finding.declared, value)?,
        Shape::Elements(fields) => {
            // A module may take an empty list to mean that the whole feature is off.
            let blocks = value.as_array().filter(|blocks| !blocks.is_empty())?.iter();
            blocks.map(|block| element(attribute, block, fields)).collect::<Option<_>>()?
        }
        Shape::Value | Shape::Unknown => return None,
    };
    let line = match site.holder.kind {
        HolderKind::NewUnitInputs => hcl::argument("inputs", &json!({ name: written })),
        _ => hcl::argument(name, &written),
    };
    (!is_json(&site.holder.at.file)).then_some(line)
}

/// The ports of the only block, if they are all that must change.
fn ports(declared: &Json, wanted: &Json) -> Option<Json> {
    let ([declared], [wanted]) = (&declared.as_array()?[..], &wanted.as_array()?[..]) else {
        return None;
    };
    let (declared_protocol, _) = traffic_block(declared);
    let (protocol, ports) = traffic_block(wanted);
    (protocol == declared_protocol).then(|| json!(ports))
}

/// The element that makes a block. Returns `None` if the block has a field that no element can set.
fn element(attribute: &Attribute, block: &Json, fields: &[ElementField]) -> Option<Json> {
    let mut arguments = match block.as_object() {
        Some(record) => record.clone(),
        None => {
            let (protocol, ports) = traffic_block(block);
            let protocol = (attribute.protocol_field.to_owned(), json!(protocol));
            Map::from_iter([protocol, ("ports".to_owned(), json!(ports))])
        }
    };
    let mut element = Json::Null;
    for field in fields {
        // An input's type may require a key whose value is empty.
        let empty = || match attribute.child(&field.argument)?.form {
            Form::Text(_) => Some(json!("")),
            _ => None,
        };
        let value = arguments.remove(&*field.argument).or_else(empty).unwrap_or_default();
        match &field.key {
            Some(key) if fields.iter().all(|it| it.key.is_some()) => element[&**key] = value,
            None if fields.len() == 1 => element = value,
            _ => return None,
        }
    }
    arguments.values().all(super::is_empty).then_some(element)
}

/// The one attribute that is set inside a block, which an input may stand for.
fn only_child<'v>(block: &'v Attribute, value: &'v Json) -> Option<(&'v Attribute, &'v Json)> {
    let fields = value.as_object().filter(|_| block.is_block())?;
    let mut set = fields.iter().filter(|(_, value)| **value != false && !super::is_empty(value));
    let (name, value) = set.next().filter(|_| set.next().is_none())?;
    Some((block.child(name)?, value))
}

/// Snippets are in Terraform's native syntax, which such a file does not take.
fn is_json(file: &str) -> bool {
    file.ends_with(".json")
}
