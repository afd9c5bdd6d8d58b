//! Which source declares each attribute, and who owns each resource.

mod sources;

pub use sources::Sources;
