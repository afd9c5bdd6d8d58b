//! Picks the logged call that best explains a finding, and says how sure that is.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::matching::{LoggedCall, Relevance, target_of};
use super::question::{Question, SLACK};
use crate::google::{AuditEntry, AuditLog};
use crate::model::{Attribution, Author, Origin};

/// A project's successful calls by what they were made on, newest first.
pub(super) struct CallIndex<'a> {
    by_target: HashMap<String, Vec<LoggedCall<'a>>>,
    truncated: bool,
}

/// A call that could have caused the finding.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    entry: &'a AuditEntry,
    relevance: Relevance,
}

impl<'a> CallIndex<'a> {
    pub(super) fn new(log: &'a AuditLog) -> Self {
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for call in successful_calls(log).into_iter().rev().map(LoggedCall::new) {
            by_target.entry(call.target.clone()).or_default().push(call);
        }
        Self { by_target, truncated: log.truncated }
    }

    pub(super) fn explain(&self, question: &Question) -> Attribution {
        // Any call that the log has is older than the finding, and not to blame for it.
        if question.finding.origin == Some(Origin::Code) {
            let reason = "the change is in the code, whose own history names its author".to_owned();
            return Attribution::Unknown { reason };
        }
        let candidates = self.candidates(question);
        let Some(chosen) = best(&candidates) else {
            return Attribution::Unknown { reason: self.why_nobody(question) };
        };
        let entry = chosen.entry;
        let principal = entry.principal.as_deref().unwrap_or("a principal that the log withholds");
        Attribution::Found(Author {
            principal: principal.to_owned(),
            at: entry.time,
            tool: tool(entry).to_owned(),
            method: entry.method.clone(),
            user_agent: entry.user_agent.clone().filter(|agent| !agent.is_empty()),
            caveat: caveat(chosen, &candidates, question).map(str::to_owned),
        })
    }

    /// The candidates, newest first.
    fn candidates(&self, question: &Question) -> Vec<Candidate<'a>> {
        let earliest = question.earliest();
        let is_in_time =
            |at: Timestamp| at >= earliest && at.duration_since(question.seen_at) <= SLACK;
        let is_recent = |candidate: &Candidate<'_>| question.is_recent(candidate.entry.time);

        let calls = self.by_target.get(&target_of(&question.finding.resource));
        let calls = calls.into_iter().flatten().filter(|call| is_in_time(call.entry.time));
        let mut candidates: Vec<_> = calls
            .map(|it| Candidate { entry: it.entry, relevance: it.relevance(&question.finding) })
            .filter(|candidate| match candidate.relevance {
                Relevance::Unrelated => false,
                Relevance::Unspecified => question.was_watched() || is_recent(candidate),
                Relevance::Touches | Relevance::SetsLive => true,
            })
            .collect();
        // Beside a recent call, an old one counts only if it set the very value.
        if question.was_watched() && candidates.iter().any(is_recent) {
            candidates.retain(|it| is_recent(it) || it.relevance == Relevance::SetsLive);
        }
        candidates
    }

    fn why_nobody(&self, question: &Question) -> String {
        let since = question.earliest().strftime("%Y-%m-%d %H:%M UTC");
        if self.truncated {
            "the audit log is too busy to search to the end, and its latest calls do not explain \
             this"
                .to_owned()
        } else if question.finding.state_agrees && question.finding.origin.is_none() {
            format!(
                "no call since {since} explains it; the declaration may have moved, and not the \
                 resource"
            )
        } else {
            format!("no call in the audit log since {since} explains it")
        }
    }
}

/// The calls that succeeded, oldest first.
///
/// A long operation is logged twice. Its start has the request, and only its end says whether it
/// failed.
fn successful_calls(log: &AuditLog) -> Vec<&AuditEntry> {
    let failed = log.entries.iter().filter(|entry| entry.failed);
    let mut seen_operations: HashSet<&str> =
        failed.filter_map(|entry| entry.operation.as_deref()).collect();
    let mut entries: Vec<_> = log.entries.iter().rev().filter(|entry| !entry.failed).collect();
    entries.sort_by_key(|entry| entry.time);
    entries.retain(|entry| entry.operation.as_deref().is_none_or(|id| seen_operations.insert(id)));
    entries
}

/// Some tools send the whole resource with every edit, and so repeat a value that somebody else
/// brought in. Of the latest run of calls that carry the live value, the first is the cause.
fn best<'a>(newest_first: &[Candidate<'a>]) -> Option<Candidate<'a>> {
    let specific = || newest_first.iter().filter(|it| it.relevance != Relevance::Unspecified);
    let run = specific()
        .skip_while(|it| it.relevance != Relevance::SetsLive)
        .take_while(|it| it.relevance == Relevance::SetsLive);
    run.last().or_else(|| specific().next()).or(newest_first.first()).copied()
}

/// Why the chosen call may not be the cause after all.
fn caveat(
    chosen: Candidate<'_>,
    candidates: &[Candidate<'_>],
    question: &Question,
) -> Option<&'static str> {
    let mut touching = candidates.iter().filter(|it| it.relevance == Relevance::Touches);
    let is_later = |other: &Candidate<'_>| {
        chosen.entry.time < other.entry.time && other.entry.time < question.seen_at
    };
    let is_old = !question.is_recent(chosen.entry.time);
    Some(match chosen.relevance {
        Relevance::Unspecified => {
            "the log shows this call on the resource, but not that it caused this difference"
        }
        _ if is_old && !question.was_watched() => {
            "the difference was there when gke-drift first looked; this is the last call known to \
             bear on it"
        }
        _ if is_old => {
            "the call came well before the difference showed, as a slow operation's does"
        }
        Relevance::SetsLive if touching.any(is_later) => {
            "this call set the live value, but a later one changed the same thing"
        }
        Relevance::Touches if touching.any(|it| it.entry.principal != chosen.entry.principal) => {
            "others changed the same thing at about that time; this call was the last"
        }
        _ => return None,
    })
}

fn tool(entry: &AuditEntry) -> &'static str {
    let agent = entry.user_agent.as_deref().unwrap_or_default().to_ascii_lowercase();
    let principal = entry.principal.as_deref().unwrap_or_default();
    let is_gke = principal.ends_with("@container-engine-robot.iam.gserviceaccount.com");
    if is_gke || entry.method.contains("ClusterManagerInternal") {
        return "GKE itself";
    }
    let marks = [
        ("terraform", "Terraform"),
        ("opentofu", "Terraform"),
        ("gcloud", "gcloud"),
        ("mozilla/", "console"),
    ];
    marks.into_iter().find(|(mark, _)| agent.contains(mark)).map_or("other", |(_, tool)| tool)
}
