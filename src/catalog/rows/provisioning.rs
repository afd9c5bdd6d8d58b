//! Where a cluster's nodes run, and the nodes that GKE makes by itself.

use super::{node_config, node_pool, node_system};
use crate::catalog::Attribute;
use crate::catalog::row::*;
use crate::model::Check;

pub(super) fn rows() -> Vec<Attribute> {
    topic(
        Check::Capacity,
        [
            flag("enable_autopilot").api("autopilot.enabled").called("Autopilot").replaces(),
            set("node_locations").api("locations").computed(),
            block("cluster_autoscaling", autoscaling()).api("autoscaling"),
            toggle("vertical_pod_autoscaling").autopilot(),
            block("pod_autoscaling", [choice("hpa_profile").computed()]),
            block("node_pool_auto_config", automatic_pools()).check(Check::NodeConfig),
            block("node_pool_defaults", [block("node_config_defaults", new_pools())])
                .check(Check::NodeConfig),
        ],
    )
}

fn autoscaling() -> Vec<Attribute> {
    let limit = [text("resource_type"), number("minimum"), number("maximum")];
    vec![
        flag("enabled")
            .kept()
            .api("enableNodeAutoprovisioning")
            .called("node auto-provisioning")
            .autopilot(),
        records("resource_limits", limit).kept().autopilot().only_with("enabled"),
        set("auto_provisioning_locations")
            .api("autoprovisioningLocations")
            .computed()
            .only_with("enabled"),
        block("auto_provisioning_defaults", provisioned_nodes())
            .api("autoprovisioningNodePoolDefaults")
            .only_with("enabled"),
        choice("autoscaling_profile").provider_default("BALANCED").usually("BALANCED").autopilot(),
        flag("default_compute_class_enabled").api("defaultComputeClassConfig.enabled"),
    ]
}

fn provisioned_nodes() -> Vec<Attribute> {
    vec![
        node_config::service_account().provider_default("default"),
        node_config::oauth_scopes(),
        number("disk_size").provider_default("100").api("diskSizeGb").computed().autopilot(),
        text("disk_type").provider_default("pd-standard").computed().autopilot(),
        choice("image_type").provider_default("COS_CONTAINERD").computed().autopilot(),
        text("min_cpu_platform").usually("automatic").hides_synonyms(),
        text("boot_disk_kms_key").replaces(),
        node_config::shielded_instance().cleared(),
        node_pool::management(Attribute::kept),
        node_pool::upgrade_settings(node_pool::Keeps::Strategy),
    ]
}

fn automatic_pools() -> Vec<Attribute> {
    vec![
        block("network_tags", [set("tags")]).cleared(),
        node_config::resource_manager_tags(),
        block("node_kubelet_config", [node_system::read_only_port()]),
        block(
            "linux_node_config",
            [node_system::cgroup_mode(), node_system::kernel_module_loading()],
        )
        .cleared(),
    ]
}

fn new_pools() -> Vec<Attribute> {
    vec![
        node_system::read_only_port().api("nodeKubeletConfig.insecureKubeletReadonlyPortEnabled"),
        node_config::logging_variant(),
        toggle("gcfs_config").autopilot(),
        node_system::containerd(),
    ]
}
