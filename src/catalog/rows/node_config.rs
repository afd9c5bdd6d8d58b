//! The machines of a node pool. A cluster's defaults for new pools borrow rows from here.

use super::{node_system, security};
use crate::catalog::Direction::{From, Off};
use crate::catalog::row::*;
use crate::catalog::{Attribute, Special, Spelling};
use crate::model::{Check, Value};

pub(super) fn node_config() -> Attribute {
    let system = vec![node_system::kubelet(), node_system::linux(), node_system::containerd()];
    let rows: Vec<_> = [machine(), disks(), identity_and_isolation(), labels(), system]
        .into_iter()
        .flatten()
        .collect();
    block("node_config", rows).api("config").check(Check::NodeConfig)
}

fn machine() -> Vec<Attribute> {
    let accelerator = [
        link("type").api("acceleratorType"),
        number("count").api("acceleratorCount"),
        text("gpu_partition_size"),
        block("gpu_driver_installation_config", [choice("gpu_driver_version")]).computed(),
        block(
            "gpu_sharing_config",
            [choice("gpu_sharing_strategy"), number("max_shared_clients_per_gpu")],
        ),
    ];
    let advanced = [
        number("threads_per_core").replaces(),
        flag("enable_nested_virtualization").replaces(),
        choice("performance_monitoring_unit").usually("STANDARD"),
    ];
    let reservation = [
        choice("consume_reservation_type").usually("ANY_RESERVATION"),
        text("key").follows("consume_reservation_type"),
        set("values").follows("consume_reservation_type"),
    ];
    let affinity = [text("key"), choice("operator"), set("values")];
    let sole_tenant = [
        records("node_affinity", affinity).api("nodeAffinities").replaces(),
        number("min_node_cpus"),
    ];
    vec![
        text("machine_type").computed(),
        choice("image_type").computed(),
        text("min_cpu_platform").usually("automatic").computed().replaces(),
        flag("preemptible").replaces(),
        flag("spot").replaces(),
        flag("flex_start").replaces(),
        duration("max_run_duration").replaces(),
        // `count = 0` is the documented way to write "no accelerator".
        records("guest_accelerator", accelerator)
            .kept()
            .api("accelerators")
            .placeholders(|accelerator| accelerator.field("count").is_zero())
            .replaces(),
        block("advanced_machine_features", advanced).cleared(),
        block("reservation_affinity", reservation).cleared().replaces(),
        text("node_group").replaces(),
        block("sole_tenant_config", sole_tenant).cleared(),
        toggle("gvnic").cleared(),
        toggle("fast_socket").cleared(),
        block("windows_node_config", [choice("osversion").api("osVersion").computed()]),
        logging_variant(),
        beta_only("host_maintenance_policy"),
    ]
}

fn disks() -> Vec<Attribute> {
    let boot_disk = [
        number("size_gb").follows("disk_size_gb"),
        text("disk_type").follows("disk_type"),
        number("provisioned_iops").follows("node_config.disk_type"),
        number("provisioned_throughput").follows("node_config.disk_type"),
    ];
    vec![
        number("disk_size_gb").computed(),
        text("disk_type").computed(),
        block("boot_disk", boot_disk).computed(),
        text("boot_disk_kms_key").replaces().weaker(Off),
        flag("enable_confidential_storage").replaces().weaker(Off),
        number("local_ssd_count").computed().replaces(),
        choice("local_ssd_encryption_mode").usually("STANDARD_ENCRYPTION").replaces(),
        block("local_nvme_ssd_block_config", [number("local_ssd_count")]).cleared().replaces(),
        block(
            "ephemeral_storage_local_ssd_config",
            [
                // Some machine types come with local SSDs, and GKE then fills in their number.
                number("local_ssd_count").special(Special::GkeMayEnable),
                number("data_cache_count"),
            ],
        )
        .cleared()
        .replaces(),
        records("secondary_boot_disks", [link("disk_image"), choice("mode")]).replaces(),
        set_of("storage_pools", Spelling::Link),
        toggle("gcfs_config"),
    ]
}

fn identity_and_isolation() -> Vec<Attribute> {
    let metadata_server =
        choice("mode").usually("GCE_METADATA").computed().critical(From("GKE_METADATA"));
    topic(
        Check::Security,
        [
            service_account().replaces(),
            oauth_scopes().replaces(),
            block("workload_metadata_config", [metadata_server]),
            shielded_instance().replaces(),
            security::confidential_nodes(),
            block("sandbox_config", [choice("type").also_set_by("sandbox_type")])
                .cleared()
                .replaces()
                .weaker(Off),
        ],
    )
}

fn labels() -> Vec<Attribute> {
    vec![
        set("tags").called("network tags"),
        map("labels").kept().own_keys().gke_adds(is_gkes_label),
        map("resource_labels")
            .own_keys()
            .gke_adds(|key| key.starts_with("goog-"))
            .check(Check::Metadata),
        resource_manager_tags(),
        map("metadata")
            .kept()
            .own_keys()
            .gke_adds(|key| key == "disable-legacy-endpoints")
            .secret()
            .replaces(),
        records("taint", [text("key"), text("value").required(), choice("effect")])
            .api("taints")
            .stored_as("effective_taints")
            .own_keys()
            .gke_adds(is_gkes_taint)
            .spell_member(spell_taint),
    ]
}

/// Writes a taint as kubectl does: `key=value:effect`.
fn spell_taint(taint: &Value) -> String {
    let field = |name| taint.field(name).as_text();
    format!("{}={}:{}", field("key"), field("value"), field("effect"))
}

fn is_gkes_label(key: &str) -> bool {
    key.starts_with("sandbox.gke.io/") || key.starts_with("cloud.google.com/gke-")
}

fn is_gkes_taint(key: &str) -> bool {
    is_gkes_label(key)
        || ["nvidia.com/gpu", "google.com/tpu", "kubernetes.io/arch", "node.kubernetes.io/os"]
            .contains(&key)
}

pub(super) fn service_account() -> Attribute {
    text("service_account").usually("default").computed().check(Check::Security)
}

pub(super) fn oauth_scopes() -> Attribute {
    let is_needed_by_gke = |scope: &str| {
        let name = scope.rsplit('/').next();
        matches!(name, Some("monitoring" | "monitoring.write" | "logging.write"))
    };
    set_of("oauth_scopes", Spelling::Scope)
        .computed()
        .gke_adds(is_needed_by_gke)
        .check(Check::Security)
}

pub(super) fn shielded_instance() -> Attribute {
    let rows = [
        flag("enable_secure_boot"),
        flag("enable_integrity_monitoring").provider_default("true").computed(),
    ];
    block("shielded_instance_config", rows).weaker(Off).check(Check::Security)
}

pub(super) fn resource_manager_tags() -> Attribute {
    map("resource_manager_tags").api("resourceManagerTags.tags")
}

pub(super) fn logging_variant() -> Attribute {
    choice("logging_variant")
        .kept()
        .api("loggingConfig.variantConfig.variant")
        .default("DEFAULT")
        .check(Check::Observability)
}
