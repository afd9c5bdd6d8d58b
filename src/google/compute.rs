//! Compute Engine: firewall rules and policies, networks, and the sizes of node pools.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::call::{Call, Scope};
use super::client::Request;
use super::failure::{ErrorClass, Failure};
use super::listing::{Listing, Page, Shape};
use super::{ApiError, Google};
use crate::model::relative_link;

const LIST_FIELDS: &[&str] = &["kind", "selfLink", "items", "warning", "unreachables"];

/// The sizes of a project's managed instance groups.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupSizes {
    /// By zone and name, which a pool's `instanceGroupUrls` end in.
    sizes: BTreeMap<(String, String), u64>,
    /// Some zone did not answer, so a group that is not here may still exist.
    pub partial: bool,
}

impl GroupSizes {
    /// The target size of the group that a link such as `.../zones/Z/instanceGroupManagers/N` names.
    pub fn get(&self, link: &str) -> Option<u64> {
        self.sizes.get(&zone_and_name(link)?).copied()
    }
}

fn zone_and_name(link: &str) -> Option<(String, String)> {
    let mut segments = link.rsplit('/').map(str::to_owned);
    let name = segments.next()?;
    Some((segments.nth(1)?, name))
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FirewallPolicy {
    /// A number, for a hierarchical policy.
    pub name: String,
    pub short_name: String,
    /// In effective firewalls only: `HIERARCHY`, `NETWORK`, `NETWORK_REGIONAL`, `SYSTEM_GLOBAL` and so on.
    #[serde(rename = "type")]
    pub kind: String,
    /// In effective firewalls only, and not for hierarchical policies.
    pub priority: Option<i64>,
    /// The networks, folders or organisations that it applies to. Not in effective firewalls.
    pub attached_to: Vec<String>,
    pub rules: Listing,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Association {
    attachment_target: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PolicyId {
    Hierarchical { id: String },
    Global { project: String, name: String },
    Regional { project: String, region: String, name: String },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Warning {
    code: String,
}

impl Warning {
    fn means_partial(&self) -> bool {
        matches!(self.code.as_str(), "UNREACHABLE" | "PARTIAL_SUCCESS")
    }
}

fn is_partial(page: &Page) -> Result<bool, Failure> {
    Ok(page.field::<Warning>("warning")?.means_partial()
        || !page.field::<Vec<String>>("unreachables")?.is_empty())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ZoneGroups {
    instance_group_managers: Vec<Group>,
    warning: Warning,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    self_link: String,
    #[serde(default)]
    target_size: u64,
}

impl Google {
    /// The VPC firewall rules of all the project's networks.
    pub async fn firewalls(&self, project: &str) -> Result<Listing, ApiError> {
        self.in_project(Call::ListFirewalls, project, &["global", "firewalls"])
            .list(Shape::list("items", LIST_FIELDS), |pages| {
                for page in &pages {
                    if is_partial(page)? {
                        return Err(Failure::new(
                            ErrorClass::Unavailable,
                            "Google returned only part of the list",
                        ));
                    }
                }
                Ok(pages.into_iter().collect())
            })
            .await
    }

    pub async fn group_sizes(&self, project: &str) -> Result<GroupSizes, ApiError> {
        let read = |pages: Vec<Page>| {
            let mut groups = GroupSizes::default();
            for page in pages {
                groups.partial |= is_partial(&page)?;
                for zone in page.field::<BTreeMap<String, ZoneGroups>>("items")?.into_values() {
                    groups.partial |= zone.warning.means_partial();
                    let sized =
                        |group: &Group| Some((zone_and_name(&group.self_link)?, group.target_size));
                    groups.sizes.extend(zone.instance_group_managers.iter().filter_map(sized));
                }
            }
            Ok(groups)
        };
        self.in_project(Call::ListInstanceGroupManagers, project, &["aggregated", "instanceGroupManagers"])
            .query("returnPartialSuccess", "true")
            .query("fields", "items/*/instanceGroupManagers(selfLink,targetSize),items/*/warning/code,warning/code,unreachables,nextPageToken")
            .list(Shape { items: None, known: LIST_FIELDS, may_be_empty: true }, read)
            .await
    }

    /// The policies that apply to a network, given by its bare name. Regional policies are included only with a region.
    pub async fn effective_policies(
        &self,
        project: &str,
        network: &str,
        region: Option<&str>,
    ) -> Result<Vec<FirewallPolicy>, ApiError> {
        let method = "getEffectiveFirewalls";
        let request = match region {
            None => self.in_project(
                Call::GetEffectiveFirewalls,
                project,
                &["global", "networks", network, method],
            ),
            Some(region) => self
                .in_project(
                    Call::GetRegionEffectiveFirewalls,
                    project,
                    &["regions", region, "firewallPolicies", method],
                )
                .query("network", &format!("projects/{project}/global/networks/{network}")),
        };
        // "Policys" is how the API spells it.
        let shape =
            Shape { items: None, known: &["firewallPolicys", "firewalls"], may_be_empty: true };
        request
            .query("fields", "firewallPolicys")
            .get(shape, |page| page.field("firewallPolicys"))
            .await
    }

    /// Whether the network's own firewall policies are evaluated before its VPC rules. By default they come after.
    pub async fn policies_come_first(
        &self,
        project: &str,
        network: &str,
    ) -> Result<bool, ApiError> {
        let read = |page: Page| {
            Ok(page.field::<String>("networkFirewallPolicyEnforcementOrder")?
                == "BEFORE_CLASSIC_FIREWALL")
        };
        self.in_project(Call::GetNetwork, project, &["global", "networks", network])
            .get(Shape::RESOURCE, read)
            .await
    }

    pub async fn firewall_policy(&self, policy: &PolicyId) -> Result<FirewallPolicy, ApiError> {
        let request = match policy {
            PolicyId::Hierarchical { id } => {
                let path = ["locations", "global", "firewallPolicies", id];
                self.request(Call::GetHierarchicalFirewallPolicy, Scope::Policy(id.clone()), &path)
            }
            PolicyId::Global { project, name } => self.in_project(
                Call::GetNetworkFirewallPolicy,
                project,
                &["global", "firewallPolicies", name],
            ),
            PolicyId::Regional { project, region, name } => self.in_project(
                Call::GetRegionFirewallPolicy,
                project,
                &["regions", region, "firewallPolicies", name],
            ),
        };
        let read = |page: Page| {
            let (name, short_name) = (page.field("name")?, page.field("shortName")?);
            let associations = page.field::<Vec<Association>>("associations")?;
            let attached_to = associations
                .iter()
                .map(|it| relative_link(&it.attachment_target).to_owned())
                .collect();
            Ok(FirewallPolicy {
                name,
                short_name,
                attached_to,
                rules: page.into_items(),
                ..FirewallPolicy::default()
            })
        };
        request.get(Shape { items: Some("rules"), ..Shape::RESOURCE }, read).await
    }

    fn in_project(&self, call: Call, project: &str, path: &[&str]) -> Request<'_> {
        self.request(call, Scope::project(project), &[&["projects", project], path].concat())
    }
}
