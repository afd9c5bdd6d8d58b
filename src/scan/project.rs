//! One scan of one project: observe, judge, and make sure that the states held still meanwhile.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::task::JoinError;
use tokio::time::Instant;

use super::context::Context;
use super::fleet::{Fleet, Scope};
use super::observe::Guests;
use super::tracker::{Activity, LONGEST_WAIT, is_news};
use crate::diff::{Evidence, Findings, Judgement, Listing, Observation, OpenRules, Service};

pub(super) struct Scan {
    pub context: Arc<Context>,
    pub fleet: Arc<Fleet>,
    pub scope: Arc<Scope>,
    pub earlier: Arc<Findings>,
    pub open_rules: OpenRules,
    /// What the last judgement rested on, unless something in it is still waiting to be read or to settle.
    pub basis: Option<Arc<Basis>>,
}

pub(super) enum Scanned {
    Judged(Box<Outcome>),
    /// Everything is as it was, so the last judgement stands.
    Unchanged {
        at: Timestamp,
        took: Duration,
    },
    Panicked,
}

/// All that a judgement rests on.
pub(super) struct Basis {
    scope: Arc<Scope>,
    live: Observation,
    guests: Guests,
    at: Timestamp,
}

impl Basis {
    fn is_same_as(&self, other: &Self) -> bool {
        fn same<T>(ours: &Listing<T>, theirs: &Listing<T>) -> bool {
            matches!((ours, theirs), (Ok(ours), Ok(theirs)) if Arc::ptr_eq(ours, theirs))
        }
        // Time counts too: ignore rules expire at midnight, and maintenance exclusions end.
        let hour = |basis: &Self| basis.at.as_second().div_euclid(3600);
        let (ours, theirs) = (&self.live, &other.live);
        Arc::ptr_eq(&self.scope, &other.scope)
            && hour(self) == hour(other)
            && same(&ours.clusters, &theirs.clusters)
            && same(&ours.firewalls, &theirs.firewalls)
            && self
                .guests
                .values()
                .zip(other.guests.values())
                .all(|(ours, theirs)| same(ours, theirs))
            && ours.policies == theirs.policies
            && ours.pool_sizes == theirs.pool_sizes
            && ours.preceding_policies == theirs.preceding_policies
    }
}

pub(super) struct Outcome {
    pub judgement: Judgement,
    pub activity: Activity,
    /// The states that changed since they were read, so that the judgement may rest on what is no longer so.
    pub moved_states: Vec<Arc<str>>,
    pub answered: BTreeSet<Service>,
    /// Nothing if the judgement also rests on the rest of the fleet.
    pub basis: Option<Arc<Basis>>,
    pub at: Timestamp,
    pub took: Duration,
}

impl Scan {
    /// The error is a panic.
    pub(super) async fn run(self) -> Result<Scanned, JoinError> {
        let (scan, began) = (Arc::new(self), Instant::now());
        let Self { context, fleet, scope, earlier, .. } = &*scan;
        // Another project's own polls keep its list younger than this, unless it is on another shard.
        let recent = began.checked_sub(context.config.interval.mul_f32(1.5)).unwrap_or(began);
        let (live, guests) = context.observe(scope, recent).await;
        let (at, observed_at) = (context.now(), Instant::now());
        let basis = Arc::new(Basis { scope: scope.clone(), live, guests, at });
        if scan.basis.as_ref().is_some_and(|last| last.is_same_as(&basis)) {
            return Ok(Scanned::Unchanged { at, took: began.elapsed() });
        }

        let mut judgement = scan.judge(&basis, None).await?;
        let is_self_contained = !judgement.needs_shared_networks;
        if !is_self_contained {
            let (shared_context, fleet) = (context.clone(), fleet.clone());
            let shared = context
                .patiently(
                    async move { shared_context.shared_networks(&fleet.projects, recent).await },
                )
                .await;
            if shared.is_some() {
                judgement = scan.judge(&basis, shared).await?;
            }
        }

        let Basis { live, guests, .. } = &*basis;
        let mut outcome = Outcome {
            judgement,
            activity: Activity { reconciling: reconciling(live, guests), ..Activity::default() },
            moved_states: Vec::new(),
            answered: answered(&scope.declared.project, live),
            basis: is_self_contained.then(|| basis.clone()),
            at,
            took: Duration::ZERO,
        };
        if outcome.judgement.verdicts.iter().any(|verdict| is_news(earlier, verdict)) {
            scan.recheck_states(observed_at, &mut outcome).await;
        }
        Ok(Scanned::Judged(Box::new(Outcome { took: began.elapsed(), ..outcome })))
    }

    async fn judge(
        self: &Arc<Self>,
        basis: &Arc<Basis>,
        shared_networks: Option<Arc<HashSet<String>>>,
    ) -> Result<Judgement, JoinError> {
        let (scan, basis) = (self.clone(), basis.clone());
        let judge = move || {
            (scan.context.runtime.judge)(Evidence {
                declared: &scan.scope.declared,
                live: &basis.live,
                guests: &basis.guests,
                shared_networks: shared_networks.as_deref(),
                policy: &scan.context.config.policy,
                earlier: &scan.earlier,
                earlier_open_rules: &scan.open_rules,
                watched_states: &scan.fleet.watched_states,
                now: basis.at,
            })
        };
        self.context.compute(judge).await
    }

    /// A state that cannot be asked is taken as unchanged and unlocked, which hides nothing.
    async fn recheck_states(&self, since: Instant, outcome: &mut Outcome) {
        let asked = self.scope.readable_states().map(|state| {
            let (context, asked) = (self.context.clone(), state.clone());
            let ask = async move {
                asked.status.since(since, context.backends.recheck(&asked.entry)).await
            };
            async move { (state, self.context.patiently(ask).await) }
        });
        for (state, status) in join_all(asked).await {
            match status {
                Some(Ok(status)) if status.revision == state.entry.revision => {
                    let is_abandoned = |created| outcome.at.duration_since(created) > LONGEST_WAIT;
                    if status.lock.is_some_and(|lock| {
                        lock.is_apply() && !lock.created.is_some_and(is_abandoned)
                    }) {
                        outcome.activity.applying.insert(state.url.clone());
                    }
                }
                Some(Ok(_)) => outcome.moved_states.push(state.url.clone()),
                Some(Err(error)) if error.is_gone() => outcome.moved_states.push(state.url.clone()),
                Some(Err(_)) | None => {}
            }
        }
    }
}

fn reconciling(live: &Observation, guests: &Guests) -> HashSet<String> {
    let clusters =
        guests.values().chain([&live.clusters]).flatten().flat_map(|listed| &listed.items);
    clusters.filter(|(_, cluster)| !cluster.is_steady()).map(|(name, _)| name.to_string()).collect()
}

fn answered(project: &str, live: &Observation) -> BTreeSet<Service> {
    let container = (live.clusters.is_ok() && project != crate::model::Scope::Organization.label())
        .then_some(Service::Container);
    container.into_iter().chain(live.firewalls.is_ok().then_some(Service::Compute)).collect()
}
