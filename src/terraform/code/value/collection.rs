//! Sequences and mappings, each with a summary of what it holds, so that no question about it needs a walk.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{Data, Fault, Marks, Outcome, Value, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SequenceKind {
    Tuple,
    List,
    /// In Terraform's order, without repeats, and wholly known.
    Set,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MappingKind {
    Object,
    Map,
    /// It may have other keys, which are unknown.
    Partial,
}

#[derive(Clone, Copy, Debug, Default)]
struct Summary {
    weight: usize,
    depth: u8,
    marks: Marks,
    /// Something within is unknown, partial or lazy.
    open: bool,
    lazy: bool,
}

impl Summary {
    fn of<'a>(values: impl Iterator<Item = &'a Value>) -> Self {
        values.map(Value::summary).fold(
            Self { weight: 1, depth: 1, ..Self::default() },
            |all, one| Self {
                weight: all.weight.saturating_add(one.weight),
                depth: all.depth.max(one.depth.saturating_add(1)),
                marks: all.marks | one.marks,
                open: all.open || one.open,
                lazy: all.lazy || one.lazy,
            },
        )
    }
}

type Positions = HashMap<Arc<str>, usize>;

#[derive(Debug)]
pub struct Items {
    values: Vec<Value>,
    summary: Summary,
    positions: OnceLock<Option<Box<Positions>>>,
}

impl Items {
    /// Where each string first stands, if all the items are strings. It keeps a `contains` per instance linear.
    pub fn positions(&self) -> Option<&Positions> {
        let entry = |(index, value): (usize, &Value)| match &value.data {
            Data::Text(text) => Some((text.clone(), index)),
            _ => None,
        };
        let index =
            || self.iter().enumerate().rev().map(entry).collect::<Option<_>>().map(Box::new);
        self.positions.get_or_init(index).as_deref()
    }
}

impl Deref for Items {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.values
    }
}

/// Sorted by key.
#[derive(Debug)]
pub struct Entries {
    pairs: Vec<(Arc<str>, Value)>,
    summary: Summary,
}

impl Entries {
    pub fn find(&self, key: &str) -> Option<&Value> {
        self.pairs
            .binary_search_by(|(other, _)| (**other).cmp(key))
            .ok()
            .map(|index| &self.pairs[index].1)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.pairs.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.pairs.iter().map(|(_, value)| value)
    }
}

impl Deref for Entries {
    type Target = [(Arc<str>, Value)];

    fn deref(&self) -> &Self::Target {
        &self.pairs
    }
}

impl Value {
    pub fn sequence(kind: SequenceKind, mut values: Vec<Self>) -> Self {
        let mut summary = Summary::of(values.iter());
        let mut marks = Marks::default();
        if kind == SequenceKind::Set {
            if let Some(reason) = values.iter().find_map(Self::why_unknown) {
                return Self::unknown(reason).marked(summary.marks);
            }
            values = super::compare::into_set_order(values);
            marks = summary.marks;
            summary = Summary::of(values.iter());
        }
        Self::from(Data::Sequence(
            kind,
            Arc::new(Items { values, summary, positions: OnceLock::new() }),
        ))
        .marked(marks)
    }

    pub fn tuple(values: impl IntoIterator<Item = Self>) -> Self {
        Self::sequence(SequenceKind::Tuple, values.into_iter().collect())
    }

    pub fn list(values: impl IntoIterator<Item = Self>) -> Self {
        Self::sequence(SequenceKind::List, values.into_iter().collect())
    }

    /// Of entries with one key, the last wins.
    pub fn mapping(kind: MappingKind, entries: impl IntoIterator<Item = (Arc<str>, Self)>) -> Self {
        let mut pairs: Vec<_> = entries.into_iter().collect();
        pairs.reverse();
        pairs.sort_by(|(left, _), (right, _)| left.cmp(right));
        pairs.dedup_by(|(left, _), (right, _)| left == right);
        let mut summary = Summary::of(pairs.iter().map(|(_, value)| value));
        summary.weight +=
            pairs.iter().map(|(key, _)| key.len() / limits::TEXT_BYTES_PER_ELEMENT).sum::<usize>();
        summary.open |= kind == MappingKind::Partial;
        Data::Mapping(kind, Arc::new(Entries { pairs, summary })).into()
    }

    pub fn object(entries: impl IntoIterator<Item = (Arc<str>, Self)>) -> Self {
        Self::mapping(MappingKind::Object, entries)
    }

    /// The items of a tuple, list or set.
    pub fn items(&self) -> Outcome<&Items> {
        match &self.data {
            Data::Sequence(_, items) => Ok(items),
            _ => Err(self.mismatch("a list")),
        }
    }

    /// The items of a tuple or list.
    pub fn ordered_items(&self) -> Outcome<(SequenceKind, &Items)> {
        match &self.data {
            Data::Sequence(kind, items) if *kind != SequenceKind::Set => Ok((*kind, items)),
            _ => Err(self.mismatch("a list or tuple")),
        }
    }

    pub fn entries(&self) -> Outcome<&Entries> {
        match &self.data {
            Data::Mapping(kind, entries) if *kind != MappingKind::Partial => Ok(entries),
            _ => Err(self.mismatch("a map")),
        }
    }

    /// The entry at `key`, with the marks of the whole; `None` if there is certainly none.
    pub fn entry(&self, key: &str) -> Outcome<Option<Self>> {
        let Data::Mapping(kind, entries) = &self.data else { return Err(self.mismatch("a map")) };
        match entries.find(key) {
            None if *kind == MappingKind::Partial => {
                Err(Fault::unknown("it reads something that is not in the state"))
            }
            found => Ok(found.map(|value| value.clone().marked(self.marks))),
        }
    }

    /// Each key and value as `for` sees them, with the marks of the whole.
    pub fn pairs(&self) -> Outcome<Vec<(Self, Self)>> {
        let pair =
            |key: Self, value: &Self| (key.marked(self.marks), value.clone().marked(self.marks));
        Ok(match &self.data {
            Data::Sequence(SequenceKind::Set, items) => {
                items.iter().map(|item| pair(item.clone(), item)).collect()
            }
            Data::Sequence(_, items) => {
                items.iter().enumerate().map(|(at, item)| pair(at.into(), item)).collect()
            }
            _ => self
                .entries()?
                .iter()
                .map(|(key, value)| pair(Data::Text(key.clone()).into(), value))
                .collect(),
        })
    }

    /// The same collection with each element replaced. Any other value is returned as it is.
    pub fn map_elements(&self, mut change: impl FnMut(&Self) -> Outcome) -> Outcome {
        let changed = match &self.data {
            Data::Sequence(kind, items) => {
                Self::sequence(*kind, items.iter().map(change).collect::<Outcome<_>>()?)
            }
            Data::Mapping(kind, entries) => {
                let entries = entries.iter().map(|(key, value)| Ok((key.clone(), change(value)?)));
                Self::mapping(*kind, entries.collect::<Outcome<Vec<_>>>()?)
            }
            _ => return Ok(self.clone()),
        };
        Ok(Self { example: self.example.clone(), ..changed.marked(self.marks) })
    }

    fn summary(&self) -> Summary {
        let leaf = Summary { weight: 1, ..Summary::default() };
        let inner = match &self.data {
            Data::Sequence(_, items) => items.summary,
            Data::Mapping(_, entries) => entries.summary,
            Data::Text(text) => {
                Summary { weight: 1 + text.len() / limits::TEXT_BYTES_PER_ELEMENT, ..leaf }
            }
            Data::Unknown(_) => Summary { open: true, ..leaf },
            Data::Lazy(_) => Summary { open: true, lazy: true, ..leaf },
            Data::Null | Data::Bool(_) | Data::Number(_) => leaf,
        };
        let weight = inner
            .weight
            .saturating_add(self.example.as_ref().map_or(0, |example| example.weight()));
        Summary { weight, marks: self.marks | inner.marks, ..inner }
    }

    /// How many elements it has at any depth, shared ones counted each time.
    pub fn weight(&self) -> usize {
        self.summary().weight
    }

    /// How many elements it has at the top.
    pub fn width(&self) -> usize {
        match &self.data {
            Data::Sequence(_, items) => items.len(),
            Data::Mapping(_, entries) => entries.len(),
            _ => 1,
        }
    }

    /// Its own marks and those of everything within.
    pub fn all_marks(&self) -> Marks {
        self.summary().marks
    }

    pub fn holds_lazy(&self) -> bool {
        self.summary().lazy
    }

    pub fn within_limits(self) -> Outcome {
        let Summary { weight, depth, .. } = self.summary();
        if weight > limits::VALUE_ELEMENTS {
            Err(Fault::too_large())
        } else if depth > limits::VALUE_DEPTH {
            Err(Fault::refused(format!(
                "a value is nested past the limit of {} levels",
                limits::VALUE_DEPTH
            )))
        } else {
            Ok(self)
        }
    }

    /// The first reason why some part of it is unknown.
    pub fn why_unknown(&self) -> Option<Arc<str>> {
        match &self.data {
            _ if !self.summary().open => None,
            Data::Sequence(_, items) => items.iter().find_map(Self::why_unknown),
            _ => match self.entries() {
                Ok(entries) => entries.values().find_map(Self::why_unknown),
                Err(Fault::Unknown(reason)) => Some(reason),
                Err(_) => None,
            },
        }
    }
}
