# One pool for each entry of the input, with the keys that the entry has.
#
# An input such as `node_pools_labels` has an entry `all` and one for each pool. Where it is passed,
# the members that every release adds to it are declared too, since the whole is compared.

resource "google_container_node_pool" "pools" {
  for_each = local.linux_pools

  name     = var.this_module.generates_pool_names ? null : each.key
  project  = var.project_id
  location = local.location
  cluster  = var.name

  max_pods_per_node = lookup(each.value, "max_pods_per_node", null)
  node_locations    = try(split(",", coalesce(each.value.node_locations)), null)

  version = (
    lookup(each.value, "version", null) == null ? null :
    try(tobool(each.value.auto_upgrade), local.upgrades_by_default) == false
    ? each.value.version
    : null
  )
  node_count = (
    tobool(lookup(each.value, "autoscaling", true)) == false
    ? lookup(each.value, "node_count", null)
    : null
  )

  dynamic "autoscaling" {
    for_each = tobool(lookup(each.value, "autoscaling", true)) == false ? [] : [each.value]
    content {
      min_node_count = (
        contains(keys(each.value), "total_min_count") ? null : lookup(each.value, "min_count", null)
      )
      max_node_count = (
        contains(keys(each.value), "total_max_count") ? null : lookup(each.value, "max_count", null)
      )
      total_min_node_count = lookup(each.value, "total_min_count", null)
      total_max_node_count = lookup(each.value, "total_max_count", null)
      location_policy      = lookup(each.value, "location_policy", null)
    }
  }

  management {
    auto_repair  = lookup(each.value, "auto_repair", null)
    auto_upgrade = lookup(each.value, "auto_upgrade", null)
  }

  dynamic "upgrade_settings" {
    for_each = lookup(each.value, "strategy", "SURGE") == "SURGE" ? [1] : []
    content {
      strategy        = lookup(each.value, "strategy", null)
      max_surge       = lookup(each.value, "max_surge", null)
      max_unavailable = lookup(each.value, "max_unavailable", null)
    }
  }

  dynamic "upgrade_settings" {
    for_each = lookup(each.value, "strategy", "SURGE") == "BLUE_GREEN" ? [1] : []
    content {
      strategy = each.value.strategy

      blue_green_settings {
        node_pool_soak_duration = lookup(each.value, "node_pool_soak_duration", null)

        standard_rollout_policy {
          batch_node_count    = lookup(each.value, "batch_node_count", null)
          batch_percentage    = lookup(each.value, "batch_percentage", null)
          batch_soak_duration = lookup(each.value, "batch_soak_duration", null)
        }
      }
    }
  }

  dynamic "placement_policy" {
    for_each = compact([lookup(each.value, "placement_policy", null)])
    content {
      type         = placement_policy.value
      policy_name  = lookup(each.value, "policy_name", null)
      tpu_topology = lookup(each.value, "tpu_topology", null)
    }
  }

  network_config {
    pod_range            = lookup(each.value, "pod_range", null)
    enable_private_nodes = lookup(each.value, "enable_private_nodes", null)

    network_performance_config {
      total_egress_bandwidth_tier = lookup(each.value, "total_egress_bandwidth_tier", null)
    }
  }

  node_drain_config {
    respect_pdb_during_node_pool_deletion = lookup(
      each.value, "respect_pdb_during_node_pool_deletion", null
    )
  }

  queued_provisioning { enabled = lookup(each.value, "queued_provisioning", null) }

  node_config {
    boot_disk_kms_key           = lookup(each.value, "boot_disk_kms_key", null)
    disk_size_gb                = lookup(each.value, "disk_size_gb", null)
    disk_type                   = lookup(each.value, "disk_type", null)
    enable_confidential_storage = lookup(each.value, "enable_confidential_storage", null)
    flex_start                  = lookup(each.value, "flex_start", null)
    image_type                  = lookup(each.value, "image_type", null)
    local_ssd_count             = lookup(each.value, "local_ssd_count", null)
    local_ssd_encryption_mode   = lookup(each.value, "local_ssd_encryption_mode", null)
    logging_variant             = lookup(each.value, "logging_variant", null)
    machine_type                = lookup(each.value, "machine_type", null)
    max_run_duration            = lookup(each.value, "max_run_duration", null)
    min_cpu_platform            = lookup(each.value, "min_cpu_platform", null)
    preemptible                 = lookup(each.value, "preemptible", null)
    service_account             = try(each.value.service_account, local.service_account)
    spot                        = lookup(each.value, "spot", null)
    storage_pools               = try([coalesce(each.value.storage_pools)], null)

    labels = var.node_pools_labels == null ? null : merge(
      {
        for key, name in { cluster_name = var.name, node_pool = each.key } : key => name
        if try(var.node_pools_labels.default_values[key], true)
      },
      lookup(var.node_pools_labels, "all", {}),
      lookup(var.node_pools_labels, each.key, {}),
    )
    metadata = !local.sets_metadata ? null : merge(
      {
        for key, name in { cluster_name = var.name, node_pool = each.key } : key => name
        if try(var.node_pools_metadata.default_values[key], local.names_in_metadata)
      },
      try(var.node_pools_metadata.all, {}),
      try(var.node_pools_metadata[each.key], {}),
      { disable-legacy-endpoints = tobool(var.disable_legacy_metadata_endpoints) != false },
    )
    tags = var.node_pools_tags == null ? null : concat(
      [
        for index, tag in ["gke-${var.name}", "gke-${var.name}-${each.key}"] : tag
        if try(var.node_pools_tags.default_values[index], true)
      ],
      lookup(var.node_pools_tags, "all", []),
      lookup(var.node_pools_tags, each.key, []),
    )
    oauth_scopes = var.node_pools_oauth_scopes == null ? null : concat(
      try(var.node_pools_oauth_scopes.all, ["https://www.googleapis.com/auth/cloud-platform"]),
      lookup(var.node_pools_oauth_scopes, each.key, []),
    )
    resource_labels = var.node_pools_resource_labels == null ? null : merge(
      lookup(var.node_pools_resource_labels, "all", {}),
      lookup(var.node_pools_resource_labels, each.key, {}),
    )
    resource_manager_tags = var.node_pools_resource_manager_tags == null ? null : merge(
      lookup(var.node_pools_resource_manager_tags, "all", {}),
      lookup(var.node_pools_resource_manager_tags, each.key, {}),
    )
    taint = var.node_pools_taints == null ? null : concat(
      lookup(var.node_pools_taints, "all", []),
      lookup(var.node_pools_taints, each.key, []),
    )

    confidential_nodes { enabled = lookup(each.value, "enable_confidential_nodes", null) }
    fast_socket { enabled = lookup(each.value, "enable_fast_socket", null) }
    gcfs_config { enabled = lookup(each.value, "enable_gcfs", null) }
    gvnic { enabled = lookup(each.value, "enable_gvnic", null) }
    windows_node_config { osversion = lookup(each.value, "windows_node_config_os_version", null) }
    workload_metadata_config { mode = try(each.value.node_metadata, local.metadata_mode) }

    advanced_machine_features {
      enable_nested_virtualization = lookup(each.value, "enable_nested_virtualization", null)
      performance_monitoring_unit  = lookup(each.value, "performance_monitoring_unit", null)
      threads_per_core             = lookup(each.value, "threads_per_core", null)
    }

    boot_disk {
      provisioned_iops       = lookup(each.value, "provisioned_iops", null)
      provisioned_throughput = lookup(each.value, "provisioned_throughput", null)
    }

    ephemeral_storage_local_ssd_config {
      data_cache_count = lookup(each.value, "ephemeral_storage_local_ssd_data_cache_count", null)
      local_ssd_count  = lookup(each.value, "local_ssd_ephemeral_storage_count", null)
    }

    local_nvme_ssd_block_config {
      local_ssd_count = lookup(each.value, "local_nvme_ssd_count", null)
    }

    dynamic "guest_accelerator" {
      for_each = try(each.value.accelerator_count > 0, false) ? [1] : []
      content {
        count              = each.value.accelerator_count
        type               = lookup(each.value, "accelerator_type", null)
        gpu_partition_size = lookup(each.value, "gpu_partition_size", null)

        dynamic "gpu_driver_installation_config" {
          for_each = compact([lookup(each.value, "gpu_driver_version", null)])
          content { gpu_driver_version = gpu_driver_installation_config.value }
        }

        dynamic "gpu_sharing_config" {
          for_each = compact([lookup(each.value, "gpu_sharing_strategy", null)])
          content {
            gpu_sharing_strategy       = gpu_sharing_config.value
            max_shared_clients_per_gpu = lookup(each.value, "max_shared_clients_per_gpu", 2)
          }
        }
      }
    }

    kubelet_config {
      container_log_max_files = lookup(each.value, "container_log_max_files", null)
      container_log_max_size  = lookup(each.value, "container_log_max_size", null)
      cpu_cfs_quota           = lookup(each.value, "cpu_cfs_quota", null)
      cpu_cfs_quota_period    = lookup(each.value, "cpu_cfs_quota_period", null)
      cpu_manager_policy      = lookup(each.value, "cpu_manager_policy", null)
      image_maximum_gc_age    = lookup(each.value, "image_maximum_gc_age", null)
      image_minimum_gc_age    = lookup(each.value, "image_minimum_gc_age", null)
      pod_pids_limit          = lookup(each.value, "pod_pids_limit", null)

      image_gc_high_threshold_percent = lookup(each.value, "image_gc_high_threshold_percent", null)
      image_gc_low_threshold_percent  = lookup(each.value, "image_gc_low_threshold_percent", null)

      allowed_unsafe_sysctls = try(
        [for name in split(",", each.value.allowed_unsafe_sysctls) : trimspace(name)],
        null,
      )
      insecure_kubelet_readonly_port_enabled = try(
        upper(tostring(each.value.insecure_kubelet_readonly_port_enabled)),
        null,
      )
    }

    dynamic "linux_node_config" {
      for_each = contains(keys(local.windows_pools), each.key) ? [] : [1]
      content {
        sysctls = var.node_pools_linux_node_configs_sysctls == null ? null : merge(
          lookup(var.node_pools_linux_node_configs_sysctls, "all", {}),
          lookup(var.node_pools_linux_node_configs_sysctls, each.key, {}),
        )
        cgroup_mode = try(
          coalesce(var.node_pools_cgroup_mode[each.key]),
          coalesce(var.node_pools_cgroup_mode.all),
          null,
        )
        transparent_hugepage_defrag = try(
          coalesce(var.node_pools_transparent_hugepage_defrag[each.key]),
          coalesce(var.node_pools_transparent_hugepage_defrag.all),
          null,
        )
        transparent_hugepage_enabled = try(
          coalesce(var.node_pools_transparent_hugepage_enabled[each.key]),
          coalesce(var.node_pools_transparent_hugepage_enabled.all),
          null,
        )

        hugepages_config {
          hugepage_size_1g = try(
            coalesce(var.node_pools_hugepage_size_1g[each.key]),
            coalesce(var.node_pools_hugepage_size_1g.all),
            null,
          )
          hugepage_size_2m = try(
            coalesce(var.node_pools_hugepage_size_2m[each.key]),
            coalesce(var.node_pools_hugepage_size_2m.all),
            null,
          )
        }
      }
    }

    # A pool that queues for its nodes can use no reservation.
    reservation_affinity {
      consume_reservation_type = (
        tobool(lookup(each.value, "queued_provisioning", null)) == true
        ? "NO_RESERVATION"
        : lookup(each.value, "consume_reservation_type", null)
      )
      key = lookup(each.value, "reservation_affinity_key", null)
      values = try(
        [for name in split(",", each.value.reservation_affinity_values) : trimspace(name)],
        null,
      )
    }

    dynamic "sandbox_config" {
      for_each = tobool(try(each.value.sandbox_enabled, var.sandbox_enabled)) == true ? [1] : []
      content { type = "GVISOR" }
    }

    dynamic "secondary_boot_disks" {
      for_each = compact([lookup(each.value, "secondary_boot_disk", null)])
      content {
        disk_image = secondary_boot_disks.value
        mode       = lookup(each.value, "secondary_boot_disk_mode", "CONTAINER_IMAGE_CACHE")
      }
    }

    shielded_instance_config {
      enable_integrity_monitoring = lookup(each.value, "enable_integrity_monitoring", null)
      enable_secure_boot          = lookup(each.value, "enable_secure_boot", null)
    }

    sole_tenant_config {
      node_affinity = try([jsondecode(each.value.node_affinity)], null)
    }
  }

  lifecycle {
    ignore_changes = [initial_node_count]
  }
}
