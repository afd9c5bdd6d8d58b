//! Sequences and mappings. Each keeps a summary of what it holds, so that asking for its size or
//! its marks needs no walk.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::compare::into_set_order;
use super::{Data, EvalError, EvalResult, Marks, Value};
use crate::hcl::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SequenceKind {
    Tuple,
    List,
    /// A set is sorted, has no repeats and is wholly known.
    Set,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MappingKind {
    Object,
    Map,
    /// An object that may have further keys, which are not known.
    Partial,
}

#[derive(Clone, Copy, Debug, Default)]
struct ContentSummary {
    weight: usize,
    depth: u8,
    marks: Marks,
    /// Something within is unknown, partial or lazy.
    has_unknown: bool,
    has_lazy: bool,
}

impl ContentSummary {
    fn of<'a>(values: impl Iterator<Item = &'a Value>) -> Self {
        values.map(Value::summary).fold(
            Self { weight: 1, depth: 1, ..Self::default() },
            |all, one| Self {
                weight: all.weight.saturating_add(one.weight),
                depth: all.depth.max(one.depth.saturating_add(1)),
                marks: all.marks | one.marks,
                has_unknown: all.has_unknown || one.has_unknown,
                has_lazy: all.has_lazy || one.has_lazy,
            },
        )
    }
}

type Positions = HashMap<Arc<str>, usize>;

#[derive(Debug)]
pub(crate) struct Items {
    values: Vec<Value>,
    summary: ContentSummary,
    positions: OnceLock<Option<Box<Positions>>>,
}

impl Items {
    /// The first position of each string, if all the items are strings. Without it, a loop that
    /// calls `contains` would take quadratic time.
    pub(crate) fn positions(&self) -> Option<&Positions> {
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

/// The entries of a mapping, sorted by key.
#[derive(Debug)]
pub(crate) struct Entries {
    pairs: Vec<(Arc<str>, Value)>,
    summary: ContentSummary,
}

impl Entries {
    pub(crate) fn find(&self, key: &str) -> Option<&Value> {
        self.pairs
            .binary_search_by(|(other, _)| (**other).cmp(key))
            .ok()
            .map(|index| &self.pairs[index].1)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.pairs.iter().map(|(key, _)| key)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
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
    pub(crate) fn sequence(kind: SequenceKind, mut values: Vec<Self>) -> Self {
        let mut summary = ContentSummary::of(values.iter());
        let mut marks = Marks::default();
        if kind == SequenceKind::Set {
            if let Some(reason) = values.iter().find_map(Self::why_unknown) {
                return Self::unknown(reason).marked(summary.marks);
            }
            values = into_set_order(values);
            marks = summary.marks;
            summary = ContentSummary::of(values.iter());
        }
        let items = Items { values, summary, positions: OnceLock::new() };
        Self::from(Data::Sequence(kind, Arc::new(items))).marked(marks)
    }

    pub(crate) fn tuple(values: impl IntoIterator<Item = Self>) -> Self {
        Self::sequence(SequenceKind::Tuple, values.into_iter().collect())
    }

    pub(crate) fn list(values: impl IntoIterator<Item = Self>) -> Self {
        Self::sequence(SequenceKind::List, values.into_iter().collect())
    }

    /// Of entries with one key, the last wins.
    pub(crate) fn mapping(
        kind: MappingKind,
        entries: impl IntoIterator<Item = (Arc<str>, Self)>,
    ) -> Self {
        let mut pairs: Vec<_> = entries.into_iter().collect();
        pairs.reverse();
        pairs.sort_by(|(left, _), (right, _)| left.cmp(right));
        pairs.dedup_by(|(left, _), (right, _)| left == right);
        let mut summary = ContentSummary::of(pairs.iter().map(|(_, value)| value));
        summary.weight +=
            pairs.iter().map(|(key, _)| key.len() / limits::TEXT_BYTES_PER_ELEMENT).sum::<usize>();
        summary.has_unknown |= kind == MappingKind::Partial;
        Data::Mapping(kind, Arc::new(Entries { pairs, summary })).into()
    }

    pub(crate) fn object(entries: impl IntoIterator<Item = (Arc<str>, Self)>) -> Self {
        Self::mapping(MappingKind::Object, entries)
    }

    /// The items of a tuple, list or set.
    pub(crate) fn items(&self) -> EvalResult<&Items> {
        match &self.data {
            Data::Sequence(_, items) => Ok(items),
            _ => Err(self.mismatch("a list")),
        }
    }

    /// The items of a tuple or list.
    pub(crate) fn ordered_items(&self) -> EvalResult<(SequenceKind, &Items)> {
        match &self.data {
            Data::Sequence(kind, items) if *kind != SequenceKind::Set => Ok((*kind, items)),
            _ => Err(self.mismatch("a list or tuple")),
        }
    }

    pub(crate) fn entries(&self) -> EvalResult<&Entries> {
        match &self.data {
            Data::Mapping(kind, entries) if *kind != MappingKind::Partial => Ok(entries),
            _ => Err(self.mismatch("a map")),
        }
    }

    /// The entry at `key`, with the marks of the whole; `None` if there is certainly none.
    pub(crate) fn entry(&self, key: &str) -> EvalResult<Option<Self>> {
        let Data::Mapping(kind, entries) = &self.data else { return Err(self.mismatch("a map")) };
        match entries.find(key) {
            None if *kind == MappingKind::Partial => {
                Err(EvalError::unknown("it reads a key of an object that is only partly known"))
            }
            found => Ok(found.map(|value| value.clone().marked(self.marks))),
        }
    }

    /// Each key and value as `for` sees them, with the marks of the whole.
    pub(crate) fn pairs(&self) -> EvalResult<Vec<(Self, Self)>> {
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
    pub(crate) fn map_elements(&self, mut change: impl FnMut(&Self) -> EvalResult) -> EvalResult {
        let changed = match &self.data {
            Data::Sequence(kind, items) => {
                Self::sequence(*kind, items.iter().map(change).collect::<EvalResult<_>>()?)
            }
            Data::Mapping(kind, entries) => {
                let entries = entries.iter().map(|(key, value)| Ok((key.clone(), change(value)?)));
                Self::mapping(*kind, entries.collect::<EvalResult<Vec<_>>>()?)
            }
            _ => return Ok(self.clone()),
        };
        Ok(Self { example: self.example.clone(), ..changed.marked(self.marks) })
    }

    fn summary(&self) -> ContentSummary {
        let leaf = ContentSummary { weight: 1, ..ContentSummary::default() };
        let inner = match &self.data {
            Data::Sequence(_, items) => items.summary,
            Data::Mapping(_, entries) => entries.summary,
            Data::Text(text) => {
                ContentSummary { weight: 1 + text.len() / limits::TEXT_BYTES_PER_ELEMENT, ..leaf }
            }
            Data::Unknown(_) => ContentSummary { has_unknown: true, ..leaf },
            Data::Lazy(_) => ContentSummary { has_unknown: true, has_lazy: true, ..leaf },
            Data::Null | Data::Bool(_) | Data::Number(_) => leaf,
        };
        let weight = inner
            .weight
            .saturating_add(self.example.as_ref().map_or(0, |example| example.weight()));
        ContentSummary { weight, marks: self.marks | inner.marks, ..inner }
    }

    /// How many elements the value has at any depth. A shared one counts each time.
    pub(crate) fn weight(&self) -> usize {
        self.summary().weight
    }

    /// How many elements the value has at its top level.
    pub(crate) fn width(&self) -> usize {
        match &self.data {
            Data::Sequence(_, items) => items.len(),
            Data::Mapping(_, entries) => entries.len(),
            _ => 1,
        }
    }

    /// The value's own marks and those of everything within it.
    pub(crate) fn all_marks(&self) -> Marks {
        self.summary().marks
    }

    pub(crate) fn holds_lazy(&self) -> bool {
        self.summary().has_lazy
    }

    /// Refuses a value that is too large or too deep. The result of every expression comes here.
    pub(crate) fn within_limits(self) -> EvalResult {
        if !matches!(self.data, Data::Text(_) | Data::Sequence(..) | Data::Mapping(..)) {
            return Ok(self);
        }
        let ContentSummary { weight, depth, .. } = self.summary();
        if weight > limits::VALUE_ELEMENTS {
            Err(EvalError::too_large())
        } else if depth > limits::VALUE_DEPTH {
            Err(EvalError::refused(format!(
                "a value is nested past the limit of {} levels",
                limits::VALUE_DEPTH
            )))
        } else {
            Ok(self)
        }
    }

    /// The first reason why some part of the value is unknown.
    pub(crate) fn why_unknown(&self) -> Option<Arc<str>> {
        match &self.data {
            _ if !self.summary().has_unknown => None,
            Data::Sequence(_, items) => items.iter().find_map(Self::why_unknown),
            _ => match self.entries() {
                Ok(entries) => entries.values().find_map(Self::why_unknown),
                Err(EvalError::Unknown(reason)) => Some(reason),
                Err(_) => None,
            },
        }
    }
}
