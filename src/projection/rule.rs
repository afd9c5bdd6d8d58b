//! What a firewall rule or a policy rule does, whichever of the two it is.

use super::Attributes;
use crate::model::{AddressSet, ResourceType, Traffic, Value};

/// A view of a rule's attributes. What is unknown reads as empty.
#[derive(Clone, Copy)]
pub struct Rule<'a>(&'a Attributes);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Allow,
    Deny,
    /// A policy rule that leaves the verdict to the next policy.
    GotoNext,
    /// A policy rule that sends traffic to be inspected, or does something newer.
    Other,
}

impl Attributes {
    pub fn as_rule(&self) -> Rule<'_> {
        Rule(self)
    }

    /// Google gives `0.0.0.0/0` to a classic rule that names no peer.
    pub fn imply_any_peer(&mut self) {
        if self.resource_type() != ResourceType::Firewall {
            return;
        }
        let peers: &[&str] = match self.as_rule().is_ingress() {
            true => &["source_ranges", "source_tags", "source_service_accounts"],
            false => &["destination_ranges"],
        };
        let ranges = crate::catalog::find(ResourceType::Firewall, peers[0]).filter(|ranges| self.get(ranges).is_some());
        if let Some(ranges) = ranges.filter(|_| peers.iter().all(|path| self.at(path).is_zero())) {
            self.set(ranges, Value::addresses(AddressSet::any_ipv4()));
        }
    }
}

impl<'a> Rule<'a> {
    fn is_classic(self) -> bool {
        self.0.resource_type() == ResourceType::Firewall
    }

    fn either(self, classic: &str, policy: &str) -> &'a Value {
        self.0.at(if self.is_classic() { classic } else { policy })
    }

    pub fn action(self) -> Action {
        match self.0.at("action").as_text() {
            _ if self.is_classic() && self.0.at("deny").is_zero() => Action::Allow,
            _ if self.is_classic() => Action::Deny,
            "allow" => Action::Allow,
            "deny" => Action::Deny,
            "goto_next" => Action::GotoNext,
            _ => Action::Other,
        }
    }

    pub fn is_ingress(self) -> bool {
        self.0.at("direction").as_text() != "EGRESS"
    }

    pub fn is_disabled(self) -> bool {
        !self.0.at("disabled").is_zero()
    }

    /// Of a classic rule. A policy rule's is part of its name.
    pub fn priority(self) -> i64 {
        self.0.at("priority").as_integer()
    }

    pub fn sources(self) -> &'a AddressSet {
        self.either("source_ranges", "match.src_ip_ranges").as_addresses()
    }

    pub fn destinations(self) -> &'a AddressSet {
        self.either("destination_ranges", "match.dest_ip_ranges").as_addresses()
    }

    /// What it allows or denies.
    pub fn traffic(self) -> &'a Traffic {
        let classic = if self.action() == Action::Deny { "deny" } else { "allow" };
        self.either(classic, "match.layer4_configs").as_traffic()
    }

    /// The members of a set such as `target_tags`, or the names of secure tags.
    pub fn texts(self, path: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        let name = |member: &'a Value| member.fields().first().map_or(member, |(_, name)| name).as_text();
        self.0.at(path).members().iter().map(name)
    }

    pub fn description(self) -> &'a str {
        self.0.at("description").as_text()
    }
}
