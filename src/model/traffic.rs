//! Sets of protocols and ports, so that firewall rules are compared by what they match.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::ranges::Ranges;
use super::text::listed;

/// Each protocol takes 65,536 consecutive points of one number line, one for each port.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub(crate) struct Traffic(Ranges);

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidTraffic {
    #[error(
        "{0:?} is not a protocol: \
         use tcp, udp, icmp, esp, ah, sctp, ipip, all or a number up to 255"
    )]
    Protocol(String),
    #[error("{0:?} is not a port or a range of ports such as 8000-8080")]
    Ports(String),
}

/// Sources disagree on whether `ipip` is 4 or 94, so it gets a number that equals neither.
const IPIP: u128 = 256;
const NAMED: [(&str, u128); 7] =
    [("icmp", 1), ("tcp", 6), ("udp", 17), ("esp", 50), ("ah", 51), ("sctp", 132), ("ipip", IPIP)];
const LAST_PORT: u128 = u16::MAX as u128;
const EVERYTHING: RangeInclusive<u128> = 0..=point(IPIP, LAST_PORT);

const fn point(protocol: u128, port: u128) -> u128 {
    protocol << 16 | port
}

impl Traffic {
    /// One `allow` or `deny` entry. No ports means every port.
    pub(crate) fn parse<T: AsRef<str>>(
        protocol: &str,
        ports: &[T],
    ) -> Result<Self, InvalidTraffic> {
        let protocol = protocol.trim();
        if protocol.eq_ignore_ascii_case("all") {
            return Ok(Self::everything());
        }
        let named = NAMED
            .iter()
            .find(|(name, _)| protocol.eq_ignore_ascii_case(name))
            .map(|(_, number)| *number);
        let number = named.or_else(|| protocol.parse::<u8>().ok().map(u128::from));
        let number = number.ok_or_else(|| InvalidTraffic::Protocol(protocol.to_owned()))?;
        let between = |first, last| Self((point(number, first)..=point(number, last)).into());
        if ports.is_empty() {
            return Ok(between(0, LAST_PORT));
        }
        let parse = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            match (first.trim().parse::<u16>(), last.trim().parse::<u16>()) {
                (Ok(first), Ok(last)) if first <= last => Ok(between(first.into(), last.into())),
                _ => Err(InvalidTraffic::Ports(text.to_owned())),
            }
        };
        ports.iter().map(AsRef::as_ref).map(parse).collect()
    }

    pub(crate) fn everything() -> Self {
        Self(EVERYTHING.into())
    }

    /// Each pair of a protocol and a port as a number.
    pub(crate) fn points(&self) -> &Ranges {
        &self.0
    }

    /// Numbers that stand for no protocol are left out.
    pub(crate) fn of_points(points: &Ranges) -> Self {
        Self(points.intersection(&EVERYTHING.into()))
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

    /// The set as gcloud spells it: `all`, or entries such as `icmp`, `tcp:22` and `udp:8000-8080`.
    pub(crate) fn entries(&self) -> Vec<String> {
        if *self == Self::everything() {
            return vec!["all".to_owned()];
        }
        let entries = self.spans().map(|(protocol, first, last)| {
            let named = NAMED.iter().find(|(_, number)| *number == protocol);
            let name = named.map_or_else(|| protocol.to_string(), |(name, _)| (*name).to_owned());
            match (first, last) {
                (0, LAST_PORT) => name,
                _ if first == last => format!("{name}:{first}"),
                _ => format!("{name}:{first}-{last}"),
            }
        });
        entries.collect()
    }

    /// Each run of ports, as its protocol, its first port and its last.
    fn spans(&self) -> impl Iterator<Item = (u128, u128, u128)> {
        self.0.iter().flat_map(|range| {
            (range.start() >> 16..=range.end() >> 16).map(move |protocol| {
                let first = point(protocol, 0).max(*range.start()) & LAST_PORT;
                let last = point(protocol, LAST_PORT).min(*range.end()) & LAST_PORT;
                (protocol, first, last)
            })
        })
    }

    /// The set as one block for each protocol, such as `tcp:22,443`.
    pub(crate) fn blocks(&self) -> Vec<CompactString> {
        blocks_by_protocol(self.entries().iter().map(String::as_str))
    }

    /// What this set has beyond `other`, in few entries: `all` less a port would take hundreds.
    pub(crate) fn entries_beyond(&self, other: &Self) -> Vec<String> {
        let beyond = self.without(other);
        if !beyond.is_empty() && !other.is_empty() && *self == Self::everything() {
            return vec![format!("everything but {other}")];
        }
        beyond.entries()
    }
}

/// The union of them all.
impl FromIterator<Self> for Traffic {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        Self(sets.into_iter().map(|set| set.0).collect())
    }
}

/// Reads one of the [entries](Traffic::entries), such as `tcp:22`.
impl FromStr for Traffic {
    type Err = InvalidTraffic;

    fn from_str(entry: &str) -> Result<Self, InvalidTraffic> {
        match entry.split_once(':') {
            Some((protocol, ports)) => Self::parse(protocol, &[ports]),
            None => Self::parse::<&str>(entry, &[]),
        }
    }
}

impl From<Traffic> for Vec<String> {
    fn from(traffic: Traffic) -> Self {
        traffic.entries()
    }
}

impl TryFrom<Vec<String>> for Traffic {
    type Error = InvalidTraffic;

    fn try_from(entries: Vec<String>) -> Result<Self, InvalidTraffic> {
        entries.iter().map(|entry| entry.parse()).collect()
    }
}

/// Joins each protocol's [entries](Traffic::entries) into one block.
pub(crate) fn blocks_by_protocol<'a>(entries: impl Iterator<Item = &'a str>) -> Vec<CompactString> {
    let mut blocks: Vec<CompactString> = Vec::new();
    for entry in entries {
        let (protocol, ports) = entry.split_once(':').unwrap_or((entry, ""));
        match blocks.last_mut().filter(|last| last.split(':').next() == Some(protocol)) {
            Some(block) => block.extend([",", ports]),
            None => blocks.push(entry.into()),
        }
    }
    blocks
}

/// The first few entries, for a sentence.
impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries();
        let others = Self::everything().without(self);
        if others.is_empty() {
            return f.write_str("every port");
        }
        // A few ports leave hundreds of protocols, which are not spelt out.
        if others.spans().take(entries.len()).count() * 2 < entries.len() {
            write!(f, "everything but {}", listed(others.entries()))
        } else {
            f.write_str(&listed(entries))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn traffic<T: AsRef<str>>(entries: impl IntoIterator<Item = T>) -> Traffic {
        entries.into_iter().map(|entry| entry.as_ref().parse().unwrap()).collect()
    }

    #[test]
    fn spelling_does_not_matter() {
        assert_eq!(traffic(["TCP:23", "tcp:22"]), traffic(["6:22-23"]));
        assert_eq!(traffic(["udp:0-65535", "ah", "50"]).entries(), ["udp", "esp", "ah"]);
        assert_eq!(traffic(["tcp:22", "all"]).entries(), ["all"]);
        assert_eq!(
            traffic(["all"]).entries_beyond(&traffic(["tcp:22"])),
            ["everything but tcp:22"]
        );
    }

    #[test]
    fn nonsense_is_refused() {
        for (protocol, ports) in
            [("tpc", "22"), ("256", "22"), ("tcp", "65536"), ("tcp", "9-8"), ("tcp", "")]
        {
            assert!(Traffic::parse(protocol, &[ports]).is_err(), "{protocol}:{ports}");
        }
    }

    /// Port ranges at both ends of two neighbouring protocols, and each single port that they hold.
    fn small_set() -> impl Strategy<Value = (Traffic, BTreeSet<String>)> {
        let range = (6u8..8, prop_oneof![0u16..12, 65_520u16..=65_535], 0u16..8);
        prop::collection::vec(range, 0..6).prop_map(|ranges| {
            let ranges = ranges
                .iter()
                .map(|&(protocol, first, more)| (protocol, first, first.saturating_add(more)));
            let spelt =
                ranges.clone().map(|(protocol, first, last)| format!("{protocol}:{first}-{last}"));
            let held = ranges.flat_map(|(protocol, first, last)| {
                (first..=last).map(move |n| format!("{protocol}:{n}"))
            });
            (traffic(spelt), held.collect())
        })
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn operations_agree_with_plain_sets((a, in_a) in small_set(), (b, in_b) in small_set()) {
            prop_assert_eq!(a.intersection(&b), traffic(in_a.intersection(&in_b)));
            prop_assert_eq!(a.without(&b), traffic(in_a.difference(&in_b)));
            prop_assert_eq!(traffic(a.entries()), a);
        }
    }
}
