//! The declared rules that are there to let a control plane reach its nodes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ipnet::IpNet;

use super::Declaration;
use crate::catalog;
use crate::model::{AddressSet, ResourceName, ResourceType};

/// The GKE module cuts a cluster's name to one of these lengths, depending on its version.
const NAME_CUTS: [usize; 2] = [25, 36];
/// Every control plane's range has this prefix length.
const MASTER_PREFIX: u8 = 28;
const MASTER_RANGE: &str = "private_cluster_config.master_ipv4_cidr_block";

#[derive(Debug, PartialEq, Eq)]
pub struct ControlPlaneRule {
    pub rule: ResourceName,
    pub clusters: Vec<ResourceName>,
    /// One of their master ranges is marked sensitive.
    pub has_sensitive_range: bool,
}

/// One network's declared clusters.
#[derive(Default)]
struct Clusters<'a> {
    by_cut_name: HashMap<&'a str, Vec<&'a Declaration>>,
    by_master_range: HashMap<IpNet, &'a Declaration>,
}

pub(super) fn rules<'a>(
    own: impl Iterator<Item = &'a Arc<Declaration>> + Clone,
    guests: &'a [Arc<Declaration>],
) -> Vec<ControlPlaneRule> {
    let mut networks: HashMap<_, Clusters<'_>> = HashMap::new();
    for cluster in own.clone().chain(guests).filter(|declaration| declaration.cluster.is_some()) {
        let Some(network) = cluster.network() else { continue };
        let (clusters, name) = (networks.entry(network).or_default(), cluster.name.leaf());
        for cut in BTreeSet::from(NAME_CUTS.map(|length| name.get(..length).unwrap_or(name))) {
            clusters.by_cut_name.entry(cut).or_default().push(cluster);
        }
        let range = cluster
            .merged()
            .get_or_zero(&crate::catalog::keys::cluster::MASTER_RANGE)
            .as_text()
            .parse::<IpNet>();
        clusters.by_master_range.extend(range.map(|range| (range.trunc(), &**cluster)));
    }
    let served = |rule: &Arc<Declaration>| {
        let clusters = networks.get(&rule.network()?)?;
        let declared = rule.merged();
        if !declared.get_or_zero(&crate::catalog::keys::firewall::DENY).is_zero()
            || declared.get_or_zero(&crate::catalog::keys::firewall::DIRECTION).as_text()
                == "EGRESS"
        {
            return None;
        }
        let served = clusters.named_by(rule).or_else(|| {
            clusters.making_up(
                declared.get_or_zero(&crate::catalog::keys::firewall::SOURCE_RANGES).as_addresses(),
            )
        })?;
        let range = catalog::find(ResourceType::Cluster, MASTER_RANGE)?;
        Some(ControlPlaneRule {
            has_sensitive_range: served
                .iter()
                .any(|cluster| cluster.sources(None).is_sensitive(range)),
            rule: rule.name.clone(),
            clusters: served.iter().map(|it| it.name.clone()).collect(),
        })
    };
    own.filter(|declaration| declaration.name.resource_type() == ResourceType::Firewall)
        .filter_map(served)
        .collect()
}

impl<'a> Clusters<'a> {
    /// The cluster in the name that the GKE module gives to such a rule.
    fn named_by(&self, rule: &Declaration) -> Option<Vec<&'a Declaration>> {
        let name = rule.name.leaf().strip_prefix("gke-")?;
        let cut = name
            .strip_suffix("-webhooks")
            .or_else(|| name.strip_prefix("shadow-")?.strip_suffix("-master"))?;
        let namesakes = self.by_cut_name.get(cut)?;
        // Of clusters that share a name, it is meant for the one that is declared nearest to it.
        let shared_prefix = |cluster: &Declaration| {
            cluster
                .address
                .bytes()
                .zip(rule.address.bytes())
                .take_while(|(ours, theirs)| ours == theirs)
                .count()
        };
        let nearest = namesakes
            .iter()
            .max_by_key(|cluster| (cluster.state == rule.state, shared_prefix(cluster)));
        nearest.map(|cluster| vec![*cluster])
    }

    /// The clusters whose master ranges are all that `sources` holds.
    fn making_up(&self, sources: &AddressSet) -> Option<Vec<&'a Declaration>> {
        let mut clusters = Vec::new();
        for range in sources.ranges() {
            for block in range.subnets(MASTER_PREFIX).ok()? {
                clusters.push(*self.by_master_range.get(&block)?);
            }
        }
        (!clusters.is_empty()).then_some(clusters)
    }
}
