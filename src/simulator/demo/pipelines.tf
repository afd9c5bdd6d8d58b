module "pipelines" {
  source  = "terraform-google-modules/kubernetes-engine/google//modules/beta-autopilot-private-cluster"
  version = "~> 30.2"

  project_id = "acme-data"
  name       = "pipelines"
  region     = "us-central1"
  network    = "main"

  # With no master_ipv4_cidr_block, the module builds this rule from a null range and fails.
  enable_private_nodes              = true
  add_master_webhook_firewall_rules = true
}
