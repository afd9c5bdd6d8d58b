# The rules behind the three firewall switches.

locals {
  cluster_rules = tobool(var.add_cluster_firewall_rules) == true
  webhook_rule  = tobool(var.add_master_webhook_firewall_rules) == true
  shadow_rules  = tobool(var.add_shadow_firewall_rules) == true

  short_name = (
    length(var.name) <= 25 ? var.name : substr(var.name, 0, var.this_module.since_v27 ? 36 : 25)
  )
  node_tags = ["gke-${var.name}"]

  # Later releases tag the nodes that GKE makes, for the rules to target. With only the webhook or
  # shadow rules, they do so on Autopilot alone.
  tags_provisioned_nodes = (
    local.cluster_rules ||
    (var.this_module.is_autopilot && (local.webhook_rule || local.shadow_rules))
  )
  provisioned_node_tags = (
    var.network_tags == null ? null :
    !local.tags_provisioned_nodes ? var.network_tags :
    (var.this_module.is_autopilot ? var.this_module.since_v31_1 : var.this_module.since_v34)
    ? concat(var.network_tags, local.node_tags)
    : var.network_tags
  )

  private_nodes = (
    var.this_module.is_safer ? true :
    var.enable_private_nodes == null ? var.this_module.since_v33 : tobool(var.enable_private_nodes)
  )
  # The one case in which every release takes the control plane's range from the input.
  master_range = (
    var.master_ipv4_cidr_block == null || var.private_endpoint_subnetwork != null ? null :
    local.private_nodes ? var.master_ipv4_cidr_block : null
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

  log_config { metadata = try(var.shadow_firewall_rules_log_config.metadata, null) }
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

  log_config { metadata = try(var.shadow_firewall_rules_log_config.metadata, null) }
}

resource "google_compute_firewall" "shadow_allow_nodes" {
  count       = local.shadow_rules ? 1 : 0
  name        = "gke-shadow-${local.short_name}-vms"
  project     = local.network_project
  network     = var.network
  direction   = "INGRESS"
  priority    = var.shadow_firewall_rules_priority
  target_tags = local.node_tags

  log_config { metadata = try(var.shadow_firewall_rules_log_config.metadata, null) }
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

  log_config { metadata = try(var.shadow_firewall_rules_log_config.metadata, null) }
}

resource "google_compute_firewall" "shadow_deny_exkubelet" {
  count       = local.shadow_rules && var.this_module.since_v25 ? 1 : 0
  name        = "gke-shadow-${local.short_name}-exkubelet"
  project     = local.network_project
  network     = var.network
  direction   = "INGRESS"
  priority    = var.shadow_firewall_rules_priority
  target_tags = local.node_tags

  log_config { metadata = try(var.shadow_firewall_rules_log_config.metadata, null) }
}
