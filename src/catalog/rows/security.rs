//! A cluster's identity, encryption and admission settings.

use crate::catalog::Direction::{From, Off, On, To};
use crate::catalog::row::*;
use crate::catalog::{Attribute, Special};
use crate::model::Check;

pub(super) fn rows() -> Vec<Attribute> {
    [identity_and_access(), admission(), encryption()]
        .into_iter()
        .flat_map(|rows| topic(Check::Security, rows))
        .collect()
}

fn identity_and_access() -> Vec<Attribute> {
    vec![
        flag("enable_legacy_abac")
            .api("legacyAbac.enabled")
            .called("legacy ABAC")
            .critical(On)
            .gcloud("enable-legacy-authorization"),
        block(
            "workload_identity_config",
            [
                text("workload_pool")
                    .also_set_by("identity_namespace")
                    .called("Workload Identity pool")
                    .critical(Off)
                    .gcloud_unless_empty("workload-pool"),
                excluded("identity_namespace", "An old name for `workload_pool`"),
            ],
        ),
        block("authenticator_groups_config", [text("security_group")]),
        block(
            "anonymous_authentication_config",
            [choice("mode").usually("ENABLED").computed().weaker(From("LIMITED"))],
        ),
        block(
            "rbac_binding_config",
            [
                flag("enable_insecure_binding_system_authenticated").cleared(),
                flag("enable_insecure_binding_system_unauthenticated").cleared(),
            ],
        )
        .computed()
        .weaker(On),
        toggle("identity_service_config"),
        block("mesh_certificates", [flag("enable_certificates")]),
    ]
}

fn admission() -> Vec<Attribute> {
    vec![
        block(
            "binary_authorization",
            [
                choice("evaluation_mode")
                    .kept()
                    .usually("DISABLED")
                    .weaker(From("PROJECT_SINGLETON_POLICY_ENFORCE")),
                flag("enabled").weaker(Off).follows("evaluation_mode"),
            ],
        )
        .also_set_by("enable_binary_authorization")
        .omitted_means_empty()
        .special(Special::BinaryAuthorization),
        flag("enable_shielded_nodes")
            .provider_default("true")
            .api("shieldedNodes.enabled")
            .unknown_if_absent()
            .computed()
            .weaker(Off),
        block(
            "security_posture_config",
            [
                choice("mode").weaker(To("DISABLED")),
                choice("vulnerability_mode")
                    .usually("VULNERABILITY_DISABLED")
                    .weaker(To("VULNERABILITY_DISABLED")),
            ],
        )
        .computed(),
        flag("allow_net_admin").api("autopilot.workloadPolicyConfig.allowNetAdmin").weaker(On),
        set("autopilot_privileged_admission")
            .api("autopilot.privilegedAdmissionConfig.allowlistPaths")
            .computed()
            .gke_adds(|path| path == "gke://*"),
        block(
            "autopilot_cluster_policy_config",
            [
                "no_standard_node_pools",
                "no_system_impersonation",
                "no_system_mutation",
                "no_unsafe_webhooks",
            ]
            .map(flag),
        )
        .api("autopilot.clusterPolicyConfig")
        .weaker(Off),
    ]
}

fn encryption() -> Vec<Attribute> {
    vec![
        block(
            "database_encryption",
            [
                choice("state")
                    .default("DECRYPTED")
                    .synonyms(&["ENCRYPTED", "ALL_OBJECTS_ENCRYPTION_ENABLED"])
                    .called("secrets in etcd")
                    .weaker(Off),
                text("key_name").only_with("state"),
            ],
        ),
        confidential_nodes().replaces(),
        choice("in_transit_encryption_config")
            .api("networkConfig.inTransitEncryptionConfig")
            .usually("IN_TRANSIT_ENCRYPTION_DISABLED")
            .weaker(From("IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT")),
        secret_delivery("secret_manager_config"),
        secret_delivery("secret_sync_config"),
        block(
            "user_managed_keys_config",
            [
                text("cluster_ca").replaces(),
                text("etcd_api_ca").replaces(),
                text("etcd_peer_ca").replaces(),
                text("aggregation_ca").replaces(),
                text("control_plane_disk_encryption_key"),
                text("gkeops_etcd_backup_encryption_key"),
                set("service_account_signing_keys"),
                set("service_account_verification_keys"),
                output("control_plane_disk_encryption_key_versions"),
            ],
        )
        .cleared(),
    ]
}

pub(super) fn confidential_nodes() -> Attribute {
    let instance_type = choice("confidential_instance_type")
        .usually("SEV")
        .hides_synonyms()
        .replaces()
        .follows("enabled");
    block("confidential_nodes", [flag("enabled").weaker(Off), instance_type]).check(Check::Security)
}

fn secret_delivery(name: &'static str) -> Attribute {
    let rotation = [flag("enabled"), duration("rotation_interval").computed()];
    block(name, [flag("enabled"), block("rotation_config", rotation).only_with("enabled")])
        .cleared()
}
