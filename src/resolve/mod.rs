//! Which source declares each attribute, who owns each resource, and which extra calls a project needs.

mod control_plane;
mod declaration;
mod declared;
mod pattern;
mod policy;
mod sources;

pub use control_plane::ControlPlaneRule;
pub use declaration::{Claim, ClusterFacts, Declaration, Floor, InCode};
pub use declared::{Declared, Interest, Ownership, Reading, Share};
pub use pattern::{InvalidPattern, ResourcePattern};
pub use policy::{Expectation, IgnoreRule, Policy, PolicyUse};
pub use sources::Sources;
