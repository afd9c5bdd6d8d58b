//! Sets of IP addresses, which compare by what they hold and not by how they are split.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::{IpNet, Ipv4Subnets, Ipv6Subnets};
use serde::{Deserialize, Serialize};

use super::ranges::Ranges;
use super::text::listed;

/// Both families lie on IPv6's number line, where IPv4 has the block that is set aside for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub(crate) struct AddressSet(Ranges);

/// `::ffff:0.0.0.0/96`. No IPv6 packet comes from there.
const IPV4: RangeInclusive<u128> = 0xffff_0000_0000..=0xffff_ffff_ffff;

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an IP address or CIDR range")]
pub(crate) struct InvalidAddress(String);

/// The addresses that the internet can send from. The documentation ranges count as public, since
/// examples use them for real addresses.
static PUBLIC: LazyLock<AddressSet> = LazyLock::new(|| {
    let unroutable = [
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "224.0.0.0/3",
    ];
    AddressSet::of_constants(&["0.0.0.0/0", "2000::/3"])
        .without(&AddressSet::of_constants(&unroutable))
});

impl AddressSet {
    /// Each entry is a CIDR range or a bare address.
    pub(crate) fn parse<T: AsRef<str>>(
        entries: impl IntoIterator<Item = T>,
    ) -> Result<Self, InvalidAddress> {
        let parse = |entry: T| {
            let text = entry.as_ref().trim();
            let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            range.map(points_of).map_err(|_| InvalidAddress(text.to_owned()))
        };
        entries.into_iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    fn of_constants(ranges: &[&str]) -> Self {
        Self::parse(ranges).expect("constant ranges are valid")
    }

    /// `0.0.0.0/0`, which is what Google makes of a rule that names no peer.
    pub(crate) fn any_ipv4() -> Self {
        Self::of_constants(&["0.0.0.0/0"])
    }

    pub(crate) fn everything() -> Self {
        Self((0..=u128::MAX).into())
    }

    /// The addresses as numbers, with both families on one line.
    pub(crate) fn points(&self) -> &Ranges {
        &self.0
    }

    pub(crate) fn of_points(points: Ranges) -> Self {
        Self(points)
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0))
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        Self(self.0.without(&other.0))
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0.overlaps(&other.0)
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.without(self).is_empty()
    }

    pub(crate) fn has_public(&self) -> bool {
        self.overlaps(&PUBLIC)
    }

    pub(crate) fn public(&self) -> Self {
        self.intersection(&PUBLIC)
    }

    /// The addresses in it that are not public.
    pub(crate) fn private(&self) -> Self {
        self.without(&PUBLIC)
    }

    /// Whether it holds every public address of either family.
    pub(crate) fn has_whole_internet(&self) -> bool {
        let left_out = PUBLIC.without(self).0;
        !left_out.overlaps(&IPV4.into()) || left_out.without(&IPV4.into()).is_empty()
    }

    /// The fewest CIDR ranges that spell the set, in order.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = IpNet> {
        let ipv4 = self.0.intersection(&IPV4.into());
        let mut ipv6 = self.0.without(&ipv4);
        // A range such as `::/0` is still written whole, though it holds nothing of IPv4's block.
        let is_held = |point: u128| ipv6.overlaps(&(point..=point).into());
        if is_held(IPV4.start() - 1) && is_held(IPV4.end() + 1) {
            ipv6 = ipv6.union(&IPV4.into());
        }
        let mut ranges = Vec::new();
        for (first, last) in ipv4.iter().map(RangeInclusive::into_inner) {
            let subnets = Ipv4Subnets::new((first as u32).into(), (last as u32).into(), 0);
            ranges.extend(subnets.map(IpNet::V4));
        }
        for (first, last) in ipv6.iter().map(RangeInclusive::into_inner) {
            ranges.extend(Ipv6Subnets::new(first.into(), last.into(), 0).map(IpNet::V6));
        }
        ranges.into_iter()
    }

    pub(crate) fn cidrs(&self) -> Vec<String> {
        self.ranges().map(|range| range.to_string()).collect()
    }
}

fn points_of(range: IpNet) -> Ranges {
    let between = |first: Ipv6Addr, last: Ipv6Addr| Ranges::from(first.into()..=last.into());
    match range {
        IpNet::V4(it) => between(it.network().to_ipv6_mapped(), it.broadcast().to_ipv6_mapped()),
        IpNet::V6(it) => between(it.network(), it.broadcast()).without(&IPV4.into()),
    }
}

/// The union of them all.
impl FromIterator<Self> for AddressSet {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        Self(sets.into_iter().map(|set| set.0).collect())
    }
}

impl From<AddressSet> for Vec<String> {
    fn from(set: AddressSet) -> Self {
        set.cidrs()
    }
}

impl TryFrom<Vec<String>> for AddressSet {
    type Error = InvalidAddress;

    fn try_from(ranges: Vec<String>) -> Result<Self, InvalidAddress> {
        Self::parse(ranges)
    }
}

impl FromStr for AddressSet {
    type Err = InvalidAddress;

    fn from_str(range: &str) -> Result<Self, InvalidAddress> {
        Self::parse([range])
    }
}

/// The first few ranges, for a sentence.
impl fmt::Display for AddressSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listed(self.ranges()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn set(ranges: &[&str]) -> AddressSet {
        AddressSet::parse(ranges).unwrap()
    }

    #[test]
    fn spelling_does_not_matter() {
        assert_eq!(
            set(&["10.0.0.128/25", "10.0.0.7/25", " 10.9.9.9"]),
            set(&["10.9.9.9/32", "10.0.0.0/24"])
        );
        assert_eq!(set(&["2001:DB8:0::/32"]).cidrs(), ["2001:db8::/32"]);
        assert_eq!(set(&["0.0.0.0/1", "128.0.0.0/1", "::/0"]).cidrs(), ["0.0.0.0/0", "::/0"]);
        assert_eq!(set(&["255.255.255.255"]).cidrs(), ["255.255.255.255/32"]);
    }

    #[test]
    fn public_means_routable_from_the_internet() {
        assert!(!set(&["10.0.0.0/8", "100.64.0.0/10", "240.0.0.0/4", "fd20::/20"]).has_public());
        assert!(set(&["10.0.0.0/7"]).has_public() && set(&["2600:1900::/28"]).has_public());
        assert!(set(&["::/0"]).has_whole_internet() && !set(&["0.0.0.0/1"]).has_whole_internet());
    }

    /// Ranges inside one /24, and the last bytes of the addresses that they hold.
    fn small_set() -> impl Strategy<Value = (AddressSet, BTreeSet<u8>)> {
        prop::collection::vec((any::<u8>(), 0u32..7), 0..6).prop_map(|ranges| {
            let spelt =
                ranges.iter().map(|(byte, host_bits)| format!("10.0.0.{byte}/{}", 32 - host_bits));
            let held =
                (0..=255u8).filter(|n| ranges.iter().any(|(byte, bits)| n >> bits == byte >> bits));
            (AddressSet::parse(spelt).unwrap(), held.collect())
        })
    }

    fn one_by_one<'a>(bytes: impl Iterator<Item = &'a u8>) -> AddressSet {
        AddressSet::parse(bytes.map(|byte| format!("10.0.0.{byte}"))).unwrap()
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn operations_agree_with_plain_sets((a, in_a) in small_set(), (b, in_b) in small_set()) {
            prop_assert_eq!(a.intersection(&b), one_by_one(in_a.intersection(&in_b)));
            prop_assert_eq!(a.without(&b), one_by_one(in_a.difference(&in_b)));
            prop_assert_eq!(a.covers(&b), in_a.is_superset(&in_b));
            prop_assert_eq!(a.overlaps(&b), !in_a.is_disjoint(&in_b));
        }

        #[test]
        fn cidrs_spell_the_same_set(
            ranges in prop::collection::vec((any::<IpAddr>(), 0u8..=32), 0..6),
        ) {
            let cidrs = ranges.iter().map(|(address, length)| format!("{address}/{length}"));
            let set = AddressSet::parse(cidrs).unwrap();
            prop_assert_eq!(AddressSet::parse(set.cidrs()).unwrap(), set);
        }
    }
}
