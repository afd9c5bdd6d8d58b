# Which pools there are, and what they have in common.

locals {
  # A call that lists no pools gets a default one, which is declared once the state holds it.
  gets_default_pool = var.node_pools == null ? var.in_state.default_pool : false
  default_pools     = local.gets_default_pool ? ["default-node-pool"] : []

  linux_pools = merge(
    { for name in local.default_pools : name => { name = name } },
    { for pool in coalesce(var.node_pools, []) : pool.name => pool },
  )
  windows_pools = { for pool in coalesce(var.windows_node_pools, []) : pool.name => pool }

  # Whether a pool upgrades by itself when its entry does not say.
  upgrades_by_default = (
    !local.is_zonal ? true :
    var.this_module.since_v26 ? var.release_channel != "UNSPECIFIED" :
    var.this_module.is_beta && var.release_channel != null
  )

  metadata_mode = (
    var.node_metadata == "UNSPECIFIED" ? null :
    var.node_metadata == "GKE_METADATA_SERVER" ? "GKE_METADATA" :
    var.node_metadata == "EXPOSE" ? "GCE_METADATA" : var.node_metadata
  )
  sets_metadata = (
    var.node_pools_metadata != null
    || var.enable_default_node_pools_metadata != null
    || var.disable_legacy_metadata_endpoints != null
  )
  names_in_metadata = tobool(var.enable_default_node_pools_metadata) != false
}
