//! Every stack with its states, indexed by the scopes in which they declare something.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::repository::WatchedRepository;
use super::stack::WatchedStack;
use super::state::WatchedState;
use crate::lifecycle::{Now, StateCheck};
use crate::model::Scope;
use crate::repository::Repository;
use crate::scan::job::{StackId, StateId};
use crate::scan::read::{CodeFit, ConfiguredSources, StackSpec};

#[derive(Default)]
pub(super) struct Stacks {
    pub all: BTreeMap<StackId, WatchedStack>,
    /// In the order of the configuration.
    pub repositories: Vec<WatchedRepository>,
    next_id: StackId,
    by_scope: BTreeMap<Scope, BTreeSet<StateId>>,
    /// The entries of `stacks`, by their folder of code.
    by_folder: HashMap<PathBuf, Vec<StackId>>,
    /// The stacks that could declare something in any scope, because they have never been listed.
    unlisted: BTreeSet<StackId>,
    /// Those of them that have been tried.
    unlistable: BTreeSet<StackId>,
    /// The states that could declare something in any scope, for all that is known of them.
    unplaced: BTreeSet<StateId>,
    /// Those of them that have been tried.
    failed: BTreeSet<StateId>,
    /// The states of which it is in doubt whether their code is their own.
    pub doubted: BTreeSet<StateId>,
}

/// What makes one of two stacks that reach a state the one to use, weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// Even if this stack cannot read the state, the other would lose what the code declares and
    /// marks sensitive.
    has_code: bool,
    is_configured: bool,
    /// It is only weighed between two roots.
    fit: Option<CodeFit>,
    is_readable: bool,
}

impl Stacks {
    /// Keeps what is known of each stack in `previous` whose configuration is the same, and of each
    /// repository that is still named.
    pub(super) fn new(sources: &ConfiguredSources, mut previous: Self, now: &Now) -> Self {
        let mut kept: HashMap<Arc<str>, Vec<WatchedStack>> = HashMap::new();
        for (_, stack) in previous.all.extract_if(.., |_, stack| stack.root().is_none()) {
            kept.entry(stack.name.clone()).or_default().push(stack);
        }
        let mut stacks = Self::default();
        for spec in &sources.stacks {
            let same = kept.get_mut(&spec.name()).and_then(|candidates| {
                let index = candidates.iter().position(|it| it.spec.stack() == spec.stack())?;
                Some(candidates.swap_remove(index))
            });
            stacks.insert(same.unwrap_or_else(|| WatchedStack::new(spec.clone(), now)));
        }
        for repository in &sources.repositories {
            stacks.add_repository(repository, &mut previous, now);
        }
        stacks
    }

    fn add_repository(&mut self, repository: &Arc<Repository>, previous: &mut Self, now: &Now) {
        let is_same = |it: &mut WatchedRepository| it.repository.key() == repository.key();
        let kept = previous.repositories.extract_if(.., is_same).next();
        let mut watched = kept.unwrap_or_else(|| WatchedRepository::new(repository.clone(), now));
        watched.repository = repository.clone();
        for id in watched.stacks.values_mut() {
            let Some(mut stack) = previous.all.remove(id) else { continue };
            if let StackSpec::Discovered { repository: position, .. } = &mut stack.spec {
                *position = self.repositories.len();
            }
            *id = self.insert(stack);
        }
        self.repositories.push(watched);
    }

    pub(super) fn insert(&mut self, stack: WatchedStack) -> StackId {
        let id = self.next_id;
        self.next_id.0 += 1;
        if let Some(folder) = stack.spec.folder() {
            self.by_folder.entry(folder.to_owned()).or_default().push(id);
        }
        self.all.insert(id, stack);
        self.index_stack(id);
        for state in self.ids_in(id) {
            self.index(&state);
        }
        id
    }

    /// Removes a root's stack, and gives the scopes in which it declared something.
    pub(super) fn remove(&mut self, id: StackId) -> Vec<Scope> {
        let mut scopes = Vec::new();
        for state in self.ids_in(id) {
            scopes.extend(self.scopes_of(&state));
            self.unindex(&state);
        }
        self.all.remove(&id);
        self.index_stack(id);
        scopes
    }

    pub(super) fn set_optional(&mut self, id: StackId, is_optional: bool) {
        let Some(stack) = self.all.get_mut(&id) else { return };
        if std::mem::replace(&mut stack.is_optional, is_optional) != is_optional {
            for state in self.ids_in(id) {
                self.unindex(&state);
                self.index(&state);
            }
        }
    }

    pub(super) fn get(&self, id: &StateId) -> Option<(&WatchedStack, &WatchedState)> {
        let stack = self.all.get(&id.stack)?;
        Some((stack, stack.states.get(&id.url)?))
    }

    pub(super) fn ids_in(&self, stack: StackId) -> Vec<StateId> {
        let urls = self.all.get(&stack).into_iter().flat_map(|it| it.states.keys());
        urls.map(|url| StateId { stack, url: url.clone() }).collect()
    }

    pub(super) fn find(&self, url: &Arc<str>) -> Option<StateId> {
        let holders = self.all.iter().filter(|(_, stack)| stack.states.contains_key(url));
        self.distinct(holders.map(|(stack, _)| StateId { stack: *stack, url: url.clone() })).pop()
    }

    /// The stacks that have this one's code, itself among them. A root shares its code with none.
    pub(super) fn sharing_code(&self, id: StackId) -> impl Iterator<Item = &WatchedStack> + Clone {
        let stack = self.all.get(&id);
        let folder = stack.and_then(|it| it.spec.folder());
        let ids = folder.and_then(|folder| self.by_folder.get(folder));
        let root = stack.filter(|it| it.root().is_some());
        ids.into_iter().flatten().filter_map(|id| self.all.get(id)).chain(root)
    }

    /// The stacks of the roots that name the same states as this one, itself among them.
    pub(super) fn rivals(&self, id: StackId) -> Vec<StackId> {
        let Some(StackSpec::Discovered { repository, root }) = self.all.get(&id).map(|it| &it.spec)
        else {
            return Vec::new();
        };
        let stacks = &self.repositories[*repository].stacks;
        root.rivals.iter().filter_map(|rival| stacks.get(rival)).copied().collect()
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
        self.doubted.remove(id);
        for scope in self.scopes_of(id) {
            let states = self.by_scope.entry(scope.clone()).or_default();
            states.remove(id);
            if states.is_empty() {
                self.by_scope.remove(&scope);
            }
        }
    }

    pub(super) fn index(&mut self, id: &StateId) {
        let Some((stack, state)) = self.get(id) else { return };
        let is_doubted = state.is_code_in_doubt();
        let is_tried = state.contents.is_tried();
        let is_unplaced = match state.contents.latest() {
            Some(contents) => contents.has_unplaced(),
            None => !(stack.is_optional && is_tried),
        };
        if is_unplaced {
            self.failed.extend(is_tried.then(|| id.clone()));
            self.unplaced.insert(id.clone());
        }
        if is_doubted {
            self.doubted.insert(id.clone());
        }
        for scope in self.scopes_of(id) {
            self.by_scope.entry(scope).or_default().insert(id.clone());
        }
    }

    pub(super) fn index_stack(&mut self, id: StackId) {
        self.unlisted.remove(&id);
        self.unlistable.remove(&id);
        let Some(stack) = self.all.get(&id) else { return };
        if stack.listing.latest().is_none() && !stack.is_optional {
            self.unlistable.extend(stack.listing.is_tried().then_some(id));
            self.unlisted.insert(id);
        }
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

    /// Of two stacks that reach one state, keeps the one with more merit, or else the first.
    pub(super) fn distinct(&self, ids: impl Iterator<Item = StateId>) -> Vec<StateId> {
        let mut best: HashMap<&str, (Merit, StateId)> = HashMap::new();
        for id in ids {
            let Some((stack, state)) = self.get(&id) else { continue };
            let merit = Merit {
                has_code: stack.spec.has_code(),
                is_configured: stack.root().is_none(),
                fit: stack.root().and_then(|_| state.code_fit()),
                is_readable: !stack.is_failing(state),
            };
            let identity = state.entry.identity.as_str();
            if best.get(identity).is_none_or(|(held, _)| merit > *held) {
                best.insert(identity, (merit, id));
            }
        }
        let mut ids: Vec<StateId> = best.into_values().map(|(_, id)| id).collect();
        ids.sort();
        ids
    }

    /// The repositories whose roots are not known.
    fn unsurveyed(&self) -> impl Iterator<Item = &WatchedRepository> {
        self.repositories.iter().filter(|it| it.survey.is_none())
    }

    /// Whether every repository, stack and state has been tried at least once.
    pub(super) fn are_tried(&self) -> bool {
        self.unplaced.len() == self.failed.len()
            && self.unlisted.len() == self.unlistable.len()
            && self.unsurveyed().all(|it| it.fetch.is_tried())
    }

    /// Whether something failed that could declare resources in any scope.
    pub(super) fn has_unplaced_failure(&self) -> bool {
        !self.failed.is_empty()
            || !self.unlistable.is_empty()
            || self.unsurveyed().any(|it| it.fetch.is_tried())
    }

    /// The check of whatever could declare something in any scope, because it has not been read.
    pub(super) fn check_unplaced(&self) -> StateCheck {
        let repositories = self.unsurveyed().map(|it| it.fetch.check(it.repository.name()));
        let stacks = self.unlisted.iter().map(|stack| &self.all[stack]);
        let states =
            self.unplaced.iter().filter_map(|id| self.get(id)).map(|(_, state)| {
                match state.contents.latest() {
                    Some(_) => StateCheck::failing(state.url.clone(), state.revision_listed_at),
                    None => state.contents.check(&state.url),
                }
            });
        let stacks = stacks.map(|stack| stack.listing.check(&stack.name));
        repositories.chain(stacks).chain(states).collect()
    }

    /// The check of the states that have changed, and have not yet been read again.
    pub(super) fn check_outdated(&self) -> StateCheck {
        let states = self.all.values().flat_map(|stack| stack.states.values());
        let outdated =
            states.filter(|it| it.outdated_since.is_some() && it.contents.gap().is_none());
        outdated.map(|state| state.contents.check(&state.url)).collect()
    }

    /// The check of every source and state that can be read. Any of them may have just begun to
    /// declare something in a scope where it had nothing.
    pub(super) fn check_readable(&self) -> StateCheck {
        let listed = self.all.values().filter(|stack| stack.listing.fresh().is_some());
        let checks = listed.flat_map(|stack| {
            let states = stack.states.values().filter(|state| state.contents.gap().is_none());
            let states = states.map(|state| state.contents.check(&state.url));
            states.chain([stack.listing.check(&stack.name)])
        });
        checks.collect()
    }
}
