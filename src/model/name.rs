//! Google's names for the resources that are compared.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type ProjectId = compact_str::CompactString;

/// Stands in for the project of a hierarchical firewall policy, which belongs to none.
pub const ORGANIZATION: &str = "(organization)";

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ResourceType {
    Cluster,
    NodePool,
    Firewall,
    PolicyRule,
}

impl ResourceType {
    /// What to call one in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::NodePool => "node pool",
            Self::Firewall => "firewall rule",
            Self::PolicyRule => "policy rule",
        }
    }
}

/// A Google link or relative path, from `projects/` on. Anything else is returned whole.
pub fn relative_link(link: &str) -> &str {
    link.find("/projects/")
        .filter(|_| !link.starts_with("projects/"))
        .map_or(link, |slash| &link[slash + 1..])
}

/// One of:
///
/// - `projects/P/locations/L/clusters/C`, or that plus `/nodePools/N`
/// - `projects/P/global/firewalls/F`
/// - a policy plus `/rules/PRIORITY`, the policy being `projects/P/global/firewallPolicies/N`,
///   `projects/P/regions/R/firewallPolicies/N` or `locations/global/firewallPolicies/ID`
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Arc<str>", try_from = "String")]
pub struct ResourceName {
    path: Arc<str>,
    resource_type: ResourceType,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not the name of a cluster, node pool, firewall rule or policy rule")]
pub struct InvalidName(String);

impl ResourceName {
    pub fn cluster(project: &str, location: &str, name: &str) -> Result<Self, InvalidName> {
        Self::of(
            ResourceType::Cluster,
            format!("projects/{project}/locations/{location}/clusters/{name}"),
        )
    }

    pub fn node_pool(cluster: &Self, name: &str) -> Result<Self, InvalidName> {
        Self::of(ResourceType::NodePool, format!("{cluster}/nodePools/{name}"))
    }

    pub fn firewall(project: &str, name: &str) -> Result<Self, InvalidName> {
        Self::of(ResourceType::Firewall, format!("projects/{project}/global/firewalls/{name}"))
    }

    pub fn policy_rule(policy: &str, priority: i64) -> Result<Self, InvalidName> {
        Self::of(ResourceType::PolicyRule, format!("{policy}/rules/{priority}"))
    }

    fn of(resource_type: ResourceType, path: String) -> Result<Self, InvalidName> {
        path.parse()
            .ok()
            .filter(|name: &Self| name.resource_type == resource_type)
            .ok_or(InvalidName(path))
    }

    pub fn as_str(&self) -> &str {
        &self.path
    }

    pub fn resource_type(&self) -> ResourceType {
        self.resource_type
    }

    /// The project, or [`ORGANIZATION`] for a rule of a hierarchical policy.
    pub fn project(&self) -> &str {
        if self.path.starts_with("projects/") { self.segment(1) } else { ORGANIZATION }
    }

    /// The zone or region of a cluster, a pool or a regional policy's rule.
    pub fn location(&self) -> Option<&str> {
        matches!(self.segment(2), "locations" | "regions").then(|| self.segment(3))
    }

    /// The short name of this cluster, or of this pool's cluster.
    pub fn cluster_name(&self) -> Option<&str> {
        matches!(self.resource_type, ResourceType::Cluster | ResourceType::NodePool)
            .then(|| self.segment(5))
    }

    /// The full name of a pool's cluster or of a policy rule's policy.
    pub fn parent(&self) -> Option<&str> {
        match self.resource_type {
            ResourceType::NodePool | ResourceType::PolicyRule => self.path.rsplitn(3, '/').nth(2),
            ResourceType::Cluster | ResourceType::Firewall => None,
        }
    }

    pub fn cluster_of_pool(&self) -> Option<Self> {
        let path = self.parent().filter(|_| self.resource_type == ResourceType::NodePool)?;
        Some(Self { path: path.into(), resource_type: ResourceType::Cluster })
    }

    /// The last segment: a name, or a policy rule's priority.
    pub fn leaf(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// What a person would call it: `prod`, `prod/main`, `allow-ssh` or `edge-policy/1000`.
    pub fn short(&self) -> String {
        match self.parent().and_then(|parent| parent.rsplit('/').next()) {
            Some(parent) => format!("{parent}/{}", self.leaf()),
            None => self.leaf().to_owned(),
        }
    }

    /// The Terraform resource type that declares one of these on its own.
    pub fn terraform_type(&self) -> &'static str {
        match self.resource_type {
            ResourceType::Cluster => "google_container_cluster",
            ResourceType::NodePool => "google_container_node_pool",
            ResourceType::Firewall => "google_compute_firewall",
            ResourceType::PolicyRule if self.project() == ORGANIZATION => {
                "google_compute_firewall_policy_rule"
            }
            ResourceType::PolicyRule if self.location().is_some() => {
                "google_compute_region_network_firewall_policy_rule"
            }
            ResourceType::PolicyRule => "google_compute_network_firewall_policy_rule",
        }
    }

    fn segment(&self, index: usize) -> &str {
        self.path.split('/').nth(index).unwrap_or_default()
    }
}

impl FromStr for ResourceName {
    type Err = InvalidName;

    fn from_str(path: &str) -> Result<Self, InvalidName> {
        let segments: Vec<&str> = path.split('/').collect();
        let resource_type = match segments[..] {
            // Segments go into request paths, where these would change the meaning.
            _ if segments.iter().any(|segment| matches!(*segment, "" | "." | "..")) => None,
            ["projects", _, "locations", _, "clusters", _] => Some(ResourceType::Cluster),
            ["projects", _, "locations", _, "clusters", _, "nodePools", _] => {
                Some(ResourceType::NodePool)
            }
            ["projects", _, "global", "firewalls", _] => Some(ResourceType::Firewall),
            ["projects", _, "global", "firewallPolicies", _, "rules", _]
            | ["projects", _, "regions", _, "firewallPolicies", _, "rules", _]
            | ["locations", "global", "firewallPolicies", _, "rules", _] => {
                Some(ResourceType::PolicyRule)
            }
            _ => None,
        };
        Ok(Self {
            resource_type: resource_type.ok_or_else(|| InvalidName(path.to_owned()))?,
            path: path.into(),
        })
    }
}

impl TryFrom<String> for ResourceName {
    type Error = InvalidName;

    fn try_from(path: String) -> Result<Self, InvalidName> {
        path.parse()
    }
}

impl From<ResourceName> for Arc<str> {
    fn from(name: ResourceName) -> Self {
        name.path
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_knows_its_place() {
        let cluster = ResourceName::cluster("acme", "us-east1", "prod").unwrap();
        let pool = ResourceName::node_pool(&cluster, "main").unwrap();
        assert_eq!(
            (pool.project(), pool.location(), pool.cluster_name()),
            ("acme", Some("us-east1"), Some("prod"))
        );
        assert_eq!((pool.parent(), pool.short().as_str()), (Some(cluster.as_str()), "prod/main"));
    }

    #[test]
    fn a_hierarchical_rule_has_no_project() {
        let rule = ResourceName::policy_rule("locations/global/firewallPolicies/42", 10).unwrap();
        assert_eq!((rule.project(), rule.location()), (ORGANIZATION, None));
        assert_eq!(rule.terraform_type(), "google_compute_firewall_policy_rule");
    }

    #[test]
    fn parts_cannot_smuggle_in_a_path() {
        assert!(ResourceName::cluster("acme", "us-east1", "prod/nodePools/main").is_err());
        assert!(ResourceName::firewall("..", "rule").is_err());
        assert!(ResourceName::firewall("", "rule").is_err());
    }

    #[test]
    fn links_start_at_projects() {
        let path = "projects/projects/global/networks/vpc";
        assert_eq!(relative_link(&format!("https://www.googleapis.com/compute/v1/{path}")), path);
        assert_eq!(relative_link(path), path);
        assert_eq!(relative_link("vpc"), "vpc");
    }
}
