//! What is known of the GKE module's inputs without its code.

/// The optional inputs that every variant has had since release 19. Any other may be missing from
/// the release that a call means.
pub(crate) const INPUTS_OF_EVERY_RELEASE: &[&str] = &[
    "add_cluster_firewall_rules",
    "authenticator_security_group",
    "cluster_resource_labels",
    "description",
    "enable_vertical_pod_autoscaling",
    "firewall_inbound_ports",
    "firewall_priority",
    "horizontal_pod_autoscaling",
    "http_load_balancing",
    "kubernetes_version",
    "maintenance_start_time",
    "master_authorized_networks",
    "release_channel",
    "resource_usage_export_dataset_id",
    "zones",
];

/// The inputs, of any variant and release, that set nothing which is compared.
pub(super) const INPUTS_WITHOUT_BEARING: &[&str] = &[
    // These are about Terraform's own run, or count only while a resource is created.
    "deletion_protection",
    "deploy_using_private_endpoint",
    "gcloud_upgrade",
    "impersonate_service_account",
    "initial_node_count",
    "name_prefix",
    "node_version",
    "skip_provisioners",
    "timeouts",
    // These are about service accounts and their roles.
    "create_service_account",
    "fleet_project_grant_service_agent",
    "grant_registry_access",
    "monitoring_metric_writer_role",
    "registry_project_id",
    "registry_project_ids",
    "service_account_name",
    // These make Kubernetes objects.
    "configure_ip_masq",
    "ip_masq_link_local",
    "ip_masq_resync_interval",
    "non_masquerade_cidrs",
    "stub_domains",
    "upstream_nameservers",
    // These set credentials, or fields that the v1 API lacks.
    "basic_auth_password",
    "basic_auth_username",
    "cluster_telemetry",
    "cluster_telemetry_type",
    "enable_pod_security_policy",
    "issue_client_certificate",
    "istio",
    "istio_auth",
    "kalm_config",
    "master_auth",
    "pod_security_policy_config",
    "protect_config",
    "workload_alts_config",
    "workload_config_audit_mode",
    "workload_vulnerability_mode",
];

/// The inputs that the public variants lack. Terragrunt drops them without a word.
pub(super) const PRIVATE_INPUTS: &[&str] = &[
    "enable_private_endpoint",
    "enable_private_nodes",
    "master_global_access_enabled",
    "master_ipv4_cidr_block",
    "private_endpoint_subnetwork",
];
