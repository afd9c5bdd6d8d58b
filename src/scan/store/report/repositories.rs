//! What the report says of each repository and its roots.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{WAIT, status};
use crate::model::text::listed;
use crate::model::{Gap, Notice, NoticeKind, Report, RepositoryCoverage, SourceType};
use crate::model::{RootCoverage, RootState, RootStatus};
use crate::repository::{Root, Survey};
use crate::scan::job::{StackId, StateId};
use crate::scan::store::repository::WatchedRepository;
use crate::scan::store::siblings;
use crate::scan::store::stack::WatchedStack;
use crate::scan::store::stacks::Stacks;
use crate::scan::store::state::WatchedState;

/// `in_use` has each state once, with the stack that judges it. It is sorted.
pub(super) fn add(report: &mut Report, stacks: &Stacks, in_use: &[StateId]) {
    if stacks.repositories.is_empty() {
        return;
    }
    let mut builder = Builder { report, stacks, in_use, overridden: HashSet::new() };
    let ids = stacks.all.keys().flat_map(|stack| stacks.ids_in(*stack));
    for claims in siblings::by_identity(stacks, ids).filter(|claims| claims.len() > 1) {
        builder.add_claims(claims);
    }
    for repository in &stacks.repositories {
        builder.add_repository(repository);
    }
    builder.report.coverage.states_without_code = builder.states_without_code();
}

struct Builder<'a> {
    report: &'a mut Report,
    stacks: &'a Stacks,
    in_use: &'a [StateId],
    /// The roots with a state to which `stacks` gives code.
    overridden: HashSet<StackId>,
}

impl Builder<'_> {
    /// Deals with a state that several stacks reach.
    fn add_claims(&mut self, mut claims: Vec<StateId>) {
        let stack_of = |id: &StateId| &self.stacks.all[&id.stack];
        claims.retain(|id| stack_of(id).spec.has_code());
        let states = || claims.iter().filter_map(|id| self.stacks.get(id)).map(|(_, state)| state);
        let holds_resources =
            states().filter_map(|it| it.contents.latest()).any(|it| !it.scopes.is_empty());
        if claims.iter().any(|id| stack_of(id).root().is_none()) {
            self.overridden.extend(claims.iter().map(|id| id.stack));
            return;
        }
        // A root whose listing only happens to take in another's state lays no claim to it.
        claims.retain(|id| {
            let is_withheld = self.stacks.get(id).is_some_and(|(_, it)| it.is_code_withheld());
            !is_withheld || stack_of(id).root().is_some_and(|root| root.is_contested())
        });
        let [first, _, ..] = &claims[..] else { return };
        let name_of = |id: &StateId| stack_of(id).root().map(|root| &root.name);
        let named = format!("several roots name it: {}", listed(claims.iter().filter_map(name_of)));
        let message = match siblings::rightful_claim(self.stacks, &claims).and_then(name_of) {
            Some(owner) => format!("{named}. Only the code of {owner} fits it, and is used"),
            None if !holds_resources => named,
            None => {
                let reason = format!("{named}, and nothing shows whose code it was applied from");
                let fix = "give each root a backend of its own, or `exclude` those not in use";
                return self.report.gaps.push(Gap::new(&first.url, reason, fix));
            }
        };
        self.add_notice(&first.url, message);
    }

    fn add_repository(&mut self, watched: &WatchedRepository) {
        let name = watched.repository.name();
        let fetch = &watched.fetch;
        if !fetch.is_tried() {
            return self.report.gaps.push(Gap::new(name, "it has not been read yet", WAIT));
        }
        self.report.gaps.extend(fetch.gap().cloned());
        let up = fetch.gap().is_none();
        let source = status(SourceType::Repository, name.clone(), up, fetch.last_success);
        self.report.sources.push(source);
        if let Some(survey) = &watched.survey {
            self.add_survey_notices(name, survey);
        }
        let roots = watched.stacks.values().filter_map(|id| self.add_root(*id)).collect();
        self.report.coverage.repositories.push(RepositoryCoverage {
            source: name.clone(),
            commit: watched.survey.as_ref().and_then(|it| it.commit()).map(str::to_owned),
            roots,
        });
    }

    fn add_survey_notices(&mut self, repository: &str, survey: &Survey) {
        if let Some(commit) = survey.commit().filter(|_| survey.is_offline()) {
            let message = format!(
                "--no-fetch keeps it at commit {commit:.12}, from the cache; later commits are \
                 not checked"
            );
            self.add_notice(repository, message);
        }
        if let folders @ [_, ..] = survey.doubtful_modules() {
            let message = format!(
                "these folders have a backend, but are taken for Terragrunt's modules: {}; name \
                 in `stacks` any that is applied by itself, and `exclude` the others",
                listed(folders)
            );
            self.add_notice(repository, message);
        }
    }

    fn add_root(&mut self, id: StackId) -> Option<RootCoverage> {
        let stack = self.stacks.all.get(&id)?;
        let root = stack.root()?;
        let is_own = |state: &&WatchedState| {
            let id = StateId { stack: id, url: state.url.clone() };
            !state.is_code_withheld() && self.in_use.binary_search(&id).is_ok()
        };
        let states: Vec<_> = stack.states.values().filter(is_own).collect();
        let status = self.status_of(id, stack, root, &states);
        if status == RootStatus::NoState && stack.states.is_empty() {
            let message = format!("it has no state yet at {}, so it is not checked", stack.name);
            self.add_notice(&root.name, message);
        }
        Some(RootCoverage {
            path: root.path.clone(),
            kind: root.kind,
            status,
            backend: root.source.is_some().then(|| stack.name.clone()),
            states: states.into_iter().map(|state| self.add_state(root, state)).collect(),
        })
    }

    fn status_of(
        &self,
        id: StackId,
        stack: &WatchedStack,
        root: &Root,
        own: &[&WatchedState],
    ) -> RootStatus {
        let is_unreadable =
            stack.listing.gap().is_some() || own.iter().any(|it| it.contents.gap().is_some());
        let is_broken = stack.code.gap().is_some() || own.iter().any(|it| it.code_gap.is_some());
        if own.is_empty() && (root.is_overridden || self.overridden.contains(&id)) {
            RootStatus::Overridden
        } else if is_broken || (is_unreadable && !stack.is_optional) {
            RootStatus::Failing
        } else if is_unreadable {
            RootStatus::Skipped
        } else if !stack.listing.is_tried() || stack.states.values().any(is_untried) {
            RootStatus::Pending
        } else if own.is_empty() {
            RootStatus::NoState
        } else {
            RootStatus::Read
        }
    }

    fn add_state(&mut self, root: &Root, state: &WatchedState) -> RootState {
        let workspace = &state.entry.workspace;
        if let candidates @ [_, _, ..] = root.var_files.candidates(workspace) {
            let message = format!(
                "it was given no var file, since {} all have its workspace's name; to choose one, \
                 name the state in `stacks`",
                listed(candidates)
            );
            self.add_notice(&state.url, message);
        }
        RootState {
            state: state.url.clone(),
            workspace: workspace.clone(),
            var_files: root.shown_var_files(workspace),
        }
    }

    /// The states that are read and get no code, and those that no root or stack names.
    fn states_without_code(&self) -> Vec<Arc<str>> {
        let stacks = self.stacks;
        let read = self.in_use.iter().filter_map(|id| stacks.get(id));
        let read = read.filter(|(stack, state)| !stack.spec.has_code() || state.is_code_withheld());
        let mut urls: BTreeSet<_> = read.map(|(_, state)| state.url.clone()).collect();

        let named: HashSet<_> = stacks.all.values().flat_map(|it| it.states.keys()).collect();
        for watched in &stacks.repositories {
            // A root that could not be listed may be the owner of any of them.
            if watched.stacks.values().any(|id| is_unplaced(&stacks.all[id])) {
                continue;
            }
            let files = watched.survey.iter().flat_map(|survey| survey.state_files());
            let found = files.chain(&watched.bucket_states);
            urls.extend(found.filter(|url| !named.contains(url)).cloned());
        }
        urls.into_iter().collect()
    }

    fn add_notice(&mut self, scope: &str, message: String) {
        let kind = NoticeKind::NotChecked;
        self.report.notices.push(Notice { kind, scope: scope.to_owned(), message });
    }
}

fn is_untried(state: &WatchedState) -> bool {
    !state.contents.is_tried()
}

fn is_unplaced(stack: &WatchedStack) -> bool {
    stack.listing.latest().is_none() && !stack.root().is_some_and(|root| root.is_overridden)
}
