//! Which side moved to bring a drift about, as far as this scan and earlier ones can tell.

use std::sync::Arc;

use super::drift::{Detail, Draft, Drift};
use crate::model::{DeclaredBy, Origin};
use crate::projection::Setting;
use crate::resolve::{CodeKnowledge, CodeReading, Declaration, Declared, Fate};

pub(super) fn origin(draft: &Draft<'_>, earlier: &[Arc<Declared>]) -> Option<Origin> {
    let drift = &draft.drift;
    let is_past_baseline = draft.effect.as_ref().is_some_and(|it| it.since_first_seen.is_some());
    let is_newly_recorded = earlier.first().is_some_and(|last| has_state_caught_up(drift, last));
    if drift.is_ahead_of_state() || is_newly_recorded || is_past_baseline {
        return Some(Origin::Live);
    }
    let owner = drift.owner().filter(|_| drift.declared_by().is_some_and(DeclaredBy::is_code))?;
    earlier.iter().any(|it| has_code_moved(drift, owner, it)).then_some(Origin::Code)
}

/// Whether the state agrees with live now, and held another value at the last scan. A state only
/// records what Google answers, so both have moved.
fn has_state_caught_up(drift: &Drift<'_>, last: &Declared) -> bool {
    let Some((before, now)) = last.owner(&drift.resource).zip(drift.owner()) else {
        return false;
    };
    let has_moved = match &drift.detail {
        Detail::Changed(changed) => {
            let recorded = before.recorded.as_ref().and_then(|it| it.get(changed.change.attribute));
            recorded.is_some() && recorded != changed.values.state.as_ref()
        }
        Detail::Version(..) => {
            let [old, new] = [before, now].map(|it| it.cluster.as_ref()?.recorded_version);
            old.is_some() && old != new
        }
        _ => false,
    };
    has_moved && drift.state_agrees()
}

/// Whether the code said something else at an earlier scan, while the state said the same.
fn has_code_moved(drift: &Drift<'_>, owner: &Declaration, previous: &Declared) -> bool {
    let Some(before) = previous.owner(&drift.resource) else {
        // An orphan that is new to the state was applied from other code.
        if matches!(drift.detail, Detail::Orphaned(..)) {
            return false;
        }
        let state = previous.current_state(&owner.state);
        let reading = state.map(|state| state.code.reading_of_unlisted(&owner.address));
        return reading.is_some_and(|reading| reading.knowledge() >= CodeKnowledge::Partial);
    };
    if matches!(drift.detail, Detail::Orphaned(..)) {
        return before.fate == Fate::Kept && before.is_written_in_code();
    }
    let (Some(old), CodeReading::Fresh(new)) = (before.code.latest(), &owner.code) else {
        return false;
    };
    match &drift.detail {
        Detail::Changed(changed) => {
            let attribute = changed.change.attribute;
            let recorded = before.recorded.as_ref().and_then(|state| state.get(attribute));
            // Code that was evaluated only in part may have said all along what it says now.
            let was_known = match old.attributes.setting(attribute) {
                Setting::Unknown => false,
                Setting::Unset => !old.is_partial,
                Setting::Known(_) => true,
            };
            was_known
                && old.attributes.get(attribute) != new.attributes.get(attribute)
                && recorded == changed.values.state.as_ref()
        }
        Detail::Version(..) => {
            let [old, new] = [before, owner].map(|it| it.min_version().map(|it| it.version));
            old != new
        }
        _ => false,
    }
}
