//! Gives parsing and evaluation the stack that they need.

use std::path::Path;

use super::error::CodeError;
use crate::hcl;

/// If the thread for that stack cannot be started, `root` counts as unreadable.
pub(super) fn on_deep_stack<T: Send>(
    root: &Path,
    work: impl FnOnce() -> Result<T, CodeError> + Send,
) -> Result<T, CodeError> {
    hcl::on_deep_stack(work).map_err(|cause| CodeError::unreadable(root, cause))?
}
