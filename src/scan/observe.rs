//! The calls that one project needs: two lists for all, and the rest only where something declared depends on them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::context::Context;
use super::fleet::Scope;
use crate::catalog;
use crate::diff::{Listing, Observation, PrecedingPolicy, Unread, region_of};
use crate::google::{FirewallPolicy, GroupSizes};
use crate::model::{ProjectId, ResourceName, ResourceType};
use crate::projection::{LiveCluster, LivePolicyRule, LivePool};
use crate::resolve::{Declared, Ownership, PolicyUse};

pub(super) type Guests = BTreeMap<ProjectId, Listing<LiveCluster>>;

impl Context {
    /// `recent` is how old another project's list may be.
    pub(super) async fn observe(
        self: &Arc<Self>,
        scope: &Scope,
        recent: Instant,
    ) -> (Observation, Guests) {
        let (declared, recent) =
            (&scope.declared, scope.guests_listed().map_or(recent, |listed| listed.max(recent)));
        let lists = self
            .both_lists(&declared.project, scope.readable_states().map(|state| state.listed).max());
        let policies = join_all(
            declared
                .policies()
                .into_iter()
                .map(|policy| async move { (policy, self.policy_rules(policy).await) }),
        );
        let guests = join_all(
            declared
                .guest_projects()
                .into_iter()
                .map(|guest| self.guest_clusters(guest.into(), recent)),
        );
        let ((clusters, firewalls), policies, guests) = tokio::join!(lists, policies, guests);
        let guests: Guests = guests.into_iter().collect();

        // "Not found" is also the answer for a whole project, so a policy is deleted only if its project is there.
        let deleted =
            |not_found| if firewalls.is_ok() { Ok(Arc::default()) } else { Err(not_found) };
        let policies = policies
            .into_iter()
            .map(|(name, rules)| (name.to_owned(), rules.unwrap_or_else(deleted)))
            .collect();
        let (pool_sizes, preceding_policies) = tokio::join!(
            self.pool_sizes(declared, &clusters),
            self.preceding_policies(declared, &clusters, &guests)
        );
        (Observation { clusters, firewalls, policies, pool_sizes, preceding_policies }, guests)
    }

    /// Waits no longer than the daemon's patience. The work goes on, so that a later scan finds it done.
    pub(super) async fn patiently<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        match self.patience() {
            Some(patience) => tokio::time::timeout(patience, tokio::spawn(work)).await.ok()?.ok(),
            None => Some(work.await),
        }
    }

    async fn guest_clusters(
        self: &Arc<Self>,
        guest: ProjectId,
        recent: Instant,
    ) -> (ProjectId, Listing<LiveCluster>) {
        let (context, project) = (self.clone(), guest.clone());
        let listing = self.patiently(async move { context.clusters(&project, recent).await }).await;
        let slow = || Unread {
            reason: "GKE has not answered yet".into(),
            fix: "wait for the next scan".into(),
            api_is_off: false,
        };
        (guest, listing.unwrap_or_else(|| Err(slow())))
    }

    async fn pool_sizes(
        &self,
        declared: &Declared,
        clusters: &Listing<LiveCluster>,
    ) -> HashMap<ResourceName, Result<u32, Unread>> {
        let node_count = catalog::find(ResourceType::NodePool, "node_count");
        let is_size_declared = |name: &ResourceName| {
            let Some(Ownership::Owned(owners)) = declared.resources.get(name) else { return false };
            let expected = self.config.policy.expected_of(name, &mut PolicyUse::default());
            node_count.is_some_and(|node_count| {
                owners[0].sources(expected.as_ref()).get(node_count).is_some()
            })
        };
        let standard = clusters
            .iter()
            .flat_map(|listed| &listed.items)
            .filter(|(_, cluster)| !cluster.autopilot);
        let pools =
            standard.flat_map(|(name, cluster)| cluster.pools.iter().map(move |pool| (name, pool)));
        let fixed: Vec<(ResourceName, &LivePool)> = pools
            .filter(|(_, pool)| {
                !pool.autoscaled && pool.is_steady() && !pool.instance_group_urls.is_empty()
            })
            .filter_map(|(cluster, pool)| {
                Some((ResourceName::node_pool(cluster, &pool.name).ok()?, pool))
            })
            .filter(|(name, _)| is_size_declared(name))
            .collect();
        if fixed.is_empty() {
            return HashMap::new();
        }
        let groups = self.google.group_sizes(&declared.project).await.map_err(Unread::from);
        let size = |pool| {
            groups.as_ref().map_err(Unread::clone).and_then(|groups| size_per_zone(pool, groups))
        };
        fixed.into_iter().map(|(name, pool)| (name, size(pool))).collect()
    }

    /// For each network and region where a control plane comes through the firewall and has a rule for that.
    async fn preceding_policies(
        &self,
        declared: &Declared,
        own: &Listing<LiveCluster>,
        guests: &Guests,
    ) -> BTreeMap<(String, String), Result<Vec<PrecedingPolicy>, Unread>> {
        let served = declared.control_plane_rules.iter().flat_map(|rule| &rule.clusters);
        let live = served.filter_map(|name| {
            guests.get(name.scope_label()).unwrap_or(own).as_ref().ok()?.items.get(name)
        });
        let mut regions: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for cluster in live.filter(|cluster| cluster.peering) {
            regions.entry(&cluster.network).or_default().insert(region_of(&cluster.location));
        }
        let networks = regions
            .iter()
            .map(|(network, regions)| self.policies_on(&declared.project, network, regions));
        join_all(networks).await.into_iter().flatten().collect()
    }

    async fn policies_on(
        &self,
        project: &str,
        network: &str,
        regions: &BTreeSet<&str>,
    ) -> Vec<((String, String), Result<Vec<PrecedingPolicy>, Unread>)> {
        let name = network.rsplit('/').next().unwrap_or(network);
        let applying = |region| self.google.effective_policies(project, name, region);
        let regional = join_all(regions.iter().map(|region| applying(Some(region))));
        let (global, regional) = tokio::join!(applying(None), regional);
        let is_networks_own = |policy: &FirewallPolicy| policy.kind.starts_with("NETWORK");
        let has_own = regional.iter().chain([&global]).flatten().flatten().any(is_networks_own);
        let own_come_first =
            if has_own { self.google.policies_come_first(project, name).await } else { Ok(false) };

        let in_order = |regional: Result<Vec<FirewallPolicy>, _>| {
            let (own_come_first, mut policies) = (own_come_first.clone()?, global.clone()?);
            policies
                .extend(regional?.into_iter().filter(|policy| policy.kind.ends_with("_REGIONAL")));
            policies.retain(|policy| own_come_first || !is_networks_own(policy));
            // The sort is stable, and Google lists hierarchical policies from the organisation down.
            policies.sort_by_key(|policy| (is_networks_own(policy), policy.kind != "HIERARCHY"));
            policies.into_iter().map(preceding).collect()
        };
        regions
            .iter()
            .zip(regional)
            .map(|(region, regional)| {
                ((network.to_owned(), (*region).to_owned()), in_order(regional))
            })
            .collect()
    }
}

fn preceding(policy: FirewallPolicy) -> Result<PrecedingPolicy, Unread> {
    let name = if policy.short_name.is_empty() { policy.name } else { policy.short_name };
    let garbled = |error| Unread {
        reason: format!("policy {name}: {error}"),
        fix: "upgrade gke-drift".into(),
        api_is_off: false,
    };
    let mut rules = policy
        .rules
        .items()
        .map(LivePolicyRule::parse)
        .collect::<Result<Vec<_>, _>>()
        .map_err(garbled)?;
    rules.sort_by_key(|rule| rule.priority);
    Ok(PrecedingPolicy { name, rules })
}

/// As the provider counts: the mean over the pool's instance groups, rounded down, leaving out those that are gone.
fn size_per_zone(pool: &LivePool, groups: &GroupSizes) -> Result<u32, Unread> {
    let sizes: Vec<u64> =
        pool.instance_group_urls.iter().filter_map(|url| groups.get(url)).collect();
    if sizes.is_empty() || (groups.partial && sizes.len() < pool.instance_group_urls.len()) {
        let reason = format!("Compute did not list the instance groups of pool {}", pool.name);
        return Err(Unread {
            reason,
            fix: "try again; if it lasts, see the pool's status in GKE".into(),
            api_is_off: false,
        });
    }
    Ok(u32::try_from(
        sizes.iter().fold(0u64, |sum, size| sum.saturating_add(*size)) / sizes.len() as u64,
    )
    .unwrap_or(u32::MAX))
}
