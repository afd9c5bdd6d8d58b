//! Whether a change to one attribute of a rule lets more through, with no look at any other rule.
//! It stands in where the evaluator cannot tell.

use crate::catalog::Role;
use crate::diff::attributes::AttributeChange;
use crate::firewall::{Action, Rule};
use crate::model::{AddressSet, Value};
use crate::projection::Attributes;

/// One attribute's change, with the whole rule before and after.
pub(crate) struct RuleChange<'a> {
    pub role: Role,
    pub from: &'a Value,
    pub to: &'a Value,
    pub declared: Rule,
    pub live: Rule,
}

impl<'a> RuleChange<'a> {
    /// `None` unless the attribute plays a part in what a rule does.
    pub(crate) fn new(
        change: &'a AttributeChange,
        declared: &'a Attributes,
        live: &'a Attributes,
    ) -> Option<Self> {
        Some(Self {
            role: change.attribute.role?,
            from: &change.declared,
            to: &change.live,
            declared: Rule::of(declared),
            live: Rule::of(live),
        })
    }

    pub(crate) fn is_dangerous(&self) -> bool {
        self.exposes() || self.weakens_a_deny()
    }

    /// Whether public addresses can reach something that they could not before.
    pub(crate) fn exposes(&self) -> bool {
        if !self.live.is_open_to_public() {
            return false;
        }
        match self.role {
            Role::Sources => self.to.as_addresses().without(self.from.as_addresses()).has_public(),
            Role::InternalSources | Role::OtherDestinations | Role::Priority | Role::TargetType => {
                false
            }
            Role::Action | Role::Denied => self.declared.action != Action::Allow,
            Role::Direction | Role::Disabled => true,
            _ => self.covers_more(self.from, self.to, &self.live),
        }
    }

    pub(crate) fn weakens_a_deny(&self) -> bool {
        if !self.declared.blocks() {
            return false;
        }
        match self.role {
            Role::Action | Role::Direction | Role::Disabled => true,
            Role::InternalSources if self.live.peers.covers(&AddressSet::any_ipv4()) => false,
            Role::Priority => self.live.priority > self.declared.priority,
            _ => self.covers_more(self.to, self.from, &self.declared),
        }
    }

    /// Whether `wider`, the value in `rule`, applies to something that `narrower` does not.
    fn covers_more(&self, narrower: &Value, wider: &Value, rule: &Rule) -> bool {
        let is_target =
            matches!(self.role, Role::TargetTags | Role::TargetAccounts | Role::OtherTargets);
        let own_side = if rule.is_ingress() { Role::Destinations } else { Role::Sources };
        // Leaving out a peer means none of them, but leaving out one of these means all.
        let empty_means_all = is_target
            || self.role == own_side
            || matches!(self.role, Role::Network | Role::SourceContext | Role::DestinationContext);
        match (narrower, wider) {
            (_, Value::Zero) if is_target => rule.targets_everything(),
            (_, Value::Zero) => empty_means_all,
            (Value::Zero, _) if is_target => {
                !self.declared.targets_everything() && !self.live.targets_everything()
            }
            (Value::Zero, _) => !empty_means_all,
            (Value::Addresses(narrower), Value::Addresses(wider)) => !narrower.covers(wider),
            (Value::Traffic(narrower), Value::Traffic(wider)) => {
                !wider.without(narrower).is_empty()
            }
            (Value::Set(narrower), Value::Set(wider)) => {
                wider.iter().any(|member| !narrower.contains(member))
            }
            _ => true,
        }
    }
}
