//! What one instance gains between the declared world and the live one, and which edit is to blame.

use std::collections::HashSet;

use itertools::Itertools;

use super::evaluation::{Evaluation, Outcome};
use super::packet_map::{PacketMap, TooComplex};
use super::packets::Flow;
use super::placed::{Owner, PlacedRule};
use super::rule::Action;
use super::worlds::Edit;
use crate::model::ResourceName;

/// The packets that get further than they should, through one edit.
#[derive(Clone, Debug, Default)]
pub(super) struct Gain {
    pub flows: Vec<Flow>,
    /// A declared deny that stopped some of them.
    pub overridden: Option<ResourceName>,
    /// Some packets are undetermined in both worlds, so there may be more.
    pub is_uncertain: bool,
}

/// The rules around an edit that bear on one query, in each world.
pub(super) struct Surroundings<'r> {
    pub declared: Vec<&'r PlacedRule>,
    pub live: Vec<&'r PlacedRule>,
}

impl<'r> Surroundings<'r> {
    /// `evaluate` answers the query for some rules together with one version of what was edited.
    pub(super) fn gain<V>(
        &self,
        edit: &'r Edit<V>,
        evaluate: impl Fn(&[&'r PlacedRule], &'r V) -> Result<Evaluation<'r>, TooComplex>,
    ) -> Result<Gain, TooComplex> {
        let declared = evaluate(&self.declared, &edit.before)?;
        let live = evaluate(&self.live, &edit.after)?;
        let is_undetermined = |outcome| outcome == Some(Outcome::Undetermined);
        let uncertain = declared.verdicts.combine(&live.verdicts, |declared, live| {
            is_undetermined(declared.outcome()) && is_undetermined(live.outcome())
        })?;
        let is_uncertain = uncertain != PacketMap::Uniform(false);
        let stopped = declared.stops_more_than(&live)?;
        if stopped == PacketMap::Uniform(None) {
            return Ok(Gain { is_uncertain, ..Gain::default() });
        }

        let mut is_to_blame = PacketMap::Uniform(false);
        for setting in self.settings() {
            for (without, with) in &edit.steps {
                let let_by =
                    evaluate(&setting, without)?.stops_more_than(&evaluate(&setting, with)?)?;
                is_to_blame = is_to_blame.combine(&let_by, |is, by| is || by.is_some())?;
            }
        }
        let gained = stopped.combine(&is_to_blame, |by, is| by.filter(|_| is))?;
        let declared_deny = |by| declared.rule(by).filter(|it| it.owner == Owner::Terraform);
        Ok(Gain {
            flows: gained.flows(|by| by.is_some()),
            overridden: gained.find_map(&declared_deny).map(|deny| deny.name.clone()),
            is_uncertain,
        })
    }

    /// An edit is to blame for a packet if it lets that through in any of these. One alone would
    /// clear each of two edits that open the same hole, or that open one only together.
    fn settings(&self) -> impl Iterator<Item = Vec<&'r PlacedRule>> {
        let is_declared: HashSet<_> =
            self.declared.iter().copied().map(std::ptr::from_ref).collect();
        let mut without_new_allows = self.live.clone();
        without_new_allows.retain(|it| {
            it.rule.action != Action::Allow || is_declared.contains(&std::ptr::from_ref(*it))
        });
        [self.live.clone(), without_new_allows, self.declared.clone()].into_iter().dedup()
    }
}
