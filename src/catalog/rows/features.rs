//! A cluster's add-ons and optional features, and what it reports about itself.

use crate::catalog::row::*;
use crate::catalog::{Attribute, Special, Spelling};
use crate::model::Check;

pub(super) fn rows() -> Vec<Attribute> {
    let fleet = [
        text("project"),
        choice("membership_type").follows("project"),
        output("membership"),
        output("membership_id"),
        output("membership_location"),
        output("pre_registered"),
    ];
    topic(
        Check::Features,
        [
            block("addons_config", addons()),
            flag("enable_kubernetes_alpha").replaces(),
            block("enable_k8s_beta_apis", [set("enabled_apis")]).cleared(),
            flag("enable_tpu").also_set_by("tpu_config").replaces(),
            block("fleet", fleet).cleared(),
            block(
                "enterprise_config",
                [choice("desired_tier").usually("STANDARD").computed(), output("cluster_tier")],
            ),
        ],
    )
}

fn addons() -> Vec<Attribute> {
    // These two are off when the API does not mention them, although their sense is negative.
    let off_unless_mentioned = || flag("disabled").computed().special(Special::GkeMayOmit);
    let load_balancer =
        choice("load_balancer_type").default("LOAD_BALANCER_TYPE_EXTERNAL").follows("disabled");
    let lustre = [
        flag("enabled"),
        flag("enable_legacy_lustre_port").only_with("enabled"),
        flag("disable_multi_nic").only_with("enabled"),
    ];
    let ray = [
        flag("enabled"),
        toggle("ray_cluster_logging_config").only_with("enabled"),
        toggle("ray_cluster_monitoring_config").only_with("enabled"),
    ];
    vec![
        block("http_load_balancing", [flag("disabled")]),
        block("horizontal_pod_autoscaling", [flag("disabled")]),
        block("network_policy_config", [off_unless_mentioned()])
            .autopilot()
            .follows("network_policy.enabled"),
        block("cloudrun_config", [off_unless_mentioned(), load_balancer]).api("cloudRunConfig"),
        toggle("config_connector_config"),
        toggle("dns_cache_config").autopilot(),
        toggle("gce_persistent_disk_csi_driver_config").autopilot(),
        toggle("gcp_filestore_csi_driver_config").autopilot(),
        toggle("gcs_fuse_csi_driver_config").autopilot(),
        toggle("parallelstore_csi_driver_config").autopilot(),
        block("lustre_csi_driver_config", lustre),
        toggle("gke_backup_agent_config"),
        toggle("pod_snapshot_config"),
        block("ray_operator_config", ray),
        toggle("slice_controller_config"),
        toggle("stateful_ha_config").autopilot(),
    ]
}

pub(super) fn observability() -> Vec<Attribute> {
    let components =
        || set_of("enable_components", Spelling::Choice).api("componentConfig.enableComponents");
    let prometheus = [
        flag("enabled").called("managed Prometheus").autopilot(),
        block("auto_monitoring_config", [choice("scope").usually("NONE")]).only_with("enabled"),
    ];
    let monitoring = [
        components().computed().gke_adds(is_default_metrics_package),
        block("managed_prometheus", prometheus).api("managedPrometheusConfig"),
        block(
            "advanced_datapath_observability_config",
            [flag("enable_metrics").autopilot(), flag("enable_relay").also_set_by("relay_mode")],
        ),
    ];
    let pubsub = [
        flag("enabled"),
        text("topic").only_with("enabled"),
        block("filter", [set_of("event_type", Spelling::Choice)]).cleared().only_with("enabled"),
    ];
    let usage_export = [
        block("bigquery_destination", [text("dataset_id")]),
        flag("enable_network_egress_metering").only_with("bigquery_destination.dataset_id"),
        flag("enable_resource_consumption_metering")
            .provider_default("true")
            .api("consumptionMeteringConfig.enabled")
            .only_with("bigquery_destination.dataset_id"),
    ];
    topic(
        Check::Observability,
        [
            block("logging_config", [components()]),
            text("logging_service").computed().follows("logging_config.enable_components"),
            block("monitoring_config", monitoring),
            text("monitoring_service").computed().follows("monitoring_config.enable_components"),
            block("notification_config", [block("pubsub", pubsub)]),
            block("resource_usage_export_config", usage_export).cleared(),
            toggle("cost_management_config"),
        ],
    )
}

/// The packages that GKE turns on by default, and may turn on in an upgrade.
fn is_default_metrics_package(component: &str) -> bool {
    [
        "CADVISOR",
        "DAEMONSET",
        "DCGM",
        "DEPLOYMENT",
        "HPA",
        "JOBSET",
        "KUBELET",
        "POD",
        "STATEFULSET",
        "STORAGE",
    ]
    .contains(&component)
}
