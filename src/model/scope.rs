//! What a resource belongs to.

use std::fmt;

pub(crate) type ProjectId = compact_str::CompactString;

pub(super) const ORGANIZATION_LABEL: &str = "(organization)";

/// The owner of a resource. Only hierarchical firewall policies belong to the organization.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Project(ProjectId),
    Organization,
}

impl Scope {
    /// The scope that has this [label](Self::label).
    pub(crate) fn with_label(label: &str) -> Self {
        if label == ORGANIZATION_LABEL { Self::Organization } else { Self::Project(label.into()) }
    }

    pub fn project(&self) -> Option<&ProjectId> {
        match self {
            Self::Project(project) => Some(project),
            Self::Organization => None,
        }
    }

    /// The project of a network, given by its link from `projects/` on.
    pub(crate) fn of_network(network: &str) -> Option<Self> {
        Some(Self::Project(network.strip_prefix("projects/")?.split('/').next()?.into()))
    }

    pub(crate) fn has_network(&self, network: &str) -> bool {
        Self::of_network(network).as_ref() == Some(self)
    }

    /// The project ID, or `(organization)`. This is for metric labels, filters, the history and
    /// sharding, and never for a request.
    pub fn label(&self) -> &str {
        self.project().map_or(ORGANIZATION_LABEL, ProjectId::as_str)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(project) => write!(f, "projects/{project}"),
            Self::Organization => f.write_str("the organization"),
        }
    }
}
