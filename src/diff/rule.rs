//! A classic firewall rule or a policy's rule, seen by what it does.

pub(super) use crate::catalog::Role;
use crate::catalog::{self, Attribute};
use crate::model::{AddressSet, Traffic, Value};
use crate::projection::Attributes;

pub(super) fn role_of(attribute: &Attribute) -> Option<Role> {
    attribute.role
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Allow,
    Deny,
    /// A policy's `goto_next`, or a rule whose code does not say.
    Pass,
}

#[derive(Clone, Debug)]
pub(super) struct Rule<'a> {
    pub action: Action,
    pub ingress: bool,
    pub enabled: bool,
    pub priority: i64,
    pub traffic: &'a Traffic,
    pub sources: &'a AddressSet,
    pub destinations: &'a AddressSet,
    pub target_tags: &'a [Value],
    pub target_accounts: &'a [Value],
    pub has_other_targets: bool,
    pub has_internal_sources: bool,
    pub has_external_sources: bool,
    /// Some part of it is marked sensitive, so it must not be put into words.
    pub is_sensitive: bool,
}

impl<'a> Rule<'a> {
    pub(super) fn of(attributes: &'a Attributes) -> Self {
        static NOTHING: Value = Value::Zero;
        let mut rule = Self {
            action: Action::Pass,
            ingress: true,
            enabled: true,
            priority: 0,
            traffic: NOTHING.as_traffic(),
            sources: NOTHING.as_addresses(),
            destinations: NOTHING.as_addresses(),
            target_tags: &[],
            target_accounts: &[],
            has_other_targets: false,
            has_internal_sources: false,
            has_external_sources: false,
            is_sensitive: false,
        };
        for attribute in catalog::attributes(attributes.resource_type()) {
            let Some(role) = attribute.role else { continue };
            let Some(value) = attributes.get(attribute).filter(|value| !value.is_zero()) else {
                continue;
            };
            rule.is_sensitive |= attributes.is_sensitive(attribute);
            match role {
                Role::Action => {
                    rule.action = match value.as_text() {
                        // Traffic sent for inspection gets through unless it is found to be a threat.
                        "allow" | "apply_security_profile_group" => Action::Allow,
                        "deny" => Action::Deny,
                        _ => Action::Pass,
                    }
                }
                Role::Allowed => (rule.action, rule.traffic) = (Action::Allow, value.as_traffic()),
                Role::Denied => (rule.action, rule.traffic) = (Action::Deny, value.as_traffic()),
                Role::Matched => rule.traffic = value.as_traffic(),
                Role::Direction => rule.ingress = value.as_text() != "EGRESS",
                Role::Disabled => rule.enabled = false,
                Role::Priority => rule.priority = value.as_integer(),
                Role::Sources => rule.sources = value.as_addresses(),
                Role::Destinations => rule.destinations = value.as_addresses(),
                Role::InternalSources => rule.has_internal_sources = true,
                Role::ExternalSources => rule.has_external_sources = true,
                Role::OtherDestinations
                | Role::Network
                | Role::SourceContext
                | Role::DestinationContext
                | Role::TargetType => {}
                Role::TargetTags => rule.target_tags = value.members(),
                Role::TargetAccounts => rule.target_accounts = value.members(),
                Role::OtherTargets => rule.has_other_targets = true,
            }
        }
        rule
    }

    pub(super) fn lets_in(&self) -> bool {
        self.enabled && self.ingress && self.action == Action::Allow
    }

    pub(super) fn blocks(&self) -> bool {
        self.enabled && self.action == Action::Deny
    }

    pub(super) fn is_open_to_public(&self) -> bool {
        self.lets_in() && (self.has_external_sources || self.sources.has_public())
    }

    pub(super) fn targets_everything(&self) -> bool {
        self.target_tags.is_empty() && self.target_accounts.is_empty() && !self.has_other_targets
    }

    /// Such as `admits the whole internet on tcp:22`.
    pub(super) fn effect(&self) -> String {
        let peers = if self.ingress { self.sources } else { self.destinations };
        let peers =
            if peers.is_empty() { "its named peers".to_owned() } else { addresses_in_words(peers) };
        format!("{} {peers} on {}", self.verb(), self.traffic)
    }

    pub(super) fn verb(&self) -> &'static str {
        match (self.action, self.ingress) {
            (Action::Allow, true) => "admits",
            (Action::Allow, false) => "allows traffic to",
            (Action::Deny, true) => "blocks",
            (Action::Deny, false) => "blocks traffic to",
            (Action::Pass, _) => "passes on",
        }
    }
}

pub(super) fn addresses_in_words(addresses: &AddressSet) -> String {
    if addresses.has_whole_internet() {
        "the whole internet".to_owned()
    } else {
        addresses.to_string()
    }
}
