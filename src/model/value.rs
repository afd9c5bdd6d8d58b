//! The value of one attribute, held so that equal meanings are equal values.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use compact_str::CompactString;
use serde_json::Value as Json;

use super::{AddressSet, Traffic};

/// Build one with the constructors, which turn whatever is false or empty into [`Value::Zero`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Value {
    /// False, 0 or empty. Google's APIs and Terraform's state do not tell these from absence.
    #[default]
    Zero,
    True,
    Number(Number),
    Text(CompactString),
    /// Sorted, without repeats.
    Set(Box<[Value]>),
    /// Sorted by key.
    Map(Box<[(CompactString, CompactString)]>),
    /// The fields of a block that is compared whole. A field that is left out is unknown.
    Record(Box<[(&'static str, Value)]>),
    Addresses(Box<AddressSet>),
    Traffic(Box<Traffic>),
}

/// A number in millionths, so that `0.3` equals its round trip through a 32-bit float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Number {
    whole: i64,
    millionths: i32,
}

const MILLION: f64 = 1e6;

impl Value {
    pub(crate) fn flag(on: bool) -> Self {
        if on { Self::True } else { Self::Zero }
    }

    pub(crate) fn number(number: f64) -> Self {
        let rounded = (number * MILLION).round() / MILLION;
        match (rounded.trunc() as i64, (rounded.fract() * MILLION).round() as i32) {
            (0, 0) => Self::Zero,
            (whole, millionths) => Self::Number(Number { whole, millionths }),
        }
    }

    pub(crate) fn text(text: impl Into<CompactString>) -> Self {
        let text = text.into();
        if text.is_empty() { Self::Zero } else { Self::Text(text) }
    }

    pub(crate) fn set(mut members: Vec<Self>) -> Self {
        members.retain(|member| !member.is_zero());
        members.sort_unstable();
        members.dedup();
        if members.is_empty() { Self::Zero } else { Self::Set(members.into()) }
    }

    /// Of two entries with one key, the first is kept.
    pub(crate) fn map(mut entries: Vec<(CompactString, CompactString)>) -> Self {
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        if entries.is_empty() { Self::Zero } else { Self::Map(entries.into()) }
    }

    pub(crate) fn addresses(addresses: AddressSet) -> Self {
        if addresses.is_empty() { Self::Zero } else { Self::Addresses(addresses.into()) }
    }

    pub(crate) fn traffic(traffic: Traffic) -> Self {
        if traffic.is_empty() { Self::Zero } else { Self::Traffic(traffic.into()) }
    }

    pub(crate) fn is_zero(&self) -> bool {
        matches!(self, Self::Zero)
    }

    /// The whole part of a number; 0 for anything else.
    pub(crate) fn as_integer(&self) -> i64 {
        if let Self::Number(number) = self { number.whole } else { 0 }
    }

    /// Empty for anything but text.
    pub(crate) fn as_text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// Empty for anything but a set.
    pub(crate) fn members(&self) -> &[Self] {
        if let Self::Set(members) = self { members } else { &[] }
    }

    /// Empty for anything but a map.
    pub(crate) fn entries(&self) -> &[(CompactString, CompactString)] {
        if let Self::Map(entries) = self { entries } else { &[] }
    }

    /// Empty for anything but a record.
    pub(crate) fn fields(&self) -> &[(&'static str, Self)] {
        if let Self::Record(fields) = self { fields } else { &[] }
    }

    /// A record's field, or zero.
    pub(crate) fn field(&self, name: &str) -> &Self {
        self.fields()
            .iter()
            .find(|(field, _)| *field == name)
            .map_or(&Self::Zero, |(_, value)| value)
    }

    /// What names a member of a set: a record's first field, or else the text itself.
    pub(crate) fn member_key(&self) -> &str {
        self.fields().first().map_or(self, |(_, first)| first).as_text()
    }

    /// A map or a set of records, less whatever has a key that `other` has.
    pub(crate) fn without_keys_of(&self, other: &Self) -> Self {
        let taken: BTreeSet<&str> = other.keys().collect();
        if let Self::Map(entries) = self {
            return Self::map(
                entries.iter().filter(|it| !taken.contains(&*it.0)).cloned().collect(),
            );
        }
        let kept = self.members().iter().filter(|it| !taken.contains(it.member_key()));
        Self::set(kept.cloned().collect())
    }

    /// The keys of a map, or of the records of a repeated block.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        let of_entries = self.entries().iter().map(|(key, _)| key.as_str());
        of_entries.chain(self.members().iter().map(Self::member_key))
    }

    /// A record less the fields that `is_dropped` picks.
    pub(crate) fn without_fields(&self, is_dropped: impl Fn(&str) -> bool) -> Self {
        let kept = self.fields().iter().filter(|(name, _)| !is_dropped(name));
        Self::Record(kept.cloned().collect())
    }

    /// Empty for anything but addresses.
    pub(crate) fn as_addresses(&self) -> &AddressSet {
        static EMPTY: LazyLock<AddressSet> = LazyLock::new(AddressSet::default);
        if let Self::Addresses(addresses) = self { addresses } else { &EMPTY }
    }

    /// Empty for anything but traffic.
    pub(crate) fn as_traffic(&self) -> &Traffic {
        static EMPTY: LazyLock<Traffic> = LazyLock::new(Traffic::default);
        if let Self::Traffic(traffic) = self { traffic } else { &EMPTY }
    }

    /// Zero becomes null here. Only the catalog knows how each attribute writes its zero.
    pub(crate) fn to_json(&self) -> Json {
        match self {
            Self::Zero => Json::Null,
            Self::True => true.into(),
            Self::Number(Number { whole, millionths: 0 }) => (*whole).into(),
            Self::Number(Number { whole, millionths }) => {
                ((*whole as f64 * MILLION + f64::from(*millionths)) / MILLION).into()
            }
            Self::Text(text) => text.as_str().into(),
            Self::Set(members) => members.iter().map(Self::to_json).collect(),
            Self::Map(entries) => {
                entries.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
            }
            Self::Record(fields) => {
                fields.iter().map(|(name, value)| (*name, value.to_json())).collect()
            }
            Self::Addresses(addresses) => addresses.cidrs().into(),
            Self::Traffic(traffic) => traffic.entries().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn whatever_is_empty_is_zero() {
        let empty = [
            Value::flag(false),
            Value::number(-0.0),
            Value::text(""),
            Value::set(vec![Value::text("")]),
            Value::map(Vec::new()),
            Value::addresses(AddressSet::default()),
            Value::traffic(Traffic::default()),
        ];
        assert!(empty.iter().all(Value::is_zero), "{empty:?}");
    }

    #[test]
    fn a_fraction_survives_a_narrow_float() {
        assert_eq!(Value::number(f64::from(0.3f32)), Value::number(0.3));
        assert_eq!(Value::number(0.3).to_json(), json!(0.3));
        assert_eq!(Value::number(2_147_483_647.0).to_json(), json!(2_147_483_647));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn order_and_repeats_do_not_change_a_set(
            words in prop::collection::vec("[a-c]{0,2}", 0..8),
        ) {
            let once = words.iter().map(Value::text).collect();
            let twice_backwards = words.iter().chain(&words).rev().map(Value::text).collect();
            prop_assert_eq!(Value::set(once), Value::set(twice_backwards));
        }
    }
}
