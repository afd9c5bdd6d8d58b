//! A classic firewall rule or a policy's rule, seen by what it does.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::instance::Target;
use super::packets::Packets;
use crate::catalog::{self, Role};
use crate::model::{AddressSet, ResourceName, ResourceType, Traffic, Value};
use crate::projection::Attributes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Allow,
    Deny,
    /// A policy's `goto_next`, or a rule whose code does not say.
    #[default]
    Pass,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    #[default]
    Ingress,
    Egress,
}

/// The kind of network to which a policy's rule narrows its peers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Context {
    #[default]
    Any,
    Internet,
    NonInternet,
    /// Instances in this VPC network, or in named ones. An address does not show which those are.
    Vpc,
}

/// The history stores undeclared rules in this form, so a field may be added and never renamed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rule {
    pub action: Action,
    pub direction: Direction,
    pub is_disabled: bool,
    pub priority: i64,
    pub traffic: Traffic,
    /// The sources of ingress, and the destinations of egress.
    pub peers: AddressSet,
    /// The addresses at the instance's own end. None means all.
    pub local: AddressSet,
    pub context: Context,
    /// It has peers that are instances, named by a tag, an account or a network.
    pub has_instance_peers: bool,
    /// It has peers that may be at any address, such as a country, a domain or an address group.
    pub has_unlisted_peers: bool,
    pub targets: Vec<Target>,
    /// It has targets that cannot be told from a node pool's settings, such as secure tags.
    pub has_unlisted_targets: bool,
    /// It aims at the proxies of load balancers, and so at no instance.
    pub is_for_proxies: bool,
    /// The networks to which it applies. None means all those of its policy.
    pub networks: Vec<CompactString>,
    /// Some part of it is marked sensitive, so what it does must not be put into words.
    pub is_sensitive: bool,
}

impl Rule {
    pub(crate) fn of(attributes: &Attributes) -> Self {
        let mut rule = Self::default();
        // The direction comes before the peers in the catalog, and says which side they are on.
        for attribute in catalog::attributes(attributes.resource_type()) {
            let Some(role) = attribute.role else { continue };
            rule.is_sensitive |= attributes.is_sensitive(attribute);
            if let Some(value) = attributes.get(attribute).filter(|value| !value.is_zero()) {
                rule.set(role, value);
            }
        }
        rule
    }

    /// A policy's rule has its priority in its name, and not among its attributes.
    pub(crate) fn named(name: &ResourceName, attributes: &Attributes) -> Self {
        let mut rule = Self::of(attributes);
        if name.resource_type() == ResourceType::PolicyRule {
            rule.priority = name.leaf().parse().unwrap_or_default();
        }
        rule
    }

    fn set(&mut self, role: Role, value: &Value) {
        let is_of_peers = role.is_about_sources() == self.is_ingress();
        let members = || value.members().iter().map(Value::as_text);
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
                self.traffic = value.as_traffic().clone();
            }
            Role::Matched => self.traffic = value.as_traffic().clone(),
            Role::Direction if value.as_text() == "EGRESS" => self.direction = Direction::Egress,
            Role::Disabled => self.is_disabled = true,
            Role::Priority => self.priority = value.as_integer(),
            Role::Sources | Role::Destinations if is_of_peers => {
                self.peers = value.as_addresses().clone();
            }
            Role::Sources | Role::Destinations => self.local = value.as_addresses().clone(),
            Role::SourceContext | Role::DestinationContext if is_of_peers => {
                self.context = Context::named(value.as_text());
            }
            Role::InternalSources => self.has_instance_peers |= is_of_peers,
            Role::ExternalSources | Role::OtherDestinations => {
                self.has_unlisted_peers |= is_of_peers;
            }
            Role::TargetTags => self.targets.extend(members().map(Target::tag)),
            Role::TargetAccounts => {
                self.targets.extend(members().flat_map(Target::of_rules_account))
            }
            Role::OtherTargets => self.has_unlisted_targets = true,
            Role::TargetType => self.is_for_proxies = true,
            // A classic rule has one network, and a policy's rule a set of them.
            Role::Network if value.members().is_empty() => {
                self.networks.push(value.as_text().into())
            }
            Role::Network => self.networks.extend(members().map(CompactString::from)),
            Role::Direction | Role::SourceContext | Role::DestinationContext => {}
        }
    }

    pub(crate) fn is_ingress(&self) -> bool {
        self.direction == Direction::Ingress
    }

    /// Whether it applies to any instance at all.
    pub(crate) fn is_in_force(&self) -> bool {
        !self.is_disabled && !self.is_for_proxies
    }

    /// Whether a packet's addresses and an instance's targets always tell if it matches.
    pub(super) fn is_resolved(&self) -> bool {
        let has_other_peers =
            self.has_instance_peers || self.has_unlisted_peers || self.context == Context::Vpc;
        !has_other_peers && !self.has_unlisted_targets
    }

    pub(crate) fn lets_in(&self) -> bool {
        !self.is_disabled && self.is_ingress() && self.action == Action::Allow
    }

    pub(crate) fn blocks(&self) -> bool {
        !self.is_disabled && self.action == Action::Deny
    }

    pub(crate) fn is_open_to_public(&self) -> bool {
        self.lets_in() && self.possible_peers().has_public()
    }

    pub(crate) fn targets_everything(&self) -> bool {
        self.targets.is_empty() && !self.has_unlisted_targets
    }

    /// Whether it names one of these targets, or needs none.
    pub(crate) fn picks(&self, targets: &[Target]) -> bool {
        self.targets_everything() || self.targets.iter().any(|it| targets.contains(it))
    }

    /// Whether it applies to this network, given that its policy does. A state may hold only the
    /// end of a link.
    pub(crate) fn is_for_network(&self, network: &str) -> bool {
        let names_it = |link: &CompactString| {
            network.strip_suffix(link.as_str()).is_some_and(|it| it.is_empty() || it.ends_with('/'))
        };
        self.networks.is_empty() || self.networks.iter().any(names_it)
    }

    /// The peers that it names by address, as far as its context can hold them.
    pub(crate) fn listed_peers(&self) -> AddressSet {
        self.context.narrow(&self.peers)
    }

    /// The peers that it certainly matches, on an instance with these targets.
    pub(super) fn certain_peers(&self, targets: &[Target]) -> AddressSet {
        let is_resolved = self.picks(targets) && self.context != Context::Vpc;
        if is_resolved { self.listed_peers() } else { AddressSet::default() }
    }

    /// Every address that one of its peers may have.
    pub(crate) fn possible_peers(&self) -> AddressSet {
        self.context.narrow(&self.written_peers())
    }

    /// The same, whatever its context.
    pub(super) fn written_peers(&self) -> AddressSet {
        match (self.has_unlisted_peers, self.has_instance_peers) {
            (true, _) => AddressSet::everything(),
            (false, true) => self.peers.union(&AddressSet::everything().private()),
            (false, false) => self.peers.clone(),
        }
    }

    /// The packets that it matches, if these are its peers.
    pub(crate) fn packets_of(&self, peers: AddressSet) -> Packets {
        let local =
            if self.local.is_empty() { AddressSet::everything() } else { self.local.clone() };
        Packets { peers, traffic: self.traffic.clone(), local }
    }

    /// Every packet that it may match.
    pub(crate) fn possible_packets(&self) -> Packets {
        self.packets_of(self.possible_peers())
    }
}

impl Context {
    fn named(name: &str) -> Self {
        match name {
            "INTERNET" => Self::Internet,
            "NON_INTERNET" => Self::NonInternet,
            "INTRA_VPC" | "VPC_NETWORKS" => Self::Vpc,
            _ => Self::Any,
        }
    }

    pub(super) fn narrow(self, peers: &AddressSet) -> AddressSet {
        match self {
            Self::Any => peers.clone(),
            Self::Internet => peers.public(),
            Self::NonInternet | Self::Vpc => peers.private(),
        }
    }
}
