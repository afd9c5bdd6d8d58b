resource "google_container_node_pool" "sample-cluster-sample-pool" {
  project  = "sample-project"
  name     = "sample-pool"
  location = "us-central1"
  cluster  = google_container_cluster.sample-cluster.name

  initial_node_count = 1

  autoscaling {
    min_node_count = 1
    max_node_count = 6
  }

  management {
    auto_repair  = true
    auto_upgrade = true
  }

  node_config {
    machine_type    = "e2-standard-4"
    disk_size_gb    = 100
    service_account = "gke-nodes@sample-project.iam.gserviceaccount.com"
    oauth_scopes    = ["https://www.googleapis.com/auth/cloud-platform"]
    tags            = ["gke-sample-cluster"]
    labels          = { pool = "sample-pool" }

    workload_metadata_config {
      mode = "GKE_METADATA"
    }
  }
}
