//! Values that one side spells out and the other leaves unsaid.

use super::Attributes;
use crate::catalog;
use crate::model::{AddressSet, ResourceType, Value};

impl Attributes {
    /// Terraform's `node_locations` leaves out a zonal cluster's own zone.
    pub(super) fn drop_own_zone(&mut self, location: &str) {
        let zones = self.at("node_locations").members();
        if zones.iter().any(|zone| zone.as_text() == location) {
            let others = zones.iter().filter(|zone| zone.as_text() != location).cloned().collect();
            self.set_at("node_locations", Value::set(others));
        }
    }

    /// Google gives `0.0.0.0/0` to a classic rule that names no peer.
    pub fn imply_any_peer(&mut self) {
        if self.resource_type() != ResourceType::Firewall {
            return;
        }
        let peers: &[&str] = match self.at("direction").as_text() {
            "EGRESS" => &["destination_ranges"],
            _ => &["source_ranges", "source_tags", "source_service_accounts"],
        };
        let ranges = catalog::find(ResourceType::Firewall, peers[0])
            .filter(|ranges| self.get(ranges).is_some());
        if let Some(ranges) = ranges.filter(|_| peers.iter().all(|path| self.at(path).is_zero())) {
            self.set(ranges, Value::addresses(AddressSet::any_ipv4()));
        }
    }
}
