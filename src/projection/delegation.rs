//! The attributes that a resource of another Terraform type has taken over.

use std::collections::HashSet;

use serde_json::value::RawValue;

use super::json::{JsonTree, Node};
use super::naming::Namer;
use super::{Attributes, Stored};
use crate::catalog::{self, DELEGATES, Delegate};

/// The delegates in one state: the Terraform type of each, and the name of what it acts on.
#[derive(Default)]
pub(crate) struct Delegations(HashSet<(&'static str, String)>);

impl Delegations {
    /// Notes an instance if it is a delegate. One that names no resource takes nothing over.
    pub(crate) fn note(&mut self, terraform_type: &str, attributes: &RawValue) {
        for delegate in DELEGATES.iter().filter(|it| it.form.terraform_type == terraform_type) {
            let name = target_of(delegate, attributes);
            self.0.extend(name.map(|name| (delegate.form.terraform_type, name)));
        }
    }

    /// Forgets what the resource's own instance records of the attributes that were taken over.
    pub(crate) fn apply(&self, stored: &mut Stored) {
        if let Stored::Plain(resource) = stored {
            resource.attributes.forget_delegated(|delegate| {
                self.0.contains(&(delegate.form.terraform_type, resource.name.to_string()))
            });
        }
    }
}

fn target_of(delegate: &Delegate, attributes: &RawValue) -> Option<String> {
    let tree = JsonTree::from_text(attributes.get(), &[]).ok()?;
    let argument = |name: &str| tree.root().get(name)?.to_text();
    Namer::new(&argument).fill(delegate.resource_type, &delegate.form, "").ok()
}

impl Attributes {
    /// Forgets the attributes that the instance itself shows to be a delegate's.
    pub(super) fn forget_marked_as_delegated(&mut self, instance: Node) {
        self.forget_delegated(|it| instance.get(it.marker).is_some_and(|json| !json.is_zero()));
    }

    fn forget_delegated(&mut self, is_present: impl Fn(&Delegate) -> bool) {
        for row in catalog::attributes(self.resource_type()) {
            if row.delegate.is_some_and(&is_present) {
                self.forget(row);
            }
        }
    }
}
