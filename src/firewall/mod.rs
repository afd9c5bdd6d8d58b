//! Which packets get through which layers of a firewall, and which rule decides.
//!
//! [`evaluate`] takes the rules that bear on one [`Query`], in Google's order, and gives every
//! packet its verdict. The rest asks it questions: what an edit opens or closes, and what reaches a
//! cluster. A [`RuleIndex`] keeps each question's cost to the rules that overlap it.

mod access;
mod closing;
mod clusters;
mod evaluation;
mod exposure;
mod gain;
mod index;
mod instance;
mod network;
mod opening;
mod packet_map;
mod packets;
mod placed;
mod rule;
#[cfg(test)]
mod tests;
mod tree;
mod worlds;

pub(crate) use self::access::Access;
pub(crate) use self::closing::{CLOSED_ON_PURPOSE, Closing};
pub(crate) use self::clusters::{Cluster, Clusters, NodeGroup};
pub(crate) use self::evaluation::{Outcome, Peer, Query};
pub(crate) use self::exposure::Declarations;
pub(crate) use self::index::RuleIndex;
pub(crate) use self::instance::{Instance, Target};
pub(crate) use self::network::{Network, Unread};
pub(crate) use self::opening::Opening;
pub(crate) use self::packet_map::TooComplex;
pub(crate) use self::packets::{Flow, Packets};
pub(crate) use self::placed::{Layer, Owner, PlacedRule};
pub(crate) use self::rule::{Action, Context, Direction, Rule};
pub(crate) use self::worlds::{Edit, RuleEdit, Worlds};
