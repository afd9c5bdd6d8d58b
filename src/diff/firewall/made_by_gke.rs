//! Tells the rules that GKE makes by itself from those that only borrow their names.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use super::networks::Tenants;
use crate::catalog::keys;
use crate::firewall::{Rule, Target};
use crate::model::AddressSet;
use crate::projection::Attributes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Maker {
    /// GKE, for a live cluster on the rule's network.
    Gke,
    /// GKE, by all appearances, for a cluster that is deleted or in a project that is not scanned.
    GkeForUnseenCluster,
    /// A person or a tool other than GKE.
    Other,
}

/// What GKE makes a rule for, as its name tells.
#[derive(Clone, Copy)]
enum GkeRuleType {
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

/// The names that GKE gives its rules. A pattern's group, where it has one,
/// is the hash of the cluster.
static NAMES: LazyLock<Vec<(Regex, GkeRuleType)>> = LazyLock::new(|| {
    let names = [
        ("gke-.+-([0-9a-f]{8})-(?:all|vms|master|inkubelet|exkubelet)", GkeRuleType::Internal),
        ("gke-([0-9a-f]{8})-ipv6-all", GkeRuleType::InternalIpv6),
        ("gke-.+-([0-9a-f]{8})-ssh", GkeRuleType::Ssh),
        ("gke-.+-([0-9a-f]{8})-mcsd", GkeRuleType::LoadBalancer),
        ("k8s2-[a-z0-9]{8}-.+", GkeRuleType::Service),
        ("k8s-fw-a[0-9a-f]{31}(?:-.+)?", GkeRuleType::LegacyService),
        ("k8s-fw-l7-.*|(?:k8s-.+|a[0-9a-f]{31})-hc", GkeRuleType::LoadBalancer),
        ("(?:gkegw1|gkemcg1)-(?:.+-)?l7-.+|mci-.+-default-l7", GkeRuleType::LoadBalancer),
    ];
    let whole =
        |name: &str| Regex::new(&format!("^(?:{name})$")).expect("constant patterns are valid");
    names.into_iter().map(|(name, rule_type)| (whole(name), rule_type)).collect()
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

/// Where Identity-Aware Proxy forwards connections from.
static IAP: LazyLock<AddressSet> = LazyLock::new(|| {
    AddressSet::parse(["35.235.240.0/20", "2600:2d00:1:7::/64"]).expect("constant ranges are valid")
});

/// Who made a classic rule. Anyone can choose a name, so a name counts only together with the
/// targets and sources that GKE would give such a rule.
pub(super) fn maker(
    name: &str,
    attributes: &Attributes,
    rule: &Rule,
    network: Option<&Tenants<'_>>,
) -> Maker {
    let named = NAMES.iter().find_map(|(pattern, of)| Some((pattern.captures(name)?.get(1), *of)));
    let Some((hash_in_name, rule_type)) = named else { return Maker::Other };
    let hashes = rule.targets.iter().map(|target| match target {
        Target::NodesOf(hash) => Some(hash.as_str()),
        Target::Tag(_) | Target::Account(_) => None,
    });
    let Some(hashes) = hashes.collect::<Option<Vec<&str>>>() else { return Maker::Other };
    let has_fitting_targets = match hash_in_name {
        Some(hash) => hashes == [hash.as_str()],
        // A gateway's rule may name no node tag.
        None => !hashes.is_empty() || name.contains("-l7"),
    };
    let has_fitting_sources = !rule.is_open_to_public() || would_admit(rule_type, attributes, rule);
    if !has_fitting_targets || !has_fitting_sources {
        return Maker::Other;
    }
    let is_for_live_cluster = network.is_some_and(|network| match hashes[..] {
        [] => network.has_live_clusters(),
        _ => hashes.iter().any(|hash| network.live.contains_key(hash)),
    });
    if is_for_live_cluster { Maker::Gke } else { Maker::GkeForUnseenCluster }
}

/// The public ranges that a rule admits, other than Google's own load balancers.
pub(crate) fn outside_sources(rule: &Rule) -> AddressSet {
    if rule.lets_in() {
        rule.peers.public().without(&LOAD_BALANCERS)
    } else {
        AddressSet::default()
    }
}

/// Whether the only public addresses that a rule admits are Google's health checks or IAP.
pub(crate) fn admits_only_google(rule: &Rule) -> bool {
    rule.is_open_to_public() && !rule.has_unlisted_peers && IAP.covers(&outside_sources(rule))
}

/// Whether GKE would let a rule of this type admit the public addresses that this one does.
fn would_admit(rule_type: GkeRuleType, attributes: &Attributes, rule: &Rule) -> bool {
    let all_sized = |prefixes: RangeInclusive<u8>| {
        outside_sources(rule).ranges().all(|range| prefixes.contains(&range.prefix_len()))
    };
    match rule_type {
        GkeRuleType::Service => true,
        GkeRuleType::LegacyService => {
            let description = attributes.get_or_zero(&keys::firewall::DESCRIPTION).as_text();
            !rule.peers.has_whole_internet() || description.contains("service-name")
        }
        GkeRuleType::LoadBalancer => outside_sources(rule).is_empty(),
        // A legacy control plane has a few single addresses, which may lie side by side.
        GkeRuleType::Ssh => all_sized(30..=32),
        // A cluster can use public ranges privately, in the sizes that subnets have.
        GkeRuleType::Internal => all_sized(9..=28),
        GkeRuleType::InternalIpv6 => all_sized(64..=112),
    }
}
