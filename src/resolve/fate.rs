//! Whether the next apply keeps a resource or destroys it.

use std::sync::Arc;

/// What the next apply does with a resource, as far as its code shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// There is no code, or the part that could make the resource was not evaluated.
    Unknown,
    /// The code makes it, or a `removed` block lets it live on outside Terraform.
    Kept,
    Orphaned(OrphanCause),
}

/// Why the next apply destroys a resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum OrphanCause {
    /// The code has nothing at its address.
    Dropped,
    /// A module's checkout does not make it, but the version that Terraform runs may.
    NotInCheckout,
    /// The code gives its address this other Google name.
    Renamed(Arc<str>),
    /// The code makes its Google name at this other address, and no `moved` block says so.
    Readdressed(Arc<str>),
    /// The enclosing cluster or policy has no block for this pool or rule.
    BlockDropped,
}

impl Fate {
    pub(crate) fn orphan_cause(&self) -> Option<&OrphanCause> {
        match self {
            Self::Orphaned(cause) => Some(cause),
            Self::Unknown | Self::Kept => None,
        }
    }
}
