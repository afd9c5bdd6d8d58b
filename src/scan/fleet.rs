//! All the stacks together, cut up by project.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::discovery::Discovery;
use super::stack::{LoadedStack, LoadedState};
use crate::config::{Config, Shard};
use crate::model::ProjectId;
use crate::resolve::{Declaration, Declared, Interest, Reading, Share};

/// One project's part of the fleet. It stays the same allocation until something that it rests on changes.
pub(super) struct Scope {
    pub declared: Declared,
    inputs: Inputs,
}

impl Scope {
    /// When the newest state that declares one of its guests was listed. No list of theirs may be older.
    pub(super) fn guests_listed(&self) -> Option<Instant> {
        self.inputs.guests_listed
    }

    /// The states that have resources in the project, and can be read.
    pub(super) fn readable_states(&self) -> impl Iterator<Item = &Arc<LoadedState>> {
        self.inputs.states.iter().filter(|(_, reading)| !reading.failed).map(|(state, _)| state)
    }
}

#[derive(Default)]
struct Inputs {
    interest: Interest,
    states: Vec<(Arc<LoadedState>, Reading)>,
    guests: Vec<Arc<Declaration>>,
    guests_listed: Option<Instant>,
    /// A guest's state is unread, or one that could have resources in any project.
    in_doubt: bool,
}

impl Inputs {
    fn is_same_as(&self, other: &Self) -> bool {
        let states = |inputs: &Self| {
            inputs
                .states
                .iter()
                .map(|(state, reading)| (Arc::as_ptr(state), *reading))
                .collect::<Vec<_>>()
        };
        (self.interest, self.in_doubt) == (other.interest, other.in_doubt)
            && states(self) == states(other)
            && self.guests.iter().map(Arc::as_ptr).eq(other.guests.iter().map(Arc::as_ptr))
    }

    fn into_scope(self, project: &ProjectId) -> Scope {
        let share = |(state, reading): &(Arc<LoadedState>, Reading)| {
            let declarations = state.contents.as_ref()?.projects.get(project)?.clone();
            Some(Share { state: state.url.clone(), reading: *reading, declarations })
        };
        let shares: Vec<Share> = self.states.iter().filter_map(share).collect();
        Scope {
            declared: Declared::new(
                project.clone(),
                self.interest,
                &shares,
                self.guests.clone(),
                self.in_doubt,
            ),
            inputs: self,
        }
    }
}

#[derive(Default)]
pub(super) struct Fleet {
    /// This shard's projects.
    pub scopes: BTreeMap<ProjectId, Arc<Scope>>,
    /// Every shard's projects.
    pub projects: Vec<ProjectId>,
    pub watched_states: HashSet<Arc<str>>,
    /// Some state has never been read, so it could have resources in any project.
    pub unplaced: bool,
}

/// Each state once, with its stack. Of two stacks that reach one state, one that can be read and has code wins.
pub(super) fn distinct_states(
    stacks: &[Arc<LoadedStack>],
) -> Vec<(&LoadedStack, &Arc<LoadedState>)> {
    let merit = |(stack, state): &(&LoadedStack, &Arc<LoadedState>)| {
        (
            stack.failure.is_none() && state.failure.is_none(),
            stack.code_last_loaded.is_some() || state.lacks_code,
        )
    };
    let (mut distinct, mut positions) = (Vec::new(), HashMap::new());
    for found in
        stacks.iter().flat_map(|stack| stack.states.iter().map(move |state| (&**stack, state)))
    {
        let position = *positions.entry(found.1.entry.identity.as_str()).or_insert(distinct.len());
        match distinct.get_mut(position) {
            None => distinct.push(found),
            Some(held) if merit(&found) > merit(held) => *held = found,
            Some(_) => {}
        }
    }
    distinct
}

/// The same in every process and release, so that shards agree without talking.
pub(super) fn is_on_shard(project: &str, shard: Option<Shard>) -> bool {
    let Some(shard) = shard else { return true };
    let [a, b, c, d, ..] = <[u8; 32]>::from(Sha256::digest(project));
    u32::from_be_bytes([a, b, c, d]) % shard.count == shard.index
}

impl Fleet {
    pub(super) fn new(
        config: &Config,
        stacks: &[Arc<LoadedStack>],
        discovery: &Discovery,
        previous: &Self,
    ) -> Self {
        let mut inputs: BTreeMap<ProjectId, Inputs> =
            discovery.projects().map(|project| (project.clone(), Inputs::default())).collect();
        let mut unplaced = stacks.iter().any(|stack| stack.last_listed.is_none());
        let states = distinct_states(stacks);
        for (stack, state) in &states {
            let Some(contents) = &state.contents else {
                unplaced = true;
                continue;
            };
            let failed = stack.failure.is_some() || state.failure.is_some();
            let reading = Reading {
                failed,
                partial: !contents.unreadable.is_empty(),
                code_failed: state.lacks_code,
            };
            unplaced |= contents.has_unplaced;
            for (project, declarations) in &contents.projects {
                let own = inputs.entry(project.clone()).or_default();
                own.interest = Interest::Declared;
                own.states.push((Arc::clone(state), reading));
                for (cluster, host) in
                    declarations.iter().filter_map(|it| Some((it, it.host_project()?)))
                {
                    let host = inputs.entry(host.into()).or_default();
                    host.interest = Interest::Declared;
                    host.guests.push(cluster.clone());
                    host.in_doubt |= failed;
                    host.guests_listed = host.guests_listed.max(Some(state.listed));
                }
            }
        }
        for project in &config.projects {
            inputs.entry(project.clone()).or_default().interest = Interest::Named;
        }

        let projects = inputs.keys().cloned().collect();
        let own = inputs.into_iter().filter(|(project, _)| is_on_shard(project, config.shard));
        let scopes = own.map(|(project, inputs)| {
            let inputs = Inputs { in_doubt: inputs.in_doubt || unplaced, ..inputs };
            let unchanged = previous
                .scopes
                .get(&project)
                .filter(|scope| scope.inputs.is_same_as(&inputs))
                .cloned();
            let scope = unchanged.unwrap_or_else(|| Arc::new(inputs.into_scope(&project)));
            (project, scope)
        });
        let watched_states = states.iter().map(|(_, state)| state.url.clone()).collect();
        Self { scopes: scopes.collect(), projects, watched_states, unplaced }
    }
}
