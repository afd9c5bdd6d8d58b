resource "google_compute_firewall" "sample-ssh" {
  project       = "sample-project"
  name          = "sample-ssh"
  description   = "SSH from the VPN and the office"
  network       = "main"
  source_ranges = ["10.8.0.0/16", "192.168.40.0/24"]
  target_tags   = ["bastion"]

  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}
