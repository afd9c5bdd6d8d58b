# The cluster of the root module and of the public, private, Autopilot and safer variants.
#
# An input that is not passed is null. `try(..., null)` keeps it so through an operator or function.

locals {
  is_zonal        = tobool(var.regional) == false
  location        = local.is_zonal ? var.zones[0] : var.region
  network_project = coalesce(var.network_project_id, var.project_id)

  # With no account or `create`, the module makes one, whose name is not known.
  given_account = (
    var.this_module.is_safer ? var.compute_engine_service_account : var.service_account
  )
  service_account = local.given_account == "create" ? null : local.given_account

  scaling = var.cluster_autoscaling
  provisions_pools = (
    try(tobool(local.scaling.enabled), null) == true
    || try(tobool(local.scaling.enable_default_compute_class), null) == true
  )
  gke_makes_nodes = var.this_module.is_autopilot ? true : local.provisions_pools

  # A list that was emptied leaves the feature as it was, and asks that it admit nobody.
  authorized_networks = coalesce(var.master_authorized_networks, [])
  restricts_networks = (
    var.gcp_public_cidrs_access_enabled != null ? true :
    tobool(var.enable_private_endpoint) == true ? true :
    length(local.authorized_networks) > 0 ? true :
    var.master_authorized_networks != null && var.in_state.authorized_networks
  )

  has_recurring_window = length(compact([var.maintenance_recurrence, var.maintenance_end_time])) > 1
  exports_usage        = length(compact([var.resource_usage_export_dataset_id])) > 0
  read_only_port       = try(upper(tostring(var.insecure_kubelet_readonly_port_enabled)), null)
}

resource "google_container_cluster" "primary" {
  name               = var.name
  project            = var.project_id
  location           = local.location
  description        = var.description
  min_master_version = var.kubernetes_version
  resource_labels    = var.cluster_resource_labels

  node_locations = (
    try(length(compact(var.zones)), 0) <= (local.is_zonal ? 1 : 0) ? null :
    local.is_zonal ? slice(var.zones, 1, length(var.zones)) : compact(var.zones)
  )

  release_channel { channel = var.release_channel }
  gke_auto_upgrade_config { patch_mode = var.gke_auto_upgrade_config_patch_mode }

  # The control plane

  private_cluster_config {
    enable_private_nodes    = var.enable_private_nodes
    enable_private_endpoint = var.enable_private_endpoint
    master_ipv4_cidr_block  = local.master_range
    private_endpoint_subnetwork = (
      var.private_endpoint_subnetwork == null ? null :
      local.private_nodes ? var.private_endpoint_subnetwork : null
    )

    master_global_access_config { enabled = var.master_global_access_enabled }
  }

  dynamic "master_authorized_networks_config" {
    for_each = local.restricts_networks ? [1] : []
    content {
      gcp_public_cidrs_access_enabled = var.gcp_public_cidrs_access_enabled

      dynamic "cidr_blocks" {
        for_each = local.authorized_networks
        content {
          cidr_block   = cidr_blocks.value.cidr_block
          display_name = lookup(cidr_blocks.value, "display_name", null)
        }
      }
    }
  }

  control_plane_endpoints_config {
    dns_endpoint_config {
      allow_external_traffic    = var.dns_allow_external_traffic
      enable_k8s_tokens_via_dns = var.dns_enable_k8s_tokens_via_dns
    }
    ip_endpoints_config { enabled = var.ip_endpoints_enabled }
  }

  # Networking

  network = try("projects/${local.network_project}/global/networks/${var.network}", null)

  subnetwork                               = var.subnetwork
  cluster_ipv4_cidr                        = var.cluster_ipv4_cidr
  datapath_provider                        = var.datapath_provider
  default_max_pods_per_node                = var.default_max_pods_per_node
  disable_l4_lb_firewall_reconciliation    = var.disable_l4_lb_firewall_reconciliation
  enable_cilium_clusterwide_network_policy = var.enable_cilium_clusterwide_network_policy
  enable_fqdn_network_policy               = var.enable_fqdn_network_policy
  enable_intranode_visibility              = var.enable_intranode_visibility
  enable_l4_ilb_subsetting                 = var.enable_l4_ilb_subsetting
  enable_multi_networking                  = var.enable_multi_networking
  in_transit_encryption_config             = var.in_transit_encryption_config

  default_snat_status { disabled = var.disable_default_snat }
  gateway_api_config { channel = var.gateway_api_channel }
  network_performance_config { total_egress_bandwidth_tier = var.total_egress_bandwidth_tier }
  service_external_ips_config { enabled = var.service_external_ips }

  network_policy {
    enabled  = var.network_policy
    provider = tobool(var.network_policy) == true ? var.network_policy_provider : null
  }

  ip_allocation_policy {
    cluster_secondary_range_name  = var.ip_range_pods
    services_secondary_range_name = var.ip_range_services
    stack_type                    = var.stack_type
    additional_ip_ranges_config   = var.additional_ip_ranges_config

    additional_pod_ranges_config { pod_range_names = var.additional_ip_range_pods }
    network_tier_config { network_tier = var.network_tier_config }
  }

  dns_config {
    cluster_dns                   = var.cluster_dns_provider
    cluster_dns_scope             = var.cluster_dns_scope
    cluster_dns_domain            = var.cluster_dns_domain
    additive_vpc_scope_dns_domain = var.additive_vpc_scope_dns_domain
  }

  # Security

  allow_net_admin          = var.allow_net_admin
  enable_shielded_nodes    = var.enable_shielded_nodes
  rbac_binding_config      = var.rbac_binding_config
  user_managed_keys_config = var.user_managed_keys_config

  anonymous_authentication_config { mode = var.anonymous_authentication_config_mode }
  authenticator_groups_config { security_group = var.authenticator_security_group }
  confidential_nodes { enabled = var.enable_confidential_nodes }
  identity_service_config { enabled = var.enable_identity_service }
  mesh_certificates { enable_certificates = var.enable_mesh_certificates }
  secret_manager_config { enabled = var.enable_secret_manager_addon }
  secret_sync_config { enabled = var.enable_secret_sync }

  binary_authorization {
    evaluation_mode = try(
      var.enable_binary_authorization ? "PROJECT_SINGLETON_POLICY_ENFORCE" : "DISABLED",
      null,
    )
  }

  database_encryption {
    state    = try(var.database_encryption[0].state, null)
    key_name = try(var.database_encryption[0].key_name, null)
  }

  security_posture_config {
    mode               = var.security_posture_mode
    vulnerability_mode = var.security_posture_vulnerability_mode
  }

  workload_identity_config {
    workload_pool = (
      var.identity_namespace == "enabled" ? "${var.project_id}.svc.id.goog" :
      var.identity_namespace == "null" ? "" : var.identity_namespace
    )
  }

  # Features

  enable_kubernetes_alpha = var.enable_kubernetes_alpha
  enable_tpu              = var.enable_tpu

  cost_management_config { enabled = var.enable_cost_allocation }
  enable_k8s_beta_apis { enabled_apis = var.enable_k8s_beta_apis }
  enterprise_config { desired_tier = var.enterprise_config }
  fleet { project = var.fleet_project }
  pod_autoscaling { hpa_profile = var.hpa_profile }
  vertical_pod_autoscaling { enabled = var.enable_vertical_pod_autoscaling }

  addons_config {
    config_connector_config { enabled = var.config_connector }
    dns_cache_config { enabled = var.dns_cache }
    gce_persistent_disk_csi_driver_config { enabled = var.gce_pd_csi_driver }
    gcp_filestore_csi_driver_config { enabled = var.filestore_csi_driver }
    gcs_fuse_csi_driver_config { enabled = var.gcs_fuse_csi_driver }
    gke_backup_agent_config { enabled = var.gke_backup_agent_config }
    horizontal_pod_autoscaling { disabled = try(!var.horizontal_pod_autoscaling, null) }
    http_load_balancing { disabled = try(!var.http_load_balancing, null) }
    network_policy_config { disabled = try(!var.network_policy, null) }
    parallelstore_csi_driver_config { enabled = var.parallelstore_csi_driver }
    stateful_ha_config { enabled = var.stateful_ha }

    dynamic "cloudrun_config" {
      for_each = tobool(var.cloudrun) == true ? [1] : []
      content {
        disabled           = false
        load_balancer_type = var.cloudrun_load_balancer_type
      }
    }

    lustre_csi_driver_config {
      enabled = var.lustre_csi_driver
      enable_legacy_lustre_port = (
        tobool(var.lustre_csi_driver) == true ? var.enable_legacy_lustre_port : null
      )
    }

    ray_operator_config {
      enabled = try(var.ray_operator_config.enabled, null)

      dynamic "ray_cluster_logging_config" {
        for_each = try(tobool(var.ray_operator_config.enabled), null) == true ? [1] : []
        content { enabled = try(var.ray_operator_config.logging_enabled, null) }
      }
      dynamic "ray_cluster_monitoring_config" {
        for_each = try(tobool(var.ray_operator_config.enabled), null) == true ? [1] : []
        content { enabled = try(var.ray_operator_config.monitoring_enabled, null) }
      }
    }
  }

  # Logs, metrics and messages. An empty list of components leaves the choice to GKE.

  logging_service    = var.logging_service
  monitoring_service = var.monitoring_service

  logging_config { enable_components = try(coalescelist(var.logging_enabled_components), null) }

  monitoring_config {
    enable_components = try(coalescelist(var.monitoring_enabled_components), null)

    managed_prometheus {
      enabled = var.monitoring_enable_managed_prometheus

      dynamic "auto_monitoring_config" {
        for_each = tobool(var.monitoring_enable_managed_prometheus) == true ? [1] : []
        content { scope = var.monitoring_auto_monitoring_config_scope }
      }
    }

    advanced_datapath_observability_config {
      enable_metrics = var.monitoring_enable_observability_metrics
      enable_relay   = var.monitoring_enable_observability_relay
    }
  }

  notification_config {
    pubsub {
      enabled = var.notification_config_topic == null ? null : var.notification_config_topic != ""
      topic   = var.notification_config_topic

      filter { event_type = var.notification_filter_event_type }
    }
  }

  resource_usage_export_config {
    enable_network_egress_metering = local.exports_usage ? var.enable_network_egress_export : null
    enable_resource_consumption_metering = (
      local.exports_usage ? var.enable_resource_consumption_export : null
    )

    bigquery_destination { dataset_id = var.resource_usage_export_dataset_id }
  }

  # Maintenance

  maintenance_policy {
    daily_maintenance_window {
      start_time = local.has_recurring_window ? null : var.maintenance_start_time
    }

    dynamic "recurring_window" {
      for_each = local.has_recurring_window ? [1] : []
      content {
        start_time = var.maintenance_start_time
        end_time   = var.maintenance_end_time
        recurrence = var.maintenance_recurrence
      }
    }

    maintenance_exclusion = var.maintenance_exclusions == null ? null : [
      for exclusion in var.maintenance_exclusions : {
        exclusion_name = exclusion.name
        start_time     = exclusion.start_time
        end_time       = exclusion.end_time
        exclusion_options = [
          for scope in compact([try(exclusion.exclusion_scope, null)]) : { scope = scope }
        ]
      }
    ]
  }

  # Nodes

  remove_default_node_pool = var.remove_default_node_pool

  node_pool_defaults {
    node_config_defaults {
      logging_variant = var.logging_variant
      insecure_kubelet_readonly_port_enabled = (
        var.this_module.is_autopilot ? null : local.read_only_port
      )

      gcfs_config { enabled = var.enable_gcfs }
    }
  }

  dynamic "node_pool_auto_config" {
    for_each = local.gke_makes_nodes ? [1] : []
    content {
      resource_manager_tags = var.resource_manager_tags

      network_tags { tags = local.provisioned_node_tags }

      node_kubelet_config {
        insecure_kubelet_readonly_port_enabled = (
          var.this_module.is_autopilot ? local.read_only_port : null
        )
      }

      # On Autopilot the input is one mode, and elsewhere a map of them.
      linux_node_config {
        cgroup_mode = try(
          var.node_pools_cgroup_mode.all,
          tostring(var.node_pools_cgroup_mode),
          null,
        )
      }
    }
  }

  cluster_autoscaling {
    enabled             = try(local.scaling.enabled, null)
    autoscaling_profile = try(local.scaling.autoscaling_profile, null)
    default_compute_class_enabled = try(
      local.scaling.enable_default_compute_class,
      var.default_compute_class_enabled,
    )

    dynamic "resource_limits" {
      for_each = try(tobool(local.scaling.enabled), null) == true ? ["cpu", "memory"] : []
      content {
        resource_type = resource_limits.value
        minimum = lookup(
          local.scaling, resource_limits.value == "cpu" ? "min_cpu_cores" : "min_memory_gb", null
        )
        maximum = lookup(
          local.scaling, resource_limits.value == "cpu" ? "max_cpu_cores" : "max_memory_gb", null
        )
      }
    }

    dynamic "resource_limits" {
      for_each = try(local.scaling.enabled ? local.scaling.gpu_resources : [], [])
      content {
        resource_type = resource_limits.value.resource_type
        minimum       = resource_limits.value.minimum
        maximum       = resource_limits.value.maximum
      }
    }

    dynamic "auto_provisioning_defaults" {
      for_each = local.gke_makes_nodes ? [1] : []
      content {
        service_account   = local.service_account
        boot_disk_kms_key = var.boot_disk_kms_key
        oauth_scopes      = try(var.node_pools_oauth_scopes.all, null)
        disk_size         = try(local.scaling.disk_size, null)
        disk_type         = try(local.scaling.disk_type, null)
        image_type        = try(local.scaling.image_type, null)

        management {
          auto_repair  = try(local.scaling.auto_repair, null)
          auto_upgrade = try(local.scaling.auto_upgrade, null)
        }

        shielded_instance_config {
          enable_secure_boot          = try(local.scaling.enable_secure_boot, null)
          enable_integrity_monitoring = try(local.scaling.enable_integrity_monitoring, null)
        }

        dynamic "upgrade_settings" {
          for_each = try(local.scaling.strategy, null) == "SURGE" ? [local.scaling] : []
          content {
            strategy        = "SURGE"
            max_surge       = lookup(local.scaling, "max_surge", null)
            max_unavailable = lookup(local.scaling, "max_unavailable", null)
          }
        }

        dynamic "upgrade_settings" {
          for_each = try(local.scaling.strategy, null) == "BLUE_GREEN" ? [local.scaling] : []
          content {
            strategy = "BLUE_GREEN"

            blue_green_settings {
              node_pool_soak_duration = lookup(local.scaling, "node_pool_soak_duration", null)

              standard_rollout_policy {
                batch_node_count    = lookup(local.scaling, "batch_node_count", null)
                batch_percentage    = lookup(local.scaling, "batch_percentage", null)
                batch_soak_duration = lookup(local.scaling, "batch_soak_duration", null)
              }
            }
          }
        }
      }
    }
  }
}

output "name" {
  value = var.name
}

output "location" {
  value = local.location
}

output "cluster_id" {
  value = "projects/${var.project_id}/locations/${local.location}/clusters/${var.name}"
}

output "master_version" {
  value = google_container_cluster.primary.master_version
}

output "master_ipv4_cidr_block" {
  value = coalesce(
    local.master_range,
    google_container_cluster.primary.private_cluster_config[0].master_ipv4_cidr_block,
  )
}
