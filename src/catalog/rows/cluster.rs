//! A cluster's upgrades and labels, and what is left out.

use crate::catalog::row::*;
use crate::catalog::{Attribute, Special, Spelling};
use crate::model::Check;

pub fn upgrades() -> Vec<Attribute> {
    topic(
        Check::Upgrades,
        [
            spelt("master_version", Spelling::Version)
                .api("currentMasterVersion")
                .special(Special::MasterVersion)
                .check(Check::MasterVersion),
            block(
                "release_channel",
                [choice("channel").default("UNSPECIFIED").called("release channel")],
            ),
            block("gke_auto_upgrade_config", [choice("patch_mode")]),
            maintenance_policy(),
        ],
    )
}

fn maintenance_policy() -> Attribute {
    let instant = |name| spelt(name, Spelling::Instant);
    let daily = [
        spelt("start_time", Spelling::TimeOfDay)
            .called("daily maintenance window")
            .follows("recurring_window"),
        output("duration"),
    ];
    let recurring = [
        spelt("recurrence", Spelling::Recurrence),
        instant("start_time").api("window.startTime"),
        instant("end_time").api("window.endTime"),
    ];
    let exclusion = [
        text("exclusion_name"),
        instant("start_time"),
        instant("end_time"),
        block(
            "exclusion_options",
            [choice("scope").default("NO_UPGRADES"), choice("end_time_behavior")],
        )
        .api("maintenanceExclusionOptions"),
    ];
    let budget = [
        duration("minor_version_disruption_interval"),
        duration("patch_version_disruption_interval"),
        output("last_disruption_time"),
        output("last_minor_version_disruption_time"),
    ];
    block(
        "maintenance_policy",
        [
            block("daily_maintenance_window", daily).api("window.dailyMaintenanceWindow"),
            record("recurring_window", recurring)
                .api("window.recurringWindow")
                .called("maintenance window"),
            records("maintenance_exclusion", exclusion)
                .api("window.maintenanceExclusions")
                .keyed_by("exclusion_name")
                .called("maintenance exclusions")
                .special(Special::MaintenanceExclusions),
            block("disruption_budget", budget),
        ],
    )
}

pub fn metadata() -> Vec<Attribute> {
    topic(
        Check::Metadata,
        [
            map("resource_labels")
                .stored_as("effective_labels")
                .own_keys()
                .gke_adds(is_googles_label),
            text("description").cosmetic().replaces(),
        ],
    )
}

/// Service Mesh adds `asmv` and `mesh_id`.
fn is_googles_label(key: &str) -> bool {
    key.starts_with("goog-") || matches!(key, "asmv" | "mesh_id")
}

pub fn left_out() -> Vec<Attribute> {
    vec![
        identity("name"),
        identity("location"),
        identity("zone"),
        identity("region"),
        excluded("min_master_version", "A floor for `master_version`, and judged as that"),
        excluded(
            "node_version",
            "The lowest version among the pools; each pool's `version` is compared",
        ),
        excluded("node_config", "A copy of the first pool's, which is compared on the pool"),
        excluded("node_pool", "Each is compared as a node pool"),
        excluded("initial_node_count", "Applies only at creation"),
        excluded("master_auth", "Holds credentials, and is never read"),
        excluded("additional_zones", "An old name for `node_locations`"),
        excluded("enable_binary_authorization", "An old name for `binary_authorization.enabled`"),
        client_side("remove_default_node_pool"),
        client_side("deletion_protection"),
        client_side("skip_node_pool_refresh"),
        client_side("ignore_node_count_changes"),
        output("emulated_version"),
        output("endpoint"),
        output("instance_group_urls"),
        output("label_fingerprint"),
        output("operation"),
        output("self_link"),
        output("services_ipv4_cidr"),
        output("terraform_labels"),
        output("tpu_ipv4_cidr_block"),
    ]
}
