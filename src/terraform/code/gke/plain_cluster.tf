# gke-standard-cluster and gke-autopilot-cluster, whose inputs mirror the resource.

resource "google_container_cluster" "main" {
  name               = var.name
  project            = var.project_id
  location           = var.location
  min_master_version = var.min_master_version

  release_channel {
    channel = try(var.release_channel.channel, null)
  }

  private_cluster_config {
    enable_private_nodes    = try(var.private_cluster_config.enable_private_nodes, null)
    enable_private_endpoint = try(var.private_cluster_config.enable_private_endpoint, null)

    master_global_access_config {
      enabled = try(var.private_cluster_config.master_global_access_config.enabled, null)
    }
  }

  master_authorized_networks_config {
    gcp_public_cidrs_access_enabled = try(
      var.master_authorized_networks_config.gcp_public_cidrs_access_enabled,
      null,
    )

    dynamic "cidr_blocks" {
      for_each = coalesce(try(var.master_authorized_networks_config.cidr_blocks, null), [])
      content {
        cidr_block   = cidr_blocks.value.cidr_block
        display_name = lookup(cidr_blocks.value, "display_name", null)
      }
    }
  }

  lifecycle {
    ignore_changes = [node_pool, initial_node_count, resource_labels["asmv"]]
  }
}

output "cluster_name" {
  value = var.name
}

output "location" {
  value = var.location
}
