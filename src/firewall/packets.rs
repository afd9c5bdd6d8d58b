//! Sets of packets.

use crate::model::{AddressSet, Traffic};

/// Every packet that combines one of these peers, one of these ports and one of these local
/// addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Packets {
    /// The sources of ingress, and the destinations of egress.
    pub peers: AddressSet,
    pub traffic: Traffic,
    /// The addresses at the instance's own end.
    pub local: AddressSet,
}

/// Some peers on some ports. It is how packets are shown, so it leaves the local address out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Flow {
    pub peers: AddressSet,
    pub traffic: Traffic,
}

impl Packets {
    pub(crate) fn with_peers(peers: AddressSet) -> Self {
        Self { peers, traffic: Traffic::everything(), local: AddressSet::everything() }
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self {
            peers: self.peers.intersection(&other.peers),
            traffic: self.traffic.intersection(&other.traffic),
            local: self.local.intersection(&other.local),
        }
    }
}

/// The smallest such set that holds them all.
impl FromIterator<Self> for Packets {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        let parts = sets.into_iter().map(|set| (set.peers, set.traffic, set.local));
        let (peers, traffic, local): (Vec<_>, Vec<_>, Vec<_>) = parts.collect();
        Self {
            peers: peers.into_iter().collect(),
            traffic: traffic.into_iter().collect(),
            local: local.into_iter().collect(),
        }
    }
}

impl Flow {
    /// The part of the flow whose peers are public, if there is one.
    pub(crate) fn public(&self) -> Option<Self> {
        let peers = self.peers.public();
        (!peers.is_empty()).then(|| Self { peers, traffic: self.traffic.clone() })
    }
}
