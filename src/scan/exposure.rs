//! Puts a question about exposure to the networks that the latest scans kept.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::read::Scan;
use crate::diff::{hides_authorized_networks, sensitive_ranges};
use crate::firewall::{Declarations, Owner, PlacedRule};
use crate::model::exposure::{ClusterExposure, Question, RuleOwner};
use crate::model::{
    AddressSet, Exposure, Firewalls, Gap, ResourceName, ResourceType, Scope, Standing,
};
use crate::resolve::Declaration;

/// The latest scan of each scope that is watched.
pub(super) struct LatestScans(pub Vec<Arc<Scan>>);

/// The scans hold sensitive values, so none is printed.
impl fmt::Debug for LatestScans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LatestScans").finish_non_exhaustive()
    }
}

impl Firewalls for LatestScans {
    fn exposure(&self, question: &Question) -> Exposure {
        let scans = || self.0.iter().map(|scan| &**scan);
        let organization = scans().find(|it| it.declared.scope == Scope::Organization);
        let organization = organization.map(Organization::new);
        let mut clusters = BTreeMap::new();
        let mut gaps = Vec::new();
        for scan in scans() {
            let declarations = ScanDeclarations::new(scan, organization.as_ref());
            for scanned in &scan.diff.networks {
                let found = scanned.network.exposure(question, &declarations);
                clusters.extend(found.clusters.into_iter().map(|it| (it.name.clone(), it)));
                gaps.extend(found.gaps);
            }
        }
        let scanned: HashSet<&Scope> = scans().map(|scan| &scan.declared.scope).collect();
        for cluster in scans().flat_map(standing_clusters) {
            // Its host is another shard's, or the report has a gap for not having scanned that.
            let host = cluster.host_project().map(Scope::Project);
            let is_elsewhere = host.is_some_and(|host| !scanned.contains(&host));
            if !is_elsewhere && !clusters.contains_key(&cluster.name) {
                clusters.insert(cluster.name.clone(), ClusterExposure::unread(&cluster.name));
                gaps.push(unplaced(&cluster.name));
            }
        }
        Exposure { clusters: clusters.into_values().collect(), gaps }
    }
}

/// The scope's declared clusters, but for those that are known to be gone.
fn standing_clusters(scan: &Scan) -> impl Iterator<Item = &Declaration> {
    let resources = scan.diff.inventory.resources.iter();
    let clusters = resources.filter(|it| it.name.resource_type() == ResourceType::Cluster);
    let standing = clusters.filter(|it| it.standing != Standing::Missing);
    standing.filter_map(|it| scan.declared.owner(&it.name))
}

fn unplaced(cluster: &ResourceName) -> Gap {
    let reason = "it could not be read, or is not on the network that its state names";
    let gap = Gap::new(cluster, reason, "see the other gaps, and the findings on the cluster");
    Gap { project: cluster.project().map(Into::into), ..gap }
}

/// Only the organisation's scan knows what is declared of the hierarchical policies.
struct Organization<'a> {
    scan: &'a Scan,
    declared_policies: HashSet<&'a str>,
}

impl<'a> Organization<'a> {
    fn new(scan: &'a Scan) -> Self {
        let policies = scan.declared.resources.keys().filter_map(ResourceName::parent);
        Self { scan, declared_policies: policies.collect() }
    }

    fn owner(&self, rule: &ResourceName) -> RuleOwner {
        if self.scan.declared.resources.contains_key(rule) {
            RuleOwner::Terraform
        } else if self.scan.inputs.has_unread_state {
            RuleOwner::Unknown
        } else if rule.parent().is_some_and(|policy| self.declared_policies.contains(policy)) {
            RuleOwner::Nobody
        } else {
            RuleOwner::AnotherTeam
        }
    }
}

struct ScanDeclarations<'a> {
    has_unread_state: bool,
    /// `None` until it has been scanned.
    organization: Option<&'a Organization<'a>>,
    hidden_clusters: HashSet<&'a ResourceName>,
    hidden_ranges: AddressSet,
}

impl<'a> ScanDeclarations<'a> {
    fn new(scan: &'a Scan, organization: Option<&'a Organization<'a>>) -> Self {
        let declared = &scan.declared;
        let owners = declared.resources.values().flat_map(|owners| &owners.all);
        let own = owners.filter(|it| it.name.resource_type() == ResourceType::Cluster);
        let clusters = own.chain(&declared.service_clusters);
        let hidden = clusters.clone().filter(|it| hides_authorized_networks(it));
        Self {
            has_unread_state: scan.inputs.has_unread_state,
            organization,
            hidden_clusters: hidden.map(|cluster| &cluster.name).collect(),
            hidden_ranges: clusters.map(|cluster| sensitive_ranges(cluster)).collect(),
        }
    }
}

impl Declarations for ScanDeclarations<'_> {
    fn owner(&self, rule: &PlacedRule) -> RuleOwner {
        match rule.owner {
            Owner::Terraform => RuleOwner::Terraform,
            Owner::Google => RuleOwner::Gke,
            Owner::Nobody if self.has_unread_state => RuleOwner::Unknown,
            Owner::Nobody => RuleOwner::Nobody,
            Owner::AnotherTeam => {
                self.organization.map_or(RuleOwner::Unknown, |it| it.owner(&rule.name))
            }
        }
    }

    fn hides_rule(&self, rule: &PlacedRule) -> bool {
        let owners = self.organization.and_then(|it| it.scan.declared.resources.get(&rule.name));
        let peers = &rule.rule.peers;
        let repeats_a_secret = !peers.is_empty() && self.hidden_ranges.covers(peers);
        // A state that was not read may declare the rule, and call it sensitive.
        repeats_a_secret
            || owners.is_some_and(|it| it.may_be_sensitive_rule())
            || self.owner(rule) == RuleOwner::Unknown
    }

    fn hides_authorized_networks(&self, cluster: &ResourceName) -> bool {
        self.hidden_clusters.contains(cluster)
    }
}
