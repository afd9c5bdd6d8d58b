//! The second stage: gives each drift its severity. Only `fold` changes one afterwards, to info.

use super::attributes::admitted;
use super::difference::Severities;
use super::drift::{Changed, Detail, Drift, Exposure, Unmanaged, Weighed};
use super::firewall::{Rule, RuleChange};
use super::version::VersionMove;
use crate::catalog::{self, Special, keys};
use crate::model::Severity::{self, Critical, Info, Warning};
use crate::projection::Attributes;
use crate::resolve::Declaration;

pub(super) fn weigh(drift: Drift<'_>) -> Weighed<'_> {
    let mut severities = match &drift.detail {
        _ if drift.is_of_tainted() => Severities::always(Info),
        Detail::Changed(changed) => departure(changed_severity(changed)),
        Detail::Version(change, _) if change.how == VersionMove::Upgraded => departure(Info),
        Detail::Version(..) => departure(Warning),
        Detail::Missing(owner) => departure(missing_severity(owner)),
        Detail::MissingMirror => Severities::always(Info),
        Detail::Unmanaged(unmanaged) => unmanaged_severities(unmanaged),
        Detail::Ineffective(it) => {
            Severities::always(if it.cluster.peering { Warning } else { Info })
        }
        Detail::Conflict | Detail::Orphaned(..) => Severities::always(Warning),
    };
    if drift.is_provisional() {
        severities.otherwise = Info;
    }
    let is_rule = catalog::descriptor(drift.resource.resource_type()).is_rule;
    let opens_firewall = match &drift.detail {
        Detail::Unmanaged(_) => is_rule && severities.if_live_moved > Info,
        _ => is_rule && severities.if_live_moved == Critical,
    };
    Weighed { drift, severities, opens_firewall }
}

/// A departure from a declaration pages only if live is known to have moved. Otherwise it may be a
/// change to the code that waits for its apply.
fn departure(severity: Severity) -> Severities {
    Severities { if_live_moved: severity, otherwise: severity.min(Warning) }
}

fn changed_severity(changed: &Changed<'_>) -> Severity {
    let Changed { change, declared, live, .. } = changed;
    let opens_rule = RuleChange::new(change, declared, live)
        .is_some_and(|change| change.exposes() || change.weakens_a_deny());
    if opens_rule {
        return Critical;
    }
    if change.is_harmless {
        return Info;
    }
    let exposes_control_plane = match change.attribute.special {
        Some(Special::IpEndpoints) => {
            change.risk().is_some()
                && live.get_or_zero(&keys::cluster::PRIVATE_ENDPOINT_ONLY).is_zero()
        }
        Some(Special::AuthorizedRanges) => {
            admitted(&change.live).without(&admitted(&change.declared)).has_public()
        }
        _ => false,
    };
    if exposes_control_plane {
        return Critical;
    }
    change.risk().map_or(change.attribute.severity, |risk| risk.severity)
}

fn missing_severity(owner: &Declaration) -> Severity {
    let descriptor = catalog::descriptor(owner.name.resource_type());
    let is_deny_rule = descriptor.is_rule && Rule::of(&owner.merged()).blocks();
    if is_deny_rule { Critical } else { descriptor.missing_severity }
}

fn unmanaged_severities(unmanaged: &Unmanaged<'_>) -> Severities {
    match unmanaged {
        Unmanaged::NewPool | Unmanaged::MirroredPool => {
            Severities { if_live_moved: Warning, otherwise: Info }
        }
        Unmanaged::Rule(live, exposure) if exposes_declared(live, exposure) => {
            let if_live_moved = if exposure.cluster.is_some() { Critical } else { Warning };
            Severities { if_live_moved, otherwise: Warning }
        }
        Unmanaged::Plain | Unmanaged::GkeRule(_) | Unmanaged::Rule(..) => Severities::always(Info),
    }
}

/// Whether an undeclared rule lets public addresses in near something that is declared.
pub(super) fn exposes_declared(live: &Attributes, exposure: &Exposure<'_>) -> bool {
    let is_near = exposure.cluster.is_some() || exposure.is_beside_declared_rules;
    is_near && Rule::of(live).is_open_to_public()
}
