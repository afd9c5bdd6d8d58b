//! Classic VPC firewall rules, and the rules of firewall policies.

use crate::catalog::row::*;
use crate::catalog::{Attribute, Spelling};
use crate::model::Check;

pub fn classic_rule() -> Vec<Attribute> {
    topic(
        Check::FirewallRule,
        [
            link("network"),
            choice("direction").default("INGRESS").computed().replaces(),
            number("priority"),
            flag("disabled"),
            traffic("allow").api("allowed"),
            traffic("deny").api("denied"),
            addresses("source_ranges").check(Check::FirewallRanges),
            addresses("destination_ranges").computed().check(Check::FirewallRanges),
            set("source_tags"),
            set("source_service_accounts"),
            set("target_tags"),
            set("target_service_accounts"),
            presence("log_config", "enable", [choice("metadata").usually("INCLUDE_ALL_METADATA")])
                .called("logging"),
            text("description").cosmetic().check(Check::Metadata),
            identity("name"),
            excluded("enable_logging", "Deprecated; compared as `log_config`"),
            excluded("params", "Sent at creation and never returned"),
            output("creation_timestamp"),
            output("self_link"),
        ],
    )
}

/// The `rule` blocks of the `*_with_rules` resources name three of these in the singular.
pub fn policy_rule() -> Vec<Attribute> {
    topic(
        Check::FirewallRule,
        [
            spelt("action", Spelling::Lowercase),
            choice("direction").default("INGRESS"),
            flag("disabled"),
            block(
                "match",
                [
                    addresses("src_ip_ranges").check(Check::FirewallRanges),
                    addresses("dest_ip_ranges").check(Check::FirewallRanges),
                    traffic("layer4_configs").stored_as("layer4_config"),
                    set_of("src_address_groups", Spelling::Link),
                    set_of("dest_address_groups", Spelling::Link),
                    set_of("src_fqdns", Spelling::Lowercase),
                    set_of("dest_fqdns", Spelling::Lowercase),
                    set_of("src_region_codes", Spelling::Choice),
                    set_of("dest_region_codes", Spelling::Choice),
                    set("src_threat_intelligences"),
                    set("dest_threat_intelligences"),
                    choice("src_network_context"),
                    choice("dest_network_context"),
                    set_of("src_networks", Spelling::Link),
                    secure_tags("src_secure_tags").stored_as("src_secure_tag"),
                ],
            ),
            set_of("target_resources", Spelling::Link),
            set("target_service_accounts"),
            secure_tags("target_secure_tags").stored_as("target_secure_tag"),
            choice("target_type").default("INSTANCES"),
            set_of("target_forwarding_rules", Spelling::Link),
            link("security_profile_group").follows("action"),
            flag("tls_inspect").follows("action"),
            flag("enable_logging").called("logging"),
            text("rule_name").cosmetic().check(Check::Metadata),
            text("description").cosmetic().check(Check::Metadata),
            identity("firewall_policy"),
            identity("priority"),
            identity("region"),
            output("creation_timestamp"),
            output("kind"),
            output("rule_tuple_count"),
        ],
    )
}

fn secure_tags(name: &'static str) -> Attribute {
    records(name, [link("name"), output("state")])
}
