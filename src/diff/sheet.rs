//! Where a judgement is written down as it is made.

use std::collections::HashSet;

use super::observation::{Listing, Service, Unread};
use super::{Evidence, Judgement, Verdict, fate};
use crate::model::{
    DeclaredBy, Finding, FindingId, Gap, Kind, Notice, NoticeKind, Resource, ResourceName,
    Severity, Standing,
};
use crate::projection::Attributes;
use crate::resolve::{Claim, Declaration, Interest};

pub(super) struct Sheet<'a> {
    pub evidence: Evidence<'a>,
    pub judgement: Judgement,
    /// Findings on which this scan can say neither yes nor no, although it saw their resource.
    undecided: HashSet<FindingId>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(evidence: Evidence<'a>) -> Self {
        Self { evidence, judgement: Judgement::default(), undecided: HashSet::new() }
    }

    pub(super) fn draft(
        &self,
        name: &ResourceName,
        kind: Kind,
        attribute: Option<&str>,
        owner: Option<&Declaration>,
    ) -> Finding {
        let mut finding = Finding::new(name, kind, attribute, self.evidence.now);
        if let Some(owner) = owner {
            if owner.terraform_type.is_policy() {
                finding.resource_type = <&str>::from(owner.terraform_type).into();
            }
            finding.address = Some(owner.address.clone());
            finding.state = Some(owner.state.clone());
            finding.code = owner.code.as_ref().map(|code| code.at.clone());
            finding.declared_by = Some(if owner.claim == Claim::Planned {
                DeclaredBy::Code
            } else {
                DeclaredBy::State
            });
        }
        finding
    }

    /// Adds a finding whose severity stays as it is, however it began.
    pub(super) fn add(&mut self, finding: Finding) {
        let severity = finding.severity;
        self.add_watched(finding, severity);
    }

    /// Adds a finding that has this other severity once it is `witnessed`.
    pub(super) fn add_watched(&mut self, mut finding: Finding, if_witnessed: Severity) {
        let Evidence { policy, declared, earlier, now, .. } = self.evidence;
        if finding.witnessed {
            finding.severity = if_witnessed;
        }
        if let Some(reason) = policy.reason_to_ignore(&finding, now, &mut self.judgement.policy_use)
        {
            finding.ignored_because = Some(reason);
        } else if finding
            .state
            .as_ref()
            .and_then(|state| declared.reading_of(state))
            .is_some_and(|it| it.code_failed)
        {
            // Code that has stopped parsing has not withdrawn its `ignore_changes`.
            let earlier =
                earlier.get(&finding.id).and_then(|earlier| earlier.ignored_because.as_ref());
            finding.ignored_because = earlier.filter(|reason| *reason == IGNORE_CHANGES).cloned();
        }
        self.judgement.verdicts.push(Verdict { finding, if_witnessed });
    }

    pub(super) fn leave_undecided(
        &mut self,
        name: &ResourceName,
        kind: Kind,
        attribute: Option<&str>,
    ) {
        self.undecided.insert(FindingId::new(name, kind, attribute));
    }

    pub(super) fn list(
        &mut self,
        name: &ResourceName,
        standing: Standing,
        owner: Option<&Declaration>,
    ) {
        self.judgement.inventory.push(Resource {
            name: name.clone(),
            resource_type: name.terraform_type(),
            standing,
            address: owner.map(|owner| owner.address.clone()),
            state: owner.map(|owner| owner.state.clone()),
            cluster: None,
        });
    }

    pub(super) fn expected_of(&mut self, name: &ResourceName) -> Option<Attributes> {
        self.evidence.policy.expected_of(name, &mut self.judgement.policy_use)
    }

    pub(super) fn gap(&mut self, service: Service, scope: String, unread: &Unread) {
        self.judgement.failing.insert(service);
        let Unread { reason, fix, .. } = unread.clone();
        self.judgement.gaps.push(Gap {
            scope,
            reason,
            fix,
            project: Some(self.evidence.declared.project.clone()),
        });
    }

    pub(super) fn notice(&mut self, kind: NoticeKind, scope: String, unread: &Unread) {
        self.judgement.notices.push(Notice {
            kind,
            scope,
            message: format!("{}. Fix: {}", unread.reason, unread.fix),
        });
    }

    /// Reports whatever a list left unread: as a gap if anything of its kind is declared, and otherwise as a notice.
    pub(super) fn account_for<T>(
        &mut self,
        service: Service,
        scope: &str,
        listing: &Listing<T>,
        is_declared: bool,
    ) {
        let declared = self.evidence.declared;
        let garbled = |(_, problem): &(_, String)| Unread {
            reason: format!("the reply holds something unexpected: {problem}"),
            fix: "upgrade gke-drift, and report this if it stays".to_owned(),
            api_is_off: false,
        };
        let problems: Vec<Unread> = match listing {
            Ok(listed) => listed.garbled.iter().map(garbled).collect(),
            Err(unread) => vec![unread.clone()],
        };
        for unread in &problems {
            if is_declared || declared.interest == Interest::Named {
                self.gap(service, scope.to_owned(), unread);
            } else if !(unread.api_is_off && declared.interest == Interest::Discovered) {
                self.notice(NoticeKind::ApiUnavailable, scope.to_owned(), unread);
            }
        }
    }

    pub(super) fn finish(self) -> Judgement {
        let Self { evidence, mut judgement, undecided } = self;
        judgement.inventory.sort_by(|a, b| a.name.cmp(&b.name));
        judgement.inventory.shrink_to_fit();
        judgement.fates = fate::of_vanished(&evidence, &judgement, &undecided);
        judgement
    }
}

pub(super) const IGNORE_CHANGES: &str = "lifecycle.ignore_changes covers it";
