//! A rule at its place in a network's firewall.

use compact_str::CompactString;

use super::instance::Instance;
use super::rule::{Action, Rule};
use crate::model::ResourceName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlacedRule {
    pub name: ResourceName,
    pub layer: Layer,
    pub owner: Owner,
    pub rule: Rule,
}

/// One policy, or all of a network's classic rules. A `goto_next` skips the rest of its layer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layer {
    /// Google goes through a network's layers in rising order of this.
    pub rank: u32,
    /// Set for a regional policy, which applies only there.
    pub region: Option<CompactString>,
}

/// Who answers for a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Terraform,
    /// GKE, or Google for the rules that every policy has.
    Google,
    /// It is in a hierarchical policy of which no state declares anything.
    AnotherTeam,
    Nobody,
}

impl PlacedRule {
    /// Rules are evaluated in rising order of this. A deny wins a tie.
    pub(crate) fn position(&self) -> u128 {
        let priority = u128::from(self.rule.priority.unsigned_abs());
        u128::from(self.layer.rank) << 65
            | priority << 1
            | u128::from(self.rule.action != Action::Deny)
    }

    /// Whether it applies to the instance, or may through a target that cannot be resolved.
    pub(super) fn may_apply_to(&self, instance: &Instance) -> bool {
        let is_in_region = self.layer.region.is_none() || self.layer.region == instance.region;
        let may_pick = self.rule.has_unlisted_targets || self.rule.picks(&instance.targets);
        self.rule.is_in_force() && is_in_region && may_pick
    }
}
