//! One attribute that is not as declared.

use super::members::MemberChange;
use crate::catalog::{Attribute, Direction, Risk};
use crate::model::{DeclaredBy, Value};

#[derive(Clone, Debug)]
pub(crate) struct AttributeChange {
    pub attribute: &'static Attribute,
    /// The source that live departs from.
    pub by: DeclaredBy,
    pub declared: Value,
    pub live: Value,
    pub members: MemberChange,
    /// It changes nothing that anyone chose: it is a synonym, a default or GKE's own doing.
    pub is_harmless: bool,
    /// The state records the live value, so only the code or an expectation objects.
    pub state_agrees: bool,
}

impl AttributeChange {
    /// Whether Terraform must destroy the resource to undo the change.
    pub(crate) fn forces_replacement(&self) -> bool {
        self.attribute.is_replaced(&self.declared, &self.live)
    }

    /// The attribute's risk, if this change went in the direction that weakens security.
    pub(crate) fn risk(&self) -> Option<Risk> {
        self.attribute.risk.filter(|risk| match risk.direction {
            _ if self.is_harmless => false,
            Direction::On => self.declared.is_zero(),
            Direction::Off => self.live.is_zero(),
            Direction::To(text) => self.live.as_text() == text,
            Direction::From(text) => self.declared.as_text() == text,
        })
    }
}
