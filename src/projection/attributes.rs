//! What one source says about one resource.

use serde_json::Value as Json;

use crate::catalog::{self, Attribute};
use crate::model::code::CodeLocation;
use crate::model::{ResourceType, Value};

/// Each attribute is unknown, zero or set. Only those that are set take memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Attributes {
    resource_type: ResourceType,
    /// By slot.
    values: Vec<(u16, Value)>,
    known: Slots,
    blank: Slots,
    sensitive: Slots,
    locations: Vec<(u16, CodeLocation)>,
    pub(super) family: Family,
}

/// Which of the API's two families of control-plane fields the values were read from.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Family {
    #[default]
    Current,
    /// A state from a provider before 6.11.
    Former,
    /// A reply whose families disagree, and what the former one says.
    Both(Box<Attributes>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Slots([u64; catalog::CAPACITY / 64]);

impl Slots {
    fn has(&self, attribute: &Attribute) -> bool {
        self.0[attribute.slots.start / 64] >> (attribute.slots.start % 64) & 1 == 1
    }

    fn put(&mut self, slot: usize, on: bool) {
        let word = &mut self.0[slot / 64];
        *word = *word & !(1 << (slot % 64)) | u64::from(on) << (slot % 64);
    }
}

fn position<T>(entries: &[(u16, T)], attribute: &Attribute) -> Result<usize, usize> {
    entries.binary_search_by_key(&attribute.slots.start, |(slot, _)| usize::from(*slot))
}

fn put<T>(entries: &mut Vec<(u16, T)>, attribute: &Attribute, value: Option<T>) {
    match (position(entries, attribute), value) {
        (Ok(at), Some(value)) => entries[at].1 = value,
        (Ok(at), None) => drop(entries.remove(at)),
        (Err(at), Some(value)) => entries.insert(at, (attribute.slots.start as u16, value)),
        (Err(_), None) => {}
    }
}

impl Attributes {
    /// Nothing is known yet.
    pub fn new(resource_type: ResourceType) -> Self {
        Self {
            resource_type,
            values: Vec::new(),
            known: Slots::default(),
            blank: Slots::default(),
            sensitive: Slots::default(),
            locations: Vec::new(),
            family: Family::default(),
        }
    }

    pub fn resource_type(&self) -> ResourceType {
        self.resource_type
    }

    /// `None` means unknown.
    pub fn get(&self, attribute: &Attribute) -> Option<&Value> {
        debug_assert_eq!(attribute.resource_type, self.resource_type);
        self.known.has(attribute).then(|| {
            position(&self.values, attribute).map_or(&Value::Zero, |at| &self.values[at].1)
        })
    }

    /// The value at a Terraform path, or zero if it is unknown.
    pub fn at(&self, path: &str) -> &Value {
        catalog::find(self.resource_type, path)
            .and_then(|attribute| self.get(attribute))
            .unwrap_or(&Value::Zero)
    }

    /// How many attributes are known.
    pub fn count(&self) -> usize {
        self.known.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it is zero for want of any word on it: it is null, or the block around it is not there.
    pub fn is_blank(&self, attribute: &Attribute) -> bool {
        self.blank.has(attribute)
    }

    /// Whether the state or the code marks it sensitive.
    pub fn is_sensitive(&self, attribute: &Attribute) -> bool {
        self.sensitive.has(attribute)
    }

    /// Where the code sets it.
    pub fn location(&self, attribute: &Attribute) -> Option<&CodeLocation> {
        position(&self.locations, attribute).ok().map(|at| &self.locations[at].1)
    }

    /// These live attributes as the provider that wrote `state` would read them.
    pub fn as_read_by(&self, state: Option<&Self>) -> &Self {
        match (&self.family, state.map(|state| &state.family)) {
            (Family::Both(former), Some(Family::Former)) => former,
            _ => self,
        }
    }

    /// One attribute as a report shows it: null if it is unknown, secret or sensitive.
    pub fn render(&self, attribute: &Attribute) -> Json {
        let shown =
            self.get(attribute).filter(|_| !attribute.secret && !self.is_sensitive(attribute));
        shown.map_or(Json::Null, |value| attribute.render(value))
    }

    /// An object of what is known in a block, by name. Empty text and 0 are left out.
    pub fn render_block(&self, block: &Attribute) -> Json {
        let known =
            block.children.iter().filter(|child| child.has_value() && self.get(child).is_some());
        known
            .map(|child| (child.name, self.render(child)))
            .filter(|(_, json)| *json != "" && *json != 0)
            .collect()
    }

    /// An object of all that is set, by Terraform path. What may not be shown is null.
    pub fn render_all(&self) -> Json {
        // A rule's priority of 0 is its strongest, and not the default.
        let matters = |attribute: &Attribute, value: &Value| {
            !value.is_zero() || attribute.default.is_some() || &*attribute.path == "priority"
        };
        let all = catalog::attributes(self.resource_type).iter();
        let set = all
            .filter(|attribute| self.get(attribute).is_some_and(|value| matters(attribute, value)));
        set.map(|attribute| (&*attribute.path, self.render(attribute))).collect()
    }

    pub fn set(&mut self, attribute: &Attribute, value: Value) {
        self.known.put(attribute.slots.start, true);
        self.blank.put(attribute.slots.start, false);
        put(&mut self.values, attribute, Some(value).filter(|value| !value.is_zero()));
    }

    /// Marks an attribute, or all in a block, as not to be shown.
    pub fn mark_sensitive(&mut self, node: &Attribute) {
        node.slots.clone().for_each(|slot| self.sensitive.put(slot, true));
    }

    pub(super) fn set_blank(&mut self, attribute: &Attribute) {
        self.known.put(attribute.slots.start, true);
        self.blank.put(attribute.slots.start, true);
    }

    pub(super) fn set_location(&mut self, attribute: &Attribute, at: &CodeLocation) {
        put(&mut self.locations, attribute, Some(at.clone()));
    }

    pub(super) fn set_at(&mut self, path: &str, value: Value) {
        self.set(self.named(path), value);
    }

    /// Makes unknown the attribute at a path, or all in the block there.
    pub(super) fn forget(&mut self, path: &str) {
        self.forget_if(path, |_| true);
    }

    pub(super) fn forget_if(&mut self, path: &str, is_unreliable: impl Fn(&Value) -> bool) {
        for attribute in &catalog::attributes(self.resource_type)[self.named(path).slots.clone()] {
            if self.get(attribute).is_some_and(&is_unreliable) {
                self.set(attribute, Value::Zero);
                self.known.put(attribute.slots.start, false);
            }
        }
    }

    fn named(&self, path: &str) -> &'static Attribute {
        catalog::node(self.resource_type, path)
            .expect("the projections name only what is in the catalog")
    }

    /// Gives back spare memory, since a fleet's worth of these is kept.
    pub(super) fn finish(mut self) -> Self {
        self.values.shrink_to_fit();
        self.locations.shrink_to_fit();
        self
    }
}
