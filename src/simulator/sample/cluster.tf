resource "google_container_cluster" "sample-cluster" {
  project    = "sample-project"
  name       = "sample-cluster"
  location   = "us-central1"
  network    = "projects/sample-project/global/networks/main"
  subnetwork = "projects/sample-project/regions/us-central1/subnetworks/nodes"

  min_master_version       = "1.34"
  remove_default_node_pool = true
  initial_node_count       = 1
  resource_labels          = { team = "platform" }

  release_channel {
    channel = "REGULAR"
  }

  ip_allocation_policy {
    cluster_secondary_range_name  = "pods"
    services_secondary_range_name = "services"
  }

  private_cluster_config {
    enable_private_nodes   = true
    master_ipv4_cidr_block = "172.16.0.0/28"

    master_global_access_config {
      enabled = true
    }
  }

  master_authorized_networks_config {
    cidr_blocks {
      cidr_block   = "10.8.0.0/16"
      display_name = "vpn"
    }
  }

  workload_identity_config {
    workload_pool = "sample-project.svc.id.goog"
  }
}
