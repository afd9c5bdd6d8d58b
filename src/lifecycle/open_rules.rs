//! Which rules came to admit public addresses while the daemon watched.
//!
//! An undeclared rule has no state to be ahead of. Only its appearing shows that somebody has just
//! made it, and that is what turns a ticket into a page.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::ResourceName;
use crate::resolve::Collection;

/// No single reply counts, so this many reads in a row establish what a list holds.
const READS_TO_TRUST: u8 = 2;

#[derive(Debug, Default)]
pub(crate) struct OpenRules(HashMap<Collection, WatchedList>);

#[derive(Debug, Default)]
struct WatchedList {
    /// How often the list has been read, up to [`READS_TO_TRUST`].
    reads: u8,
    open: BTreeMap<ResourceName, OpenRule>,
}

#[derive(Debug)]
struct OpenRule {
    has_opened: bool,
    /// How many of the latest reads did not show it open.
    misses: u8,
}

impl OpenRules {
    /// Takes in the rules that one read of a list showed to be open.
    pub(crate) fn observe(&mut self, collection: &Collection, open: &BTreeSet<ResourceName>) {
        let list = self.0.entry(collection.clone()).or_default();
        list.open.retain(|name, rule| {
            rule.misses = if open.contains(name) { 0 } else { rule.misses + 1 };
            rule.misses < READS_TO_TRUST
        });
        let has_opened = list.reads == READS_TO_TRUST;
        for name in open {
            list.open.entry(name.clone()).or_insert(OpenRule { has_opened, misses: 0 });
        }
        list.reads = READS_TO_TRUST.min(list.reads + 1);
    }

    /// Forgets that a rule was seen to open, once a state has declared it. If the state later
    /// drops the rule, nobody has just made it.
    pub(crate) fn note_declared(&mut self, is_declared: impl Fn(&ResourceName) -> bool) {
        for (name, rule) in self.0.values_mut().flat_map(|list| &mut list.open) {
            rule.has_opened = rule.has_opened && !is_declared(name);
        }
    }

    pub(crate) fn has_opened(&self, name: &ResourceName) -> bool {
        let rule = self.0.get(&Collection::of(name)).and_then(|list| list.open.get(name));
        rule.is_some_and(|rule| rule.has_opened)
    }
}
