# One pool for each entry of the input, with the keys that the entry has.

locals {
  node_pools = { for pool in coalesce(var.node_pools, []) : pool.name => pool }
}

resource "google_container_node_pool" "pools" {
  for_each = local.node_pools

  name     = var.this_module.generates_pool_names ? null : each.key
  project  = var.project_id
  location = local.location
  cluster  = var.name

  version = (
    tobool(lookup(each.value, "auto_upgrade", true)) == false
    ? lookup(each.value, "version", null)
    : null
  )
  node_count = (
    tobool(lookup(each.value, "autoscaling", true)) == false
    ? lookup(each.value, "node_count", null)
    : null
  )

  dynamic "autoscaling" {
    for_each = tobool(lookup(each.value, "autoscaling", true)) == false ? [] : [each.value]
    content {
      min_node_count = (
        contains(keys(each.value), "total_min_count") ? null : lookup(each.value, "min_count", null)
      )
      max_node_count = (
        contains(keys(each.value), "total_max_count") ? null : lookup(each.value, "max_count", null)
      )
      total_min_node_count = lookup(each.value, "total_min_count", null)
      total_max_node_count = lookup(each.value, "total_max_count", null)
    }
  }

  management {
    auto_repair  = lookup(each.value, "auto_repair", null)
    auto_upgrade = lookup(each.value, "auto_upgrade", null)
  }

  node_config {
    machine_type = lookup(each.value, "machine_type", null)
    image_type   = lookup(each.value, "image_type", null)
    disk_size_gb = lookup(each.value, "disk_size_gb", null)
    disk_type    = lookup(each.value, "disk_type", null)
    preemptible  = lookup(each.value, "preemptible", null)
  }

  lifecycle {
    ignore_changes = [initial_node_count]
  }
}
