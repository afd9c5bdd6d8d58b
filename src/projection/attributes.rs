//! What one source says about one resource.

use serde_json::Value as Json;

use super::slots::{SlotMap, SlotSet};
use crate::catalog::{self, Attribute, Role};
use crate::model::code::CodeLocation;
use crate::model::{ResourceType, Value, WrittenList};

/// The [`Setting`] of each attribute of one resource, according to one source.
///
/// A fleet keeps hundreds of thousands of these, so only values other than zero take memory.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Attributes {
    resource_type: ResourceType,
    values: SlotMap<Value>,
    known: SlotSet,
    blank: SlotSet,
    extras: BoxedExtras,
}

/// What a source says about one attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setting<'a> {
    /// The source says nothing about it.
    Unset,
    /// The source sets it, to a value that could not be worked out.
    Unknown,
    Known(&'a Value),
}

/// Which of the API's two families of control-plane fields the values were read from.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Family {
    Current,
    /// The state was written by a provider before 6.11.
    Former,
    /// The reply's families disagree, and this is what the former one says.
    Both(Box<Attributes>),
}

/// The parts that only code, or an unusual state or reply, has.
#[derive(Clone, Debug, PartialEq)]
struct Extras {
    unknown: SlotSet,
    provisional: SlotSet,
    sensitive: SlotSet,
    omitted: SlotSet,
    left_alone: SlotSet,
    /// The entries of a map or a list that a state records, and that its code never set.
    foreign: SlotMap<Value>,
    locations: SlotMap<CodeLocation>,
    /// Only the lists that are not written in the canonical way.
    written_lists: SlotMap<WrittenList>,
    family: Family,
    is_whole_code: bool,
}

static NO_EXTRAS: Extras = Extras {
    unknown: SlotSet::EMPTY,
    provisional: SlotSet::EMPTY,
    sensitive: SlotSet::EMPTY,
    omitted: SlotSet::EMPTY,
    left_alone: SlotSet::EMPTY,
    foreign: SlotMap::new(),
    locations: SlotMap::new(),
    written_lists: SlotMap::new(),
    family: Family::Current,
    is_whole_code: false,
};

/// [`Extras`] that are allocated when they are first changed.
#[derive(Clone, Debug)]
struct BoxedExtras(Option<Box<Extras>>);

impl BoxedExtras {
    fn get(&self) -> &Extras {
        self.0.as_deref().unwrap_or(&NO_EXTRAS)
    }

    fn get_mut(&mut self) -> &mut Extras {
        self.0.get_or_insert_with(|| Box::new(NO_EXTRAS.clone()))
    }
}

impl PartialEq for BoxedExtras {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Attributes {
    /// Every attribute is unset.
    pub(crate) fn new(resource_type: ResourceType) -> Self {
        Self {
            resource_type,
            values: SlotMap::new(),
            known: SlotSet::EMPTY,
            blank: SlotSet::EMPTY,
            extras: BoxedExtras(None),
        }
    }

    /// Every attribute is set but unknown, as for code that could not be read.
    pub(crate) fn all_unknown(resource_type: ResourceType) -> Self {
        let mut attributes = Self::new(resource_type);
        for node in catalog::tree(resource_type) {
            attributes.set_unknown(node);
        }
        attributes
    }

    pub(crate) fn resource_type(&self) -> ResourceType {
        self.resource_type
    }

    pub(crate) fn setting(&self, attribute: &Attribute) -> Setting<'_> {
        match self.get(attribute) {
            Some(value) => Setting::Known(value),
            None if self.extras.get().unknown.contains(attribute) => Setting::Unknown,
            None => Setting::Unset,
        }
    }

    /// Whether every attribute that both know has the same value. It visits only those that are
    /// not zero, which are few.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let attributes = catalog::attributes(self.resource_type);
        [(self, other), (other, self)].into_iter().all(|(ours, theirs)| {
            let mut values = ours.values.iter();
            values.all(|(slot, value)| theirs.get(attributes[slot]).is_none_or(|it| it == value))
        })
    }

    /// The value, or `None` if the attribute is unset or unknown.
    pub(crate) fn get(&self, attribute: &Attribute) -> Option<&Value> {
        debug_assert_eq!(attribute.resource_type, self.resource_type);
        debug_assert!(attribute.has_value(), "{attribute:?} has no value of its own");
        let value = || self.values.get(attribute).unwrap_or(&Value::Zero);
        self.known.contains(attribute).then(value)
    }

    /// The value, or zero if the attribute is unset or unknown. Zero from here proves nothing.
    pub(crate) fn get_or_zero(&self, attribute: &Attribute) -> &Value {
        self.get(attribute).unwrap_or(&Value::Zero)
    }

    /// How many attributes are known.
    pub(crate) fn count(&self) -> usize {
        self.known.len()
    }

    /// Whether the attribute is zero only because it is null or its block is absent.
    pub(crate) fn is_blank(&self, attribute: &Attribute) -> bool {
        self.blank.contains(attribute)
    }

    /// Whether the state or the code marks the attribute sensitive.
    pub(crate) fn is_sensitive(&self, attribute: &Attribute) -> bool {
        self.extras.get().sensitive.contains(attribute)
    }

    /// Whether the value is the default of an argument that the code omits.
    pub(crate) fn is_omitted(&self, attribute: &Attribute) -> bool {
        self.extras.get().omitted.contains(attribute)
    }

    /// Whether this is all of a resource's code, so that a map in it lists every key it sets.
    pub(crate) fn is_whole_code(&self) -> bool {
        self.extras.get().is_whole_code
    }

    /// Whether Terraform leaves the attribute alone on this one resource. For a live resource that
    /// is because another API owns it, and for a state because its provider has no such default.
    pub(crate) fn is_left_alone(&self, attribute: &Attribute) -> bool {
        self.extras.get().left_alone.contains(attribute)
    }

    /// The labels or taints in a state that did not come from its code. No plan removes them.
    pub(crate) fn foreign_entries(&self, attribute: &Attribute) -> &Value {
        self.extras.get().foreign.get(attribute).unwrap_or(&Value::Zero)
    }

    /// Where the code sets the attribute's known value.
    pub(crate) fn location(&self, attribute: &Attribute) -> Option<&CodeLocation> {
        self.extras.get().locations.get(attribute)
    }

    /// How the source writes a list, if that is not how its value is rendered.
    pub(crate) fn written_list(&self, attribute: &Attribute) -> Option<&WrittenList> {
        self.extras.get().written_lists.get(attribute)
    }

    /// Whether a module whose version is not certain chose the value, and not its caller.
    pub(crate) fn is_provisional(&self, attribute: &Attribute) -> bool {
        self.extras.get().provisional.contains(attribute)
    }

    /// These live attributes as the provider that wrote `state` would read them.
    pub(crate) fn as_read_by(&self, state: Option<&Self>) -> &Self {
        let state_family = state.map(|state| &state.extras.get().family);
        match (&self.extras.get().family, state_family) {
            (Family::Both(former), Some(Family::Former)) => former,
            _ => self,
        }
    }

    /// One attribute as a report shows it: null unless it is known and may be shown.
    pub(crate) fn render(&self, attribute: &Attribute) -> Json {
        let is_hidden = attribute.secret || self.is_sensitive(attribute);
        match self.get(attribute) {
            Some(value) if !is_hidden => attribute.render(value),
            _ => Json::Null,
        }
    }

    /// An object of what is known in a block, by name. Empty text and 0 are left out.
    pub(crate) fn render_block(&self, block: &Attribute) -> Json {
        let is_known = |child: &&Attribute| child.has_value() && self.get(child).is_some();
        let known = block.children.iter().filter(is_known);
        known
            .map(|child| (child.name, self.render(child)))
            .filter(|(_, json)| *json != "" && *json != 0)
            .collect()
    }

    /// An object of all that is set, by Terraform path. What may not be shown is null.
    pub(crate) fn render_all(&self) -> Json {
        let is_set = |attribute: &Attribute| match self.get(attribute) {
            None => false,
            // A rule's priority of 0 is its strongest, and not the default.
            Some(Value::Zero) => {
                attribute.default.is_some() || attribute.role == Some(Role::Priority)
            }
            Some(_) => true,
        };
        catalog::attributes(self.resource_type)
            .iter()
            .filter(|attribute| is_set(attribute))
            .map(|attribute| (&*attribute.path, self.render(attribute)))
            .collect()
    }

    pub(crate) fn set(&mut self, attribute: &Attribute, value: Value) {
        self.unset(attribute);
        self.known.insert(attribute);
        if !value.is_zero() {
            self.values.insert(attribute, value);
        }
    }

    /// Records that an attribute, or everything in a block, is set but unknown.
    pub(crate) fn set_unknown(&mut self, node: &Attribute) {
        for attribute in node.compared() {
            self.unset(attribute);
            self.extras.get_mut().unknown.insert(attribute);
        }
    }

    /// Marks an attribute, or everything in a block, as not to be shown.
    pub(crate) fn mark_sensitive(&mut self, node: &Attribute) {
        for attribute in node.compared() {
            self.extras.get_mut().sensitive.insert(attribute);
        }
    }

    pub(super) fn set_blank(&mut self, attribute: &Attribute) {
        self.known.insert(attribute);
        self.blank.insert(attribute);
    }

    pub(super) fn set_omitted(&mut self, attribute: &Attribute, default: Value) {
        self.set(attribute, default);
        self.extras.get_mut().omitted.insert(attribute);
    }

    pub(super) fn mark_whole_code(&mut self) {
        self.extras.get_mut().is_whole_code = true;
    }

    /// Marks an attribute, or everything in a block, as one that Terraform leaves alone.
    pub(super) fn leave_alone(&mut self, node: &Attribute) {
        for attribute in node.compared() {
            self.extras.get_mut().left_alone.insert(attribute);
        }
    }

    pub(super) fn set_foreign_entries(&mut self, attribute: &Attribute, entries: Value) {
        if !entries.is_zero() {
            self.extras.get_mut().foreign.insert(attribute, entries);
        }
    }

    pub(super) fn set_location(&mut self, attribute: &Attribute, at: &CodeLocation) {
        self.extras.get_mut().locations.insert(attribute, at.clone());
    }

    /// Sets a value, together with the way in which it is written if that is worth keeping.
    pub(super) fn set_as_written(
        &mut self,
        attribute: &Attribute,
        value: Value,
        written: Option<WrittenList>,
    ) {
        self.set(attribute, value);
        if let Some(written) = written {
            self.extras.get_mut().written_lists.insert(attribute, written);
        }
    }

    pub(super) fn mark_provisional(&mut self, attribute: &Attribute) {
        self.extras.get_mut().provisional.insert(attribute);
    }

    pub(super) fn set_family(&mut self, family: Family) {
        self.extras.get_mut().family = family;
    }

    /// Unsets an attribute, or everything in a block.
    pub(super) fn forget(&mut self, node: &Attribute) {
        for attribute in node.compared() {
            self.unset(attribute);
        }
    }

    /// Unsets an attribute, or each one in a block, if it is zero.
    pub(super) fn forget_zeros(&mut self, node: &Attribute) {
        for attribute in node.compared() {
            if self.get(attribute).is_some_and(Value::is_zero) {
                self.unset(attribute);
            }
        }
    }

    /// Gives back spare memory once the projection is complete.
    pub(super) fn finish(mut self) -> Self {
        self.values.shrink_to_fit();
        if let Some(extras) = &mut self.extras.0 {
            extras.locations.shrink_to_fit();
            extras.written_lists.shrink_to_fit();
        }
        self
    }

    fn unset(&mut self, attribute: &Attribute) {
        if self.known.contains(attribute) {
            self.known.remove(attribute);
            self.blank.remove(attribute);
            self.values.remove(attribute);
            if let Some(extras) = &mut self.extras.0 {
                extras.written_lists.remove(attribute);
            }
        } else if let Some(extras) = &mut self.extras.0 {
            extras.unknown.remove(attribute);
        }
    }
}
