//! Which source declares each attribute: an expectation, else an argument in the code, else the
//! default of one that the code omits, else the state.

use std::borrow::Cow;

use crate::catalog::{self, Attribute, Role};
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
        let layer = |by, source: Option<&'a Attributes>| Some((by, source?.get(attribute)?));
        let expected = layer(DeclaredBy::Expectation, self.expectation);
        let recorded = layer(DeclaredBy::State, self.state);
        [expected, self.in_code(attribute), recorded].into_iter().flatten()
    }

    /// What the code declares. A default counts only if the provider that wrote the state has it.
    pub(crate) fn in_code(&self, attribute: &Attribute) -> Option<(DeclaredBy, &'a Value)> {
        let code = self.code?;
        let value = code.get(attribute)?;
        if !code.is_omitted(attribute) {
            return Some((DeclaredBy::Code, value));
        }
        let has_default =
            |state: &Attributes| state.get(attribute).is_some() && !state.is_left_alone(attribute);
        self.state.is_none_or(has_default).then_some((DeclaredBy::Default, value))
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
        // Whoever asks for no sources means just that, and not the "all" that Google makes of it.
        for attribute in catalog::attributes(resource_type) {
            let is_meant = match self.get(attribute) {
                Some((DeclaredBy::Expectation, Value::Zero)) => true,
                Some((DeclaredBy::Code, Value::Zero)) => attribute.role == Some(Role::Sources),
                _ => false,
            };
            if is_meant {
                merged.set(attribute, Value::Zero);
            }
        }
        Cow::Owned(merged)
    }
}
