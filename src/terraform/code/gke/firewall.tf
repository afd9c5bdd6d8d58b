# The rules behind the three firewall switches.

locals {
  cluster_rules = tobool(var.add_cluster_firewall_rules) == true
  webhook_rule  = tobool(var.add_master_webhook_firewall_rules) == true
  shadow_rules  = tobool(var.add_shadow_firewall_rules) == true

  short_name = (
    length(var.name) <= 25 ? var.name : substr(var.name, 0, var.this_module.since_v27 ? 36 : 25)
  )
  node_tags = ["gke-${var.name}"]

  # The one case in which every release takes the control plane's range from the input.
  private_nodes = var.this_module.always_private || tobool(var.enable_private_nodes) == true
  master_range = (
    local.private_nodes && var.private_endpoint_subnetwork == null
    ? var.master_ipv4_cidr_block
    : null
  )
  master_ranges = (
    local.master_range == null || local.master_range == "" ? null : [local.master_range]
  )
}

resource "google_compute_firewall" "intra_egress" {
  count       = local.cluster_rules ? 1 : 0
  name        = "gke-${local.short_name}-intra-cluster-egress"
  project     = local.network_project
  network     = var.network
  direction   = "EGRESS"
  priority    = var.firewall_priority
  target_tags = local.node_tags
}

resource "google_compute_firewall" "tpu_egress" {
  count = (
    local.cluster_rules && tobool(var.enable_tpu) == true && var.this_module.since_v19 ? 1 : 0
  )
  name        = "gke-${local.short_name}-tpu-egress"
  project     = local.network_project
  network     = var.network
  direction   = "EGRESS"
  priority    = var.firewall_priority
  target_tags = local.node_tags
}

resource "google_compute_firewall" "master_webhooks" {
  count         = local.cluster_rules || local.webhook_rule ? 1 : 0
  name          = "gke-${local.short_name}-webhooks"
  project       = local.network_project
  network       = var.network
  direction     = "INGRESS"
  priority      = var.firewall_priority
  target_tags   = local.node_tags
  source_ranges = local.master_ranges

  dynamic "allow" {
    for_each = var.firewall_inbound_ports == null ? [] : [var.firewall_inbound_ports]
    content {
      protocol = "tcp"
      ports    = allow.value
    }
  }
}

resource "google_compute_firewall" "shadow_allow_pods" {
  count       = local.shadow_rules ? 1 : 0
  name        = "gke-shadow-${local.short_name}-all"
  project     = local.network_project
  network     = var.network
  direction   = "INGRESS"
  priority    = var.shadow_firewall_rules_priority
  target_tags = local.node_tags
}

resource "google_compute_firewall" "shadow_allow_master" {
  count         = local.shadow_rules ? 1 : 0
  name          = "gke-shadow-${local.short_name}-master"
  project       = local.network_project
  network       = var.network
  direction     = "INGRESS"
  priority      = var.shadow_firewall_rules_priority
  target_tags   = local.node_tags
  source_ranges = local.master_ranges
}

resource "google_compute_firewall" "shadow_allow_nodes" {
  count       = local.shadow_rules ? 1 : 0
  name        = "gke-shadow-${local.short_name}-vms"
  project     = local.network_project
  network     = var.network
  direction   = "INGRESS"
  priority    = var.shadow_firewall_rules_priority
  target_tags = local.node_tags
}

resource "google_compute_firewall" "shadow_allow_inkubelet" {
  count     = local.shadow_rules && var.this_module.since_v25 ? 1 : 0
  name      = "gke-shadow-${local.short_name}-inkubelet"
  project   = local.network_project
  network   = var.network
  direction = "INGRESS"
  priority = (
    var.shadow_firewall_rules_priority == null ? null : var.shadow_firewall_rules_priority - 1
  )
  target_tags = local.node_tags
}

resource "google_compute_firewall" "shadow_deny_exkubelet" {
  count       = local.shadow_rules && var.this_module.since_v25 ? 1 : 0
  name        = "gke-shadow-${local.short_name}-exkubelet"
  project     = local.network_project
  network     = var.network
  direction   = "INGRESS"
  priority    = var.shadow_firewall_rules_priority
  target_tags = local.node_tags
}
