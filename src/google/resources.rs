//! The call that lists each type of resource.

use super::call::Call;
use super::client::Google;
use super::compute::PolicyId;
use super::error::ApiError;
use super::page::{RawGroup, RawList};
use crate::model::ResourceType;

impl Google {
    /// Lists the resources of one type under `parent`, which is `projects/P` or a policy's name.
    pub(crate) async fn resources(
        &self,
        resource_type: ResourceType,
        parent: &str,
    ) -> Result<RawList, ApiError> {
        let project = parent.strip_prefix("projects/").unwrap_or(parent);
        Ok(match resource_type {
            ResourceType::Cluster | ResourceType::NodePool => self.clusters(project).await?,
            ResourceType::Firewall => {
                RawList { items: self.firewalls(project).await?, ..RawList::default() }
            }
            ResourceType::Subnet => {
                self.regional(Call::ListSubnetworks, resource_type, project).await?
            }
            ResourceType::Nat => self.regional(Call::ListRouters, resource_type, project).await?,
            ResourceType::PolicyRule | ResourceType::PolicyAssociation => {
                let policy = self.firewall_policy(&policy_id(parent)).await?;
                let associations = RawGroup {
                    resource_type: ResourceType::PolicyAssociation,
                    parent: parent.to_owned(),
                    items: policy.associations,
                };
                RawList {
                    items: policy.rules,
                    groups: vec![associations],
                    attached_to: policy.attached_to,
                    ..RawList::default()
                }
            }
        })
    }
}

fn policy_id(policy: &str) -> PolicyId {
    let segments: Vec<&str> = policy.split('/').collect();
    let name = segments[segments.len() - 1].to_owned();
    match segments[..] {
        ["projects", project, "regions", region, ..] => {
            PolicyId::Regional { project: project.into(), region: region.into(), name }
        }
        ["projects", project, ..] => PolicyId::Global { project: project.into(), name },
        _ => PolicyId::Hierarchical { id: name },
    }
}
