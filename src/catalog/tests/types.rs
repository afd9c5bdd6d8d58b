//! The names of the Terraform types.

pub(super) const CLUSTER: &str = "google_container_cluster";
pub(super) const NODE_POOL: &str = "google_container_node_pool";
pub(super) const FIREWALL: &str = "google_compute_firewall";
pub(super) const HIERARCHICAL_RULE: &str = "google_compute_firewall_policy_rule";
pub(super) const NETWORK_RULE: &str = "google_compute_network_firewall_policy_rule";
pub(super) const REGIONAL_RULE: &str = "google_compute_region_network_firewall_policy_rule";
pub(super) const HIERARCHICAL_POLICY: &str = "google_compute_firewall_policy_with_rules";
pub(super) const NETWORK_POLICY: &str = "google_compute_network_firewall_policy_with_rules";
pub(super) const REGIONAL_POLICY: &str = "google_compute_region_network_firewall_policy_with_rules";
pub(super) const HIERARCHICAL_ASSOCIATION: &str = "google_compute_firewall_policy_association";
pub(super) const NETWORK_ASSOCIATION: &str = "google_compute_network_firewall_policy_association";
pub(super) const REGIONAL_ASSOCIATION: &str =
    "google_compute_region_network_firewall_policy_association";
pub(super) const SUBNET: &str = "google_compute_subnetwork";
pub(super) const NAT: &str = "google_compute_router_nat";
