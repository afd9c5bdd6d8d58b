//! Finds who made the change behind a finding, in the Admin Activity audit log. The searches run
//! beside the scans, and no scan waits for one.

mod attribution;
mod matching;
mod question;
mod searches;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

pub(super) use self::question::{Answer, Question};
use self::searches::SearchError;
use crate::google::Google;
use crate::model::{Attribution, Notice, NoticeKind, ProjectId};

/// How the reason starts when the log could not be read. The history stores only the reason, so
/// after a restart this is how such a finding is known to need another search.
const UNREADABLE: &str = "the audit log could not be read";

/// The daemon's end of the task that searches, which stops when this is dropped.
pub(super) struct Authors {
    questions: UnboundedSender<Vec<Question>>,
    answers: UnboundedReceiver<Answer>,
    /// The projects whose log could not be read, and why.
    unreadable: BTreeMap<ProjectId, String>,
}

impl Authors {
    pub(super) fn start(google: Google) -> Self {
        let (questions, answers) = searches::spawn(move |project, since| {
            let google = google.clone();
            async move {
                google.admin_activity(&project, since).await.map_err(|error| SearchError {
                    reason: format!("{UNREADABLE}: {error}. Fix: {}", error.fix()),
                    is_transient: error.class().is_transient(),
                })
            }
        });
        Self { questions, answers, unreadable: BTreeMap::new() }
    }

    /// Asks about those findings that the log has not been searched for.
    pub(super) fn ask(&self, questions: impl Iterator<Item = Question>) {
        let is_unsearched = |question: &Question| {
            question.finding.author.as_ref().is_none_or(|it| why_unreadable(it).is_some())
        };
        let questions: Vec<_> = questions.filter(is_unsearched).collect();
        if !questions.is_empty() && self.questions.send(questions).is_err() {
            tracing::error!("authors are no longer looked up: their task has stopped");
        }
    }

    /// Waits for answers, and takes all that have come. Nothing is lost if this is cancelled.
    pub(super) async fn answers(&mut self) -> Option<Vec<Answer>> {
        let mut answers = Vec::new();
        self.answers.recv_many(&mut answers, usize::MAX).await;
        for (finding, author) in &answers {
            let project = finding.resource.scope_label();
            match why_unreadable(author) {
                Some(reason) => self.unreadable.insert(project.into(), reason.to_owned()),
                None => self.unreadable.remove(project),
            };
        }
        (!answers.is_empty()).then_some(answers)
    }

    pub(super) fn notices(&self) -> impl Iterator<Item = Notice> {
        self.unreadable.iter().map(|(project, reason)| Notice {
            kind: NoticeKind::AuditLog,
            scope: format!("projects/{project}"),
            message: reason.clone(),
        })
    }
}

fn why_unreadable(author: &Attribution) -> Option<&str> {
    match author {
        Attribution::Unknown { reason } if reason.starts_with(UNREADABLE) => Some(reason),
        _ => None,
    }
}
