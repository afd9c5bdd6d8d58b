//! When to search which project: soon for what matters, and always well inside the quota.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use super::attribution::CallIndex;
use super::question::{Answer, Question};
use crate::google::AuditLog;
use crate::model::{Attribution, FindingId, Kind, ProjectId, Severity};

/// Entries reach the log late, so a search that found nothing certain is repeated after each of
/// these pauses.
const RETRIES: [Duration; 3] =
    [Duration::from_secs(15), Duration::from_secs(60), Duration::from_secs(300)];
/// The least time between two searches of one project.
const PROJECT_PAUSE: Duration = Duration::from_secs(5);
/// How long a project that refused is left alone.
const REFUSAL_PAUSE: Duration = Duration::from_secs(15 * 60);
/// Logging allows 60 requests a minute, and may charge every project's to the caller's own. After
/// a burst, searches keep to a third of that.
const PACE: Duration = Duration::from_secs(3);
const BURST: u32 = 10;

pub(super) struct SearchError {
    pub reason: String,
    pub is_transient: bool,
}

/// Starts the task, which ends when the sender is dropped.
pub(super) fn spawn<Search>(
    search: impl Fn(ProjectId, Timestamp) -> Search + Send + 'static,
) -> (UnboundedSender<Vec<Question>>, UnboundedReceiver<Answer>)
where
    Search: Future<Output = Result<AuditLog, SearchError>> + Send,
{
    let (ask, mut questions) = unbounded_channel::<Vec<Question>>();
    let (answers, answered) = unbounded_channel();
    let mut queue = SearchQueue { projects: HashMap::new(), paced_until: Instant::now(), answers };
    tokio::spawn(async move {
        loop {
            let next = queue.next();
            let due = next.as_ref().map_or_else(Instant::now, |(due, _)| *due);
            tokio::select! {
                // Questions come first, so that every one that is waiting joins the search.
                biased;
                batch = questions.recv() => match batch {
                    Some(batch) => batch.into_iter().for_each(|question| queue.receive(question)),
                    None => return,
                },
                () = sleep_until(due), if next.is_some() => {
                    let Some((_, project)) = next else { continue };
                    let Some(since) = queue.start_search(&project) else { continue };
                    let outcome = search(project.clone(), since).await;
                    queue.finish_search(&project, &outcome);
                }
            }
        }
    });
    (ask, answered)
}

struct SearchQueue {
    projects: HashMap<ProjectId, ProjectQueue>,
    /// When the searches made so far would have finished at the steady pace.
    paced_until: Instant,
    answers: UnboundedSender<Answer>,
}

struct ProjectQueue {
    waiting: HashMap<FindingId, Waiting>,
    /// When the project is next to be searched, and how urgently. `None` if nothing is waiting.
    turn: Option<(Instant, Urgency)>,
    not_before: Instant,
    /// Why the latest search was refused. It stands until `not_before`.
    refusal: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Urgency {
    severity: Severity,
    was_watched: bool,
}

struct Waiting {
    question: Question,
    due: Instant,
    retries: usize,
    answered: Option<Attribution>,
}

impl ProjectQueue {
    fn new(now: Instant) -> Self {
        Self { waiting: HashMap::new(), turn: None, not_before: now, refusal: None }
    }

    fn push(&mut self, waiting: Waiting) {
        let question = &waiting.question;
        let due = waiting.due.max(self.not_before);
        let urgency =
            Urgency { severity: question.finding.severity, was_watched: question.was_watched() };
        self.turn = Some(match self.turn {
            Some((other_due, other_urgency)) => (due.min(other_due), urgency.max(other_urgency)),
            None => (due, urgency),
        });
        self.waiting.insert(question.finding.id.clone(), waiting);
    }

    /// Queues a question for another search, unless it has had all its retries.
    fn retry(&mut self, waiting: Waiting, now: Instant) {
        // A search that was made for another question uses up no retry.
        if waiting.due > now {
            self.push(waiting);
        } else if let Some(&pause) = RETRIES.get(waiting.retries) {
            self.push(Waiting { due: now + pause, retries: waiting.retries + 1, ..waiting });
        }
    }
}

impl SearchQueue {
    fn receive(&mut self, question: Question) {
        let now = Instant::now();
        let finding = &question.finding;
        let reason = match finding.resource.project() {
            _ if finding.kind == Kind::Conflict => {
                "two states declare it, which no call to Google brings about"
            }
            None => "it belongs to an organization or a folder, whose audit log is not read",
            Some(project) => {
                let project = self.projects.entry(project.into());
                let project = project.or_insert_with(|| ProjectQueue::new(now));
                match &project.refusal {
                    Some(refusal) if now < project.not_before => refusal,
                    _ => {
                        project.push(Waiting { question, due: now, retries: 0, answered: None });
                        return;
                    }
                }
            }
        };
        // A send fails only when the daemon has stopped, and then this task is about to.
        self.answers.send((finding.clone(), Attribution::Unknown { reason: reason.into() })).ok();
    }

    /// The next project to search, and when: the most urgent of those that are due first.
    fn next(&self) -> Option<(Instant, ProjectId)> {
        let now = Instant::now();
        let allowed = now + self.paced_until.saturating_duration_since(now + PACE * BURST);
        let turns = self.projects.iter().filter_map(|(id, project)| Some((project.turn?, id)));
        let ((due, _), id) =
            turns.min_by_key(|&((due, urgency), _)| (due.max(allowed), Reverse(urgency), due))?;
        Some((due.max(allowed), id.clone()))
    }

    /// Counts a search against the pace, and gives the time that it must reach back to.
    fn start_search(&mut self, project: &ProjectId) -> Option<Timestamp> {
        self.paced_until = self.paced_until.max(Instant::now()) + PACE;
        let waiting = self.projects.get(project)?.waiting.values();
        waiting.map(|waiting| waiting.question.earliest()).min()
    }

    fn finish_search(&mut self, id: &ProjectId, outcome: &Result<AuditLog, SearchError>) {
        let Some(project) = self.projects.get_mut(id) else { return };
        let now = Instant::now();
        let error = outcome.as_ref().err();
        if let Some(error) = error {
            tracing::warn!("findings in {id} have no author: {}", error.reason);
        }
        project.refusal = error.filter(|it| !it.is_transient).map(|it| it.reason.clone());
        let pause = if project.refusal.is_some() { REFUSAL_PAUSE } else { PROJECT_PAUSE };
        project.not_before = now + pause;
        project.turn = None;

        let calls = outcome.as_ref().map(CallIndex::new);
        for mut waiting in std::mem::take(&mut project.waiting).into_values() {
            let answer = match &calls {
                Ok(calls) => calls.explain(&waiting.question),
                Err(error) => Attribution::Unknown { reason: error.reason.clone() },
            };
            let is_certain = matches!(&answer, Attribution::Found(it) if it.caveat.is_none());
            let may_improve = match error {
                Some(error) => error.is_transient,
                None => !is_certain && waiting.question.was_watched(),
            };
            // A failed search does not take back what an earlier one found.
            if waiting.answered.as_ref().is_none_or(|it| error.is_none() && *it != answer) {
                waiting.answered = Some(answer.clone());
                self.answers.send((waiting.question.finding.clone(), answer)).ok();
            }
            if may_improve {
                project.retry(waiting, now);
            }
        }
    }
}
