//! The names of the Terraform types.

pub const CLUSTER: &str = "google_container_cluster";
pub const NODE_POOL: &str = "google_container_node_pool";
pub const FIREWALL: &str = "google_compute_firewall";
pub const HIERARCHICAL_RULE: &str = "google_compute_firewall_policy_rule";
pub const NETWORK_RULE: &str = "google_compute_network_firewall_policy_rule";
pub const REGIONAL_RULE: &str = "google_compute_region_network_firewall_policy_rule";
pub const HIERARCHICAL_POLICY: &str = "google_compute_firewall_policy_with_rules";
pub const NETWORK_POLICY: &str = "google_compute_network_firewall_policy_with_rules";
pub const REGIONAL_POLICY: &str = "google_compute_region_network_firewall_policy_with_rules";
