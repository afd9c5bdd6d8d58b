//! When each task is next due. Every task has its own phase in the interval, so that polls do not come in bursts.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::Instant;

use crate::model::ProjectId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Task {
    /// By position in the configuration.
    Stack(usize),
    /// The search for projects under folders and organisations.
    Discovery,
    Project(ProjectId),
    /// Stop waiting for a slow source.
    LiftBarrier,
}

pub(super) struct Agenda {
    began: Instant,
    interval: Duration,
    /// Random, so that two replicas do not poll a project in step.
    phases: RandomState,
    by_time: BTreeSet<(Instant, Task)>,
    by_task: HashMap<Task, Instant>,
}

impl Agenda {
    pub(super) fn new(interval: Duration) -> Self {
        Self {
            began: Instant::now(),
            interval,
            phases: RandomState::new(),
            by_time: BTreeSet::new(),
            by_task: HashMap::new(),
        }
    }

    /// Makes the task due at its next turn. Turns that passed while it ran are not made up for.
    pub(super) fn repeat(&mut self, task: Task) {
        let (interval, elapsed) =
            (self.interval.as_millis().max(1), self.began.elapsed().as_millis());
        let phase = u128::from(self.phases.hash_one(&task)) % interval;
        let turn = elapsed + interval - (elapsed + phase) % interval;
        self.no_later_than(task, self.began + Duration::from_millis(turn as u64));
    }

    pub(super) fn no_later_than(&mut self, task: Task, due: Instant) {
        let due = self.cancel(&task).map_or(due, |earlier| earlier.min(due));
        self.by_time.insert((due, task.clone()));
        self.by_task.insert(task, due);
    }

    pub(super) fn cancel(&mut self, task: &Task) -> Option<Instant> {
        let (task, due) = self.by_task.remove_entry(task)?;
        self.by_time.remove(&(due, task));
        Some(due)
    }

    /// Waits for the first task to fall due. Nothing is lost if this is cancelled.
    pub(super) async fn next(&mut self) -> Task {
        let Some((due, task)) = self.by_time.first().cloned() else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(due).await;
        self.cancel(&task);
        task
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_task_comes_once_an_interval_and_they_are_spread_over_it() {
        let (interval, tasks) = (Duration::from_secs(60), 2000);
        let (mut agenda, began) = (Agenda::new(interval), Instant::now());
        (0..tasks).for_each(|position| agenda.repeat(Task::Stack(position)));
        let (mut last_run, mut by_tenth) = (HashMap::new(), [0; 10]);
        for _ in 0..3 * tasks {
            let task = agenda.next().await;
            match last_run.insert(task.clone(), Instant::now()) {
                Some(last) => assert_eq!(last.elapsed(), interval),
                None => by_tenth[((began.elapsed().as_millis() - 1) / 6000) as usize] += 1,
            }
            agenda.repeat(task);
        }
        assert!(by_tenth.iter().all(|count| (100..300).contains(count)), "{by_tenth:?}");
    }
}
