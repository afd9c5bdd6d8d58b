//! Starts the polls of stacks and projects, and merges what they bring back. It alone changes what is known.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::agenda::{Agenda, Task};
use super::context::{Context, PANIC_FIX, PANIC_REASON};
use super::discovery::Discovery;
use super::fleet::{Fleet, Scope};
use super::project::{Scan, Scanned};
use super::record::Record;
use super::stack::{LoadedStack, Poll, gap};
use super::tracker::is_news;
use super::{Progress, assemble};
use crate::history::Change;
use crate::model::{Kind, ProjectId, Report};

/// How many scans of a project in a row are thrown away because a state moved under them.
const MOST_DISCARDS: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Once,
    Repeating,
}

enum Finished {
    Stack(usize, Arc<LoadedStack>),
    Discovery(Discovery),
    Project(Arc<Scope>, Scanned),
}

/// Changes to findings, for history and the audit log.
pub(super) struct News {
    pub at: Timestamp,
    pub previous_scan: Option<Timestamp>,
    pub changes: Vec<Change>,
}

/// Holds back scans until certain sources have been read, so that they start from a settled picture.
#[derive(Default)]
struct Barrier {
    awaited: HashSet<Task>,
    held_projects: BTreeSet<ProjectId>,
}

pub(super) struct Engine {
    pub context: Arc<Context>,
    pub stacks: Vec<Arc<LoadedStack>>,
    pub discovery: Arc<Discovery>,
    pub fleet: Arc<Fleet>,
    pub records: BTreeMap<ProjectId, Record>,
    /// Every source has been tried, and `fleet` reflects that.
    pub is_settled: bool,
    pub scans: u64,
    /// Whoever runs the engine takes these.
    pub news: Vec<News>,
    tasks: JoinSet<Finished>,
    /// What is running, and whether it must run again as soon as it ends.
    running: HashMap<Task, bool>,
    agenda: Agenda,
    barrier: Option<Barrier>,
    discards: HashMap<ProjectId, u8>,
}

impl Engine {
    pub(super) fn new(context: Context) -> Self {
        Self {
            stacks: context.sources.iter().map(|_| Arc::default()).collect(),
            agenda: Agenda::new(context.config.interval),
            context: Arc::new(context),
            discovery: Arc::default(),
            fleet: Arc::default(),
            records: BTreeMap::new(),
            is_settled: false,
            scans: 0,
            news: Vec::new(),
            tasks: JoinSet::new(),
            running: HashMap::new(),
            barrier: None,
            discards: HashMap::new(),
        }
    }

    /// Reads every source, and then scans every project.
    pub(super) fn start(&mut self) {
        let discovery = (!self.context.config.parents.is_empty()).then_some(Task::Discovery);
        self.await_sources((0..self.stacks.len()).map(Task::Stack).chain(discovery).collect());
    }

    /// Starts over with another configuration. Findings, and what each remaining stack last held, carry over.
    pub(super) fn reconfigure(&mut self, context: Context) {
        let old = std::mem::replace(self, Self::new(context));
        let kept = |stack| {
            Some(old.stacks[old.context.config.stacks.iter().position(|old| old == stack)?].clone())
        };
        self.stacks = self
            .context
            .config
            .stacks
            .iter()
            .map(|stack| kept(stack).unwrap_or_default())
            .collect();
        if old.context.config.parents == self.context.config.parents {
            self.discovery = old.discovery;
        }
        // Holding the old scopes back makes each project scan again, under the new expectations and ignore rules.
        let held_projects = old.fleet.scopes.keys().cloned().collect();
        (self.fleet, self.records, self.scans, self.news) =
            (old.fleet, old.records, old.scans, old.news);
        self.is_settled = old.is_settled;
        self.barrier = Some(Barrier { held_projects, ..Barrier::default() });
        self.start();
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.tasks.is_empty()
    }

    pub(super) fn progress(&self) -> Progress {
        let total = self.fleet.scopes.len();
        Progress { done: total.min(self.scans as usize), total }
    }

    pub(super) fn report(&self) -> Report {
        assemble::report(self)
    }

    /// Waits for a task to end or to fall due, and deals with it. Nothing is lost if this is cancelled.
    pub(super) async fn step(&mut self) {
        tokio::select! {
            // Every task catches its own panics.
            Some(Ok(finished)) = self.tasks.join_next() => self.finish(finished),
            task = self.agenda.next() => match task {
                Task::LiftBarrier => self.lift_barrier(),
                task if self.running.contains_key(&task) => {}
                task => self.run(task),
            },
        }
    }

    /// Runs a task now or, if it is running, again when it ends.
    fn run(&mut self, task: Task) {
        if let Some(again) = self.running.get_mut(&task) {
            *again = true;
            return;
        }
        let context = self.context.clone();
        match &task {
            &Task::Stack(position) => {
                let previous = self.stacks[position].clone();
                let panicked = gap(&context.sources[position], PANIC_REASON, PANIC_FIX);
                let poll = caught(Poll { context, position, previous: previous.clone() }.run());
                self.tasks.spawn(poll.map(move |loaded| {
                    Finished::Stack(
                        position,
                        loaded
                            .unwrap_or_else(|| LoadedStack {
                                failure: Some(panicked),
                                ..(*previous).clone()
                            })
                            .into(),
                    )
                }));
            }
            Task::Discovery => drop(
                self.tasks.spawn(self.discovery.clone().repeat(context).map(Finished::Discovery)),
            ),
            Task::Project(project) => {
                let Some(scope) = self.fleet.scopes.get(project).cloned() else { return };
                let record = self.records.entry(project.clone()).or_default();
                let (earlier, open_rules) =
                    (record.tracker.known().clone(), record.open_rules.clone());
                let basis = record.basis.clone();
                let scan = Scan {
                    context,
                    fleet: self.fleet.clone(),
                    scope: scope.clone(),
                    earlier,
                    open_rules,
                    basis,
                };
                self.tasks.spawn(caught(scan.run()).map(|ended| {
                    Finished::Project(
                        scope,
                        ended.and_then(Result::ok).unwrap_or(Scanned::Panicked),
                    )
                }));
            }
            Task::LiftBarrier => return,
        }
        self.running.insert(task, false);
    }

    fn finish(&mut self, finished: Finished) {
        let task = match &finished {
            Finished::Stack(position, _) => Task::Stack(*position),
            Finished::Discovery(_) => Task::Discovery,
            Finished::Project(scope, _) => Task::Project(scope.declared.project.clone()),
        };
        let again = self.running.remove(&task) == Some(true);
        if self.context.mode == Mode::Repeating {
            self.agenda.repeat(task.clone());
        }
        let sources_changed = match finished {
            Finished::Stack(position, loaded) => {
                let earlier = std::mem::replace(&mut self.stacks[position], loaded);
                !earlier.declares_the_same_as(&self.stacks[position])
            }
            Finished::Discovery(discovery) => {
                self.discovery = Arc::new(discovery);
                true
            }
            Finished::Project(scope, scanned) => {
                self.conclude(&scope, scanned, again);
                false
            }
        };
        if again {
            self.run(task.clone());
        }
        let Some(barrier) = &mut self.barrier else {
            if sources_changed {
                self.regroup();
            }
            return;
        };
        if !again && barrier.awaited.remove(&task) && barrier.awaited.is_empty() {
            self.lift_barrier();
        }
    }

    /// `superseded` says that the project's declarations changed during the scan, and that another is about to start.
    fn conclude(&mut self, scope: &Scope, scanned: Scanned, superseded: bool) {
        let project = &scope.declared.project;
        let Some(record) =
            self.records.get_mut(project).filter(|_| self.fleet.scopes.contains_key(project))
        else {
            return;
        };
        let discards = self.discards.remove(project).unwrap_or_default();
        let outcome = match scanned {
            Scanned::Judged(outcome) => outcome,
            Scanned::Unchanged { at, took } => {
                self.scans += 1;
                return record.accept_unchanged(at, took);
            }
            Scanned::Panicked => {
                self.scans += 1;
                return record.accept_panic(project, self.context.now());
            }
        };
        // What has just appeared may be in a state that has had no part in this project so far.
        let has_appeared = outcome.judgement.verdicts.iter().any(|verdict| {
            verdict.finding.kind == Kind::Unmanaged
                && verdict.finding.witnessed
                && is_news(record.tracker.known(), verdict)
        });
        let must_look_again = has_appeared && discards == 0 && record.scanned_at.is_some();
        if discards < MOST_DISCARDS
            && (superseded || must_look_again || !outcome.moved_states.is_empty())
        {
            self.discards.insert(project.clone(), discards + 1);
            if !superseded {
                self.barrier.get_or_insert_default().held_projects.insert(project.clone());
                let has_moved = |stack: &LoadedStack| {
                    stack.states.iter().any(|state| outcome.moved_states.contains(&state.url))
                };
                let stacks =
                    self.stacks.iter().enumerate().filter(|(_, it)| {
                        has_moved(it) || (must_look_again && it.failure.is_none())
                    });
                self.await_sources(stacks.map(|(position, _)| Task::Stack(position)).collect());
            }
            return;
        }
        self.scans += 1;
        // What shows as a gap closes may have been there for as long as the gap.
        let saw_as_much = record.gaps.len() <= outcome.judgement.gaps.len();
        let (at, previous_scan) = (outcome.at, record.scanned_at.filter(|_| saw_as_much));
        let changes = record.accept(project, *outcome);
        self.news.push(News { at, previous_scan, changes });
    }

    fn await_sources(&mut self, sources: Vec<Task>) {
        let barrier = self.barrier.get_or_insert_default();
        barrier.awaited.extend(sources.iter().cloned());
        if barrier.awaited.is_empty() {
            return self.lift_barrier();
        }
        if let Some(patience) = self.context.patience() {
            self.agenda.no_later_than(Task::LiftBarrier, Instant::now() + patience);
        }
        sources.into_iter().for_each(|source| self.run(source));
    }

    fn lift_barrier(&mut self) {
        let held_projects = self.barrier.take().unwrap_or_default().held_projects;
        self.agenda.cancel(&Task::LiftBarrier);
        self.regroup();
        for task in held_projects.into_iter().map(Task::Project) {
            if !self.running.contains_key(&task) {
                self.run(task);
            }
        }
    }

    /// Cuts the stacks up by project again. Live is read anew wherever that changes anything: it must not be older than state.
    fn regroup(&mut self) {
        let fleet =
            Arc::new(Fleet::new(&self.context.config, &self.stacks, &self.discovery, &self.fleet));
        let earlier = std::mem::replace(&mut self.fleet, fleet.clone());
        for (project, scope) in &fleet.scopes {
            if !earlier.scopes.get(project).is_some_and(|earlier| Arc::ptr_eq(earlier, scope)) {
                self.run(Task::Project(project.clone()));
            }
        }
        // Having nothing at all to check is a gap too, and no gap ends a finding.
        let in_doubt = fleet.unplaced
            || fleet.projects.is_empty()
            || !self.discovery.is_whole(&self.context.config);
        let at = self.context.now();
        self.records.retain(|project, record| {
            if fleet.scopes.contains_key(project) {
                return true;
            }
            self.news.push(News {
                at,
                previous_scan: None,
                changes: record.retire(&fleet, in_doubt, at),
            });
            !record.tracker.known().is_empty()
        });
        self.context.lists.keep_only(&fleet.projects);
        self.is_settled |= self.stacks.iter().all(|stack| stack.is_tried())
            && self.discovery.is_tried(&self.context.config);
    }
}

async fn caught<T>(work: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(work).catch_unwind().await.ok()
}
