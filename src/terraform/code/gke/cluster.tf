# The cluster of the root module and of the public, private, Autopilot and safer variants.

locals {
  location        = tobool(var.regional) == false ? var.zones[0] : var.region
  network_project = coalesce(var.network_project_id, var.project_id)
}

resource "google_container_cluster" "primary" {
  name                  = var.name
  project               = var.project_id
  location              = local.location
  min_master_version    = var.kubernetes_version
  resource_labels       = var.cluster_resource_labels
  enable_shielded_nodes = var.enable_shielded_nodes

  release_channel {
    channel = var.release_channel
  }

  private_cluster_config {
    enable_private_nodes    = var.enable_private_nodes
    enable_private_endpoint = var.enable_private_endpoint

    master_global_access_config {
      enabled = var.master_global_access_enabled
    }
  }

  master_authorized_networks_config {
    gcp_public_cidrs_access_enabled = var.gcp_public_cidrs_access_enabled

    dynamic "cidr_blocks" {
      for_each = coalesce(var.master_authorized_networks, [])
      content {
        cidr_block   = cidr_blocks.value.cidr_block
        display_name = lookup(cidr_blocks.value, "display_name", null)
      }
    }
  }

  control_plane_endpoints_config {
    dns_endpoint_config {
      allow_external_traffic = var.dns_allow_external_traffic
    }
    ip_endpoints_config {
      enabled = var.ip_endpoints_enabled
    }
  }

  network_policy {
    enabled = var.network_policy
  }

  lifecycle {
    ignore_changes = [
      node_pool,
      initial_node_count,
      resource_labels["asmv"],
      resource_labels["mesh_id"],
    ]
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
