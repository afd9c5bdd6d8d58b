//! Every stack with its states, indexed by the scopes in which they declare something.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::polled::Polled;
use super::state::{CodeFit, WatchedState};
use crate::backend::StateSource;
use crate::config::Stack;
use crate::lifecycle::{Now, StateCheck};
use crate::model::Scope;
use crate::scan::job::StateId;
use crate::terraform::code::Code;

pub(super) struct WatchedStack {
    pub config: Stack,
    pub source: Arc<StateSource>,
    /// The source as people know it, without credentials.
    pub name: Arc<str>,
    pub listing: Polled<()>,
    /// It is never tried if the stack has no code.
    pub code: Polled<Arc<Code>>,
    /// If the source cannot be listed, the states that it last held.
    pub states: BTreeMap<Arc<str>, WatchedState>,
}

impl WatchedStack {
    pub(super) fn is_failing(&self, state: &WatchedState) -> bool {
        self.listing.gap().is_some() || state.contents.gap().is_some()
    }

    pub(super) fn check(&self, state: &WatchedState, now: &Now) -> StateCheck {
        let mut check = state.check(now);
        if self.listing.gap().is_some() {
            let is_applying = check.is_applying;
            check = self.listing.check(&state.url);
            check.is_applying = is_applying;
        }
        check
    }
}

#[derive(Default)]
pub(super) struct Stacks {
    pub all: Vec<WatchedStack>,
    by_scope: BTreeMap<Scope, BTreeSet<StateId>>,
    /// The stacks that have never been listed.
    unlisted: BTreeSet<usize>,
    /// The states that could declare something in any scope, for all that is known of them.
    unplaced: BTreeSet<StateId>,
    /// Those of them that have been tried.
    failed: BTreeSet<StateId>,
    /// The states that share nothing with their code.
    pub unmatched: BTreeSet<StateId>,
}

impl Stacks {
    /// Keeps what is known of each stack in `previous` whose configuration is the same.
    pub(super) fn new(
        configs: &[Stack],
        sources: Vec<StateSource>,
        previous: Self,
        now: &Now,
    ) -> Self {
        let mut kept: HashMap<String, Vec<WatchedStack>> = HashMap::new();
        for stack in previous.all {
            kept.entry(stack.config.state.clone()).or_default().push(stack);
        }
        let mut stacks = Self::default();
        for (position, (config, source)) in configs.iter().zip(sources).enumerate() {
            let same = kept.get_mut(&config.state).and_then(|candidates| {
                let index = candidates.iter().position(|stack| stack.config == *config)?;
                Some(candidates.swap_remove(index))
            });
            stacks.all.push(same.unwrap_or_else(|| WatchedStack {
                config: config.clone(),
                name: source.to_string().into(),
                source: Arc::new(source),
                listing: Polled::new(now.instant),
                code: Polled::new(now.instant),
                states: BTreeMap::new(),
            }));
            stacks.index_stack(position);
            for id in stacks.ids_in(position) {
                stacks.index(&id);
            }
        }
        stacks
    }

    pub(super) fn get(&self, id: &StateId) -> Option<(&WatchedStack, &WatchedState)> {
        let stack = &self.all[id.stack];
        Some((stack, stack.states.get(&id.url)?))
    }

    pub(super) fn ids_in(&self, stack: usize) -> Vec<StateId> {
        self.all[stack].states.keys().map(|url| StateId { stack, url: url.clone() }).collect()
    }

    pub(super) fn find(&self, url: &Arc<str>) -> Option<StateId> {
        let stack = self.all.iter().position(|stack| stack.states.contains_key(url))?;
        Some(StateId { stack, url: url.clone() })
    }

    /// The scopes in which the state declares something, or did at its last good reading.
    pub(super) fn scopes_of(&self, id: &StateId) -> Vec<Scope> {
        let contents = self.get(id).and_then(|(_, state)| state.contents.latest());
        contents.iter().flat_map(|contents| contents.scopes.keys().cloned()).collect()
    }

    /// Takes a state out of the indexes. Call [`Self::index`] once it has been changed.
    pub(super) fn unindex(&mut self, id: &StateId) {
        self.unplaced.remove(id);
        self.failed.remove(id);
        self.unmatched.remove(id);
        for scope in self.scopes_of(id) {
            let states = self.by_scope.entry(scope.clone()).or_default();
            states.remove(id);
            if states.is_empty() {
                self.by_scope.remove(&scope);
            }
        }
    }

    pub(super) fn index(&mut self, id: &StateId) {
        let Some((_, state)) = self.get(id) else { return };
        let is_unmatched = state.code_fit().is_some_and(|fit| fit < CodeFit::Shared);
        if state.contents.latest().is_none_or(|contents| contents.has_unplaced()) {
            if state.contents.is_tried() {
                self.failed.insert(id.clone());
            }
            self.unplaced.insert(id.clone());
        }
        if is_unmatched {
            self.unmatched.insert(id.clone());
        }
        for scope in self.scopes_of(id) {
            self.by_scope.entry(scope).or_default().insert(id.clone());
        }
    }

    pub(super) fn index_stack(&mut self, stack: usize) {
        match self.all[stack].listing.latest() {
            Some(()) => self.unlisted.remove(&stack),
            None => self.unlisted.insert(stack),
        };
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.by_scope.keys()
    }

    pub(super) fn declares_in(&self, scope: &Scope) -> bool {
        self.by_scope.contains_key(scope)
    }

    /// The states that declare something in the scope, each once.
    pub(super) fn in_scope(&self, scope: &Scope) -> Vec<StateId> {
        let placed = || self.by_scope.get(scope).into_iter().flatten();
        let identity = |id| self.get(id).map(|(_, state)| &state.entry.identity);
        let identities: HashSet<_> = placed().map(identity).collect();
        // Another stack may have the state's code, and not have been able to read it yet.
        let unread_copies = self.unplaced.iter().filter(|id| identities.contains(&identity(id)));
        self.distinct(placed().chain(unread_copies).cloned())
    }

    /// Of two stacks that reach one state, keeps one that has code. Even if that cannot read the
    /// state, the other would lose what the code declares and marks sensitive.
    pub(super) fn distinct(&self, ids: impl Iterator<Item = StateId>) -> Vec<StateId> {
        let mut best: HashMap<&str, ((bool, bool), StateId)> = HashMap::new();
        for id in ids {
            let Some((stack, state)) = self.get(&id) else { continue };
            let merit = (stack.config.code.is_some(), !stack.is_failing(state));
            let identity = state.entry.identity.as_str();
            if best.get(identity).is_none_or(|(held, _)| merit > *held) {
                best.insert(identity, (merit, id));
            }
        }
        let mut ids: Vec<StateId> = best.into_values().map(|(_, id)| id).collect();
        ids.sort();
        ids
    }

    /// Whether every stack and every state has been tried at least once.
    pub(super) fn are_tried(&self) -> bool {
        self.unplaced.len() == self.failed.len()
            && self.unlisted.iter().all(|stack| self.all[*stack].listing.is_tried())
    }

    /// Whether something failed that could declare resources in any scope.
    pub(super) fn has_unplaced_failure(&self) -> bool {
        !self.failed.is_empty() || self.unlisted.iter().any(|it| self.all[*it].listing.is_tried())
    }

    /// The check of whatever could declare something in any scope, because it has not been read.
    pub(super) fn check_unplaced(&self) -> StateCheck {
        let stacks = self.unlisted.iter().map(|stack| &self.all[*stack]);
        let states =
            self.unplaced.iter().filter_map(|id| self.get(id)).map(|(_, state)| {
                match state.contents.latest() {
                    Some(_) => StateCheck::failing(state.url.clone(), state.revision_listed_at),
                    None => state.contents.check(&state.url),
                }
            });
        stacks.map(|stack| stack.listing.check(&stack.name)).chain(states).collect()
    }

    /// The check of the states that have changed, and have not yet been read again.
    pub(super) fn check_outdated(&self) -> StateCheck {
        let states = self.all.iter().flat_map(|stack| stack.states.values());
        let outdated =
            states.filter(|it| it.outdated_since.is_some() && it.contents.gap().is_none());
        outdated.map(|state| state.contents.check(&state.url)).collect()
    }

    /// The check of every source and state that can be read. Any of them may have just begun to
    /// declare something in a scope where it had nothing.
    pub(super) fn check_readable(&self) -> StateCheck {
        let listed = self.all.iter().filter(|stack| stack.listing.fresh().is_some());
        let checks = listed.flat_map(|stack| {
            let states = stack.states.values().filter(|state| state.contents.gap().is_none());
            let states = states.map(|state| state.contents.check(&state.url));
            states.chain([stack.listing.check(&stack.name)])
        });
        checks.collect()
    }
}
