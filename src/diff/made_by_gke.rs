//! Tells the rules that GKE makes by itself from those that only borrow their names.

use std::sync::LazyLock;

use regex::Regex;

use super::networks::{Network, hash_in_tag};
use super::rule::Rule;
use crate::model::AddressSet;
use crate::projection::LiveFirewall;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Maker {
    /// GKE, for a live cluster on the rule's network.
    Gke,
    /// GKE, by all appearances, for a cluster that is deleted or in a project that is not scanned.
    GkeForUnseenCluster,
    Somebody,
}

static CLUSTER_RULE: LazyLock<Regex> =
    LazyLock::new(|| pattern("gke-([-a-z0-9]+-)?[0-9a-f]{8}-(all|vms|master|inkubelet|exkubelet|ssh|mcsd|ipv6-all)"));
static SERVICE_RULE: LazyLock<Regex> = LazyLock::new(|| pattern("k8s-fw-a[0-9a-f]{31}(-[-a-z0-9]+)?"));
static OTHER_LOAD_BALANCER_RULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern("k8s2-[a-z0-9]{8}-.+|k8s-fw-l7-.*|(k8s-.+|a[0-9a-f]{31})-hc|(gkegw1|gkemcg1)-(.+-)?l7-.+|mci-.+-default-l7")
});
/// Where Google's load balancers and their health checks send from.
static LOAD_BALANCERS: LazyLock<AddressSet> = LazyLock::new(|| {
    let ranges = [
        "35.191.0.0/16",
        "130.211.0.0/22",
        "209.85.152.0/22",
        "209.85.204.0/22",
        "2600:2d00:1:b029::/64",
        "2600:1901:8001::/48",
    ];
    AddressSet::parse(ranges).expect("constant ranges are valid")
});

fn pattern(whole_name: &str) -> Regex {
    Regex::new(&format!("^(?:{whole_name})$")).expect("constant patterns are valid")
}

/// Anyone can choose a name, so it counts only together with what GKE would have such a rule do.
pub(super) fn maker(firewall: &LiveFirewall, rule: &Rule<'_>, network: Option<&Network<'_>>) -> Maker {
    let name = firewall.name.as_str();
    let admits_everyone = rule.lets_in() && rule.sources.has_whole_internet();
    let is_plausible = if CLUSTER_RULE.is_match(name) {
        !admits_everyone
    } else if SERVICE_RULE.is_match(name) {
        !admits_everyone || firewall.attributes.at("description").as_text().contains("service-name")
    } else {
        OTHER_LOAD_BALANCER_RULE.is_match(name) && (name.starts_with("k8s2-") || !admits_everyone)
    };
    if !is_plausible || !rule.target_accounts.is_empty() {
        return Maker::Somebody;
    }
    let hashes: Option<Vec<&str>> = rule.target_tags.iter().map(|tag| hash_in_tag(tag.as_text())).collect();
    let is_for_live_cluster = match hashes.filter(|hashes| !hashes.is_empty()) {
        Some(hashes) => network.is_some_and(|network| hashes.iter().any(|hash| network.has_live_cluster(hash))),
        // A gateway's rule may name no node tag, and then admits only Google's own proxies.
        None if name.contains("-l7") && !rule.sources.without(&LOAD_BALANCERS).has_public() => {
            network.is_some_and(Network::has_live_clusters)
        }
        None => return Maker::Somebody,
    };
    if is_for_live_cluster { Maker::Gke } else { Maker::GkeForUnseenCluster }
}
