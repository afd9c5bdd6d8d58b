//! The limits on files, modules and instances. `docs/code.md` lists them, and `hcl` has those of
//! the language.

pub(super) const FILE_BYTES: u64 = 16 << 20;
pub(super) const MODULE_DEPTH: usize = 32;
pub(super) const MODULE_CALLS: usize = 50_000;
/// The instances of resources and modules together, for a state that is empty.
pub(super) const INSTANCES: usize = 100_000;
/// A downloaded GKE module has each of its instances twice: in its stand-in and in its own code.
pub(super) const INSTANCES_PER_STATE_INSTANCE: usize = 4;
/// The expressions evaluated and elements built, for a state that is empty.
pub(super) const STEPS: usize = 5_000_000;
pub(super) const STEPS_PER_STATE_INSTANCE: usize = 5_000;
