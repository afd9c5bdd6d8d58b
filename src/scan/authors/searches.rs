//! When to search which project: soon for what matters, and always well inside the quota.

use std::collections::HashMap;

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use super::verdict::{self, Calls};
use super::{Answer, Question};
use crate::google::AuditLog;
use crate::model::{Attribution, FindingId, Kind, ProjectId, Severity};

/// Entries reach the log late, so a search that found nothing certain is repeated after each of these pauses.
const RETRIES: [Duration; 3] =
    [Duration::from_secs(15), Duration::from_secs(60), Duration::from_secs(300)];
/// The least time between two searches of one project.
const PROJECT_PAUSE: Duration = Duration::from_secs(5);
/// How long a project that refused is left alone.
const REFUSAL_PAUSE: Duration = Duration::from_secs(15 * 60);
/// Logging allows 60 requests a minute, and may charge every project's to the caller's own. After a burst, searches
/// keep to a third of that.
const PACE: Duration = Duration::from_secs(3);
const BURST: u32 = 10;

pub struct Failure {
    pub reason: String,
    pub is_transient: bool,
}

/// Starts the task, which ends when the sender is dropped.
pub fn spawn<Search>(
    search: impl Fn(ProjectId, Timestamp) -> Search + Send + 'static,
) -> (UnboundedSender<Vec<Question>>, UnboundedReceiver<Answer>)
where
    Search: Future<Output = Result<AuditLog, Failure>> + Send,
{
    let (ask, mut questions) = unbounded_channel::<Vec<Question>>();
    let (answers, answered) = unbounded_channel();
    let mut desk = Desk { projects: HashMap::new(), paid_until: Instant::now(), answers };
    tokio::spawn(async move {
        loop {
            let next = desk.next();
            let due = next.as_ref().map_or_else(Instant::now, |(due, _)| *due);
            tokio::select! {
                // Every question that is waiting joins the search.
                biased;
                batch = questions.recv() => match batch {
                    Some(batch) => batch.into_iter().for_each(|question| desk.receive(question)),
                    None => return,
                },
                () = sleep_until(due), if next.is_some() => {
                    if let Some((_, project)) = next && let Some(since) = desk.start_search(&project) {
                        let outcome = search(project.clone(), since).await;
                        desk.finish_search(&project, &outcome);
                    }
                }
            }
        }
    });
    (ask, answered)
}

struct Desk {
    projects: HashMap<ProjectId, Project>,
    /// When the searches made so far would have finished at the steady pace.
    paid_until: Instant,
    answers: UnboundedSender<Answer>,
}

struct Project {
    waiting: HashMap<FindingId, Waiting>,
    /// When it is next to be searched, and how urgently, if anything is waiting.
    turn: Option<(Instant, Urgency)>,
    not_before: Instant,
    /// Why the latest search was refused. It stands until `not_before`.
    refusal: Option<String>,
}

/// The worst severity that is waiting, and whether its change was seen to happen.
type Urgency = (Severity, bool);

struct Waiting {
    question: Question,
    due: Instant,
    retries: usize,
    answered: Option<Attribution>,
}

impl Project {
    fn queue(&mut self, waiting: Waiting) {
        let Question { finding, absent_at, .. } = &waiting.question;
        let (due, urgency) =
            (waiting.due.max(self.not_before), (finding.severity, absent_at.is_some()));
        self.turn =
            Some(self.turn.map_or((due, urgency), |turn| (due.min(turn.0), urgency.max(turn.1))));
        self.waiting.insert(finding.id.clone(), waiting);
    }
}

impl Desk {
    fn receive(&mut self, question: Question) {
        let (finding, now) = (&question.finding, Instant::now());
        let project = self.projects.entry(finding.resource.scope_label().into());
        let project = project.or_insert_with(|| Project {
            waiting: HashMap::new(),
            turn: None,
            not_before: now,
            refusal: None,
        });
        let unanswerable = match (finding.kind, finding.resource.project()) {
            (Kind::Conflict, _) => {
                Some("two states declare it, which no call to Google brings about")
            }
            (_, None) => {
                Some("it belongs to an organization or a folder, whose audit log is not read")
            }
            _ => project.refusal.as_deref().filter(|_| now < project.not_before),
        };
        match unanswerable {
            // A send fails only when the scanner has stopped, and then this task is about to.
            Some(reason) => drop(
                self.answers
                    .send((finding.clone(), Attribution::Unknown { reason: reason.into() })),
            ),
            None => project.queue(Waiting { question, due: now, retries: 0, answered: None }),
        }
    }

    /// The next project to search, and when: the most urgent of those that are due first.
    fn next(&self) -> Option<(Instant, ProjectId)> {
        let now = Instant::now();
        let allowed = now + self.paid_until.saturating_duration_since(now + PACE * BURST);
        let turns = self.projects.iter().filter_map(|(id, project)| Some((project.turn?, id)));
        let ((due, _), id) = turns.min_by_key(|&((due, urgency), _)| {
            (due.max(allowed), std::cmp::Reverse(urgency), due)
        })?;
        Some((due.max(allowed), id.clone()))
    }

    /// Counts a search against the pace, and gives the time that it must reach back to.
    fn start_search(&mut self, project: &ProjectId) -> Option<Timestamp> {
        self.paid_until = self.paid_until.max(Instant::now()) + PACE;
        self.projects
            .get(project)?
            .waiting
            .values()
            .map(|waiting| verdict::earliest(&waiting.question))
            .min()
    }

    fn finish_search(&mut self, id: &ProjectId, outcome: &Result<AuditLog, Failure>) {
        let Some(project) = self.projects.get_mut(id) else { return };
        let now = Instant::now();
        let calls = outcome.as_ref().map(Calls::new);
        if let Err(failure) = outcome {
            tracing::warn!("findings in {id} have no author: {}", failure.reason);
        }
        project.refusal = outcome
            .as_ref()
            .err()
            .filter(|failure| !failure.is_transient)
            .map(|failure| failure.reason.clone());
        project.not_before =
            now + if project.refusal.is_some() { REFUSAL_PAUSE } else { PROJECT_PAUSE };
        project.turn = None;

        for mut waiting in std::mem::take(&mut project.waiting).into_values() {
            let (answer, may_improve) = match &calls {
                Ok(calls) => {
                    let answer = calls.explain(&waiting.question);
                    let is_certain =
                        matches!(&answer, Attribution::Found(author) if author.caveat.is_none());
                    (answer, !is_certain && waiting.question.absent_at.is_some())
                }
                Err(failure) => {
                    (Attribution::Unknown { reason: failure.reason.clone() }, failure.is_transient)
                }
            };
            // A failed search does not take back what an earlier one found.
            if waiting.answered.as_ref().is_none_or(|answered| calls.is_ok() && *answered != answer)
            {
                waiting.answered = Some(answer.clone());
                self.answers.send((waiting.question.finding.clone(), answer)).ok();
            }
            if may_improve && waiting.due <= now {
                let Some(&pause) = RETRIES.get(waiting.retries) else { continue };
                project.queue(Waiting {
                    due: now + pause,
                    retries: waiting.retries + 1,
                    ..waiting
                });
            } else if may_improve {
                project.queue(waiting);
            }
        }
    }
}
