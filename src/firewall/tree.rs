//! Finds the items whose bounds overlap a search, without a look at the others.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::packets::Packets;
use crate::model::Ranges;

/// A box around some packets and some positions in a firewall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bounds([(u128, u128); 3]);

pub(super) const ANY_POSITION: RangeInclusive<u128> = 0..=u128::MAX;

impl Bounds {
    /// One box for each range of the peers, since a box around them all would be mostly empty.
    pub(super) fn around(
        packets: &Packets,
        positions: RangeInclusive<u128>,
    ) -> impl Iterator<Item = Self> {
        let traffic = span(packets.traffic.points());
        let positions = positions.into_inner();
        let peers = packets.peers.points().iter();
        peers.filter_map(move |peers| Some(Self([peers.into_inner(), traffic?, positions])))
    }

    fn overlaps(self, other: Self) -> bool {
        self.0.into_iter().zip(other.0).all(|(a, b)| a.0 <= b.1 && b.0 <= a.1)
    }

    fn join(self, other: Self) -> Self {
        Self(std::array::from_fn(|axis| {
            let (a, b) = (self.0[axis], other.0[axis]);
            (a.0.min(b.0), a.1.max(b.1))
        }))
    }
}

fn span(points: &Ranges) -> Option<(u128, u128)> {
    Some((*points.iter().next()?.start(), *points.iter().last()?.end()))
}

/// A hierarchy of bounding boxes over numbered items. The leaves are in sorted order, so boxes that
/// differ in only one dimension are still told apart early.
#[derive(Debug, Default)]
pub(super) struct BoundsTree(Option<Node>);

#[derive(Debug)]
struct Node {
    bounds: Bounds,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Item(usize),
    Children(Box<[Node; 2]>),
}

impl BoundsTree {
    /// An item comes once for each of its boxes that overlaps.
    pub(super) fn search(&self, wanted: Bounds) -> impl Iterator<Item = usize> {
        let mut pending = Vec::from_iter(&self.0);
        std::iter::from_fn(move || {
            loop {
                let node = pending.pop()?;
                match &node.content {
                    _ if !node.bounds.overlaps(wanted) => {}
                    Content::Item(item) => return Some(*item),
                    Content::Children(children) => pending.extend(children.iter().rev()),
                }
            }
        })
    }
}

impl FromIterator<(Bounds, usize)> for BoundsTree {
    fn from_iter<I: IntoIterator<Item = (Bounds, usize)>>(items: I) -> Self {
        let sorted = items.into_iter().sorted();
        let leaves = sorted.map(|(bounds, item)| Node { bounds, content: Content::Item(item) });
        Self(leaves.tree_reduce(|left, right| Node {
            bounds: left.bounds.join(right.bounds),
            content: Content::Children(Box::new([left, right])),
        }))
    }
}
