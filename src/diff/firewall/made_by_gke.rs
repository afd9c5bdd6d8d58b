//! Tells the rules that GKE makes by itself from those that only borrow their names.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use super::nodes::pod_ranges;
use super::tenants::Tenants;
use crate::catalog::keys;
use crate::firewall::{Action, CLOSED_ON_PURPOSE, Rule, Target};
use crate::model::{AddressSet, Traffic};
use crate::projection::{Attributes, LiveCluster};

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
    FromPods,
    FromNodes,
    FromControlPlane,
    /// Traffic inside a cluster over IPv6, where a subnet's range may be public.
    InternalIpv6,
    /// Opens the kubelet's read-only port inside the cluster, or closes it to all others.
    Kubelet,
    /// A legacy public control plane's way to its nodes.
    Ssh,
    /// A Service of type LoadBalancer, which admits whoever its owner chooses.
    Service,
    /// The same, from the older controller.
    LegacyService,
    /// Health checks, and the proxies of an Ingress or a Gateway.
    LoadBalancer,
}

/// The names that GKE gives its rules. A pattern's group, where it has one, is the hash of the
/// cluster. The first that fits counts.
static NAMES: LazyLock<Vec<(Regex, GkeRuleType)>> = LazyLock::new(|| {
    let names = [
        ("gke-([0-9a-f]{8})-ipv6-all", GkeRuleType::InternalIpv6),
        ("gke-.+-([0-9a-f]{8})-all", GkeRuleType::FromPods),
        ("gke-.+-([0-9a-f]{8})-vms", GkeRuleType::FromNodes),
        ("gke-.+-([0-9a-f]{8})-master", GkeRuleType::FromControlPlane),
        ("gke-.+-([0-9a-f]{8})-(?:in|ex)kubelet", GkeRuleType::Kubelet),
        ("gke-.+-([0-9a-f]{8})-ssh", GkeRuleType::Ssh),
        ("gke-.+-([0-9a-f]{8})-mcsd", GkeRuleType::LoadBalancer),
        ("gke-csm-thc-([0-9a-f]{8})", GkeRuleType::LoadBalancer),
        ("k8s2-[a-z0-9]{8}-.+", GkeRuleType::Service),
        ("k8s-fw-a[0-9a-f]{31}(?:-.+)?", GkeRuleType::LegacyService),
        ("k8s-fw-l7-.*|(?:k8s-.+|a[0-9a-f]{31})-hc", GkeRuleType::LoadBalancer),
        ("(?:gkegw1|gkemcg1)-(?:.+-)?l7-.+|mci-.+-l7", GkeRuleType::LoadBalancer),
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
        "2600:2d00:1:1::/64",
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
    let cluster = hash_in_name.zip(network).and_then(|(hash, it)| it.live.get(hash.as_str()));
    if !has_fitting_targets || !would_make(rule_type, attributes, rule, cluster.copied()) {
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

/// The Service that a rule's description names, as `namespace/name`.
pub(crate) fn service_of(attributes: &Attributes) -> Option<String> {
    let description = attributes.get_or_zero(&keys::firewall::DESCRIPTION).as_text();
    let fields: BTreeMap<String, serde_json::Value> = serde_json::from_str(description).ok()?;
    let (_, name) = fields.iter().find(|(key, _)| key.ends_with("/service-name"))?;
    name.as_str().map(str::to_owned)
}

/// Whether a rule does no more than GKE would make one of its type do. `cluster` is the one that
/// its name points to, if that is live.
fn would_make(
    rule_type: GkeRuleType,
    attributes: &Attributes,
    rule: &Rule,
    cluster: Option<&LiveCluster>,
) -> bool {
    let is_on = |ports: &[&str]| {
        Traffic::parse("tcp", ports).is_ok_and(|ports| rule.traffic.without(&ports).is_empty())
    };
    if !rule.is_ingress() {
        return false;
    }
    if rule.action == Action::Deny {
        return match rule_type {
            GkeRuleType::Kubelet => rule.traffic == *CLOSED_ON_PURPOSE,
            // The twin of a Service's rule shuts everything else out of the load balancer.
            GkeRuleType::Service | GkeRuleType::LegacyService => !rule.local.is_empty(),
            _ => false,
        };
    }
    let names_protocols = rule.traffic != Traffic::everything();
    match rule_type {
        GkeRuleType::Service => names_protocols,
        GkeRuleType::LegacyService => {
            names_protocols
                && (!rule.peers.has_whole_internet() || service_of(attributes).is_some())
        }
        GkeRuleType::LoadBalancer => names_protocols && outside_sources(rule).is_empty(),
        // A legacy control plane has a few single addresses, which may lie side by side.
        GkeRuleType::Ssh => {
            let is_legacy =
                |it: &LiveCluster| it.master_range.is_none() && it.private_endpoint.is_none();
            cluster.is_none_or(is_legacy) && is_on(&["22"]) && are_sized(&rule.peers, 30..=32)
        }
        GkeRuleType::InternalIpv6 => {
            let has_ipv6 = |it: &LiveCluster| {
                it.attributes.get_or_zero(&keys::cluster::STACK_TYPE).as_text().contains("IPV6")
            };
            cluster.is_none_or(has_ipv6) && are_sized(&rule.peers, 64..=112)
        }
        GkeRuleType::FromControlPlane => {
            let is_own = match cluster.and_then(|cluster| cluster.master_range.as_ref()) {
                Some(range) => range.covers(&rule.peers),
                None => are_sized(&rule.peers, 28..=32),
            };
            is_own && is_on(&["443", "10250"])
        }
        GkeRuleType::Kubelet => rule.traffic == *CLOSED_ON_PURPOSE && is_inside(rule, cluster),
        GkeRuleType::FromPods => {
            let pods = cluster.map(pod_ranges).filter(|pods| !pods.is_empty());
            is_inside(rule, cluster) && pods.is_none_or(|pods| pods.covers(&rule.peers.public()))
        }
        GkeRuleType::FromNodes => is_inside(rule, cluster),
    }
}

/// Whether a rule's sources can be a cluster's subnets and pod ranges. GKE does not say what the
/// range of the nodes is, so a public one counts where the cluster is known to use such privately.
fn is_inside(rule: &Rule, cluster: Option<&LiveCluster>) -> bool {
    let uses_public = |cluster: &LiveCluster| {
        let endpoint = cluster.private_endpoint.as_ref();
        pod_ranges(cluster).has_public()
            || endpoint.is_some_and(|it| rule.peers.public().covers(it))
    };
    are_sized(&rule.peers, 9..=29) && (!rule.peers.has_public() || cluster.is_none_or(uses_public))
}

fn are_sized(addresses: &AddressSet, prefixes: RangeInclusive<u8>) -> bool {
    addresses.ranges().all(|range| prefixes.contains(&range.prefix_len()))
}
