//! Counts the elements of a text before a tree is built of them, so that a refusal is cheap.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::limits;

/// How many elements one file, or one text that is decoded, has used.
#[derive(Default)]
pub(super) struct ElementBudget {
    spent: usize,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "past the limit of {} elements (names, values, brackets and operators); \
     split it, or take out what is not needed",
    limits::TEXT_ELEMENTS
)]
pub(super) struct TooManyElements;

impl ElementBudget {
    pub(super) fn spend(&mut self, elements: usize) -> Result<(), TooManyElements> {
        self.spent += elements;
        if self.is_exceeded() { Err(TooManyElements) } else { Ok(()) }
    }

    pub(super) fn is_exceeded(&self) -> bool {
        self.spent > limits::TEXT_ELEMENTS
    }

    /// Spends one element on each key and value of a JSON text, and builds nothing. It fails if
    /// the budget is exceeded, or if the text is not JSON or is nested past serde_json's limit.
    pub(super) fn spend_on_json(&mut self, text: &str) -> serde_json::Result<()> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        ElementCounter(self).deserialize(&mut deserializer)?;
        deserializer.end()
    }
}

struct ElementCounter<'a>(&'a mut ElementBudget);

impl<'de> DeserializeSeed<'de> for ElementCounter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.spend(1).map_err(de::Error::custom)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ElementCounter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(ElementCounter(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_key_seed(ElementCounter(self.0))?.is_some() {
            entries.next_value_seed(ElementCounter(self.0))?;
        }
        Ok(())
    }
}
