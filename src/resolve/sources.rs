//! Which source declares each attribute: an expectation, else the code, else the state.

use std::borrow::Cow;

use crate::catalog::{self, Attribute};
use crate::model::{DeclaredBy, ResourceType, Value};
use crate::projection::Attributes;

/// All that is declared about one resource.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sources<'a> {
    pub expectation: Option<&'a Attributes>,
    pub code: Option<&'a Attributes>,
    pub state: Option<&'a Attributes>,
}

impl<'a> Sources<'a> {
    /// The sources that have a value for it, strongest first.
    pub fn layers(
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
    pub fn get(&self, attribute: &'a Attribute) -> Option<(DeclaredBy, &'a Value)> {
        self.layers(attribute).next()
    }

    /// Whether the state or the code marks it sensitive.
    pub fn is_sensitive(&self, attribute: &Attribute) -> bool {
        [self.code, self.state].into_iter().flatten().any(|source| source.is_sensitive(attribute))
    }

    /// The resource as it is declared, all sources together. It costs nothing where there is only a state.
    pub fn merged(&self, resource_type: ResourceType) -> Cow<'a, Attributes> {
        if let Self { expectation: None, code: None, state: Some(state) } = self {
            return Cow::Borrowed(state);
        }
        let mut merged = Attributes::new(resource_type);
        for attribute in catalog::attributes(resource_type) {
            if let Some((_, value)) = self.get(attribute) {
                merged.set(attribute, value.clone());
            }
            if self.is_sensitive(attribute) {
                merged.mark_sensitive(attribute);
            }
        }
        // Code may name only some of a rule's peers, so what Google implies is known only now.
        merged.imply_any_peer();
        Cow::Owned(merged)
    }
}
