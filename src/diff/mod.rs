//! Turns what is declared and what is live in one scope into differences.
//!
//! It reads nothing and remembers nothing. [`diff`] runs every stage in order: compare, weigh,
//! ignore, fold, redact and describe. For a finding that is no longer among the differences,
//! `proof` then looks for evidence that it has ended.

mod attributes;
mod blind_spot;
mod compare;
mod describe;
mod difference;
mod drift;
mod firewall;
mod fold;
mod gaps;
mod ignore;
mod input;
mod origin;
mod proof;
mod redact;
mod remedy_context;
mod revert;
mod snapshot;
mod summary;
mod version;
mod weigh;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

#[cfg(test)]
pub(crate) use self::difference::Severities;
pub(crate) use self::difference::{Dependency, Description, Difference, RemedySource, Values};
pub(crate) use self::gaps::Shortfall;
pub(crate) use self::input::DiffInput;
pub(crate) use self::proof::{Proof, Resolution};
pub(crate) use self::snapshot::{
    Details, List, PrecedingPolicy, ReadError, Snapshot, UnreadableItem, region_of,
};
pub(crate) use self::summary::Summary;
use crate::model::{FindingId, Inventory, ResourceName};
use crate::resolve::Collection;

/// Everything that one look at one scope shows.
#[derive(Debug)]
pub(crate) struct ScopeDiff {
    /// The ignored ones too.
    pub differences: HashMap<FindingId, Arc<Difference>>,
    /// For the earlier findings that have ended. One with neither a difference nor a
    /// proof could not be checked.
    pub proofs: HashMap<FindingId, Proof>,
    pub shortfall: Shortfall,
    pub inventory: Arc<Inventory>,
    /// The rules that may admit public addresses, for each list of rules that was read.
    pub open_rules: Vec<(Collection, BTreeSet<ResourceName>)>,
    /// The positions of the expectations that matched a live resource.
    pub used_expectations: BTreeSet<usize>,
    /// A severity depends on [`Snapshot::shared_networks`], which was not read.
    pub needs_shared_networks: bool,
}

/// Compares one scope, and answers for each of its earlier findings whether it has ended.
pub(crate) fn diff(input: &DiffInput<'_>, earlier: &[Arc<Description>]) -> ScopeDiff {
    let mut compared = compare::scope(input);
    let drifts = std::mem::take(&mut compared.drifts).into_iter();
    let weighed = drifts.map(weigh::weigh);
    let drafts = weighed.map(|weighed| ignore::apply(weighed, input));
    let folded = fold::fold(drafts.collect());
    let described = folded.shown.into_iter().map(|draft| {
        let visibility = redact::visibility(&draft.drift);
        describe::difference(draft, visibility, input)
    });
    let differences: HashMap<FindingId, Arc<Difference>> =
        described.map(|it| (it.description.id.clone(), Arc::new(it))).collect();

    let shortfall =
        gaps::shortfall(input, earlier, std::mem::take(&mut compared.unreadable_values));
    let evidence = proof::Evidence {
        input,
        compared: &compared,
        folded: &folded.hidden,
        lost_states: &shortfall.lost_states,
    };
    let unanswered = earlier.iter().filter(|it| !differences.contains_key(&it.id));
    let proofs = unanswered.filter_map(|it| Some((it.id.clone(), evidence.prove(it)?)));
    ScopeDiff {
        proofs: proofs.collect(),
        differences,
        shortfall,
        inventory: Arc::new(Inventory {
            scope: input.declared.scope.clone(),
            resources: compared.inventory,
        }),
        open_rules: firewall::open_rules(input),
        used_expectations: compared.used_expectations,
        needs_shared_networks: compared.needs_shared_networks,
    }
}
