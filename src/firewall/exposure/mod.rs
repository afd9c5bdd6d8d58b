//! What reaches the nodes and the control plane of each declared cluster on one network.

mod control_plane;
mod masking;
mod nodes;
mod spelling;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use itertools::Either;

use self::nodes::{Answer, NodeSearch, Passage, Unanswered};
use super::clusters::Cluster;
use super::index::RuleIndex;
use super::instance::Instance;
use super::network::{Network, Unread};
use super::placed::PlacedRule;
use crate::model::exposure::{ClusterExposure, ExposureRow, ExposureTarget, Question, RuleOwner};
use crate::model::{Exposure, Gap, ResourceName, Scope};

const SEE_THE_CAUSE: &str = "see the cause among the other gaps and the notices";

/// What the states say of a network's rules and clusters, beyond what its own scan knew.
pub(crate) trait Declarations {
    fn owner(&self, rule: &PlacedRule) -> RuleOwner;
    fn hides_rule(&self, rule: &PlacedRule) -> bool;
    fn hides_authorized_networks(&self, cluster: &ResourceName) -> bool;
}

impl Network {
    pub(crate) fn exposure(
        &self,
        question: &Question,
        declarations: &impl Declarations,
    ) -> Exposure {
        let rules = masking::rules_for(self, question, declarations);
        let mut builder = ExposureBuilder::new(self, question, declarations);
        builder.add_nodes(&rules, question, declarations);
        builder.finish()
    }
}

struct ExposureBuilder<'a> {
    network: &'a Network,
    /// Some of its rules or policies were not read.
    is_partly_read: bool,
    clusters: HashMap<&'a ResourceName, ClusterExposure>,
    gaps: Vec<Gap>,
}

impl<'a> ExposureBuilder<'a> {
    /// Starts each cluster with its control plane, and with what was not read.
    fn new(network: &'a Network, question: &Question, declarations: &impl Declarations) -> Self {
        let is_partly_read = network.unread.iter().any(|it| *it != Unread::Clusters);
        let mut builder =
            Self { network, is_partly_read, clusters: HashMap::new(), gaps: Vec::new() };
        for unread in &network.unread {
            let what = match unread {
                Unread::Rules => "the network's firewall rules",
                Unread::Policies => "the network's firewall policies",
                // A declared cluster that was not read is a gap in the report already.
                Unread::Clusters => continue,
            };
            builder.add_gap(format!("{what} could not be read"), SEE_THE_CAUSE);
        }
        for Cluster { name, groups, access, .. } in network.clusters.all() {
            let Some(access) = access else {
                builder.clusters.insert(name, ClusterExposure::unread(name));
                continue;
            };
            let is_hidden = declarations.hides_authorized_networks(name);
            let unknown = is_partly_read.then_some(ExposureTarget::Nodes);
            let cluster = ClusterExposure {
                name: name.clone(),
                rows: control_plane::rows(name, access, question, is_hidden),
                unknown: Vec::from_iter(unknown),
                private_nodes: access.private_groups.len() == groups.len(),
            };
            builder.clusters.insert(name, cluster);
        }
        builder
    }

    fn add_gap(&mut self, reason: String, fix: &str) {
        let project = Scope::of_network(&self.network.name).and_then(|it| it.project().cloned());
        self.gaps.push(Gap { project, ..Gap::new(&self.network.name, reason, fix) });
    }

    fn add_nodes(
        &mut self,
        rules: &RuleIndex,
        question: &Question,
        declarations: &impl Declarations,
    ) {
        let clusters = &self.network.clusters;
        let mut search = NodeSearch::new(rules, question);
        let mut refusal = None;
        for allow in rules.rules().iter().filter(|it| it.rule.lets_in()) {
            let owner = declarations.owner(allow);
            let mut through = search.through(allow);
            let picked = if allow.rule.has_unlisted_targets {
                Either::Left(clusters.all().iter())
            } else {
                Either::Right(clusters.picked_by(&allow.rule))
            };
            for cluster in picked.filter(|cluster| cluster.access.is_some()) {
                let added = self.add_rows(cluster, allow, owner, |it| through.reaching(it));
                refusal = refusal.or(added.err());
            }
        }
        if let Some(refusal) = refusal {
            let reason = format!("the question is too complex for some nodes: {refusal}");
            self.add_gap(reason, "ask about one port, or about a narrower range of sources");
        }
    }

    /// Adds what one rule lets into one cluster. Pools with the same answer share a row.
    fn add_rows(
        &mut self,
        cluster: &Cluster,
        allow: &PlacedRule,
        owner: RuleOwner,
        mut reaching: impl FnMut(&Instance) -> Answer,
    ) -> Result<(), Unanswered> {
        let Some(exposure) = self.clusters.get_mut(&cluster.name) else { return Ok(()) };
        let first = exposure.rows.len();
        for group in cluster.groups.iter().filter(|it| allow.may_apply_to(&it.instance)) {
            let passages = reaching(&group.instance).inspect_err(|_| {
                exposure.unknown = vec![ExposureTarget::Nodes];
            })?;
            let is_private =
                cluster.access.iter().any(|it| it.private_groups.contains(&group.pool));
            for passage in passages.iter() {
                let mut row = node_row(&cluster.name, allow, passage);
                row.rule_owner = Some(owner);
                row.private_nodes = is_private;
                // What was not read may deny these packets.
                row.undetermined |= self.is_partly_read;
                match exposure.rows[first..].iter_mut().find(|it| has_same_answer(it, &row)) {
                    Some(same) => same.pools.extend(group.pool.clone()),
                    None => {
                        row.pools.extend(group.pool.clone());
                        exposure.rows.push(row);
                    }
                }
            }
        }
        Ok(())
    }

    fn finish(self) -> Exposure {
        let mut clusters: Vec<_> = self.clusters.into_values().collect();
        for cluster in &mut clusters {
            cluster.rows.sort_by(|a, b| (a.target, &a.rule).cmp(&(b.target, &b.rule)));
        }
        clusters.sort_by(|a, b| a.name.cmp(&b.name));
        Exposure { clusters, gaps: self.gaps }
    }
}

fn node_row(cluster: &ResourceName, allow: &PlacedRule, passage: &Passage) -> ExposureRow {
    let in_doubt = || passage.earlier_doubt.clone().unwrap_or_else(|| allow.name.clone());
    ExposureRow {
        rule: Some(allow.name.clone()),
        undetermined: passage.is_undetermined,
        rule_in_doubt: passage.is_undetermined.then(in_doubt),
        destinations: allow.rule.local.cidrs(),
        ..ExposureRow::new(cluster, ExposureTarget::Nodes, passage.admitted.clone())
    }
}

fn has_same_answer(a: &ExposureRow, b: &ExposureRow) -> bool {
    a.admitted == b.admitted
        && a.rule_in_doubt == b.rule_in_doubt
        && a.private_nodes == b.private_nodes
}
