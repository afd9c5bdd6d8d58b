//! The drifts that `terraform plan` may not show.
//!
//! A plan shows an ordinary argument that differs from the code, whether or not the state agrees
//! with live. These are the exceptions.

use super::drift::{Changed, Detail, Draft};
use super::summary::BlindSpot;
use crate::catalog::keys::{cluster, firewall};
use crate::model::{DeclaredBy, Value};

pub(super) fn blind_spot(draft: &Draft<'_>) -> Option<BlindSpot> {
    let drift = &draft.drift;
    let by = drift.declared_by()?;
    let code = drift.owner().and_then(|owner| owner.code.latest());
    let is_in_gke_module = code.is_some_and(|code| code.is_in_gke_module);
    match &drift.detail {
        _ if by == DeclaredBy::Expectation => Some(BlindSpot::Expectation),
        _ if draft.in_ignore_changes == Some(true) => Some(BlindSpot::IgnoreChanges),
        _ if !drift.state_agrees() => None,
        Detail::Version(..) => Some(BlindSpot::VersionFloor),
        Detail::Changed(changed) if is_hidden_by_provider(changed) => Some(BlindSpot::Provider),
        _ if by == DeclaredBy::Code && is_in_gke_module => Some(BlindSpot::ModuleInput),
        _ => None,
    }
}

fn is_hidden_by_provider(changed: &Changed<'_>) -> bool {
    let change = &changed.change;
    if change.attribute == cluster::GLOBAL_ACCESS.attribute() {
        // Before 4.77, the provider drops the whole block when nothing in it is private.
        let private = [&cluster::PRIVATE_NODES, &cluster::PRIVATE_ENDPOINT_ONLY];
        return private.iter().all(|flag| changed.declared.get_or_zero(flag).is_zero());
    }
    // The provider takes no source ranges and a lone 0.0.0.0/0 to be the same.
    let is_none_or_all =
        |ranges: &Value| ranges.is_zero() || ranges.as_addresses().cidrs() == ["0.0.0.0/0"];
    change.attribute == firewall::SOURCE_RANGES.attribute()
        && is_none_or_all(&change.declared)
        && is_none_or_all(&change.live)
}
