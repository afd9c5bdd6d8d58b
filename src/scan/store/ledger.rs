//! Every state that has been read, so that one which vanishes is missed, even across a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use crate::history::{Note, NoteChange, NoteKey, StateKey, StoredState};
use crate::model::{ResourceName, Scope};
use crate::resolve::{CodeReading, Declaration, Fate, InstanceStatus, ScopePart};
use crate::terraform::{Contents, by_scope};

#[derive(Default)]
pub(super) struct Ledger {
    entries: BTreeMap<StateKey, Entry>,
    vanished: BTreeMap<StateKey, VanishedState>,
    /// For the history to store.
    pub changes: Vec<NoteChange>,
}

struct Entry {
    stored: Arc<StoredState>,
    /// `None` if the state has not been read since the start.
    contents: Option<Arc<Contents>>,
}

pub(super) struct VanishedState {
    pub since: Instant,
    /// What it declared in the scopes where that is not yet accounted for.
    pub scopes: BTreeMap<Scope, Arc<ScopePart>>,
}

impl Ledger {
    pub(super) fn restore(&mut self, stored: Arc<StoredState>) {
        self.entries.insert(stored.key.clone(), Entry { stored, contents: None });
    }

    /// The sources of the states that it remembers.
    pub(super) fn sources(&self) -> BTreeSet<Arc<str>> {
        self.entries.keys().map(|key| key.source.clone()).collect()
    }

    pub(super) fn forget_source(&mut self, source: &Arc<str>) {
        for key in self.keys_of(source).cloned().collect::<Vec<_>>() {
            self.forget(&key);
        }
    }

    /// Whether one of the source's states held a compared resource when it was last read.
    pub(super) fn has_resources(&self, source: &Arc<str>) -> bool {
        self.keys_of(source).any(|key| !self.entries[key].stored.resources.is_empty())
    }

    /// Notes a state's new contents, and gives the scopes in which vanished states came or went.
    pub(super) fn on_read(
        &mut self,
        source: &Arc<str>,
        url: &Arc<str>,
        contents: &Arc<Contents>,
        now: Instant,
    ) -> Vec<Scope> {
        let key = StateKey {
            source: source.clone(),
            url: url.clone(),
            lineage: contents.lineage.clone(),
        };
        let resources = contents.recorded_names();
        let stored = match self.entries.get(&key) {
            Some(entry) if entry.stored.resources == resources => entry.stored.clone(),
            _ => {
                let stored = Arc::new(StoredState { key: key.clone(), resources });
                self.changes.push(NoteChange::Put(Note::State(stored.clone())));
                stored
            }
        };
        self.entries.insert(key.clone(), Entry { stored, contents: Some(contents.clone()) });

        let first = StateKey { lineage: "".into(), ..key.clone() };
        let at_url = self.keys_from(first).take_while(|it| it.source == *source && it.url == *url);
        let replaced = at_url.filter(|it| **it != key).cloned().collect();
        let mut scopes = self.mark_vanished(replaced, now);
        scopes.extend(self.vanished.remove(&key).into_iter().flat_map(|it| it.scopes.into_keys()));
        scopes
    }

    /// Notes which states a source holds, and gives the scopes of those that have vanished from it.
    pub(super) fn on_listed(
        &mut self,
        source: &Arc<str>,
        holds: impl Fn(&str) -> bool,
        now: Instant,
    ) -> Vec<Scope> {
        let gone = self.keys_of(source).filter(|key| !holds(&key.url)).cloned().collect();
        self.mark_vanished(gone, now)
    }

    fn keys_of(&self, source: &Arc<str>) -> impl Iterator<Item = &StateKey> {
        let first = StateKey { source: source.clone(), url: "".into(), lineage: "".into() };
        self.keys_from(first).take_while(move |key| key.source == *source)
    }

    fn keys_from(&self, first: StateKey) -> impl Iterator<Item = &StateKey> {
        self.entries.range(first..).map(|(key, _)| key)
    }

    fn mark_vanished(&mut self, keys: Vec<StateKey>, now: Instant) -> Vec<Scope> {
        let mut affected = Vec::new();
        for key in keys {
            if self.vanished.contains_key(&key) {
                continue;
            }
            let scopes = match &self.entries[&key] {
                Entry { contents: Some(contents), .. } => contents.scopes.clone(),
                Entry { stored, contents: None } => by_scope(
                    stored.resources.iter().filter_map(|name| name_only(name, &key.url)),
                    &[],
                    &Arc::default(),
                ),
            };
            affected.extend(scopes.keys().cloned());
            self.vanished.insert(key, VanishedState { since: now, scopes });
        }
        self.forget_accounted_for();
        affected
    }

    /// The vanished states that are not yet accounted for in the scope, by URL.
    pub(super) fn vanished_in<'a>(
        &'a self,
        scope: &'a Scope,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a VanishedState)> {
        let states = self.vanished.iter().filter(|(_, state)| state.scopes.contains_key(scope));
        states.map(|(key, state)| (&key.url, state))
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope> {
        self.vanished.values().flat_map(|state| state.scopes.keys())
    }

    /// Stops looking for the scope's resources of the vanished states that `is_done` picks by URL.
    pub(super) fn account_for(&mut self, scope: &Scope, is_done: impl Fn(&Arc<str>) -> bool) {
        for (_, state) in self.vanished.iter_mut().filter(|(key, _)| is_done(&key.url)) {
            state.scopes.remove(scope);
        }
        self.forget_accounted_for();
    }

    fn forget_accounted_for(&mut self) {
        let done = self.vanished.iter().filter(|(_, state)| state.scopes.is_empty());
        for key in done.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.forget(&key);
        }
    }

    fn forget(&mut self, key: &StateKey) {
        self.entries.remove(key);
        self.vanished.remove(key);
        self.changes.push(NoteChange::Remove(NoteKey::State(key.clone())));
    }
}

/// The history keeps only the names of a state's resources, since their values may be secret.
fn name_only(name: &ResourceName, state: &Arc<str>) -> Option<Declaration> {
    Some(Declaration {
        name: name.clone(),
        terraform_type: name.terraform_type().parse().ok()?,
        address: name.terraform_type().into(),
        state: state.clone(),
        status: InstanceStatus::Current,
        recorded: None,
        code: CodeReading::NotGiven,
        fate: Fate::Unknown,
        cluster: None,
    })
}
