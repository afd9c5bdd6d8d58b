//! One resource, as one state and its code declare it.

use std::borrow::Cow;
use std::sync::Arc;

use super::Sources;
use crate::model::code::CodeLocation;
use crate::model::{DeclaredBy, ResourceName, Version};
use crate::projection::{Attributes, TerraformType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Current,
    /// To be replaced at the next apply; its attributes may be incomplete.
    Tainted,
    /// The old object of a create-before-destroy, which may be live or gone.
    Deposed,
    /// In the code and not in the state.
    Planned,
}

#[derive(Debug)]
pub struct Declaration {
    pub name: ResourceName,
    /// The type of the resource at `address`, which for an inline pool is its cluster's.
    pub terraform_type: TerraformType,
    pub address: Arc<str>,
    pub state: Arc<str>,
    pub claim: Claim,
    /// What the state holds.
    pub recorded: Option<Attributes>,
    pub code: Option<Box<InCode>>,
    pub cluster: Option<Box<ClusterFacts>>,
}

#[derive(Debug)]
pub struct InCode {
    pub attributes: Attributes,
    pub at: CodeLocation,
    /// The paths in `lifecycle.ignore_changes`, from this resource on. The empty path covers everything.
    pub ignore_changes: Vec<Vec<String>>,
    /// False for an inline pool or rule that the state holds and the code does not mention.
    pub is_written: bool,
}

/// What is known of a cluster besides its compared attributes.
#[derive(Debug, Default)]
pub struct ClusterFacts {
    pub floor: Option<Floor>,
    /// What the control plane ran when the state was written.
    pub recorded_version: Option<Version>,
    pub removes_default_pool: bool,
    /// The provider was told not to record the pools.
    pub skips_pools: bool,
}

/// A `min_master_version`.
#[derive(Clone, Debug)]
pub struct Floor {
    pub version: Version,
    pub declared_by: DeclaredBy,
    pub at: Option<CodeLocation>,
    pub is_sensitive: bool,
}

impl Declaration {
    pub fn sources<'a>(&'a self, expectation: Option<&'a Attributes>) -> Sources<'a> {
        Sources {
            expectation,
            code: self.code.as_ref().map(|code| &code.attributes),
            state: self.recorded.as_ref(),
        }
    }

    /// What code and state declare together.
    pub fn merged(&self) -> Cow<'_, Attributes> {
        self.sources(None).merged(self.name.resource_type())
    }

    pub fn is_inline_pool(&self) -> bool {
        self.terraform_type.resource_type() == crate::model::ResourceType::Cluster
            && self.cluster.is_none()
    }

    pub fn ignore_changes(&self) -> &[Vec<String>] {
        self.code.as_ref().map_or(&[], |code| &code.ignore_changes)
    }

    /// The network of a cluster or a classic rule, from `projects/` on.
    pub fn network(&self) -> Option<Cow<'_, str>> {
        let sources = self.recorded.iter().chain(self.code.as_ref().map(|code| &code.attributes));
        let network = sources
            .map(|attributes| {
                crate::catalog::find(attributes.resource_type(), "network")
                    .map_or("", |row| attributes.get_or_zero(row).as_text())
            })
            .find(|text| !text.is_empty())?;
        Some(if network.starts_with("projects/") {
            network.into()
        } else {
            let name = network.rsplit('/').next().unwrap_or(network);
            format!("projects/{}/global/networks/{name}", self.name.scope_label()).into()
        })
    }

    /// The project that holds the network of a Shared VPC guest.
    pub fn host_project(&self) -> Option<String> {
        let network = self.cluster.as_ref().and_then(|_| self.network())?;
        network.split('/').nth(1).filter(|host| *host != self.name.scope_label()).map(str::to_owned)
    }
}
