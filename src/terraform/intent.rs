//! What the code asks of one resource, and of the pools or rules inside it.

use std::collections::BTreeMap;

use compact_str::{CompactString, ToCompactString};

use super::code::{CodeResource, IgnoreChanges};
use crate::model::{DeclaredBy, ResourceName, ResourceType, Unevaluated, Version};
use crate::projection::{self, Attributes, CodedVersion, TerraformType};
use crate::resolve::{Floor, InCode};

pub(super) struct Intent {
    whole: InCode,
    min_master_version: Option<CodedVersion>,
    /// Pools by name, or rules by priority.
    parts: BTreeMap<CompactString, Attributes>,
}

impl Intent {
    pub(super) fn of(
        terraform_type: TerraformType,
        resource: &CodeResource,
        unevaluated: &mut Vec<Unevaluated>,
    ) -> Self {
        let coded = projection::from_code(terraform_type, &resource.body);
        unevaluated.extend(coded.unknown.into_iter().map(|unknown| Unevaluated {
            address: resource.address.clone(),
            attribute: Some(unknown.attribute),
            at: unknown.at,
            reason: unknown.reason,
        }));
        let ignore_changes = match &resource.ignore_changes {
            IgnoreChanges::All => vec![Vec::new()],
            IgnoreChanges::Paths(paths) => paths.to_vec(),
        };
        let rules =
            coded.rules.into_iter().map(|(priority, rule)| (priority.to_compact_string(), rule));
        Self {
            whole: InCode {
                attributes: coded.attributes,
                at: resource.at.clone(),
                ignore_changes,
                is_written: true,
            },
            min_master_version: coded.cluster.min_master_version,
            parts: coded.cluster.pools.into_iter().chain(rules).collect(),
        }
    }

    /// Nothing if the code has no say. `latest` is a say: it declares that there is no floor.
    pub(super) fn floor(&self) -> Option<Option<Floor>> {
        let CodedVersion { text, at, is_sensitive } = self.min_master_version.clone()?;
        let text = text?;
        if Version::is_alias(&text) {
            return Some(None);
        }
        Some(Some(Floor {
            version: text.parse().ok()?,
            declared_by: DeclaredBy::Code,
            at: Some(at),
            is_sensitive,
        }))
    }

    /// The names or priorities of the parts that have not been taken.
    pub(super) fn part_keys(&self) -> Vec<CompactString> {
        self.parts.keys().cloned().collect()
    }

    /// One pool or rule. Even where the code does not mention it, the enclosing `ignore_changes` may cover it.
    pub(super) fn take_part(&mut self, name: &ResourceName) -> InCode {
        let block =
            if name.resource_type() == ResourceType::NodePool { "node_pool" } else { "rule" };
        let within = |path: &Vec<String>| match path.split_first() {
            None => Some(Vec::new()),
            Some((first, rest)) if first == block => Some(rest.to_vec()),
            // A cluster's own `node_config` is that of the pool that it is born with.
            Some((first, _)) => {
                (first == "node_config" && name.leaf() == "default-pool").then(|| path.clone())
            }
        };
        let written = self.parts.remove(name.leaf());
        InCode {
            is_written: written.is_some(),
            attributes: written.unwrap_or_else(|| Attributes::new(name.resource_type())),
            at: self.whole.at.clone(),
            ignore_changes: self.whole.ignore_changes.iter().filter_map(within).collect(),
        }
    }

    pub(super) fn into_whole(self) -> InCode {
        self.whole
    }
}
