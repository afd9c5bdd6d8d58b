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
use crate::diff::{Evidence, Findings, Judgement, Observation, OpenRules, Service};
use crate::model::ORGANIZATION;

pub(super) struct Scan {
    pub context: Arc<Context>,
    pub fleet: Arc<Fleet>,
    pub scope: Arc<Scope>,
    pub earlier: Arc<Findings>,
    pub open_rules: OpenRules,
}

pub(super) struct Outcome {
    pub judgement: Judgement,
    pub activity: Activity,
    /// The states that changed since they were read, so that the judgement may rest on what is no longer so.
    pub moved_states: Vec<Arc<str>>,
    pub answered: BTreeSet<Service>,
    pub at: Timestamp,
    pub took: Duration,
}

impl Scan {
    /// The error is a panic.
    pub(super) async fn run(self) -> Result<Outcome, JoinError> {
        let (scan, began) = (Arc::new(self), Instant::now());
        let Self { context, fleet, scope, earlier, .. } = &*scan;
        // Another project's own polls keep its list younger than this, unless it is on another shard.
        let recent = began.checked_sub(context.config.interval.mul_f32(1.5)).unwrap_or(began);
        let observed = Arc::new(context.observe(scope, recent).await);
        let (at, observed_at) = (context.now(), Instant::now());

        let mut judgement = scan.judge(&observed, None, at).await?;
        if judgement.needs_shared_networks {
            let (context_, fleet) = (context.clone(), fleet.clone());
            let shared =
                context.patiently(async move { context_.shared_networks(&fleet.projects, recent).await }).await;
            if shared.is_some() {
                judgement = scan.judge(&observed, shared, at).await?;
            }
        }

        let (live, guests) = &*observed;
        let mut outcome = Outcome {
            judgement,
            activity: Activity { reconciling: reconciling(live, guests), ..Activity::default() },
            moved_states: Vec::new(),
            answered: answered(&scope.declared.project, live),
            at,
            took: Duration::ZERO,
        };
        if outcome.judgement.verdicts.iter().any(|verdict| is_news(earlier, verdict)) {
            scan.recheck_states(observed_at, &mut outcome).await;
        }
        Ok(Outcome { took: began.elapsed(), ..outcome })
    }

    async fn judge(
        self: &Arc<Self>,
        observed: &Arc<(Observation, Guests)>,
        shared_networks: Option<Arc<HashSet<String>>>,
        now: Timestamp,
    ) -> Result<Judgement, JoinError> {
        let (scan, observed) = (self.clone(), observed.clone());
        let judge = move || {
            (scan.context.runtime.judge)(Evidence {
                declared: &scan.scope.declared,
                live: &observed.0,
                guests: &observed.1,
                shared_networks: shared_networks.as_deref(),
                policy: &scan.context.config.policy,
                earlier: &scan.earlier,
                earlier_open_rules: &scan.open_rules,
                watched_states: &scan.fleet.watched_states,
                now,
            })
        };
        self.context.compute(judge).await
    }

    /// A state that cannot be asked is taken as unchanged and unlocked, which hides nothing.
    async fn recheck_states(&self, since: Instant, outcome: &mut Outcome) {
        let asked = self.scope.readable_states().map(|state| {
            let (context, asked) = (self.context.clone(), state.clone());
            let ask = async move { asked.status.since(since, context.backends.recheck(&asked.entry)).await };
            async move { (state, self.context.patiently(ask).await) }
        });
        for (state, status) in join_all(asked).await {
            match status {
                Some(Ok(status)) if status.revision == state.entry.revision => {
                    let is_abandoned = |created| outcome.at.duration_since(created) > LONGEST_WAIT;
                    if status.lock.is_some_and(|lock| lock.is_apply() && !lock.created.is_some_and(is_abandoned)) {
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
    let clusters = guests.values().chain([&live.clusters]).flatten().flat_map(|listed| &listed.items);
    clusters.filter(|(_, cluster)| !cluster.is_steady()).map(|(name, _)| name.to_string()).collect()
}

fn answered(project: &str, live: &Observation) -> BTreeSet<Service> {
    let container = (live.clusters.is_ok() && project != ORGANIZATION).then_some(Service::Container);
    container.into_iter().chain(live.firewalls.is_ok().then_some(Service::Compute)).collect()
}
