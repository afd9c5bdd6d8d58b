module "ledger" {
  source  = "terraform-google-modules/kubernetes-engine/google//modules/private-cluster"
  version = "23.3.0"

  project_id = "acme-payments"
  name       = "ledger"
  region     = "us-central1"
  network    = "main"

  # This version of the module drops the version when there is a channel.
  release_channel    = "STABLE"
  kubernetes_version = "1.34"

  enable_private_nodes              = true
  master_ipv4_cidr_block            = "172.16.0.0/28"
  add_master_webhook_firewall_rules = true
  firewall_inbound_ports            = ["8443", "9443", "15017"]
}
