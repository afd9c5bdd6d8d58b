//! The types of resource that are compared, and the forms that their names take.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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
    strum::EnumCount,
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
    PolicyAssociation,
    Subnet,
    Nat,
}

impl ResourceType {
    /// Every form that the name of such a resource can take.
    pub fn name_forms(self) -> &'static [NameForm] {
        match self {
            Self::Cluster => &[NameForm {
                terraform_type: "google_container_cluster",
                template: "projects/{project}/locations/{location}/clusters/{name}",
                has_parent: false,
            }],
            Self::NodePool => &[NameForm {
                terraform_type: "google_container_node_pool",
                template: "projects/{project}/locations/{location}/clusters/{cluster}\
                           /nodePools/{name}",
                has_parent: true,
            }],
            Self::Firewall => &[NameForm {
                terraform_type: "google_compute_firewall",
                template: "projects/{project}/global/firewalls/{name}",
                has_parent: false,
            }],
            Self::PolicyRule => &[
                NameForm {
                    terraform_type: "google_compute_firewall_policy_rule",
                    template: "locations/global/firewallPolicies/{firewall_policy}\
                               /rules/{priority}",
                    has_parent: true,
                },
                NameForm {
                    terraform_type: "google_compute_network_firewall_policy_rule",
                    template: "projects/{project}/global/firewallPolicies/{firewall_policy}\
                               /rules/{priority}",
                    has_parent: true,
                },
                NameForm {
                    terraform_type: "google_compute_region_network_firewall_policy_rule",
                    template: "projects/{project}/regions/{region}\
                               /firewallPolicies/{firewall_policy}/rules/{priority}",
                    has_parent: true,
                },
            ],
            Self::PolicyAssociation => &[
                NameForm {
                    terraform_type: "google_compute_firewall_policy_association",
                    template: "locations/global/firewallPolicies/{firewall_policy}\
                               /associations/{name}",
                    has_parent: true,
                },
                NameForm {
                    terraform_type: "google_compute_network_firewall_policy_association",
                    template: "projects/{project}/global/firewallPolicies/{firewall_policy}\
                               /associations/{name}",
                    has_parent: true,
                },
                NameForm {
                    terraform_type: "google_compute_region_network_firewall_policy_association",
                    template: "projects/{project}/regions/{region}\
                               /firewallPolicies/{firewall_policy}/associations/{name}",
                    has_parent: true,
                },
            ],
            Self::Subnet => &[NameForm {
                terraform_type: "google_compute_subnetwork",
                template: "projects/{project}/regions/{region}/subnetworks/{name}",
                has_parent: false,
            }],
            Self::Nat => &[NameForm {
                terraform_type: "google_compute_router_nat",
                template: "projects/{project}/regions/{region}/routers/{router}/nats/{name}",
                has_parent: true,
            }],
        }
    }
}

/// One form of Google's name for a resource, and the Terraform type that declares it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct NameForm {
    pub terraform_type: &'static str,
    /// The name, with the Terraform argument that gives each variable segment in braces.
    pub template: &'static str,
    /// Whether the name less its last two segments is that of an enclosing resource.
    pub has_parent: bool,
}

/// One segment of a [`NameForm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameSegment {
    Literal(&'static str),
    /// The segment is the value of this Terraform argument.
    Argument(&'static str),
}

impl NameForm {
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = NameSegment> + use<> {
        self.template.split('/').map(|segment| match segment.strip_prefix('{') {
            Some(argument) => NameSegment::Argument(argument.trim_end_matches('}')),
            None => NameSegment::Literal(segment),
        })
    }

    /// The literal segments, such as `projects`, `regions` and `subnetworks`.
    pub fn collections(&self) -> impl DoubleEndedIterator<Item = &'static str> + use<> {
        self.segments().filter_map(|segment| match segment {
            NameSegment::Literal(literal) => Some(literal),
            NameSegment::Argument(_) => None,
        })
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        let mut given = path.split('/');
        let all_match = self.segments().all(|segment| match (segment, given.next()) {
            (NameSegment::Literal(literal), Some(text)) => text == literal,
            // Segments go into request paths, where these would change the meaning.
            (NameSegment::Argument(_), Some(text)) => !matches!(text, "" | "." | ".."),
            (_, None) => false,
        });
        all_match && given.next().is_none()
    }
}
