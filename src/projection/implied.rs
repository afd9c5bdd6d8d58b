//! Values that one side spells out and the other leaves unsaid.

use super::{Attributes, Setting};
use crate::catalog::Key;
use crate::catalog::keys::{cluster, firewall};
use crate::model::{AddressSet, ResourceType, Value};

impl Attributes {
    /// Drops a zonal cluster's own zone from its node locations, as Terraform does.
    pub(super) fn drop_own_zone(&mut self, location: &str) {
        let zones = self.get_or_zero(&cluster::NODE_LOCATIONS).members();
        if zones.iter().any(|zone| zone.as_text() == location) {
            let others = zones.iter().filter(|zone| zone.as_text() != location).cloned().collect();
            self.set(&cluster::NODE_LOCATIONS, Value::set(others));
        }
    }

    /// Gives `0.0.0.0/0` to a classic rule that names no peer, as Google does.
    ///
    /// A rule whose direction or other peers are unknown is left alone, since it may name some.
    pub(crate) fn imply_any_peer(&mut self) {
        if self.resource_type() != ResourceType::Firewall {
            return;
        }
        let (ranges, other_peers): (&Key, &[&Key]) = match self.setting(&firewall::DIRECTION) {
            Setting::Unknown => return,
            Setting::Known(direction) if direction.as_text() == "EGRESS" => {
                (&firewall::DESTINATION_RANGES, &[])
            }
            _ => (&firewall::SOURCE_RANGES, &[&firewall::SOURCE_TAGS, &firewall::SOURCE_ACCOUNTS]),
        };
        let names_none = |peers: &&Key| {
            matches!(self.setting(peers), Setting::Unset | Setting::Known(Value::Zero))
        };
        if self.get(ranges) == Some(&Value::Zero) && other_peers.iter().all(names_none) {
            self.set(ranges, Value::addresses(AddressSet::any_ipv4()));
        }
    }
}
