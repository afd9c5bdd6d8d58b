//! The drifts that attach or detach a whole policy.

use super::effect::Effect;
use super::effects::Effects;
use crate::catalog::{self, Spelling, keys};
use crate::diff::baseline::FirstSighting;
use crate::firewall::{Edit, Opening, PlacedRule, Rule};
use crate::model::ResourceName;
use crate::resolve::Declaration;

impl Effects<'_, '_> {
    /// Nothing shows what a detached policy would apply to, so any deny that it holds counts as
    /// lifted.
    pub(super) fn of_detaching(&self, association: &Declaration) -> Effect {
        let Some(policy) = self.input.live.list_of(&association.name) else {
            return Effect::default();
        };
        let declared = association.merged();
        let target = declared.get_or_zero(&keys::association::TARGET).as_text();
        let is_target = |it: &String| it == target || Spelling::Link.matches(target, it);
        // Another association may have taken its place.
        if policy.networks.iter().any(is_target) {
            return Effect::default();
        }
        let mut rules = policy.items.iter();
        let deny = rules.find(|(name, live)| {
            catalog::descriptor(name.resource_type()).is_rule
                && Rule::of(live.attributes()).blocks()
        });
        let overridden = deny.map(|(name, _)| name.clone());
        Effect { opening: Opening { overridden, ..Opening::default() }, ..Effect::default() }
    }

    /// What the association's policy does on the networks that it did not apply to at first.
    pub(super) fn of_attaching(&self, association: &ResourceName) -> Effect {
        let policy = association.parent().unwrap_or_default();
        let edits = self.edits(|firewall| {
            let did_apply = self.input.baseline.did_apply(policy, &firewall.network.name);
            let rules = firewall.network.rules.rules().iter().filter(|_| did_apply == Some(false));
            let of_policy = rules.filter(|it| it.name.parent() == Some(policy));
            Edit::whole(Vec::new(), of_policy.map(|it| PlacedRule::clone(it)).collect())
        });
        self.of_undeclared(association, None, None, &edits)
    }

    pub(super) fn is_new(&self, association: &ResourceName) -> bool {
        matches!(self.input.baseline.first_sighting(association), FirstSighting::Absent)
    }
}
