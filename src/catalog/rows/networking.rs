//! A cluster's addresses, data path and DNS.

use crate::catalog::Direction::{Off, On};
use crate::catalog::row::*;
use crate::catalog::{Attribute, Caution, Special, Spelling};
use crate::model::Check;

pub(super) fn rows() -> Vec<Attribute> {
    topic(Check::Networking, addressing().into_iter().chain(data_path()))
}

fn addressing() -> Vec<Attribute> {
    vec![
        link("network").provider_default("default").api("networkConfig.network").replaces(),
        link("subnetwork").api("networkConfig.subnetwork").computed().replaces().follows("network"),
        spelt("networking_mode", Spelling::Words { on: "VPC_NATIVE", off: "ROUTES" })
            .api("ipAllocationPolicy.useIpAliases")
            .computed()
            .replaces(),
        range("cluster_ipv4_cidr")
            .computed()
            .replaces()
            .follows("ip_allocation_policy.cluster_ipv4_cidr_block"),
        block("ip_allocation_policy", allocation_policy())
            .api_switch("useIpAliases")
            .follows("networking_mode"),
        number("default_max_pods_per_node")
            .api("defaultMaxPodsConstraint.maxPodsPerNode")
            .unknown_if_absent()
            .computed()
            .autopilot()
            .replaces(),
    ]
}

fn allocation_policy() -> Vec<Attribute> {
    let additional_range =
        [link("subnetwork"), set("pod_ipv4_range_names"), choice("status").usually("ACTIVE")];
    vec![
        text("cluster_secondary_range_name").computed().replaces(),
        text("services_secondary_range_name").computed().replaces(),
        range("cluster_ipv4_cidr_block")
            .computed()
            .replaces()
            .follows("cluster_secondary_range_name"),
        range("services_ipv4_cidr_block")
            .computed()
            .replaces()
            .follows("services_secondary_range_name"),
        choice("stack_type").default("IPV4"),
        block("additional_pod_ranges_config", [set("pod_range_names")]).cleared(),
        records("additional_ip_ranges_config", additional_range).api("additionalIpRangesConfigs"),
        toggle("auto_ipam_config"),
        block(
            "network_tier_config",
            [choice("network_tier").usually("NETWORK_TIER_DEFAULT").computed()],
        ),
        pod_cidr_overprovision(),
    ]
}

fn data_path() -> Vec<Attribute> {
    let dns = [
        choice("cluster_dns").synonyms(&["", "PLATFORM_DEFAULT", "KUBE_DNS"]).autopilot(),
        choice("cluster_dns_scope")
            .usually("CLUSTER_SCOPE")
            .hides_synonyms()
            .autopilot()
            .follows("cluster_dns"),
        text("cluster_dns_domain").usually("cluster.local").autopilot().follows("cluster_dns"),
        text("additive_vpc_scope_dns_domain").autopilot(),
    ];
    let policy = [
        flag("enabled").called("network policy").weaker(Off),
        choice("provider").only_with("enabled"),
    ];
    vec![
        choice("datapath_provider")
            .api("networkConfig.datapathProvider")
            .usually("LEGACY_DATAPATH")
            .computed()
            .replaces(),
        block("network_policy", policy).cleared().autopilot().check(Check::Security),
        flag("enable_fqdn_network_policy").api("networkConfig.enableFqdnNetworkPolicy").weaker(Off),
        flag("enable_cilium_clusterwide_network_policy")
            .api("networkConfig.enableCiliumClusterwideNetworkPolicy"),
        flag("enable_intranode_visibility")
            .kept()
            .api("networkConfig.enableIntraNodeVisibility")
            .autopilot(),
        flag("enable_l4_ilb_subsetting")
            .kept()
            .api("networkConfig.enableL4ilbSubsetting")
            .caution(Caution::Always(
                "Terraform can turn this off only by replacing the cluster. Read the plan first.",
            ))
            .special(Special::GkeMayEnable),
        flag("enable_multi_networking").api("networkConfig.enableMultiNetworking"),
        flag("disable_l4_lb_firewall_reconciliation")
            .api("networkConfig.disableL4LbFirewallReconciliation"),
        choice("private_ipv6_google_access")
            .api("networkConfig.privateIpv6GoogleAccess")
            .usually("PRIVATE_IPV6_GOOGLE_ACCESS_DISABLED")
            .computed(),
        block("default_snat_status", [flag("disabled")]).api("networkConfig.defaultSnatStatus"),
        block("dns_config", dns).cleared().api("networkConfig.dnsConfig"),
        block(
            "gateway_api_config",
            [choice("channel").usually("CHANNEL_DISABLED").computed().autopilot()],
        )
        .api("networkConfig.gatewayApiConfig"),
        network_performance().api("networkConfig.networkPerformanceConfig"),
        toggle("service_external_ips_config")
            .api("networkConfig.serviceExternalIpsConfig")
            .weaker(On),
    ]
}

pub(super) fn pod_cidr_overprovision() -> Attribute {
    block("pod_cidr_overprovision_config", [flag("disabled").api("disable")]).replaces()
}

pub(super) fn network_performance() -> Attribute {
    block("network_performance_config", [choice("total_egress_bandwidth_tier")]).cleared()
}
