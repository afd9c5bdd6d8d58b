//! What became of a finding that an earlier scan made and this one did not.

use std::collections::{HashMap, HashSet};

use super::observation::Sighting;
use super::{Evidence, Judgement};
use crate::catalog;
use crate::model::{DeclaredBy, Ending, Finding, FindingId, Kind, ResourceType, Standing};
use crate::projection::Attributes;
use crate::resolve::Declaration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Something that it rests on could not be read, so it stands.
    Unknown,
    Ended(Ending),
}

pub(super) fn of_vanished(
    evidence: &Evidence<'_>,
    judgement: &Judgement,
    undecided: &HashSet<FindingId>,
) -> HashMap<FindingId, Fate> {
    if evidence.earlier.is_empty() {
        return HashMap::new();
    }
    let current: HashSet<&FindingId> =
        judgement.verdicts.iter().map(|verdict| &verdict.finding.id).collect();
    let fate = |finding: &Finding| {
        let listed =
            judgement.inventory.binary_search_by(|entry| entry.name.cmp(&finding.resource));
        let is_unread = listed
            .is_ok_and(|position| judgement.inventory[position].standing == Standing::Unknown);
        if is_unread || undecided.contains(&finding.id) {
            Fate::Unknown
        } else {
            evidence.fate_of(finding)
        }
    };
    let vanished = evidence.earlier.iter().filter(|(id, _)| !current.contains(id));
    vanished.map(|(id, finding)| (id.clone(), fate(finding))).collect()
}

impl Evidence<'_> {
    fn fate_of(&self, finding: &Finding) -> Fate {
        let Self { declared, live, watched_states, .. } = self;
        let name = &finding.resource;
        let owner = declared.resources.get(name).map(|ownership| &**ownership.first());
        let reading =
            finding.state.as_ref().and_then(|state| declared.reading_of(state)).unwrap_or_default();
        // These rest on a second declaration too: a rival's, or a cluster's.
        let rests_on_one = !matches!(finding.kind, Kind::Conflict | Kind::Ineffective);
        let has_same_owner = owner
            .is_some_and(|owner| finding.state.as_ref().is_none_or(|state| *state == owner.state));
        let may_be_declared = declared.may_be_incomplete && !(rests_on_one && has_same_owner);
        let rests_on_code = finding.declared_by == Some(DeclaredBy::Code);
        if may_be_declared || reading.failed || (reading.code_failed && rests_on_code) {
            return Fate::Unknown;
        }
        let is_unwatched =
            finding.state.as_ref().is_some_and(|state| !watched_states.contains(state));
        let policy_is_unwatched = name.resource_type() == ResourceType::PolicyRule
            && name.parent().is_some_and(|policy| !live.policies.contains_key(policy));
        if (is_unwatched && owner.is_none()) || policy_is_unwatched {
            return Fate::Ended(Ending::OutOfScope);
        }
        Fate::Ended(match (live.attributes(name), finding.kind) {
            (Sighting::Unknown, _) => return Fate::Unknown,
            (Sighting::Live(_), Kind::Missing) | (Sighting::Absent, Kind::Unmanaged) => {
                Ending::Reverted
            }
            (Sighting::Absent, Kind::Changed | Kind::Missing | Kind::Ineffective)
                if owner.is_some() =>
            {
                Ending::Superseded
            }
            (Sighting::Live(live), Kind::Changed) if self.has_moved(finding, live, owner) => {
                Ending::Reverted
            }
            (_, Kind::Changed | Kind::Missing) if !is_by_choice(finding, owner) => Ending::Absorbed,
            (_, Kind::Ineffective) if owner.is_some() => Ending::Reverted,
            _ => Ending::Adopted,
        })
    }

    /// Whether the live value is no longer the one in the finding.
    fn has_moved(&self, finding: &Finding, live: &Attributes, owner: Option<&Declaration>) -> bool {
        let path = finding.attribute.as_deref().unwrap_or_default();
        let Some(attribute) = catalog::find(finding.resource.resource_type(), path) else {
            return true;
        };
        let recorded = owner.and_then(|owner| owner.recorded.as_ref());
        match self.live.pool_sizes.get(&finding.resource) {
            Some(Ok(size)) if path == "node_count" => finding.live != *size,
            // With the values hidden there is no telling, and a revert is the likelier.
            _ => finding.redacted || live.as_read_by(recorded).render(attribute) != finding.live,
        }
    }
}

/// Whether code or an expectation had a say in the declaration's move, as opposed to the state alone.
fn is_by_choice(finding: &Finding, owner: Option<&Declaration>) -> bool {
    let path = finding.attribute.as_deref().unwrap_or_default();
    let in_code = owner.and_then(|owner| owner.code.as_ref());
    let now_in_code =
        catalog::find(finding.resource.resource_type(), path).is_some_and(|attribute| {
            in_code.is_some_and(|code| code.attributes.get(attribute).is_some())
        });
    // Code that still declared a resource would keep it missing.
    let left_the_code = finding.code.is_some() && owner.is_none();
    finding.declared_by != Some(DeclaredBy::State) || now_in_code || left_the_code
}
