//! The rows that code outside the catalog refers to.
//!
//! A misspelt key does not compile, and a test holds each key to a row.

use std::fmt;
use std::ops::Deref;
use std::sync::OnceLock;

use super::Attribute;
use crate::model::ResourceType;

/// Names one attribute, block or exclusion, and dereferences to it.
pub(crate) struct Key {
    resource_type: ResourceType,
    path: &'static str,
    attribute: OnceLock<&'static Attribute>,
}

impl Key {
    const fn new(resource_type: ResourceType, path: &'static str) -> Self {
        Self { resource_type, path, attribute: OnceLock::new() }
    }

    pub(crate) fn attribute(&self) -> &'static Attribute {
        self.attribute.get_or_init(|| {
            super::node(self.resource_type, self.path).expect("every key names a row")
        })
    }
}

impl Deref for Key {
    type Target = Attribute;

    fn deref(&self) -> &Attribute {
        self.attribute()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.path)
    }
}

/// Declares a module of keys for each resource type, and a list of them all for the test.
macro_rules! keys {
    ($($module:ident: $resource_type:ident { $($name:ident = $path:literal,)* })*) => {
        $(pub(crate) mod $module {
            use super::{Key, ResourceType};

            $(
                #[doc = concat!("`", $path, "`")]
                pub(crate) static $name: Key = Key::new(ResourceType::$resource_type, $path);
            )*
        })*

        #[cfg(test)]
        static ALL: &[&Key] = &[$($(&$module::$name,)*)*];
    };
}

keys! {
    cluster: Cluster {
        AUTHORIZED_NETWORKS = "master_authorized_networks_config",
        AUTHORIZED_RANGES = "master_authorized_networks_config.cidr_blocks",
        AUTOPILOT = "enable_autopilot",
        AUTO_NETWORK_TAGS = "node_pool_auto_config.network_tags.tags",
        AUTO_PROVISIONING = "cluster_autoscaling.enabled",
        AUTO_PROVISIONING_DEFAULTS = "cluster_autoscaling.auto_provisioning_defaults",
        AUTO_PROVISIONING_LIMITS = "cluster_autoscaling.resource_limits",
        AUTO_PROVISIONING_LOCATIONS = "cluster_autoscaling.auto_provisioning_locations",
        AUTO_SERVICE_ACCOUNT = "cluster_autoscaling.auto_provisioning_defaults.service_account",
        BINARY_AUTHORIZATION = "binary_authorization",
        BINARY_AUTHORIZATION_ENABLED = "binary_authorization.enabled",
        BINARY_AUTHORIZATION_MODE = "binary_authorization.evaluation_mode",
        DISRUPTION_BUDGET = "maintenance_policy.disruption_budget",
        DNS_ACCESS = "control_plane_endpoints_config.dns_endpoint_config.allow_external_traffic",
        DNS_ENDPOINT = "control_plane_endpoints_config.dns_endpoint_config",
        ENDPOINTS = "control_plane_endpoints_config",
        FLEET = "fleet",
        GLOBAL_ACCESS = "private_cluster_config.master_global_access_config.enabled",
        GOOGLE_CLOUD_ACCESS = "master_authorized_networks_config.gcp_public_cidrs_access_enabled",
        IGNORE_NODE_COUNT = "ignore_node_count_changes",
        IP_ENDPOINTS = "control_plane_endpoints_config.ip_endpoints_config.enabled",
        LABELS = "resource_labels",
        LOCATION = "location",
        MAINTENANCE_EXCLUSIONS = "maintenance_policy.maintenance_exclusion",
        MAINTENANCE_POLICY = "maintenance_policy",
        MASTER_AUTH = "master_auth",
        MASTER_RANGE = "private_cluster_config.master_ipv4_cidr_block",
        MASTER_VERSION = "master_version",
        MIN_MASTER_VERSION = "min_master_version",
        NETWORK = "network",
        NODE_CONFIG = "node_config",
        NODE_LOCATIONS = "node_locations",
        NODE_POOLS = "node_pool",
        OLD_BINARY_AUTHORIZATION = "enable_binary_authorization",
        OLD_WORKLOAD_POOL = "workload_identity_config.identity_namespace",
        POD_RANGE = "cluster_ipv4_cidr",
        STACK_TYPE = "ip_allocation_policy.stack_type",
        PRIVATE_CLUSTER = "private_cluster_config",
        PRIVATE_ENDPOINT_ENFORCEMENT =
            "master_authorized_networks_config.private_endpoint_enforcement_enabled",
        PRIVATE_ENDPOINT_ONLY = "private_cluster_config.enable_private_endpoint",
        PRIVATE_ENDPOINT_SUBNETWORK = "private_cluster_config.private_endpoint_subnetwork",
        PRIVATE_NODES = "private_cluster_config.enable_private_nodes",
        REMOVE_DEFAULT_POOL = "remove_default_node_pool",
        SKIP_POOL_REFRESH = "skip_node_pool_refresh",
        TERRAFORM_LABELS = "terraform_labels",
        WORKLOAD_POOL = "workload_identity_config.workload_pool",
    }
    pool: NodePool {
        AUTOSCALING = "autoscaling",
        AUTO_UPGRADE = "management.auto_upgrade",
        CLUSTER = "cluster",
        IGNORE_NODE_COUNT = "ignore_node_count_changes",
        MANAGEMENT = "management",
        NAME = "name",
        NETWORK_TAGS = "node_config.tags",
        NODE_CONFIG = "node_config",
        NODE_COUNT = "node_count",
        POD_RANGE = "network_config.pod_ipv4_cidr_block",
        PRIVATE_NODES = "network_config.enable_private_nodes",
        SERVICE_ACCOUNT = "node_config.service_account",
        TAINTS = "node_config.taint",
    }
    firewall: Firewall {
        DENY = "deny",
        DESCRIPTION = "description",
        DESTINATION_RANGES = "destination_ranges",
        DIRECTION = "direction",
        LOGGING = "log_config",
        NETWORK = "network",
        OLD_LOGGING = "enable_logging",
        SOURCE_ACCOUNTS = "source_service_accounts",
        SOURCE_RANGES = "source_ranges",
        SOURCE_TAGS = "source_tags",
        TARGET_TAGS = "target_tags",
    }
    association: PolicyAssociation {
        TARGET = "attachment_target",
    }
    policy_rule: PolicyRule {
        PRIORITY = "priority",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_names_a_row() {
        for key in ALL {
            let row = crate::catalog::node(key.resource_type, key.path);
            assert!(row.is_some(), "{key:?} is not in the catalog");
        }
    }
}
