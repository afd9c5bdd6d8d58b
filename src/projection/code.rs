//! What Terraform code declares for one resource: the arguments that it sets and, if all of the
//! code is known, the defaults of those that it omits.

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::CompactString;
use serde_json::Value as Json;

use super::json::JsonTree;
use super::naming::argument_text;
use super::read::{AttributeReader, Dialect};
use super::written::written_list;
use super::{Attributes, INVALID_SENSITIVE_VALUE, Result, Setting};
use crate::catalog::{self, Attribute, Form, Omitted, Spelling, TerraformType, keys};
use crate::model::code::{Argument, Body, CodeLocation, Written};
use crate::model::{ResourceType, Value, Version, WrittenList};

/// What the code declares in one `resource` block.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Coded {
    /// Every attribute is unset for a `*_with_rules` resource.
    pub attributes: Attributes,
    /// The arguments that would be compared if they could be evaluated.
    pub unknown: Vec<UnknownArgument>,
    pub cluster: CodedCluster,
    /// The `rule` blocks of a `*_with_rules` resource, by priority.
    pub rules: Vec<(i64, Attributes)>,
    /// Whether the code may declare more pools or rules than are listed here, because their
    /// blocks, or the name or priority of one, are unknown.
    pub has_unknown_parts: bool,
}

impl Coded {
    /// The attributes of the resource, and of each pool or rule inside it.
    pub(super) fn all(&self) -> impl Iterator<Item = &Attributes> {
        let pools = self.cluster.pools.iter().map(|(_, pool)| pool);
        let rules = self.rules.iter().map(|(_, rule)| rule);
        pools.chain(rules).chain(&self.cluster.default_pool).chain([&self.attributes])
    }
}

/// The parts that only a cluster has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CodedCluster {
    pub min_master_version: Option<CodedVersion>,
    /// The `node_pool` blocks, by name.
    pub pools: Vec<(CompactString, Attributes)>,
    /// The default pool, if the cluster keeps it and describes it with its own `node_config`.
    pub default_pool: Option<Attributes>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CodedVersion {
    /// The text as written, so it may be `latest`. `None` means set but unknown.
    pub text: Option<CompactString>,
    pub at: CodeLocation,
    pub is_sensitive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UnknownArgument {
    pub attribute: String,
    pub at: CodeLocation,
    pub reason: Arc<str>,
}

/// Whether a body holds every argument that the code sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// More may be set elsewhere, so an argument that is absent is not known to be omitted.
    #[default]
    Partial,
}

pub(crate) fn from_code(terraform_type: TerraformType, body: &Body, extent: Extent) -> Coded {
    let resource_type = terraform_type.resource_type();
    let mut reader = CodeReader { extent, ..CodeReader::default() };
    let mut attributes = Attributes::new(resource_type);
    let mut cluster = CodedCluster::default();
    let mut rules = Vec::new();
    if terraform_type.is_policy() {
        rules = reader.inline(body, &keys::policy_rule::PRIORITY);
    } else {
        attributes = reader.resource(resource_type, body, false);
    }
    if resource_type == ResourceType::Cluster {
        let location = body.get(keys::cluster::LOCATION.name);
        if let Some(location) = location.and_then(|location| argument_text(&location.written)) {
            attributes.drop_own_zone(&location);
        }
        cluster.min_master_version = reader.min_master_version(body);
        if body.get(keys::cluster::MIN_MASTER_VERSION.name).is_some_and(|it| it.provisional) {
            attributes.mark_provisional(&keys::cluster::MASTER_VERSION);
        }
        cluster.pools = reader.inline(body, &keys::pool::NAME);
        cluster.default_pool = reader.default_pool(body);
    }
    let CodeReader { unknown, has_unknown_parts, .. } = reader;
    Coded { attributes, unknown, cluster, rules, has_unknown_parts }
}

/// Walks the catalog over a block of code, and notes what cannot be evaluated.
#[derive(Default)]
struct CodeReader {
    extent: Extent,
    unknown: Vec<UnknownArgument>,
    has_unknown_parts: bool,
    /// The repeated block that holds the resource being read, if that is inline.
    inline_block: Option<&'static str>,
}

impl CodeReader {
    fn resource(
        &mut self,
        resource_type: ResourceType,
        body: &Body,
        sensitive: bool,
    ) -> Attributes {
        let mut attributes = Attributes::new(resource_type);
        if self.extent == Extent::Whole {
            attributes.mark_whole_code();
        }
        self.block(catalog::tree(resource_type), body, sensitive, &mut attributes);
        attributes.finish()
    }

    /// The resources that `body` declares inline, each under the value of its `identity` argument.
    fn inline<K: std::str::FromStr>(
        &mut self,
        body: &Body,
        identity: &Attribute,
    ) -> Vec<(K, Attributes)> {
        let resource_type = identity.resource_type;
        let block = catalog::descriptor(resource_type).inline_block;
        let Some((block, argument)) = block.and_then(|block| Some((block, body.get(block)?)))
        else {
            return Vec::new();
        };
        let bodies = blocks_of(argument).unwrap_or_else(|reason| {
            self.note_unknown(block, argument, reason);
            self.has_unknown_parts = true;
            Cow::default()
        });
        self.inline_block = Some(block);
        let mut resources = Vec::new();
        for body in bodies.iter() {
            let key = body.get(identity.name).and_then(|key| self.text(identity, key));
            match key.and_then(|key| key.parse().ok()) {
                Some(key) => {
                    resources.push((key, self.resource(resource_type, body, argument.sensitive)));
                }
                None => self.has_unknown_parts = true,
            }
        }
        self.inline_block = None;
        resources
    }

    fn default_pool(&mut self, cluster: &Body) -> Option<Attributes> {
        let (name, node_config) = cluster.get_key_value(keys::cluster::NODE_CONFIG.name)?;
        let may_be_on = |row: &Attribute| match cluster.get(row.name).map(|it| &it.written) {
            Some(Written::Value(value)) => *value != false && value != "false",
            Some(Written::Blocks(_) | Written::Unknown(_)) => true,
            None => false,
        };
        if may_be_on(&keys::cluster::REMOVE_DEFAULT_POOL)
            || may_be_on(&keys::cluster::AUTOPILOT)
            || cluster.contains_key(keys::cluster::NODE_POOLS.name)
        {
            return None;
        }
        let body = Body::from([(name.clone(), node_config.clone())]);
        let mut pool = self.resource(ResourceType::NodePool, &body, false);
        // The cluster has no arguments for the rest of the pool, so it omits none of them.
        for node in catalog::tree(ResourceType::NodePool).iter().filter(|it| it.name != name) {
            pool.set_unknown(node);
        }
        Some(pool)
    }

    fn min_master_version(&mut self, body: &Body) -> Option<CodedVersion> {
        let row = &keys::cluster::MIN_MASTER_VERSION;
        let argument = body.get(row.name)?;
        // The provider takes empty text for no argument at all.
        if matches!(&argument.written, Written::Value(value) if value == "") {
            return None;
        }
        Some(CodedVersion {
            text: self.text(row, argument),
            at: argument.at.clone(),
            is_sensitive: argument.sensitive,
        })
    }

    /// The text of an argument that is not compared as an attribute.
    fn text(&mut self, row: &Attribute, argument: &Argument) -> Option<CompactString> {
        if let Written::Unknown(reason) = &argument.written {
            self.note_unknown(row.name, argument, reason.clone());
        }
        argument_text(&argument.written)
    }

    fn block(&mut self, nodes: &[Attribute], body: &Body, sensitive: bool, into: &mut Attributes) {
        for (name, argument) in body {
            let is_its_row = |node: &&Attribute| node.answers_to(name) && !node.slots.is_empty();
            let Some(node) = nodes.iter().find(is_its_row) else { continue };
            let sensitive = sensitive || argument.sensitive;
            let value = if node.is_block() {
                self.nested_block(node, argument, sensitive, into)
            } else {
                leaf(node, argument, sensitive, self.extent, into)
            };
            match value {
                Ok(Some(value)) => {
                    let written = as_written(node, argument, &value);
                    into.set_as_written(node, value, written);
                    into.set_location(node, &argument.at);
                    if argument.provisional {
                        into.mark_provisional(node);
                    }
                }
                Ok(None) => {}
                Err(reason) => {
                    self.note_unknown(&node.path, argument, reason);
                    into.set_unknown(node);
                    if sensitive {
                        into.mark_sensitive(node);
                    }
                }
            }
        }
        if self.extent == Extent::Whole {
            for node in nodes {
                if !is_omitted(node, body, into) {
                    continue;
                }
                match node.emptied_by.and_then(|flag| body.get(flag)) {
                    Some(flag) if is_true(flag) => into.set_omitted(node, Value::Zero),
                    _ => declare_default(node, into),
                }
            }
        }
    }

    /// Reads the attributes in a block. Returns the block's own value, if it has one.
    fn nested_block(
        &mut self,
        node: &Attribute,
        argument: &Argument,
        sensitive: bool,
        into: &mut Attributes,
    ) -> Result<Option<Value>, Arc<str>> {
        let bodies = blocks_of(argument)?;
        let Some(body) = bodies.first() else {
            // An empty list turns a feature off, unless the provider then leaves it to GKE.
            let is_off =
                node.form == Form::Presence && matches!(node.when_omitted(), Omitted::Cleared);
            return Ok(is_off.then_some(Value::Zero));
        };
        self.block(&node.children, body, sensitive, into);
        Ok((node.form == Form::Presence).then_some(Value::True))
    }

    fn note_unknown(&mut self, path: &str, argument: &Argument, reason: Arc<str>) {
        let attribute = match self.inline_block {
            Some(block) => format!("{block}.{path}"),
            None => path.to_owned(),
        };
        self.unknown.push(UnknownArgument { attribute, at: argument.at.clone(), reason });
    }
}

/// Whether the body, which has been read into `read`, leaves the node out or gives it nothing.
fn is_omitted(node: &Attribute, body: &Body, read: &Attributes) -> bool {
    if node.slots.is_empty() || node.also_set_by.is_some_and(|other| body.contains_key(other)) {
        return false;
    }
    if !node.is_block() {
        return read.setting(node) == Setting::Unset;
    }
    body.get(node.name).is_none_or(|block| blocks_of(block).is_ok_and(|bodies| bodies.is_empty()))
}

fn is_true(argument: &Argument) -> bool {
    matches!(&argument.written, Written::Value(value) if *value == true || value == "true")
}

fn declare_default(node: &Attribute, into: &mut Attributes) {
    match node.when_omitted() {
        Omitted::Kept => {}
        Omitted::AsIfEmpty => node.children.iter().for_each(|child| declare_default(child, into)),
        Omitted::Cleared => {
            for attribute in node.compared() {
                into.set_omitted(attribute, Value::Zero);
            }
        }
        Omitted::Default(text) => {
            let default = read_value(node, &text.into(), Dialect::Written);
            into.set_omitted(node, default.expect("a test reads every row's default"));
        }
    }
}

fn read_value(node: &Attribute, json: &Json, dialect: Dialect) -> Result<Value> {
    let tree = JsonTree::parse(json, &[])?;
    AttributeReader::new(dialect).value(node, Some(tree.root()))
}

/// The blocks of one name, whether they are written as blocks or assigned as objects.
fn blocks_of(argument: &Argument) -> Result<Cow<'_, [Body]>, Arc<str>> {
    let objects = match &argument.written {
        Written::Blocks(bodies) => return Ok(bodies.into()),
        Written::Unknown(reason) => return Err(reason.clone()),
        Written::Value(Json::Array(objects)) => objects,
        Written::Value(object) => std::slice::from_ref(object),
    };
    let as_argument = |value: &Json| Argument {
        written: Written::Value(value.clone()),
        at: argument.at.clone(),
        sensitive: argument.sensitive,
        provisional: argument.provisional,
    };
    let as_body = |object: &Json| {
        let members = object.as_object().ok_or("it is not a block")?;
        let set = members.iter().filter(|(_, value)| !value.is_null());
        Ok(set.map(|(name, value)| (name.clone(), as_argument(value))).collect::<Body>())
    };
    objects.iter().filter(|object| !object.is_null()).map(as_body).collect()
}

/// The value that an argument declares for an attribute, if it declares one.
fn leaf(
    node: &Attribute,
    argument: &Argument,
    sensitive: bool,
    extent: Extent,
    into: &mut Attributes,
) -> Result<Option<Value>, Arc<str>> {
    let sensitive = sensitive || holds_sensitive(argument);
    if sensitive {
        into.mark_sensitive(node);
    }
    // A `dynamic` block that makes nothing is an omission, and an empty list is not.
    let has_no_blocks = matches!(&argument.written, Written::Blocks(bodies) if bodies.is_empty());
    if has_no_blocks && node.when_omitted() == Omitted::Kept {
        return Ok(None);
    }
    let dialect = match extent {
        Extent::Whole => Dialect::WholeCode,
        Extent::Partial => Dialect::Written,
    };
    match read_value(node, &as_json(argument)?, dialect) {
        Ok(value) => Ok(as_provider_takes_it(node, value)),
        Err(_) if sensitive => Err(INVALID_SENSITIVE_VALUE.into()),
        Err(error) => Err(error.to_string().into()),
    }
}

fn as_written(node: &Attribute, argument: &Argument, value: &Value) -> Option<WrittenList> {
    if !matches!(node.form, Form::Addresses | Form::Traffic | Form::Set(_)) {
        return None;
    }
    let json = as_json(argument).ok()?;
    written_list(node, JsonTree::parse(&json, &[]).ok()?.root(), value)
}

fn holds_sensitive(argument: &Argument) -> bool {
    let Written::Blocks(bodies) = &argument.written else { return argument.sensitive };
    argument.sensitive || bodies.iter().flat_map(Body::values).any(holds_sensitive)
}

/// The argument as JSON. One unknown part makes the whole of it unknown.
fn as_json(argument: &Argument) -> Result<Json, Arc<str>> {
    let as_object = |body: &Body| -> Result<Json, Arc<str>> {
        body.iter().map(|(name, inner)| Ok((name.clone(), as_json(inner)?))).collect()
    };
    match &argument.written {
        Written::Value(json) => Ok(json.clone()),
        Written::Blocks(bodies) => bodies.iter().map(as_object).collect(),
        Written::Unknown(reason) => Err(reason.clone()),
    }
}

/// What the provider makes of a value. `None` means that it leaves the choice to GKE.
fn as_provider_takes_it(node: &Attribute, value: Value) -> Option<Value> {
    if let Some(is_placeholder) = node.is_placeholder {
        let real = value.members().iter().filter(|member| !is_placeholder(member));
        return Some(Value::set(real.cloned().collect()));
    }
    let is_left_to_gke = match node.form {
        Form::Text(Spelling::Version) => Version::is_alias(value.as_text()),
        _ if !value.is_zero() || node.default.is_some() => false,
        Form::Flag => false,
        Form::Text(Spelling::Choice) => true,
        _ => node.computed,
    };
    (!is_left_to_gke).then_some(value)
}
