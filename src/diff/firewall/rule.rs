//! A classic firewall rule or a policy's rule, seen by what it does.

use crate::catalog::{self, Role};
use crate::model::{AddressSet, Traffic, Value};
use crate::projection::Attributes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Allow,
    Deny,
    /// A policy's `goto_next`, or a rule whose code does not say.
    Pass,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule<'a> {
    pub action: Action,
    pub ingress: bool,
    pub enabled: bool,
    pub priority: i64,
    pub traffic: &'a Traffic,
    pub sources: &'a AddressSet,
    pub destinations: &'a AddressSet,
    pub target_tags: &'a [Value],
    pub target_accounts: &'a [Value],
    /// It has targets that cannot be told from a node pool's settings, such as secure tags.
    pub has_other_targets: bool,
    /// It has sources on the internet that are not named by address, such as a country.
    pub has_external_sources: bool,
    /// Some part of it is marked sensitive, so what it does must not be put into words.
    pub is_sensitive: bool,
}

impl<'a> Rule<'a> {
    pub(crate) fn of(attributes: &'a Attributes) -> Self {
        static NONE: Value = Value::Zero;
        let mut rule = Self {
            action: Action::Pass,
            ingress: true,
            enabled: true,
            priority: 0,
            traffic: NONE.as_traffic(),
            sources: NONE.as_addresses(),
            destinations: NONE.as_addresses(),
            target_tags: &[],
            target_accounts: &[],
            has_other_targets: false,
            has_external_sources: false,
            is_sensitive: false,
        };
        for attribute in catalog::attributes(attributes.resource_type()) {
            let Some(role) = attribute.role else { continue };
            rule.is_sensitive |= attributes.is_sensitive(attribute);
            if let Some(value) = attributes.get(attribute).filter(|value| !value.is_zero()) {
                rule.set(role, value);
            }
        }
        rule
    }

    fn set(&mut self, role: Role, value: &'a Value) {
        match role {
            Role::Action => {
                self.action = match value.as_text() {
                    // Traffic that is sent for inspection gets through unless it is a threat.
                    "allow" | "apply_security_profile_group" => Action::Allow,
                    "deny" => Action::Deny,
                    _ => Action::Pass,
                }
            }
            Role::Allowed | Role::Denied => {
                self.action = if role == Role::Allowed { Action::Allow } else { Action::Deny };
                self.traffic = value.as_traffic();
            }
            Role::Matched => self.traffic = value.as_traffic(),
            Role::Direction => self.ingress = value.as_text() != "EGRESS",
            Role::Disabled => self.enabled = false,
            Role::Priority => self.priority = value.as_integer(),
            Role::Sources => self.sources = value.as_addresses(),
            Role::Destinations => self.destinations = value.as_addresses(),
            Role::ExternalSources => self.has_external_sources = true,
            Role::TargetTags => self.target_tags = value.members(),
            Role::TargetAccounts => self.target_accounts = value.members(),
            Role::OtherTargets => self.has_other_targets = true,
            Role::InternalSources
            | Role::OtherDestinations
            | Role::Network
            | Role::SourceContext
            | Role::DestinationContext
            | Role::TargetType => {}
        }
    }

    pub(crate) fn lets_in(&self) -> bool {
        self.enabled && self.ingress && self.action == Action::Allow
    }

    pub(crate) fn blocks(&self) -> bool {
        self.enabled && self.action == Action::Deny
    }

    pub(crate) fn is_open_to_public(&self) -> bool {
        self.lets_in() && (self.has_external_sources || self.sources.has_public())
    }

    pub(crate) fn targets_everything(&self) -> bool {
        self.target_tags.is_empty() && self.target_accounts.is_empty() && !self.has_other_targets
    }
}
