//! Pool sizes, and the policies that come before a network's rules.
//!
//! Only the lists show for certain which of these are needed. But the states nearly always foretell
//! it, so they are asked for beside the lists, and a second round is left to fill in the rest.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use compact_str::CompactString;
use futures_util::future::join_all;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use super::cloud::Cloud;
use crate::diff::{Details, PrecedingPolicy, ReadError, Snapshot, region_of};
use crate::google::{FirewallPolicy, GroupSizes};
use crate::model::{ProjectId, ResourceName, ResourceType};
use crate::projection::LivePolicyRule;
use crate::resolve::{Declared, Needs, Policy};

/// Which details are needed.
#[derive(Debug, Default)]
pub(super) struct DetailCalls {
    /// The instance groups of each pool whose size is needed.
    pools: Vec<(ResourceName, Vec<CompactString>)>,
    /// For each network, the regions where a control plane comes through its firewall.
    networks: BTreeMap<String, BTreeSet<String>>,
}

type Policies = Result<Vec<PrecedingPolicy>, ReadError>;

/// The replies that one scan has had so far.
#[derive(Default)]
pub(super) struct DetailReplies {
    groups: Option<Result<GroupSizes, ReadError>>,
    /// The key is a network and a region.
    policies: HashMap<(String, String), Policies>,
}

type SharedReplies = Arc<tokio::sync::Mutex<DetailReplies>>;

/// The replies that wait for each project's first scan, and when their calls began.
#[derive(Default)]
pub(super) struct PrefetchedDetails(Mutex<HashMap<ProjectId, (Instant, SharedReplies)>>);

impl PrefetchedDetails {
    /// Returns the replies to fill in. The scan waits for them until they are dropped.
    pub(super) async fn begin(
        &self,
        project: &ProjectId,
        began: Instant,
    ) -> OwnedMutexGuard<DetailReplies> {
        let shared = SharedReplies::default();
        let replies = shared.clone().lock_owned().await;
        self.by_project().insert(project.clone(), (began, shared));
        replies
    }

    /// Returns no replies unless their calls began no earlier than `since`.
    pub(super) async fn take(&self, project: Option<&ProjectId>, since: Instant) -> DetailReplies {
        let prefetched = project.and_then(|project| self.by_project().remove(project));
        match prefetched.filter(|(began, _)| *began >= since) {
            Some((_, replies)) => std::mem::take(&mut *replies.lock().await),
            None => DetailReplies::default(),
        }
    }

    fn by_project(&self) -> MutexGuard<'_, HashMap<ProjectId, (Instant, SharedReplies)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl DetailCalls {
    /// The calls that the lists will show to be needed, if live is as the states have it.
    pub(super) fn foretold(declared: &Declared, policy: &Policy) -> Self {
        let mut calls = Self::default();
        let pools = declared.of_type(ResourceType::NodePool).filter(|it| it.recorded.is_some());
        for pool in pools.filter(|pool| Needs::needs_size(&pool.name, declared, policy)) {
            calls.pools.push((pool.name.clone(), Vec::new()));
        }
        let served = declared.control_plane_rules.iter().flat_map(|rule| &rule.clusters);
        for cluster in served.filter(|it| it.cluster.as_ref().is_some_and(|facts| facts.peering)) {
            if let Some((network, location)) = cluster.network().zip(cluster.name.location()) {
                calls.add_network(&network, location);
            }
        }
        calls
    }

    pub(super) fn new(declared: &Declared, policy: &Policy, live: &Snapshot) -> Self {
        let mut calls = Self::default();
        let clusters = live.readable().flat_map(|(_, list)| list.clusters());
        let own = clusters.filter(|(name, it)| name.scope() == declared.scope && !it.autopilot);
        for (cluster_name, cluster) in own {
            // An upgrade can double a pool's instance groups, so a busy pool is not measured.
            for pool in cluster.pools.iter().filter(|pool| !pool.autoscaled && pool.is_steady()) {
                if let Ok(name) = ResourceName::node_pool(cluster_name, &pool.name)
                    && !pool.instance_group_urls.is_empty()
                    && Needs::needs_size(&name, declared, policy)
                {
                    calls.pools.push((name, pool.instance_group_urls.clone()));
                }
            }
        }
        let served = declared.control_plane_rules.iter().flat_map(|rule| &rule.clusters);
        for cluster in served.filter_map(|it| live.live_cluster(&it.name)).filter(|it| it.peering) {
            calls.add_network(&cluster.network, &cluster.location);
        }
        calls
    }

    fn add_network(&mut self, network: &str, location: &str) {
        self.networks.entry(network.to_owned()).or_default().insert(region_of(location).to_owned());
    }

    /// Makes those of the calls that have no reply yet.
    pub(super) async fn make(&self, cloud: &dyn Cloud, project: &str, replies: &mut DetailReplies) {
        let is_answered = |network: &String, region: &String| {
            replies.policies.contains_key(&(network.clone(), region.clone()))
        };
        let open = self.networks.iter().filter(|(network, regions)| {
            !regions.iter().all(|region| is_answered(network, region))
        });
        let policies =
            join_all(open.map(|(name, regions)| policies_on(cloud, project, name, regions)));
        let groups = async {
            if !self.pools.is_empty() && replies.groups.is_none() {
                replies.groups = Some(cloud.group_sizes(project).await.map_err(ReadError::from));
            }
        };
        let ((), policies) = tokio::join!(groups, policies);
        replies.policies.extend(policies.into_iter().flatten());
    }

    /// Keeps, of the replies, only what these calls asked for.
    pub(super) fn details(&self, mut replies: DetailReplies) -> Details {
        replies.policies.retain(|(network, region), _| {
            self.networks.get(network).is_some_and(|regions| regions.contains(region))
        });
        let sizes = self.pools.iter().filter_map(|(name, urls)| {
            let groups = replies.groups.as_ref()?.as_ref().map_err(ReadError::clone);
            Some((name.clone(), groups.and_then(|groups| size_per_zone(name, urls, groups))))
        });
        Details {
            pool_sizes: sizes.collect(),
            preceding_policies: replies.policies.into_iter().collect(),
        }
    }
}

/// Counts as the provider does: the mean over the pool's instance groups, rounded down, leaving
/// out those that are gone.
fn size_per_zone(
    pool: &ResourceName,
    urls: &[CompactString],
    groups: &GroupSizes,
) -> Result<u32, ReadError> {
    let sizes: Vec<u64> = urls.iter().filter_map(|url| groups.get(url)).collect();
    if sizes.is_empty() || (groups.partial && sizes.len() < urls.len()) {
        let reason = format!("Compute did not list the instance groups of pool {}", pool.leaf());
        return Err(ReadError::new(reason, "try again; if it lasts, see the pool's status in GKE"));
    }
    let total = sizes.iter().copied().fold(0, u64::saturating_add);
    Ok(u32::try_from(total / sizes.len() as u64).unwrap_or(u32::MAX))
}

async fn policies_on(
    cloud: &dyn Cloud,
    project: &str,
    network: &str,
    regions: &BTreeSet<String>,
) -> Vec<((String, String), Policies)> {
    let name = network.rsplit('/').next().unwrap_or(network);
    let regional =
        join_all(regions.iter().map(|it| cloud.effective_policies(project, name, Some(it))));
    let (global, regional) = tokio::join!(cloud.effective_policies(project, name, None), regional);
    let has_own = regional.iter().chain([&global]).flatten().flatten().any(is_networks_own);
    let own_come_first =
        if has_own { cloud.policies_come_first(project, name).await } else { Ok(false) };
    let by_region = regions.iter().zip(regional).map(|(region, regional)| {
        let policies = || preceding(global.clone()?, regional?, own_come_first.clone()?);
        ((network.to_owned(), region.clone()), policies())
    });
    by_region.collect()
}

fn is_networks_own(policy: &FirewallPolicy) -> bool {
    policy.kind.starts_with("NETWORK")
}

/// The policies that Google evaluates before the classic rules, in its order.
fn preceding(
    mut policies: Vec<FirewallPolicy>,
    regional: Vec<FirewallPolicy>,
    own_come_first: bool,
) -> Policies {
    policies.extend(regional.into_iter().filter(|policy| policy.kind.ends_with("_REGIONAL")));
    policies.retain(|policy| own_come_first || !is_networks_own(policy));
    // The sort is stable, and Google lists hierarchical policies from the organisation down.
    policies.sort_by_key(|policy| (is_networks_own(policy), policy.kind != "HIERARCHY"));
    policies.into_iter().map(parse_policy).collect()
}

fn parse_policy(policy: FirewallPolicy) -> Result<PrecedingPolicy, ReadError> {
    let name = if policy.short_name.is_empty() { policy.name } else { policy.short_name };
    let rules: Result<Vec<_>, _> = policy.rules.items().map(LivePolicyRule::parse).collect();
    let mut rules = rules
        .map_err(|error| ReadError::new(format!("policy {name}: {error}"), "upgrade gke-drift"))?;
    rules.sort_by_key(|rule| rule.priority);
    Ok(PrecedingPolicy { name, rules })
}
