//! Whether undoing a drift would let public addresses in.

use super::attributes::AttributeChange;
use super::drift::{Changed, Detail, Drift};
use super::firewall::RuleChange;
use super::redact::Visibility;
use crate::catalog::keys::cluster;
use crate::catalog::{Role, Special};
use crate::firewall::Rule;
use crate::model::{AddressSet, Check, PublicAccess, Severity, Value};
use crate::projection::Attributes;

pub(super) fn admitted_by_revert(
    drift: &Drift<'_>,
    visibility: Visibility,
) -> Option<PublicAccess> {
    let admitted = match &drift.detail {
        Detail::Changed(changed) => match changed.change.attribute.role {
            Some(role) => by_rule_change(changed, role),
            None => by_cluster_change(changed),
        },
        Detail::Missing(owner) => admitted(&Rule::of(&owner.merged())),
        Detail::Unmanaged(unmanaged) => stopped(&Rule::of(unmanaged.rule()?)),
        Detail::Ineffective(ineffective) => admitted(&Rule::of(ineffective.rule)),
        _ => None,
    };
    // The ranges may be the part of the rule that is sensitive.
    admitted
        .map(|ranges| if visibility == Visibility::All { ranges } else { PublicAccess::Unlisted })
}

/// A command puts back the one attribute, and an apply puts back the whole rule.
fn by_rule_change(changed: &Changed<'_>, role: Role) -> Option<PublicAccess> {
    let AttributeChange { attribute, declared, live, .. } = &changed.change;
    let mut after_command = Attributes::clone(&changed.live);
    after_command.set(attribute, declared.clone());
    after_command.imply_any_peer();
    [&after_command, &changed.declared].into_iter().find_map(|after| {
        let to = after.get_or_zero(attribute);
        let before = Rule::of(&changed.live);
        let after = Rule::of(after);
        let comes_sooner = after.priority < before.priority && role == Role::Priority;
        let opens = !before.is_open_to_public() || comes_sooner;
        let revert = RuleChange { role, from: live, to, declared: before, live: after };
        if revert.weakens_a_deny() && role == Role::Sources {
            stopped(&revert.declared)?;
            public(&revert.declared.listed_peers().without(&revert.live.listed_peers()))
        } else if revert.weakens_a_deny() {
            stopped(&revert.declared)
        } else {
            admitted(&revert.live).filter(|_| opens || revert.exposes())
        }
    })
}

fn by_cluster_change(changed: &Changed<'_>) -> Option<PublicAccess> {
    let change = &changed.change;
    let attribute = change.attribute;
    if attribute == cluster::AUTHORIZED_NETWORKS.attribute() && change.declared.is_zero() {
        return public(&AddressSet::any_ipv4());
    }
    if attribute == cluster::AUTHORIZED_RANGES.attribute() {
        return public(&ranges(&change.declared).without(&ranges(&change.live)));
    }
    let revert = AttributeChange {
        declared: change.live.clone(),
        live: change.declared.clone(),
        ..change.clone()
    };
    let risk = revert.risk().filter(|_| attribute.check == Check::ControlPlaneAccess)?;
    let opens_endpoint = risk.severity == Severity::Critical
        || attribute.special == Some(Special::IpEndpoints)
        || cluster::DNS_ENDPOINT.compared().contains(&attribute);
    opens_endpoint.then_some(PublicAccess::Unlisted)
}

fn ranges(authorized: &Value) -> AddressSet {
    AddressSet::parse(authorized.members().iter().map(Value::member_key)).unwrap_or_default()
}

/// The public sources that an allow rule lets in.
fn admitted(rule: &Rule) -> Option<PublicAccess> {
    public_sources(rule).filter(|_| rule.lets_in())
}

/// The public sources that a deny rule keeps out.
fn stopped(rule: &Rule) -> Option<PublicAccess> {
    public_sources(rule).filter(|_| rule.blocks() && rule.is_ingress())
}

fn public_sources(rule: &Rule) -> Option<PublicAccess> {
    public(&rule.listed_peers())
        .or(rule.possible_peers().has_public().then_some(PublicAccess::Unlisted))
}

fn public(addresses: &AddressSet) -> Option<PublicAccess> {
    addresses.has_public().then(|| PublicAccess::Ranges(addresses.clone()))
}
