# gke-node-pool, whose inputs mirror the resource.

resource "google_container_node_pool" "main" {
  name     = var.name
  location = var.location
  cluster  = var.cluster
  version  = var.kubernetes_version

  # Releases 38.0 to 38.1 call the input `project`.
  project = var.project_id == null ? var.project : var.project_id

  management          = var.management
  max_pods_per_node   = var.max_pods_per_node
  network_config      = var.network_config
  node_config         = var.node_config
  node_count          = var.node_count
  node_locations      = var.node_locations
  placement_policy    = var.placement_policy
  queued_provisioning = var.queued_provisioning
  upgrade_settings    = var.upgrade_settings

  # A limit for the whole pool replaces the one for each zone.
  autoscaling = var.autoscaling == null ? null : {
    for name, value in var.autoscaling : name => value
    if lookup(var.autoscaling, "total_${name}", null) == null
  }

  lifecycle {
    ignore_changes = [initial_node_count]
  }
}
