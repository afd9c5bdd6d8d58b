//! Keeps the stacks in step with the roots of a repository, as commits add, move and remove them.

use std::collections::HashMap;
use std::sync::Arc;

use super::sources::{Consequences, Sources};
use super::stack::WatchedStack;
use crate::lifecycle::Now;
use crate::repository::Survey;
use crate::scan::job::{Job, StackId};
use crate::scan::read::{StackSpec, Surveyed};

impl Sources {
    pub(super) fn on_surveyed(
        &mut self,
        repository: usize,
        surveyed: Surveyed,
        now: &Now,
    ) -> Consequences {
        let mut next = Consequences::default();
        if let Some(survey) = self.stacks.repositories[repository].on_fetched(surveyed, now) {
            self.follow_roots(repository, &survey, &mut next, now);
            self.miss_removed_roots(repository, &survey, &mut next, now);
            next.jobs.extend(self.config.lists_buckets.then_some(Job::ListBuckets(repository)));
        }
        next
    }

    /// A root keeps its stack, and with it its last good readings, for as long as either its folder
    /// or its backend stays the same.
    fn follow_roots(
        &mut self,
        repository: usize,
        survey: &Survey,
        next: &mut Consequences,
        now: &Now,
    ) {
        let mut stacks = std::mem::take(&mut self.stacks.repositories[repository].stacks);
        let mut removed: HashMap<Arc<str>, Vec<StackId>> = HashMap::new();
        for (_, id) in stacks.extract_if(.., |root, _| survey.root(root).is_none()) {
            removed.entry(self.stacks.all[&id].name.clone()).or_default().push(id);
        }
        for root in survey.roots() {
            let spec = StackSpec::Discovered { repository, root: root.clone() };
            let kept = stacks.get(&root.id).copied();
            let id = match kept.or_else(|| removed.get_mut(&spec.name())?.pop()) {
                Some(id) => {
                    self.replace_root(id, spec, next, now);
                    id
                }
                None => self.stacks.insert(WatchedStack::new(spec, now)),
            };
            stacks.insert(root.id.clone(), id);
            next.jobs.push(Job::List(id));
        }
        self.stacks.repositories[repository].stacks = stacks;
        for id in removed.into_values().flatten() {
            next.scopes.extend(self.stacks.remove(id));
        }
    }

    fn replace_root(&mut self, id: StackId, spec: StackSpec, next: &mut Consequences, now: &Now) {
        let Some(stack) = self.stacks.all.get_mut(&id) else { return };
        let has_moved = stack.ledger_key != spec.key();
        stack.set_spec(spec);
        for state in stack.states.values().filter(|_| has_moved) {
            if let Some(contents) = state.contents.latest() {
                let key = &stack.ledger_key;
                next.scopes.extend(self.ledger.on_read(key, &state.url, contents, now.instant));
            }
        }
    }

    /// The states of a root that has left the repository have vanished, unless the configuration
    /// is what left it out. That holds for a root that left while the daemon was stopped, too.
    fn miss_removed_roots(
        &mut self,
        repository: usize,
        survey: &Survey,
        next: &mut Consequences,
        now: &Now,
    ) {
        let repository = &self.stacks.repositories[repository].repository;
        for key in self.ledger.sources() {
            let Some(root) = repository.root_of_key(&key) else { continue };
            if survey.is_excluded(root) {
                self.ledger.forget_source(&key);
            } else if survey.root(root).is_none() {
                next.scopes.extend(self.ledger.on_listed(&key, |_| false, now.instant));
            }
        }
    }
}
