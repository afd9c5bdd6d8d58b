//! The limits on Terragrunt's files. `docs/terragrunt.md` lists them.

/// The expressions evaluated and elements built for one unit or stack.
pub(super) const STEPS: usize = 5_000_000;
/// The files that one unit includes or reads as configurations.
pub(super) const FILES_PER_UNIT: usize = 1_000;
pub(super) const STACK_DEPTH: usize = 16;
/// The units and stacks that all the stack files of a repository make.
pub(super) const STACK_COMPONENTS: usize = 10_000;
