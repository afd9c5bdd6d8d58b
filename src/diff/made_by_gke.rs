//! Tells the rules that GKE makes by itself from those that only borrow their names.

use std::ops::RangeInclusive;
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

/// What GKE makes a rule for, as its name tells.
#[derive(Clone, Copy)]
enum Purpose {
    /// Traffic between a cluster's control plane, nodes and pods.
    Internal,
    /// The same over IPv6, where a subnet's range may be public.
    InternalIpv6,
    /// A legacy public control plane's way to its nodes.
    Ssh,
    /// A Service of type LoadBalancer, which admits whoever its owner chooses.
    Service,
    /// The same, from the older controller.
    LegacyService,
    /// Health checks, and the proxies of an Ingress or a Gateway.
    LoadBalancer,
}

/// A name's group, where it has one, is the hash of the cluster.
static NAMES: LazyLock<Vec<(Regex, Purpose)>> = LazyLock::new(|| {
    let names = [
        ("gke-.+-([0-9a-f]{8})-(?:all|vms|master|inkubelet|exkubelet)", Purpose::Internal),
        ("gke-([0-9a-f]{8})-ipv6-all", Purpose::InternalIpv6),
        ("gke-.+-([0-9a-f]{8})-ssh", Purpose::Ssh),
        ("gke-.+-([0-9a-f]{8})-mcsd", Purpose::LoadBalancer),
        ("k8s2-[a-z0-9]{8}-.+", Purpose::Service),
        ("k8s-fw-a[0-9a-f]{31}(?:-.+)?", Purpose::LegacyService),
        (
            "k8s-fw-l7-.*|(?:k8s-.+|a[0-9a-f]{31})-hc|(?:gkegw1|gkemcg1)-(?:.+-)?l7-.+|mci-.+-default-l7",
            Purpose::LoadBalancer,
        ),
    ];
    let whole =
        |name: &str| Regex::new(&format!("^(?:{name})$")).expect("constant patterns are valid");
    names.into_iter().map(|(name, purpose)| (whole(name), purpose)).collect()
});

/// Where Google's load balancers and their health checks send from.
static LOAD_BALANCERS: LazyLock<AddressSet> = LazyLock::new(|| {
    let ranges = [
        "35.191.0.0/16",
        "130.211.0.0/22",
        "209.85.152.0/22",
        "209.85.204.0/22",
        "108.170.220.0/23",
        "2600:2d00:1:b029::/64",
        "2600:1901:8001::/48",
    ];
    AddressSet::parse(ranges).expect("constant ranges are valid")
});

/// Anyone can choose a name, so it counts only together with what GKE would have such a rule do.
pub(super) fn maker(
    firewall: &LiveFirewall,
    rule: &Rule<'_>,
    network: Option<&Network<'_>>,
) -> Maker {
    let named = NAMES
        .iter()
        .find_map(|(name, purpose)| Some((name.captures(&firewall.name)?.get(1), *purpose)));
    let hashes: Option<Vec<&str>> =
        rule.target_tags.iter().map(|tag| hash_in_tag(tag.as_text())).collect();
    let (Some((named_hash, purpose)), Some(hashes), []) = (named, hashes, rule.target_accounts)
    else {
        return Maker::Somebody;
    };
    let is_for_live_cluster =
        network.is_some_and(|network| hashes.iter().any(|hash| network.has_live_cluster(hash)));
    let has_fitting_targets = match named_hash {
        Some(hash) => hashes == [hash.as_str()],
        // A gateway's rule may name no node tag.
        None => !hashes.is_empty() || firewall.name.contains("-l7"),
    };
    if !has_fitting_targets || (rule.is_open_to_public() && !would_admit(purpose, firewall, rule)) {
        Maker::Somebody
    } else if is_for_live_cluster
        || (hashes.is_empty() && network.is_some_and(Network::has_live_clusters))
    {
        Maker::Gke
    } else {
        Maker::GkeForUnseenCluster
    }
}

/// The public ranges that a rule admits, other than Google's own load balancers.
pub(super) fn outsiders(rule: &Rule<'_>) -> AddressSet {
    if rule.lets_in() {
        rule.sources.public().without(&LOAD_BALANCERS)
    } else {
        AddressSet::default()
    }
}

fn would_admit(purpose: Purpose, firewall: &LiveFirewall, rule: &Rule<'_>) -> bool {
    let all_sized = |prefixes: RangeInclusive<u8>| {
        outsiders(rule).ranges().all(|range| prefixes.contains(&range.prefix_len()))
    };
    match purpose {
        Purpose::Service => true,
        Purpose::LegacyService => {
            !rule.sources.has_whole_internet()
                || firewall
                    .attributes
                    .get_or_zero(&crate::catalog::keys::firewall::DESCRIPTION)
                    .as_text()
                    .contains("service-name")
        }
        Purpose::LoadBalancer => outsiders(rule).is_empty(),
        // A few single addresses, which may lie side by side.
        Purpose::Ssh => all_sized(30..=32),
        // Nodes, pods and control planes can use public ranges privately, of the sizes that subnets have.
        Purpose::Internal => all_sized(9..=28),
        Purpose::InternalIpv6 => all_sized(64..=112),
    }
}
