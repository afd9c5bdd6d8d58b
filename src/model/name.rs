//! Google's names for the resources that are compared.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::scope::ORGANIZATION_LABEL;
use super::{NameForm, NameSegment, ResourceType, Scope};

/// A Google link or relative path, from `projects/` on. Anything else is returned whole.
pub(crate) fn relative_link(link: &str) -> &str {
    link.find("/projects/")
        .filter(|_| !link.starts_with("projects/"))
        .map_or(link, |slash| &link[slash + 1..])
}

/// Stands for a slash inside a segment. Only an association's name, which is free text, has one.
pub(crate) const ESCAPED_SLASH: &str = "%2F";

/// The full name of a resource, in one of the forms of [`ResourceType::name_forms`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Arc<str>", try_from = "String")]
pub struct ResourceName {
    path: Arc<str>,
    resource_type: ResourceType,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not the name of a resource that gke-drift compares")]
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

    /// Fails unless the path is the name of a resource of this type.
    pub fn of(resource_type: ResourceType, path: String) -> Result<Self, InvalidName> {
        match form_of(resource_type, &path) {
            Some(_) => Ok(Self { path: path.into(), resource_type }),
            None => Err(InvalidName(path)),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.path
    }

    pub fn resource_type(&self) -> ResourceType {
        self.resource_type
    }

    pub fn scope(&self) -> Scope {
        self.project().map_or(Scope::Organization, |project| Scope::Project(project.into()))
    }

    /// `None` for a resource of the organization.
    pub fn project(&self) -> Option<&str> {
        self.path.starts_with("projects/").then(|| self.segment(1))
    }

    /// The [`Scope::label`] of its scope.
    pub fn scope_label(&self) -> &str {
        self.project().unwrap_or(ORGANIZATION_LABEL)
    }

    /// The zone or region, unless the resource is global.
    pub fn location(&self) -> Option<&str> {
        matches!(self.segment(2), "locations" | "regions").then(|| self.segment(3))
    }

    /// The short name of this cluster, or of this pool's cluster.
    pub fn cluster_name(&self) -> Option<&str> {
        (self.segment(4) == "clusters").then(|| self.segment(5))
    }

    /// The full name of what encloses it, such as a pool's cluster or a rule's policy.
    pub fn parent(&self) -> Option<&str> {
        self.path.rsplitn(3, '/').nth(2).filter(|_| self.form().has_parent)
    }

    pub fn cluster_of_pool(&self) -> Option<Self> {
        let path = self.parent().filter(|_| self.resource_type == ResourceType::NodePool)?;
        Some(Self { path: path.into(), resource_type: ResourceType::Cluster })
    }

    /// The last segment: a name, or a policy rule's priority.
    pub fn leaf(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The name that Google has for it inside its parent or project.
    pub fn own_name(&self) -> String {
        self.leaf().replace(ESCAPED_SLASH, "/")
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
        self.form().terraform_type
    }

    /// The Terraform arguments that identify the resource, with their values, outermost first.
    pub fn arguments(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let segments = self.form().segments().zip(self.path.split('/'));
        segments.filter_map(|(segment, value)| match segment {
            NameSegment::Argument(argument) => Some((argument, value)),
            NameSegment::Literal(_) => None,
        })
    }

    fn form(&self) -> &'static NameForm {
        match self.resource_type.name_forms() {
            [only] => only,
            _ => form_of(self.resource_type, &self.path).expect("a name is checked when made"),
        }
    }

    fn segment(&self, index: usize) -> &str {
        self.path.split('/').nth(index).unwrap_or_default()
    }
}

fn form_of(resource_type: ResourceType, path: &str) -> Option<&'static NameForm> {
    resource_type.name_forms().iter().find(|form| form.matches(path))
}

impl FromStr for ResourceName {
    type Err = InvalidName;

    fn from_str(path: &str) -> Result<Self, InvalidName> {
        let resource_type = ResourceType::iter()
            .find(|resource_type| form_of(*resource_type, path).is_some())
            .ok_or_else(|| InvalidName(path.to_owned()))?;
        Ok(Self { path: path.into(), resource_type })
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
        assert_eq!(pool.project(), Some("acme"));
        assert_eq!(pool.scope().to_string(), "projects/acme");
        assert_eq!(pool.location(), Some("us-east1"));
        assert_eq!(pool.cluster_name(), Some("prod"));
        assert_eq!(pool.parent(), Some(cluster.as_str()));
        assert_eq!(pool.short(), "prod/main");
    }

    #[test]
    fn a_hierarchical_rule_has_no_project() {
        let rule = ResourceName::policy_rule("locations/global/firewallPolicies/42", 10).unwrap();
        assert_eq!(rule.project(), None);
        assert_eq!(rule.location(), None);
        assert_eq!(rule.scope(), Scope::Organization);
        assert_eq!(rule.scope().label(), "(organization)");
        assert_eq!(rule.scope_label(), "(organization)");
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
