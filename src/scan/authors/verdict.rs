//! Choosing the call that best explains a finding, and saying how sure that is.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::Question;
use super::fit::{Call, Fit, target_of};
use crate::google::{AuditEntry, AuditLog};
use crate::model::{Attribution, Author, ResourceType};

/// Covers the two clocks, and the time that a scan or a firewall change takes.
const SLACK: SignedDuration = SignedDuration::from_mins(2);
/// A GKE operation may show its effect this long after the call.
const LONGEST_OPERATION: SignedDuration = SignedDuration::from_hours(3);
/// How far to look for a difference that was there from the first scan.
const LOOKBACK: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The earliest that a call could have caused the finding.
pub fn earliest(Question { finding, seen_at, absent_at }: &Question) -> Timestamp {
    let (from, back) = match (absent_at, finding.resource.resource_type()) {
        (None, _) => (*seen_at, LOOKBACK),
        (Some(absent_at), ResourceType::Cluster | ResourceType::NodePool) => {
            (*absent_at, LONGEST_OPERATION)
        }
        (Some(absent_at), ResourceType::Firewall | ResourceType::PolicyRule) => (*absent_at, SLACK),
    };
    from.checked_sub(back).unwrap_or(from)
}

/// A project's successful calls by what they were made on, newest first.
pub struct Calls<'a> {
    by_target: HashMap<String, Vec<Call<'a>>>,
    truncated: bool,
}

impl<'a> Calls<'a> {
    pub fn new(log: &'a AuditLog) -> Self {
        // A long operation is logged twice: its start has the request, and only its end says whether it failed.
        let failed = log.entries.iter().filter(|entry| entry.failed);
        let mut settled: HashSet<&str> =
            failed.filter_map(|entry| entry.operation.as_deref()).collect();
        let mut entries: Vec<&AuditEntry> =
            log.entries.iter().filter(|entry| !entry.failed).collect();
        entries.reverse();
        entries.sort_by_key(|entry| entry.time);
        entries.retain(|entry| {
            entry.operation.as_deref().is_none_or(|operation| settled.insert(operation))
        });

        let mut by_target = HashMap::<_, Vec<_>>::new();
        for call in entries.into_iter().rev().map(Call::new) {
            by_target.entry(call.target.clone()).or_default().push(call);
        }
        Self { by_target, truncated: log.truncated }
    }

    pub fn explain(&self, question: &Question) -> Attribution {
        let Question { finding, seen_at, absent_at } = question;
        let since = earliest(question);

        let in_time = |at: Timestamp| at >= since && at.duration_since(*seen_at) <= SLACK;
        let calls = self.by_target.get(&target_of(&finding.resource)).into_iter().flatten();
        let mut fits: Vec<(&AuditEntry, Fit)> = calls
            .filter(|call| in_time(call.entry.time))
            .map(|call| (call.entry, call.fit(finding)))
            .collect();

        let is_recent =
            |entry: &AuditEntry| absent_at.unwrap_or(*seen_at).duration_since(entry.time) <= SLACK;
        fits.retain(|&(entry, fit)| {
            fit != Fit::Unrelated && (fit != Fit::Silent || absent_at.is_some() || is_recent(entry))
        });
        if fits.iter().any(|&(entry, _)| is_recent(entry)) && absent_at.is_some() {
            fits.retain(|&(entry, fit)| is_recent(entry) || fit == Fit::SetsLive);
        }
        let Some((entry, fit)) = best(&fits) else { return self.nobody(question, since) };

        let has_rival = fits
            .iter()
            .any(|&(other, other_fit)| other_fit == fit && other.principal != entry.principal);
        let is_overtaken = fits.iter().any(|&(other, fit)| {
            fit == Fit::Touches && entry.time < other.time && other.time < *seen_at
        });
        let caveat = match fit {
            Fit::Silent => Some(
                "the log shows this call on the resource, but not that it caused this difference",
            ),
            _ if !is_recent(entry) && absent_at.is_none() => Some(
                "the difference was there when gke-drift first looked; this is the last call known to bear on it",
            ),
            _ if !is_recent(entry) => {
                Some("the call came well before the difference showed, as a slow operation's does")
            }
            Fit::SetsLive if is_overtaken => {
                Some("this call set the live value, but a later one changed the same thing")
            }
            Fit::Touches if has_rival => {
                Some("others changed the same thing at about that time; this call was the last")
            }
            _ => None,
        };
        Attribution::Found(Author {
            principal: entry
                .principal
                .clone()
                .unwrap_or_else(|| "a principal that the log withholds".to_owned()),
            at: entry.time,
            tool: tool(entry).to_owned(),
            method: entry.method.clone(),
            user_agent: entry.user_agent.clone().filter(|agent| !agent.is_empty()),
            caveat: caveat.map(str::to_owned),
        })
    }

    fn nobody(&self, question: &Question, since: Timestamp) -> Attribution {
        let since = since.strftime("%Y-%m-%d %H:%M UTC");
        let reason = if self.truncated {
            "the audit log is too busy to search to the end, and its latest calls do not explain this".to_owned()
        } else if question.finding.state_agrees {
            format!(
                "no call since {since} explains it; the declaration may have moved, and not the resource"
            )
        } else {
            format!("no call in the audit log since {since} explains it")
        };
        Attribution::Unknown { reason }
    }
}

/// Some tools send the whole resource with every edit, and so repeat a value that somebody else brought in. Of the
/// latest run of calls that carry the live value, the first is the cause.
fn best<'a>(newest_first: &[(&'a AuditEntry, Fit)]) -> Option<(&'a AuditEntry, Fit)> {
    let telling = || newest_first.iter().filter(|(_, fit)| *fit != Fit::Silent);
    let run = telling()
        .skip_while(|(_, fit)| *fit != Fit::SetsLive)
        .take_while(|(_, fit)| *fit == Fit::SetsLive);
    run.last().or_else(|| telling().next()).or(newest_first.first()).copied()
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
