//! The Terraform types that take over some attributes of another resource.

use crate::model::{NameForm, ResourceType};

/// A Terraform type that sets attributes of another resource, whose own state then goes stale.
#[derive(Debug)]
pub(crate) struct Delegate {
    pub resource_type: ResourceType,
    /// How the delegate's arguments make up the name of that resource.
    pub form: NameForm,
    /// The argument by which that resource shows that it has a delegate, maybe in another state.
    pub marker: &'static str,
}
