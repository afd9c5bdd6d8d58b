//! Which source declares each attribute: an expectation, else the code, else the state.

use std::borrow::Cow;

use crate::catalog::{self, Attribute};
use crate::model::{DeclaredBy, ResourceType, Value};
use crate::projection::{Attributes, Setting};

/// All that is declared about one resource.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DeclaredValues<'a> {
    pub expectation: Option<&'a Attributes>,
    pub code: Option<&'a Attributes>,
    pub state: Option<&'a Attributes>,
}

impl<'a> DeclaredValues<'a> {
    /// The value that each source gives the attribute, strongest first.
    pub(crate) fn layers(
        &self,
        attribute: &'a Attribute,
    ) -> impl Iterator<Item = (DeclaredBy, &'a Value)> + use<'a> {
        let sources = [
            (DeclaredBy::Expectation, self.expectation),
            (DeclaredBy::Code, self.code),
            (DeclaredBy::State, self.state),
        ];
        sources.into_iter().filter_map(move |(by, source)| Some((by, source?.get(attribute)?)))
    }

    /// The value of the strongest source that has one.
    pub(crate) fn get(&self, attribute: &'a Attribute) -> Option<(DeclaredBy, &'a Value)> {
        self.layers(attribute).next()
    }

    /// Whether the state or the code marks the attribute sensitive.
    pub(crate) fn is_sensitive(&self, attribute: &Attribute) -> bool {
        [self.code, self.state].into_iter().flatten().any(|source| source.is_sensitive(attribute))
    }

    /// The resource as all its sources declare it together.
    pub(crate) fn merged(&self, resource_type: ResourceType) -> Cow<'a, Attributes> {
        if let Self { expectation: None, code: None, state: Some(state) } = self {
            return Cow::Borrowed(state);
        }
        let mut merged = Attributes::new(resource_type);
        for attribute in catalog::attributes(resource_type) {
            let in_code = self.code.map(|code| code.setting(attribute));
            match self.get(attribute) {
                Some((_, value)) => merged.set(attribute, value.clone()),
                None if matches!(in_code, Some(Setting::Unknown)) => merged.set_unknown(attribute),
                None => {}
            }
            if self.is_sensitive(attribute) {
                merged.mark_sensitive(attribute);
            }
        }
        // Code may name only some of a rule's peers, so what Google implies is known only now.
        merged.imply_any_peer();
        // An expectation of no ranges means just that, and not the "all" that Google makes of it.
        for attribute in catalog::attributes(resource_type) {
            if let Some((DeclaredBy::Expectation, Value::Zero)) = self.get(attribute) {
                merged.set(attribute, Value::Zero);
            }
        }
        Cow::Owned(merged)
    }
}
