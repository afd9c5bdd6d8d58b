//! The declared rules that are there to let a control plane reach its nodes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ipnet::IpNet;

use super::declaration::Declaration;
use crate::catalog::keys::{cluster, firewall};
use crate::model::{AddressSet, ResourceName, ResourceType};

/// The GKE module cuts a cluster's name to one of these lengths, depending on its version.
const NAME_LENGTHS: [usize; 2] = [25, 36];
/// Every control plane's range has this prefix length.
const MASTER_PREFIX: u8 = 28;

#[derive(Debug)]
pub(crate) struct ControlPlaneRule {
    pub rule: ResourceName,
    /// The clusters whose control planes the rule is meant to admit.
    pub clusters: Vec<Arc<Declaration>>,
}

/// One network's declared clusters.
#[derive(Default)]
struct NetworkClusters<'a> {
    by_short_name: HashMap<&'a str, Vec<&'a Arc<Declaration>>>,
    by_master_range: HashMap<IpNet, &'a Arc<Declaration>>,
}

/// Picks the control-plane rules out of a project's declarations. The result is in order of name
/// if `own` is.
pub(super) fn rules<'a>(
    own: impl Iterator<Item = &'a Arc<Declaration>> + Clone,
    service_clusters: &'a [Arc<Declaration>],
) -> Vec<ControlPlaneRule> {
    let mut networks: HashMap<_, NetworkClusters<'_>> = HashMap::new();
    for cluster in own.clone().chain(service_clusters).filter(|it| it.cluster.is_some()) {
        if let Some(network) = cluster.network() {
            networks.entry(network).or_default().add(cluster);
        }
    }
    let firewalls = own.filter(|it| it.name.resource_type() == ResourceType::Firewall);
    let rules = firewalls.filter_map(|rule| {
        let clusters = networks.get(&rule.network()?)?.served_by(rule)?;
        Some(ControlPlaneRule { rule: rule.name.clone(), clusters })
    });
    rules.collect()
}

impl<'a> NetworkClusters<'a> {
    fn add(&mut self, declaration: &'a Arc<Declaration>) {
        let name = declaration.name.leaf();
        let short_names = NAME_LENGTHS.map(|length| name.get(..length).unwrap_or(name));
        for short_name in BTreeSet::from(short_names) {
            self.by_short_name.entry(short_name).or_default().push(declaration);
        }
        let range = declaration.values(None).get(&cluster::MASTER_RANGE);
        if let Some(range) = range.and_then(|(_, range)| range.as_text().parse::<IpNet>().ok()) {
            self.by_master_range.insert(range.trunc(), declaration);
        }
    }

    fn served_by(&self, rule: &Declaration) -> Option<Vec<Arc<Declaration>>> {
        let declared = rule.merged();
        let denies = !declared.get_or_zero(&firewall::DENY).is_zero();
        if denies || declared.get_or_zero(&firewall::DIRECTION).as_text() == "EGRESS" {
            return None;
        }
        match self.named_in(rule) {
            Some(cluster) => Some(vec![cluster.clone()]),
            None => self.making_up(declared.get_or_zero(&firewall::SOURCE_RANGES).as_addresses()),
        }
    }

    /// The cluster in the name that the GKE module gives to such a rule.
    fn named_in(&self, rule: &Declaration) -> Option<&'a Arc<Declaration>> {
        let name = rule.name.leaf().strip_prefix("gke-")?;
        let short_name = name
            .strip_suffix("-webhooks")
            .or_else(|| name.strip_prefix("shadow-")?.strip_suffix("-master"))?;
        // Of clusters that share a name, the rule is meant for the one declared nearest to it.
        let nearness = |cluster: &Declaration| {
            let bytes = cluster.address.bytes().zip(rule.address.bytes());
            let shared_prefix = bytes.take_while(|(ours, theirs)| ours == theirs).count();
            (cluster.state == rule.state, shared_prefix)
        };
        self.by_short_name.get(short_name)?.iter().copied().max_by_key(|it| nearness(it))
    }

    /// The clusters whose master ranges are all that `sources` holds.
    fn making_up(&self, sources: &AddressSet) -> Option<Vec<Arc<Declaration>>> {
        let mut clusters = Vec::new();
        for range in sources.ranges() {
            for block in range.subnets(MASTER_PREFIX).ok()? {
                clusters.push(Arc::clone(self.by_master_range.get(&block)?));
            }
        }
        (!clusters.is_empty()).then_some(clusters)
    }
}
