//! Who can reach the control plane.
//!
//! The API has two families of fields for this, and they can disagree.

use crate::catalog::Direction::{Off, On};
use crate::catalog::row::*;
use crate::catalog::{Attribute, Caution, Special};
use crate::model::Check;

const IP_ENDPOINTS: &str = "control_plane_endpoints_config.ip_endpoints_config.enabled";

const MAY_LOCK_OUT: Caution = Caution::Always(
    "Reverting may cut off whoever now reaches the control plane this way, you included.",
);

pub(super) fn access() -> Vec<Attribute> {
    topic(Check::ControlPlaneAccess, [private_cluster(), authorized_networks(), endpoints()])
}

fn private_cluster() -> Attribute {
    let global_access = flag("enabled")
        .api("controlPlaneEndpointsConfig.ipEndpointsConfig.globalAccess")
        .formerly("privateClusterConfig.masterGlobalAccessConfig.enabled")
        .called("global access")
        .check(Check::GlobalAccess)
        .gcloud("enable-master-global-access");
    let rows = [
        block("master_global_access_config", [global_access]).flat().follows(IP_ENDPOINTS),
        flag("enable_private_endpoint")
            .api("controlPlaneEndpointsConfig.ipEndpointsConfig.enablePublicEndpoint")
            .inverted()
            .formerly("privateClusterConfig.enablePrivateEndpoint")
            .critical(Off)
            .special(Special::PublicEndpoint)
            .gcloud("enable-private-endpoint")
            .caution(MAY_LOCK_OUT)
            .follows(IP_ENDPOINTS),
        flag("enable_private_nodes")
            .api("networkConfig.defaultEnablePrivateNodes")
            .formerly("privateClusterConfig.enablePrivateNodes")
            .called("private nodes")
            .gcloud("enable-private-nodes")
            .weaker(Off),
        link("private_endpoint_subnetwork")
            .api("controlPlaneEndpointsConfig.ipEndpointsConfig.privateEndpointSubnetwork")
            .formerly("privateClusterConfig.privateEndpointSubnetwork")
            .computed()
            .replaces()
            .follows(IP_ENDPOINTS),
        range("master_ipv4_cidr_block")
            .api("privateClusterConfig.masterIpv4CidrBlock")
            .computed()
            .replaces()
            .special(Special::GkeMayOmit),
        output("peering_name"),
        output("private_endpoint"),
        output("public_endpoint"),
    ];
    block("private_cluster_config", rows).flat()
}

fn authorized_networks() -> Attribute {
    let rows = [
        records("cidr_blocks", [range("cidr_block"), text("display_name")])
            .called("authorized networks")
            .special(Special::AuthorizedRanges)
            .gcloud("master-authorized-networks")
            .caution(MAY_LOCK_OUT),
        flag("gcp_public_cidrs_access_enabled")
            .kept()
            .called("access from Google Cloud's public addresses")
            .critical(On)
            .gcloud("enable-google-cloud-access"),
        flag("private_endpoint_enforcement_enabled")
            .kept()
            .weaker(Off)
            .gcloud("enable-authorized-networks-on-private-endpoint"),
    ];
    presence("master_authorized_networks_config", "enabled", rows)
        .api("controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig")
        .formerly("masterAuthorizedNetworksConfig")
        .called("authorized networks")
        .critical(Off)
        .gcloud("enable-master-authorized-networks")
        .caution(MAY_LOCK_OUT)
        .follows(IP_ENDPOINTS)
}

fn endpoints() -> Attribute {
    let dns = [
        flag("allow_external_traffic")
            .called("the DNS endpoint")
            .weaker(On)
            .gcloud("enable-dns-access"),
        flag("enable_k8s_tokens_via_dns").weaker(On).gcloud("enable-k8s-tokens-via-dns"),
        flag("enable_k8s_certs_via_dns").weaker(On).gcloud("enable-k8s-certs-via-dns"),
        excluded("endpoint", "GKE chooses it"),
    ];
    let ip = [flag("enabled")
        .called("IP endpoints")
        .weaker(On)
        .special(Special::IpEndpoints)
        .gcloud("enable-ip-access")
        .caution(MAY_LOCK_OUT)];
    let rows =
        [block("dns_endpoint_config", dns), block("ip_endpoints_config", ip).unknown_if_absent()];
    block("control_plane_endpoints_config", rows)
}
