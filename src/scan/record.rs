//! What is known of one project between its scans.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::context::{PANIC_FIX, PANIC_REASON};
use super::fleet::Fleet;
use super::project::{Basis, Outcome};
use super::tracker::{Activity, Tracker, is_news};
use crate::diff::{Fate, OpenRules, Service};
use crate::history::Change;
use crate::model::text::listed;
use crate::model::{Ending, Finding, Gap, Inventory, Kind, Notice, ProjectId, Standing};
use crate::resolve::PolicyUse;

#[derive(Default)]
pub(super) struct Record {
    pub tracker: Tracker,
    pub open_rules: OpenRules,
    pub basis: Option<Arc<Basis>>,
    /// Nothing before the first scan.
    pub scanned_at: Option<Timestamp>,
    pub took: Duration,
    pub gaps: Vec<Gap>,
    pub notices: Vec<Notice>,
    pub inventory: Arc<Inventory>,
    /// How many resources of each Terraform type were compared.
    pub checked: BTreeMap<&'static str, usize>,
    pub policy_use: PolicyUse,
    /// An API that fails where nothing depends on it is left out.
    pub apis: BTreeMap<Service, ApiStatus>,
}

#[derive(Clone, Copy)]
pub(super) struct ApiStatus {
    pub up: bool,
    pub last_success: Option<Timestamp>,
}

fn project_gap(project: &ProjectId, reason: String, fix: &str) -> Gap {
    Gap {
        scope: format!("projects/{project}"),
        reason,
        fix: fix.to_owned(),
        project: Some(project.clone()),
    }
}

impl Record {
    pub(super) fn accept(&mut self, project: &ProjectId, outcome: Outcome) -> Vec<Change> {
        let Outcome { mut judgement, activity, moved_states, answered, basis, at, took } = outcome;
        if !moved_states.is_empty() {
            judgement.verdicts.retain(|verdict| !is_news(self.tracker.known(), verdict));
            let reason = format!("{} kept changing during the scan", listed(&moved_states));
            judgement.gaps.push(project_gap(
                project,
                reason,
                "scan again when the apply has finished",
            ));
        }
        let fate =
            |finding: &Finding| judgement.fates.get(&finding.id).copied().unwrap_or(Fate::Unknown);
        let changes = self.tracker.update(judgement.verdicts, fate, &activity, at);

        let status = |service: &Service| {
            let up = !judgement.failing.contains(service);
            let earlier = self.apis.get(service).and_then(|status| status.last_success);
            (*service, ApiStatus { up, last_success: if up { Some(at) } else { earlier } })
        };
        self.apis = answered.union(&judgement.failing).map(status).collect();
        if self.inventory.resources != judgement.inventory || self.scanned_at.is_none() {
            self.checked.clear();
            let compared = judgement
                .inventory
                .iter()
                .filter(|it| matches!(it.standing, Standing::Managed | Standing::Missing));
            compared
                .for_each(|resource| *self.checked.entry(resource.resource_type).or_default() += 1);
            self.inventory =
                Arc::new(Inventory { project: project.clone(), resources: judgement.inventory });
        }
        judgement.gaps.sort();
        judgement.gaps.dedup();
        (self.gaps, self.notices) = (judgement.gaps, judgement.notices);
        (self.open_rules, self.policy_use) = (judgement.open_rules, judgement.policy_use);
        (self.scanned_at, self.took) = (Some(at), took);
        let is_waiting =
            self.tracker.known().values().any(|finding| finding.stale || finding.settling);
        self.basis = basis.filter(|_| self.gaps.is_empty() && !is_waiting);
        changes
    }

    pub(super) fn accept_unchanged(&mut self, at: Timestamp, took: Duration) {
        self.apis.values_mut().for_each(|status| status.last_success = Some(at));
        (self.scanned_at, self.took) = (Some(at), took);
    }

    pub(super) fn accept_panic(&mut self, project: &ProjectId, at: Timestamp) {
        self.tracker.update(Vec::new(), |_| Fate::Unknown, &Activity::default(), at);
        self.gaps = vec![project_gap(project, PANIC_REASON.to_owned(), PANIC_FIX)];
        for service in [Service::Container, Service::Compute] {
            self.apis.entry(service).or_insert(ApiStatus { up: false, last_success: None }).up =
                false;
        }
        self.basis = None;
        self.checked.clear();
        let mut resources = self.inventory.resources.clone();
        resources.iter_mut().for_each(|resource| resource.standing = Standing::Unknown);
        self.inventory = Arc::new(Inventory { project: project.clone(), resources });
        self.scanned_at = Some(at);
    }

    /// The project is no longer scanned. While it is `in_doubt` whether it should be, its findings stand.
    pub(super) fn retire(&mut self, fleet: &Fleet, in_doubt: bool, at: Timestamp) -> Vec<Change> {
        let fate = |finding: &Finding| {
            let is_watched =
                finding.state.as_ref().is_some_and(|state| fleet.watched_states.contains(state));
            let is_elsewhere =
                fleet.projects.binary_search(&finding.resource.scope_label().into()).is_ok();
            match finding.kind {
                _ if in_doubt && !is_elsewhere => Fate::Unknown,
                // A refresh dropped the last resource that its state had in the project.
                Kind::Missing if is_watched && !is_elsewhere => Fate::Ended(Ending::Absorbed),
                _ => Fate::Ended(Ending::OutOfScope),
            }
        };
        let changes = self.tracker.update(Vec::new(), fate, &Activity::default(), at);
        *self = Self { tracker: std::mem::take(&mut self.tracker), ..Self::default() };
        changes
    }
}
