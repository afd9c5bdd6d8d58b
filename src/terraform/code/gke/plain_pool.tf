# gke-node-pool, whose inputs mirror the resource.

resource "google_container_node_pool" "main" {
  name     = var.name
  project  = var.project_id
  location = var.location
  cluster  = var.cluster
  version  = var.kubernetes_version

  lifecycle {
    ignore_changes = [initial_node_count]
  }
}
