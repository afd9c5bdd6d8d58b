//! Google's lists, projected one item at a time. Clusters are shared, since a Shared VPC's host needs its guests'.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwapOption;
use compact_str::CompactString;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::context::{Context, PANIC_FIX, PANIC_REASON};
use super::fresh::Fresh;
use crate::diff::{Listed, Listing, Unread};
use crate::google::{self, ApiError, PolicyId};
use crate::http::ErrorClass;
use crate::model::{ProjectId, ResourceName};
use crate::projection::{LiveCluster, LiveFirewall, LivePolicyRule, ProjectionError};

#[derive(Default)]
pub(super) struct Lists {
    projects: Mutex<HashMap<ProjectId, Arc<ProjectLists>>>,
    shared_networks: Fresh<Arc<HashSet<String>>>,
    /// Keyed at random, so that nobody can craft a rule that passes for the one before.
    hasher: RandomState,
}

#[derive(Default)]
struct ProjectLists {
    clusters: Fresh<Listing<LiveCluster>>,
    last_clusters: LastReply<LiveCluster>,
    last_firewalls: LastReply<LiveFirewall>,
}

/// A reply's hash and its projection. Most replies are the same as the one before, and keep its allocation.
type LastReply<T> = ArcSwapOption<(u64, Arc<Listed<T>>)>;

impl Lists {
    fn of(&self, project: &str) -> Arc<ProjectLists> {
        self.projects
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(project.into())
            .or_default()
            .clone()
    }

    fn hash(&self, items: &google::RawItems, besides: &[String]) -> u64 {
        self.hasher.hash_one((items.items().map(RawValue::get).collect::<Vec<_>>(), besides))
    }

    /// Forgets all projects but these, which are in order.
    pub(super) fn keep_only(&self, projects: &[ProjectId]) {
        self.projects
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|project, _| projects.binary_search(project).is_ok());
    }
}

impl From<ApiError> for Unread {
    fn from(error: ApiError) -> Self {
        Self {
            reason: error.to_string(),
            fix: error.fix(),
            api_is_off: error.class() == ErrorClass::ApiDisabled,
        }
    }
}

/// What is left to name an item by when the rest of it makes no sense.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    name: CompactString,
    location: CompactString,
    priority: Option<i64>,
}

fn project_items<T>(
    items: &google::RawItems,
    parse: impl Fn(&RawValue) -> Result<(ResourceName, T), ProjectionError>,
    name_of: impl Fn(Identity) -> Option<ResourceName>,
) -> Listed<T> {
    let (mut parsed, mut garbled) = (Vec::with_capacity(items.items().len()), Vec::new());
    for raw in items.items() {
        match parse(raw) {
            Ok(item) => parsed.push(item),
            Err(error) => garbled
                .push((serde_json::from_str(raw.get()).ok().and_then(&name_of), error.to_string())),
        }
    }
    Listed { items: parsed.into_iter().collect(), garbled, ..Listed::default() }
}

impl Context {
    async fn projected<T: Send + Sync + 'static>(
        &self,
        project: impl FnOnce() -> Listed<T> + Send + 'static,
    ) -> Listing<T> {
        let panicked =
            |_| Unread { reason: PANIC_REASON.into(), fix: PANIC_FIX.into(), api_is_off: false };
        self.compute(project).await.map(Arc::new).map_err(panicked)
    }

    async fn projected_if_new<T: Send + Sync + 'static>(
        &self,
        last: &LastReply<T>,
        hash: u64,
        project: impl FnOnce() -> Listed<T> + Send + 'static,
    ) -> Listing<T> {
        if let Some(same) = last.load_full().filter(|last| last.0 == hash) {
            return Ok(same.1.clone());
        }
        let listed = self.projected(project).await?;
        last.store(Some(Arc::new((hash, listed.clone()))));
        Ok(listed)
    }

    /// The project's clusters, from a call that began no earlier than `since`.
    pub(super) async fn clusters(&self, project: &str, since: Instant) -> Listing<LiveCluster> {
        if project == crate::model::Scope::Organization.label() {
            return Ok(Arc::default());
        }
        let lists = self.lists.of(project);
        let list = async {
            let (reply, project) = (self.google.clusters(project).await?, ProjectId::from(project));
            let hash = self.lists.hash(&reply.listing, &reply.missing_zones);
            self.projected_if_new(&lists.last_clusters, hash, move || {
                let parse = |raw: &RawValue| {
                    let cluster = LiveCluster::parse(raw)?;
                    Ok((
                        ResourceName::cluster(&project, &cluster.location, &cluster.name)?,
                        cluster,
                    ))
                };
                let name_of =
                    |it: Identity| ResourceName::cluster(&project, &it.location, &it.name).ok();
                Listed {
                    silent_zones: reply.missing_zones,
                    ..project_items(&reply.listing, parse, name_of)
                }
            })
            .await
        };
        lists.clusters.since(since, list).await
    }

    pub(super) async fn firewalls(&self, project: &str) -> Listing<LiveFirewall> {
        if project == crate::model::Scope::Organization.label() {
            return Ok(Arc::default());
        }
        let (reply, project) = (self.google.firewalls(project).await?, ProjectId::from(project));
        let (lists, hash) = (self.lists.of(&project), self.lists.hash(&reply, &[]));
        self.projected_if_new(&lists.last_firewalls, hash, move || {
            let parse = |raw: &RawValue| {
                let firewall = LiveFirewall::parse(raw)?;
                Ok((ResourceName::firewall(&project, &firewall.name)?, firewall))
            };
            project_items(&reply, parse, |it| ResourceName::firewall(&project, &it.name).ok())
        })
        .await
    }

    /// The rules of a policy, given by its full name. The outer error is that there is no such policy.
    pub(super) async fn policy_rules(
        &self,
        policy: &str,
    ) -> Result<Listing<LivePolicyRule>, Unread> {
        let part = |position: usize| policy.split('/').nth(position).unwrap_or_default().to_owned();
        let id = match part(2).as_str() {
            "global" => PolicyId::Global { project: part(1), name: part(4) },
            "regions" => PolicyId::Regional { project: part(1), region: part(3), name: part(5) },
            _ => PolicyId::Hierarchical { id: part(3) },
        };
        let (reply, policy) = match self.google.firewall_policy(&id).await {
            Ok(reply) => (reply, policy.to_owned()),
            Err(error) if error.class() == ErrorClass::NotFound => return Err(error.into()),
            Err(error) => return Ok(Err(error.into())),
        };
        let project = move || {
            let parse = |raw: &RawValue| {
                let rule = LivePolicyRule::parse(raw)?;
                Ok((ResourceName::policy_rule(&policy, rule.priority)?, rule))
            };
            let name_of = |it: Identity| ResourceName::policy_rule(&policy, it.priority?).ok();
            Listed { networks: reply.attached_to, ..project_items(&reply.rules, parse, name_of) }
        };
        Ok(self.projected(project).await)
    }

    /// The networks that carry a cluster of another project than their own.
    pub(super) async fn shared_networks(
        &self,
        projects: &[ProjectId],
        since: Instant,
    ) -> Arc<HashSet<String>> {
        let find = async {
            let listings =
                join_all(projects.iter().map(|project| self.clusters(project, since))).await;
            let clusters = listings.iter().flatten().flat_map(|listed| &listed.items);
            let guests = clusters.filter(|(name, cluster)| {
                cluster.network.split('/').nth(1) != Some(name.scope_label())
            });
            Arc::new(guests.map(|(_, cluster)| cluster.network.to_string()).collect())
        };
        self.lists.shared_networks.since(since, find).await
    }
}
