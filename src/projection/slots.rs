//! A compact set and map of one resource type's attributes, which go by position in the catalog.

use crate::catalog::{self, Attribute};

const WORD_BITS: usize = u64::BITS as usize;

/// A set of attributes, with one bit for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SlotSet([u64; catalog::CAPACITY / WORD_BITS]);

impl SlotSet {
    pub(super) const EMPTY: Self = Self([0; _]);

    pub(super) fn contains(&self, attribute: &Attribute) -> bool {
        let (word, mask) = bit_of(attribute);
        self.0[word] & mask != 0
    }

    pub(super) fn insert(&mut self, attribute: &Attribute) {
        let (word, mask) = bit_of(attribute);
        self.0[word] |= mask;
    }

    pub(super) fn remove(&mut self, attribute: &Attribute) {
        let (word, mask) = bit_of(attribute);
        self.0[word] &= !mask;
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// The index of the word that holds the attribute's bit, and the mask of that bit.
fn bit_of(attribute: &Attribute) -> (usize, u64) {
    let slot = attribute.slots.start;
    (slot / WORD_BITS, 1 << (slot % WORD_BITS))
}

/// A map from attributes, as a vector that is sorted by slot.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SlotMap<T>(Vec<(u16, T)>);

impl<T> SlotMap<T> {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn get(&self, attribute: &Attribute) -> Option<&T> {
        let index = self.search(attribute).ok()?;
        Some(&self.0[index].1)
    }

    pub(super) fn insert(&mut self, attribute: &Attribute, value: T) {
        match self.search(attribute) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => self.0.insert(index, (attribute.slots.start as u16, value)),
        }
    }

    pub(super) fn remove(&mut self, attribute: &Attribute) {
        if let Ok(index) = self.search(attribute) {
            self.0.remove(index);
        }
    }

    /// Each value with the position of its attribute in the catalog.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.0.iter().map(|(slot, value)| (usize::from(*slot), value))
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    fn search(&self, attribute: &Attribute) -> Result<usize, usize> {
        self.0.binary_search_by_key(&attribute.slots.start, |(slot, _)| usize::from(*slot))
    }
}
