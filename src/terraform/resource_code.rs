//! What the code asks of one resource, and of the pools or rules that are written inside it.

use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};

use super::code::{CodeResource, IgnoreChanges};
use crate::catalog::{self, keys};
use crate::model::code::{Body, Written};
use crate::model::{ResourceName, ResourceType, Unevaluated};
use crate::projection::{self, Attributes, Extent, TerraformType};
use crate::resolve::{CodeReading, DEFAULT_POOL, Fate, InCode, OrphanCause};

pub(super) struct ResourceCode {
    whole: Arc<InCode>,
    /// Inline pools by name, or inline rules by priority.
    inline: BTreeMap<CompactString, Attributes>,
    /// What the cluster's own `node_config` declares of its default pool.
    default_pool: Option<Attributes>,
    /// Terraform removes any inline pool or rule that has no block.
    owns_all_inline: bool,
    /// Some inline block, or its name, could not be evaluated.
    pub has_unknown_inline: bool,
}

impl ResourceCode {
    /// Adds the arguments that could not be evaluated to `unevaluated`.
    pub(super) fn new(
        terraform_type: TerraformType,
        resource: &CodeResource,
        is_partial: bool,
        unevaluated: &mut Vec<Unevaluated>,
    ) -> Self {
        let extent = if is_partial { Extent::Partial } else { Extent::Whole };
        let mut coded = projection::from_code(terraform_type, &resource.body, extent);
        // The GKE module writes a block for the default pool even where it removes that pool.
        if removes_default_pool(&resource.body) {
            coded.cluster.pools.retain(|(name, _)| name != DEFAULT_POOL);
        }
        unevaluated.extend(coded.unknown.into_iter().map(|unknown| Unevaluated {
            address: resource.address.clone(),
            attribute: Some(unknown.attribute),
            at: unknown.at,
            reason: unknown.reason,
        }));
        let whole = InCode {
            attributes: coded.attributes,
            min_master_version: coded.cluster.min_master_version.map(Box::new),
            at: resource.at.clone(),
            sites: resource.sites.clone(),
            ignore_changes: match &resource.ignore_changes {
                IgnoreChanges::All => vec![Vec::new()],
                IgnoreChanges::Paths(paths) => paths.to_vec(),
            },
            is_written: true,
            is_partial,
            is_in_gke_module: resource.is_in_gke_module,
            certainty: resource.certainty,
        };
        let rules = coded.rules.into_iter().map(|(key, rule)| (key.to_compact_string(), rule));
        // A cluster with no `node_pool` block leaves its pools to others.
        let lists_inline = terraform_type.is_policy() || !coded.cluster.pools.is_empty();
        Self {
            whole: Arc::new(whole),
            default_pool: coded.cluster.default_pool,
            owns_all_inline: lists_inline && !is_partial && !coded.has_unknown_parts,
            inline: coded.cluster.pools.into_iter().chain(rules).collect(),
            has_unknown_inline: coded.has_unknown_parts,
        }
    }

    pub(super) fn reading(&self) -> CodeReading {
        CodeReading::Fresh(self.whole.clone())
    }

    /// The names or priorities of the inline blocks that have not been taken.
    pub(super) fn remaining_inline(&self) -> Vec<CompactString> {
        self.inline.keys().cloned().collect()
    }

    pub(super) fn declares_default_pool(&self) -> bool {
        self.default_pool.is_some()
    }

    /// What the next apply does with an inline pool or rule that has this reading, if it keeps the
    /// enclosing resource.
    pub(super) fn fate_of_inline(&self, reading: &InCode) -> Fate {
        let is_ignored = reading.ignore_changes.iter().any(Vec::is_empty);
        if reading.is_written || is_ignored {
            Fate::Kept
        } else if self.owns_all_inline {
            Fate::Orphaned(OrphanCause::BlockDropped)
        } else if self.has_unknown_inline || self.whole.is_partial {
            Fate::Unknown
        } else {
            Fate::Kept
        }
    }

    /// The code of one inline pool or rule. Even where the code has no block for it, the enclosing
    /// resource's `ignore_changes` may cover it.
    pub(super) fn take_inline(&mut self, name: &ResourceName) -> CodeReading {
        let default_pool = self.default_pool.take_if(|_| name.leaf() == DEFAULT_POOL);
        let paths = self.whole.ignore_changes.iter();
        let ignore_changes = match default_pool {
            Some(_) => paths.flat_map(|path| paths_within_default_pool(path, name)).collect(),
            None => paths.filter_map(|path| path_within(path, name)).collect(),
        };
        let block = catalog::descriptor(name.resource_type()).inline_block;
        let sites = match block.filter(|_| default_pool.is_none()) {
            Some(block) => self.whole.sites.of_inline(block),
            None => self.whole.sites.clone(),
        };
        let written = default_pool.or_else(|| self.inline.remove(name.leaf()));
        let is_written = written.is_some();
        let attributes = match written {
            Some(attributes) => attributes,
            None if self.has_unknown_inline => Attributes::all_unknown(name.resource_type()),
            None => Attributes::new(name.resource_type()),
        };
        CodeReading::Fresh(Arc::new(InCode {
            attributes,
            min_master_version: None,
            at: self.whole.at.clone(),
            sites,
            ignore_changes,
            is_written,
            is_partial: self.whole.is_partial,
            is_in_gke_module: self.whole.is_in_gke_module,
            certainty: self.whole.certainty,
        }))
    }
}

fn removes_default_pool(cluster: &Body) -> bool {
    let written = cluster.get(keys::cluster::REMOVE_DEFAULT_POOL.name).map(|it| &it.written);
    matches!(written, Some(Written::Value(value)) if *value == true || value == "true")
}

/// A path of the enclosing resource as a path of the inline one, if it reaches that.
fn path_within(path: &[String], inline: &ResourceName) -> Option<Vec<String>> {
    let block = catalog::descriptor(inline.resource_type()).inline_block?;
    match path.split_first() {
        None => Some(Vec::new()),
        Some((first, rest)) if first == block => Some(rest.to_vec()),
        // A cluster's own `node_config` is that of the pool that it is born with.
        Some((first, _))
            if first == keys::cluster::NODE_CONFIG.name && inline.leaf() == DEFAULT_POOL =>
        {
            Some(path.to_vec())
        }
        Some(_) => None,
    }
}

/// The same for a default pool that the cluster's own `node_config` declares. Ignoring `node_pool`
/// does not keep Terraform from applying that block.
fn paths_within_default_pool(path: &[String], pool: &ResourceName) -> Vec<Vec<String>> {
    let Some(within) = path_within(path, pool) else { return Vec::new() };
    if path.first().is_none_or(|first| first != keys::cluster::NODE_POOLS.name) {
        return vec![within];
    }
    let mut paths = if within.is_empty() {
        catalog::tree(ResourceType::NodePool).iter().map(|it| vec![it.name.to_owned()]).collect()
    } else {
        vec![within]
    };
    paths.retain(|path| path[0] != keys::cluster::NODE_CONFIG.name);
    paths
}
