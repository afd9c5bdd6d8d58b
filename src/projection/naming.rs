//! The Terraform resource types that are compared, and Google's name for an instance of each.

use compact_str::CompactString;

use super::ProjectionError;
use crate::model::code::{Body, Written};
use crate::model::{ResourceName, ResourceType};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
)]
pub enum TerraformType {
    #[strum(serialize = "google_container_cluster")]
    Cluster,
    #[strum(serialize = "google_container_node_pool")]
    NodePool,
    #[strum(serialize = "google_compute_firewall")]
    Firewall,
    #[strum(serialize = "google_compute_firewall_policy_rule")]
    HierarchicalRule,
    #[strum(serialize = "google_compute_network_firewall_policy_rule")]
    NetworkRule,
    #[strum(serialize = "google_compute_region_network_firewall_policy_rule")]
    RegionalRule,
    #[strum(serialize = "google_compute_firewall_policy_with_rules")]
    HierarchicalPolicy,
    #[strum(serialize = "google_compute_network_firewall_policy_with_rules")]
    NetworkPolicy,
    #[strum(serialize = "google_compute_region_network_firewall_policy_with_rules")]
    RegionalPolicy,
}

impl TerraformType {
    /// What an instance is, or for a policy, what it holds.
    pub fn resource_type(self) -> ResourceType {
        match self {
            Self::Cluster => ResourceType::Cluster,
            Self::NodePool => ResourceType::NodePool,
            Self::Firewall => ResourceType::Firewall,
            _ => ResourceType::PolicyRule,
        }
    }

    /// Whether it is a `*_with_rules` resource.
    pub fn is_policy(self) -> bool {
        matches!(self, Self::HierarchicalPolicy | Self::NetworkPolicy | Self::RegionalPolicy)
    }
}

/// What the provider block supplies to a resource that leaves these out.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProviderDefaults<'a> {
    pub project: Option<&'a str>,
    pub region: Option<&'a str>,
    pub zone: Option<&'a str>,
}

/// The name of a resource that is only in code, if its arguments give it.
pub fn name_in_code(
    terraform_type: TerraformType,
    body: &Body,
    defaults: ProviderDefaults,
) -> Option<ResourceName> {
    let argument = |key: &str| match (body.get(key), key) {
        // A name is shown everywhere, so it cannot be made of something sensitive.
        (Some(argument), _) if argument.sensitive => None,
        (Some(argument), _) => argument_text(&argument.written),
        (None, "project") => defaults.project.map(Into::into),
        // The provider never makes a cluster regional by default.
        (None, "location") => defaults.zone.map(Into::into),
        (None, "region") if terraform_type == TerraformType::RegionalRule => {
            defaults.region.map(Into::into)
        }
        (None, _) => None,
    };
    Namer(&argument).resource(terraform_type).ok()
}

pub(super) fn argument_text(written: &Written) -> Option<CompactString> {
    match written {
        Written::Value(serde_json::Value::String(text)) if !text.is_empty() => Some(text.into()),
        Written::Value(serde_json::Value::Number(number)) => Some(number.to_string().into()),
        _ => None,
    }
}

/// Names a resource from its top-level arguments.
pub(super) struct Namer<'a>(pub &'a dyn Fn(&str) -> Option<CompactString>);

type Named<T> = Result<T, ProjectionError>;

/// What follows one of `collections` in a path or URL.
fn segment_after(path: &str, collections: &[&str]) -> Option<CompactString> {
    path.split('/').skip_while(|segment| !collections.contains(segment)).nth(1).map(Into::into)
}

fn last_segment(path: CompactString) -> CompactString {
    path.rsplit('/').next().unwrap_or_default().into()
}

const LOCATIONS: &[&str] = &["locations", "zones"];

impl Namer<'_> {
    /// The first of these arguments that is set, else that part of the resource's id or link.
    fn part(&self, arguments: &[&'static str], collections: &[&str]) -> Named<CompactString> {
        let linked = || {
            ["id", "self_link"]
                .into_iter()
                .find_map(|key| segment_after(&self.0(key)?, collections))
        };
        arguments
            .iter()
            .find_map(|key| self.0(key))
            .or_else(linked)
            .ok_or(ProjectionError::Lacks(arguments[0]))
    }

    fn project(&self) -> Named<CompactString> {
        self.part(&["project"], &["projects"]).map(last_segment)
    }

    fn location(&self) -> Named<CompactString> {
        self.part(&["location", "zone", "region"], LOCATIONS)
    }

    pub fn resource(&self, terraform_type: TerraformType) -> Named<ResourceName> {
        Ok(match terraform_type.resource_type() {
            ResourceType::Cluster => ResourceName::cluster(
                &self.project()?,
                &self.location()?,
                &self.part(&["name"], &["clusters"])?,
            )?,
            ResourceType::NodePool => {
                ResourceName::node_pool(&self.cluster()?, &self.part(&["name"], &["nodePools"])?)?
            }
            ResourceType::Firewall => {
                ResourceName::firewall(&self.project()?, &self.part(&["name"], &["firewalls"])?)?
            }
            ResourceType::PolicyRule => {
                let priority = self.part(&["priority"], &["rules"])?;
                let priority = priority.parse().map_err(|_| ProjectionError::Lacks("priority"))?;
                ResourceName::policy_rule(&self.policy(terraform_type)?, priority)?
            }
        })
    }

    /// A pool's `cluster` is a bare name, or an id that overrides its project and location.
    fn cluster(&self) -> Named<ResourceName> {
        let cluster = self.part(&["cluster"], &["clusters"])?;
        let project = segment_after(&cluster, &["projects"]).map_or_else(|| self.project(), Ok)?;
        let location = segment_after(&cluster, LOCATIONS).map_or_else(|| self.location(), Ok)?;
        Ok(ResourceName::cluster(&project, &location, &last_segment(cluster))?)
    }

    /// The policy that a rule is in, or that a `*_with_rules` resource is.
    pub fn policy(&self, terraform_type: TerraformType) -> Named<String> {
        use TerraformType::*;
        let argument = match terraform_type {
            HierarchicalPolicy => "policy_id",
            NetworkPolicy | RegionalPolicy => "name",
            _ => "firewall_policy",
        };
        let policy = last_segment(self.part(&[argument], &["firewallPolicies"])?);
        let scope = match terraform_type {
            HierarchicalRule | HierarchicalPolicy => "locations/global".to_owned(),
            RegionalRule | RegionalPolicy => {
                format!(
                    "projects/{}/regions/{}",
                    self.project()?,
                    last_segment(self.part(&["region"], &["regions"])?)
                )
            }
            _ => format!("projects/{}/global", self.project()?),
        };
        Ok(format!("{scope}/firewallPolicies/{policy}"))
    }
}
