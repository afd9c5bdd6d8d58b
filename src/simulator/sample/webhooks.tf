resource "google_compute_firewall" "gke-sample-cluster-webhooks" {
  project       = "sample-project"
  name          = "gke-sample-cluster-webhooks"
  description   = "Lets the control plane call admission webhooks"
  network       = "main"
  source_ranges = ["172.16.0.0/28"]
  target_tags   = ["gke-sample-cluster"]

  allow {
    protocol = "tcp"
    ports    = ["8443", "9443", "15017"]
  }
}
