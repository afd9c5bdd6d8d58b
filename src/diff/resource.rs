//! What is asked of a resource of any type: is it there, is it as declared, and does one state own it?

use std::sync::Arc;

use serde_json::json;

use super::attributes::{Difference, differences};
use super::effect;
use super::rule::Rule;
use super::sheet::{IGNORE_CHANGES, Sheet};
use crate::model::text::listed;
use crate::model::{DeclaredBy, Finding, Kind, ResourceName, ResourceType, Severity, Standing};
use crate::projection::Attributes;
use crate::resolve::{Claim, Declaration, Sources};

fn is_rule(name: &ResourceName) -> bool {
    matches!(name.resource_type(), ResourceType::Firewall | ResourceType::PolicyRule)
}

impl Sheet<'_> {
    /// Compares a live resource with its owners, of which there may be none, and with what is expected of it.
    pub(super) fn compare(
        &mut self,
        name: &ResourceName,
        owners: &[Arc<Declaration>],
        live: &Attributes,
    ) {
        let expectation = self.expected_of(name);
        let owner = owners.first().map(Arc::as_ref);
        let differences_from = |owner: Option<&Declaration>| {
            let unowned = Sources { expectation: expectation.as_ref(), ..Sources::default() };
            let sources = owner.map_or(unowned, |owner| owner.sources(expectation.as_ref()));
            let mut found = differences(name.resource_type(), &sources, live, self.evidence.now);
            if is_rule(name) && !found.is_empty() {
                effect::weigh(
                    &mut found,
                    &Rule::of(&sources.merged(name.resource_type())),
                    &Rule::of(live),
                );
            }
            found
        };
        let mut found = differences_from(owner);
        // Where one owner's value is live, the fault is the conflict itself.
        for rival in owners.iter().skip(1) {
            let theirs = differences_from(Some(rival));
            let agreed = |ours: Difference| {
                let theirs = theirs.iter().find(|theirs| theirs.attribute == ours.attribute)?;
                Some(if theirs.redacted { theirs.clone() } else { ours })
            };
            found = found.into_iter().filter_map(agreed).collect();
        }
        for difference in found {
            self.changed(name, owner, difference);
        }
    }

    fn changed(
        &mut self,
        name: &ResourceName,
        owner: Option<&Declaration>,
        difference: Difference,
    ) {
        let attribute = difference.attribute;
        let is_ignored =
            owner.is_some_and(|owner| difference.is_covered_by(owner.ignore_changes()));
        let is_recorded = owner.and_then(|owner| owner.recorded.as_ref()?.get(attribute)).is_some();
        let draft = self.draft(name, Kind::Changed, Some(&attribute.path), owner);
        let finding = Finding {
            check: attribute.check,
            severity: difference.severity,
            code: difference.code.or(draft.code.clone()),
            declared: difference.declared_json,
            live: difference.live_json,
            declared_by: Some(difference.declared_by),
            summary: format!("{} {}", name.short(), difference.summary),
            gained: difference.gained,
            lost: difference.lost,
            state_agrees: difference.state_agrees,
            forces_replacement: attribute.forces_replacement,
            redacted: difference.redacted,
            witnessed: is_recorded && !difference.state_agrees,
            ..draft
        };
        self.add_departure(finding, owner, is_ignored);
    }

    /// Adds a difference from a declaration, with all that softens one or sets it aside.
    pub(super) fn add_departure(
        &mut self,
        mut finding: Finding,
        owner: Option<&Declaration>,
        is_ignored: bool,
    ) {
        if is_ignored && finding.declared_by != Some(DeclaredBy::Expectation) {
            finding.ignored_because = Some(IGNORE_CHANGES.to_owned());
        }
        if owner.is_some_and(|owner| owner.claim == Claim::Tainted) {
            finding.severity = Severity::Info;
            finding.summary.push_str(" (it is tainted, so the next apply replaces it)");
        } else if finding.state_agrees {
            finding
                .summary
                .push_str("; state agrees with live, so Terraform may be showing nothing");
        }
        // Where state has nothing against it, somebody applied it: teams apply before they merge.
        let if_witnessed = finding.severity;
        finding.severity = if_witnessed.min(Severity::Warning);
        self.add_watched(finding, if_witnessed);
    }

    /// Reports a declared resource that is certainly not live.
    pub(super) fn missing(&mut self, owner: &Declaration) {
        let (name, declared) = (&owner.name, owner.merged());
        if owner.claim == Claim::Deposed {
            return;
        }
        let mut finding = self.draft(name, Kind::Missing, None, Some(owner));
        finding.witnessed = owner.claim != Claim::Planned;
        let fact = if finding.witnessed {
            "no longer exists"
        } else {
            "is in the code, but in neither state nor Google Cloud"
        };
        finding.summary = format!("{} {} {fact}", name.resource_type().noun(), name.short());
        if is_rule(name) {
            let rule = Rule::of(&declared);
            finding.declared = declared.render_all();
            if rule.blocks() {
                finding.severity = Severity::Critical;
            }
            if rule.enabled && !rule.traffic.is_empty() && finding.witnessed && !rule.is_sensitive {
                finding.summary.push_str(&format!("; as declared it {}", rule.effect()));
            }
        } else if name.resource_type() == ResourceType::Cluster {
            finding.severity = Severity::Critical;
        }
        let is_inline = owner.is_inline_pool() || owner.terraform_type.is_policy();
        self.add_departure(
            finding,
            Some(owner),
            is_inline && owner.ignore_changes().iter().any(Vec::is_empty),
        );
        self.list(name, Standing::Missing, Some(owner));
    }

    /// Reports a resource that more than one Terraform address owns.
    pub(super) fn conflict(&mut self, owners: &[Arc<Declaration>]) {
        let [first, _, ..] = owners else { return };
        if first.is_inline_pool() || matches!(first.claim, Claim::Planned | Claim::Deposed) {
            return;
        }
        let places = owners.iter().map(|owner| format!("{} in {}", owner.address, owner.state));
        let (name, draft) =
            (first.name.short(), self.draft(&first.name, Kind::Conflict, None, Some(first)));
        self.add(Finding {
            summary: format!(
                "{name} has {} owners, which can undo each other: {}",
                owners.len(),
                listed(places)
            ),
            declared: owners
                .iter()
                .map(|owner| json!({"address": owner.address, "state": owner.state}))
                .collect(),
            ..draft
        });
    }

    /// A finding that a live resource is in no state, as info. Nothing while a state that may hold it is unread.
    pub(super) fn draft_unmanaged(&mut self, name: &ResourceName) -> Option<Finding> {
        let is_known = !self.evidence.declared.may_be_incomplete;
        self.list(name, if is_known { Standing::Unmanaged } else { Standing::Unknown }, None);
        is_known.then(|| Finding {
            severity: Severity::Info,
            summary: format!(
                "{} {} is in no Terraform state",
                name.resource_type().noun(),
                name.short()
            ),
            ..self.draft(name, Kind::Unmanaged, None, None)
        })
    }
}
