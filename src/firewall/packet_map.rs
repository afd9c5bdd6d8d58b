//! A map from every packet to a value, held as a decision diagram.
//!
//! The diagram splits by peer, then by port, then by local address. Equal parts are shared, so a
//! rule with thousands of ranges costs little more than its ranges.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::rc::Rc;

use itertools::Itertools;

use super::packets::{Flow, Packets};
use crate::model::{AddressSet, Ranges, Traffic};

/// The most segments that combining two maps may visit. It bounds a question's time and memory.
const MAX_SEGMENTS: usize = 1 << 21;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its rules cut the packets into more than {MAX_SEGMENTS} parts")]
pub(crate) struct TooComplex;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum PacketMap<V> {
    Uniform(V),
    /// The segments of one dimension, in order from 0. Neighbours differ.
    Split(Rc<[Segment<V>]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Segment<V> {
    last: u128,
    inner: PacketMap<V>,
}

/// Tells one part of a diagram from another without a look inside.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<V> {
    Uniform(V),
    Split(*const Segment<V>),
}

impl<V: Copy + Eq + Hash> PacketMap<V> {
    /// Gives these packets one value, and all others another.
    pub(super) fn new(packets: &Packets, inside: V, outside: V) -> Self {
        let dimensions = [packets.local.points(), packets.traffic.points(), packets.peers.points()];
        let split = |inner, points| Self::split(points, &inner, &Self::Uniform(outside));
        dimensions.into_iter().fold(Self::Uniform(inside), split)
    }

    fn split(points: &Ranges, inside: &Self, outside: &Self) -> Self {
        let mut segments = SegmentList::default();
        for range in points.iter() {
            if let Some(before) = range.start().checked_sub(1) {
                segments.extend_to(before, outside.clone());
            }
            segments.extend_to(*range.end(), inside.clone());
        }
        if segments.0.last().is_none_or(|segment| segment.last < u128::MAX) {
            segments.extend_to(u128::MAX, outside.clone());
        }
        segments.finish()
    }

    /// Gives each packet a value made of the two that it has.
    pub(super) fn combine<W: Copy + Eq + Hash, R: Copy + Eq + Hash>(
        &self,
        other: &PacketMap<W>,
        join: impl Fn(V, W) -> R,
    ) -> Result<PacketMap<R>, TooComplex> {
        Combiner { join, done: HashMap::new(), segments_left: MAX_SEGMENTS }.combine(self, other)
    }

    /// The first value for which `pick` gives something.
    pub(super) fn find_map<T>(&self, pick: &impl Fn(V) -> Option<T>) -> Option<T> {
        match self {
            Self::Uniform(value) => pick(*value),
            Self::Split(segments) => segments.iter().find_map(|it| it.inner.find_map(pick)),
        }
    }

    /// The peers and ports that have a wanted value at some local address. Peers with the same
    /// ports make one flow.
    pub(super) fn flows(&self, is_wanted: impl Fn(V) -> bool) -> Vec<Flow> {
        let pick = |value| is_wanted(value).then_some(());
        let mut peers_by_traffic: BTreeMap<Traffic, Vec<Ranges>> = BTreeMap::new();
        let mut traffic_by_part = HashMap::new();
        for (peers, by_port) in self.segments() {
            let traffic = traffic_by_part.entry(by_port.identity()).or_insert_with(|| {
                let wanted = by_port.segments().filter(|(_, it)| it.find_map(&pick).is_some());
                Traffic::of_points(&wanted.map(|(ports, _)| Ranges::from(ports)).collect())
            });
            if !traffic.is_empty() {
                peers_by_traffic.entry(traffic.clone()).or_default().push(peers.into());
            }
        }
        let flows = peers_by_traffic.into_iter().map(|(traffic, peers)| Flow {
            peers: AddressSet::of_points(peers.into_iter().collect()),
            traffic,
        });
        flows.collect()
    }

    /// Each segment of the outermost dimension. A uniform map is one segment.
    fn segments(&self) -> impl Iterator<Item = (RangeInclusive<u128>, &Self)> {
        let (split, whole) = match self {
            Self::Uniform(_) => (&[][..], Some((0..=u128::MAX, self))),
            Self::Split(segments) => (&segments[..], None),
        };
        let firsts = [0].into_iter().chain(split.iter().map(|it| it.last.saturating_add(1)));
        firsts.zip(split).map(|(first, it)| (first..=it.last, &it.inner)).chain(whole)
    }

    fn identity(&self) -> Identity<V> {
        match self {
            Self::Uniform(value) => Identity::Uniform(*value),
            Self::Split(segments) => Identity::Split(segments.as_ptr()),
        }
    }
}

/// Collects segments in order, and joins the neighbours that are equal.
struct SegmentList<V>(Vec<Segment<V>>);

impl<V> Default for SegmentList<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<V: Copy + Eq> SegmentList<V> {
    fn extend_to(&mut self, last: u128, inner: PacketMap<V>) {
        match self.0.last_mut() {
            Some(previous) if previous.inner == inner => previous.last = last,
            _ => self.0.push(Segment { last, inner }),
        }
    }

    fn finish(self) -> PacketMap<V> {
        match self.0.iter().exactly_one() {
            Ok(Segment { inner: PacketMap::Uniform(value), .. }) => PacketMap::Uniform(*value),
            _ => PacketMap::Split(self.0.into()),
        }
    }
}

struct Combiner<V, W, R, Join> {
    join: Join,
    /// The pairs of parts that have been combined, since shared parts meet again and again.
    done: HashMap<(Identity<V>, Identity<W>), PacketMap<R>>,
    segments_left: usize,
}

impl<V, W, R, Join> Combiner<V, W, R, Join>
where
    V: Copy + Eq + Hash,
    W: Copy + Eq + Hash,
    R: Copy + Eq + Hash,
    Join: Fn(V, W) -> R,
{
    fn combine(
        &mut self,
        left: &PacketMap<V>,
        right: &PacketMap<W>,
    ) -> Result<PacketMap<R>, TooComplex> {
        if let (PacketMap::Uniform(left), PacketMap::Uniform(right)) = (left, right) {
            return Ok(PacketMap::Uniform((self.join)(*left, *right)));
        }
        let pair = (left.identity(), right.identity());
        if let Some(done) = self.done.get(&pair) {
            return Ok(done.clone());
        }
        let mut combined = SegmentList::default();
        let mut lefts = left.segments().peekable();
        let mut rights = right.segments().peekable();
        while let (Some(left), Some(right)) = (lefts.peek(), rights.peek()) {
            self.segments_left = self.segments_left.checked_sub(1).ok_or(TooComplex)?;
            let last = *left.0.end().min(right.0.end());
            combined.extend_to(last, self.combine(left.1, right.1)?);
            lefts.next_if(|(range, _)| *range.end() == last);
            rights.next_if(|(range, _)| *range.end() == last);
        }
        let combined = combined.finish();
        self.done.insert(pair, combined.clone());
        Ok(combined)
    }
}
