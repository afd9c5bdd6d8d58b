//! One instance of a Terraform state, from any provider since 3.

use compact_str::CompactString;
use serde_json::value::RawValue;

use super::attributes::Family;
use super::code::Coded;
use super::json::{JsonTree, Node};
use super::naming::Namer;
use super::read::{AttributeReader, Dialect, items, number};
use super::{Attributes, INVALID_SENSITIVE_VALUE, ProjectionError, Result};
use crate::catalog::keys::{cluster, firewall, policy_rule, pool};
use crate::catalog::{self, Attribute, TerraformType};
use crate::model::{ResourceName, ResourceType, Value};

#[derive(Debug, PartialEq)]
pub(crate) struct Projected {
    pub resource: Stored,
    /// Paths that hold something and are neither compared nor excluded. Sorted, without repeats.
    pub not_checked: Vec<String>,
}

/// What one instance of a state declares.
#[derive(Debug, PartialEq)]
pub(crate) enum Stored {
    Cluster(Box<StoredCluster>),
    NodePool(StoredResource),
    /// A resource of any other type, which is nothing but its attributes.
    Plain(StoredResource),
    Policy(StoredPolicy),
}

impl Stored {
    /// Marks as sensitive whatever this code marks so, on the resource or on any block inside it.
    pub(crate) fn mark_sensitive_as_in(&mut self, code: &Coded) {
        let recorded: Vec<&mut Attributes> = match self {
            Self::Cluster(cluster) => {
                let pools = cluster.pools.iter_mut().map(|pool| &mut pool.attributes);
                pools.chain([&mut cluster.attributes]).collect()
            }
            Self::NodePool(resource) | Self::Plain(resource) => vec![&mut resource.attributes],
            Self::Policy(policy) => policy.rules.iter_mut().map(|it| &mut it.attributes).collect(),
        };
        for attributes in recorded {
            let resource_type = attributes.resource_type();
            for marked in code.all().filter(|it| it.resource_type() == resource_type) {
                let rows = catalog::attributes(resource_type).iter();
                for row in rows.filter(|row| marked.is_sensitive(row)) {
                    attributes.mark_sensitive(row);
                }
            }
        }
    }

    /// Google's name for the instance.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Cluster(cluster) => cluster.name.as_str(),
            Self::NodePool(resource) | Self::Plain(resource) => resource.name.as_str(),
            Self::Policy(policy) => &policy.name,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredCluster {
    pub name: ResourceName,
    pub attributes: Attributes,
    pub min_master_version: Option<CompactString>,
    pub min_master_version_is_sensitive: bool,
    pub master_version: Option<CompactString>,
    pub remove_default_node_pool: bool,
    /// Whether the provider was told not to record the pools, so that an empty list says nothing.
    pub skips_pools: bool,
    /// The `node_pool` blocks that the caller asked for.
    pub pools: Vec<StoredResource>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredResource {
    pub name: ResourceName,
    pub attributes: Attributes,
}

/// A `*_with_rules` resource, which owns every rule of its policy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredPolicy {
    pub name: String,
    pub rules: Vec<StoredResource>,
}

/// Reads the attributes of one instance.
///
/// `sensitive` holds paths of attribute names and map keys. `wants_pool` picks the inline pools
/// that are worth projecting.
pub(crate) fn from_state(
    terraform_type: TerraformType,
    attributes: &RawValue,
    sensitive: &[Vec<String>],
    wants_pool: impl Fn(&ResourceName) -> bool,
) -> Result<Projected> {
    let resource_type = terraform_type.resource_type();
    let skipped: &[&str] = match resource_type {
        ResourceType::Cluster => &[cluster::MASTER_AUTH.name, cluster::NODE_CONFIG.name],
        _ => &[],
    };
    let tree = JsonTree::from_text(attributes.get(), skipped)?;
    let json = tree.root();
    let argument = |name: &str| json.get(name)?.to_text();
    let namer = Namer::new(&argument);
    let mut instance = InstanceReader { reader: AttributeReader::new(Dialect::State), sensitive };
    let resource = if terraform_type.is_policy() {
        Stored::Policy(instance.policy(namer.instance(terraform_type)?, json)?)
    } else {
        let name = namer.resource(terraform_type)?;
        match resource_type {
            ResourceType::Cluster => {
                Stored::Cluster(Box::new(instance.cluster(name, json, wants_pool)?))
            }
            ResourceType::NodePool => Stored::NodePool(instance.pool(name, json, None)?),
            _ => Stored::Plain(instance.plain(name, json, None)?),
        }
    };
    let mut not_checked = instance.reader.not_checked;
    not_checked.sort_unstable();
    not_checked.dedup();
    Ok(Projected { resource, not_checked })
}

/// Reads the resources in one instance, and applies its sensitive marks to them.
struct InstanceReader<'a> {
    reader: AttributeReader,
    sensitive: &'a [Vec<String>],
}

impl InstanceReader<'_> {
    fn cluster(
        &mut self,
        name: ResourceName,
        json: Node,
        wants_pool: impl Fn(&ResourceName) -> bool,
    ) -> Result<StoredCluster> {
        let mut attributes = self.attributes(ResourceType::Cluster, json, None)?;
        forget_unrecorded(&mut attributes, json);
        adopt_old_cluster_names(&mut attributes, json);
        let mut pools = Vec::new();
        let block = cluster::NODE_POOLS.name;
        for inline_pool in items(block, json.get(block))? {
            let leaf = inline_pool
                .text_at(pool::NAME.name)
                .ok_or(ProjectionError::Lacks("name on one of its node_pool blocks"))?;
            let pool_name = ResourceName::node_pool(&name, leaf)?;
            if wants_pool(&pool_name) {
                pools.push(self.pool(pool_name, inline_pool, Some(json))?);
            }
        }
        let minimum = cluster::MIN_MASTER_VERSION.name;
        Ok(StoredCluster {
            name,
            attributes: attributes.finish(),
            min_master_version: json.text_at(minimum).map(Into::into),
            min_master_version_is_sensitive: self.sensitive.iter().any(|path| path == &[minimum]),
            master_version: json.text_at(cluster::MASTER_VERSION.name).map(Into::into),
            remove_default_node_pool: json.is_true_at(cluster::REMOVE_DEFAULT_POOL.name),
            skips_pools: json.is_true_at(cluster::SKIP_POOL_REFRESH.name),
            pools,
        })
    }

    /// `parent` is the cluster that holds the pool, if the pool is inline.
    fn pool(
        &mut self,
        name: ResourceName,
        json: Node,
        parent: Option<Node>,
    ) -> Result<StoredResource> {
        let block = parent.map(|_| cluster::NODE_POOLS.name);
        let mut attributes = self.attributes(ResourceType::NodePool, json, block)?;
        // Before provider 5, which brought `effective_taints`, these had other defaults.
        let all_taints = pool::TAINTS.stored_as.unwrap_or_default();
        let node_config = json.get(pool::NODE_CONFIG.name).and_then(|it| it.children().next());
        if node_config.is_none_or(|config| config.member(all_taints).is_none()) {
            attributes.leave_alone(&pool::MANAGEMENT);
            attributes.leave_alone(&pool::TAINTS);
        }
        let ignores_size = json.is_true_at(pool::IGNORE_NODE_COUNT.name)
            || parent.is_some_and(|parent| parent.is_true_at(cluster::IGNORE_NODE_COUNT.name));
        let has_fixed_size = json.get(pool::NODE_COUNT.name).is_some()
            && attributes.get_or_zero(&pool::AUTOSCALING).is_zero();
        if ignores_size || !has_fixed_size {
            attributes.forget(&pool::NODE_COUNT);
        }
        Ok(StoredResource { name, attributes: attributes.finish() })
    }

    fn plain(
        &mut self,
        name: ResourceName,
        json: Node,
        block: Option<&str>,
    ) -> Result<StoredResource> {
        let mut attributes = self.attributes(name.resource_type(), json, block)?;
        attributes.imply_any_peer();
        attributes.forget_marked_as_delegated(json);
        if name.resource_type() == ResourceType::Firewall {
            adopt_old_firewall_names(&mut attributes, json);
        }
        Ok(StoredResource { name, attributes: attributes.finish() })
    }

    fn policy(&mut self, name: String, json: Node) -> Result<StoredPolicy> {
        let block = catalog::descriptor(ResourceType::PolicyRule).inline_block.unwrap_or_default();
        let field = policy_rule::PRIORITY.name;
        let mut rules = Vec::new();
        for rule in items(block, json.get(block))? {
            let priority = match rule.get(field) {
                Some(priority) => number(&format!("{block}.{field}"), priority)?.as_integer(),
                None => 0,
            };
            let rule_name = ResourceName::policy_rule(&name, priority)?;
            rules.push(self.plain(rule_name, rule, Some(block))?);
        }
        Ok(StoredPolicy { name, rules })
    }

    /// `block` is the repeated block that holds the resource, if the resource is inline.
    fn attributes(
        &mut self,
        resource_type: ResourceType,
        json: Node,
        block: Option<&str>,
    ) -> Result<Attributes> {
        let sensitive: Vec<&Attribute> = self
            .sensitive
            .iter()
            .filter_map(|path| path_inside(block, path))
            .flat_map(|path| nodes_at(catalog::tree(resource_type), path))
            .collect();
        let is_sensitive = |path: &str| sensitive.iter().any(|node| path.starts_with(&*node.path));
        let noted_before = self.reader.not_checked.len();
        let mut attributes = match self.reader.resource(resource_type, json) {
            Err(ProjectionError::Invalid { attribute, .. }) if is_sensitive(&attribute) => {
                return Err(ProjectionError::invalid(&attribute, INVALID_SENSITIVE_VALUE));
            }
            read => read?,
        };
        for node in sensitive {
            attributes.mark_sensitive(node);
        }
        if let Some(block) = block {
            for path in &mut self.reader.not_checked[noted_before..] {
                *path = format!("{block}.{path}");
            }
        }
        Ok(attributes)
    }
}

/// An instance's sensitive path as seen from inside `block`, or `None` if it leads elsewhere.
fn path_inside<'a>(block: Option<&str>, path: &'a [String]) -> Option<&'a [String]> {
    let Some(block) = block else { return Some(path) };
    let Some((first, rest)) = path.split_first() else { return Some(path) };
    // A cluster's own `node_config` is that of one of its pools.
    if block == cluster::NODE_POOLS.name && first == cluster::NODE_CONFIG.name {
        return Some(path);
    }
    (first == block).then_some(rest)
}

/// The nodes that a sensitive path reaches into or lies above.
fn nodes_at(nodes: &'static [Attribute], path: &[String]) -> Vec<&'static Attribute> {
    let Some((first, rest)) = path.split_first() else { return nodes.iter().collect() };
    // The provider copies labels to `terraform_labels`, with their marks.
    let name = if first == cluster::TERRAFORM_LABELS.name { cluster::LABELS.name } else { first };
    match nodes.iter().find(|node| node.answers_to(name)) {
        Some(node) if node.is_block() && !rest.is_empty() => nodes_at(&node.children, rest),
        found => found.into_iter().collect(),
    }
}

/// Unsets what the provider leaves empty whatever the API says, since that is no evidence.
fn forget_unrecorded(attributes: &mut Attributes, json: Node) {
    if json.member(cluster::ENDPOINTS.name).is_none() {
        attributes.set_family(Family::Former);
    } else if json.at(&cluster::DNS_ENDPOINT.path).is_none() {
        // The provider looked for the current fields, and the API sent only the former ones.
        attributes.forget_zeros(&cluster::PRIVATE_CLUSTER);
        attributes.forget_zeros(&cluster::AUTHORIZED_NETWORKS);
        attributes.forget(&cluster::IP_ENDPOINTS);
    }
    // A policy with no window is stored as no policy, whatever else it holds.
    if json.get(cluster::MAINTENANCE_POLICY.name).is_none_or(Node::is_zero) {
        attributes.forget(&cluster::MAINTENANCE_EXCLUSIONS);
        attributes.forget(&cluster::DISRUPTION_BUDGET);
    }
    // Providers before 7.18 stored these only while auto-provisioning was on.
    if !json.is_true_at(&cluster::AUTO_PROVISIONING.path) {
        attributes.forget_zeros(&cluster::AUTO_PROVISIONING_LIMITS);
        attributes.forget_zeros(&cluster::AUTO_PROVISIONING_DEFAULTS);
        attributes.forget_zeros(&cluster::AUTO_PROVISIONING_LOCATIONS);
    }
}

fn adopt_old_cluster_names(attributes: &mut Attributes, json: Node) {
    if let Some(workload_pool) = json.text_at(&cluster::OLD_WORKLOAD_POOL.path) {
        attributes.set(&cluster::WORKLOAD_POOL, Value::text(workload_pool));
    }
    // Provider 4 has both the flag and the block, and fills only the one in use.
    let old_flag = cluster::OLD_BINARY_AUTHORIZATION.name;
    let block = json.get(cluster::BINARY_AUTHORIZATION.name);
    if json.member(old_flag).is_some() && !block.is_some_and(Node::has_children) {
        let is_on = json.is_true_at(old_flag);
        attributes.forget(&cluster::BINARY_AUTHORIZATION);
        attributes.set(&cluster::BINARY_AUTHORIZATION_ENABLED, Value::flag(is_on));
    }
}

fn adopt_old_firewall_names(attributes: &mut Attributes, json: Node) {
    let old_flag = firewall::OLD_LOGGING.name;
    if json.member(firewall::LOGGING.name).is_none() && json.member(old_flag).is_some() {
        attributes.set(&firewall::LOGGING, Value::flag(json.is_true_at(old_flag)));
    }
}
