//! Finds a root's backend, so that nobody has to say where its states are.

mod early;
mod finder;
mod init;
mod outline;

use std::path::Path;

use self::finder::Finder;
pub(crate) use self::finder::FoundBackend;
use self::outline::Outline;
pub(crate) use self::outline::has_own_blocks;
use super::error::CodeError;
use crate::config::{Environment, Stack};
use crate::hcl::on_deep_stack;

/// Whether a repository's folder has a backend or a local state, and resources, modules or outputs
/// of its own. A file that cannot be read may have both.
pub(crate) fn is_root(folder: &Path, repository: &Path) -> bool {
    let outline = on_deep_stack(|| Outline::read(folder, Some(repository)));
    outline.map_or(true, |outline| {
        outline.is_some_and(|outline| {
            let has_backend = !matches!(outline.backend, Ok(None));
            outline.has_content && (has_backend || outline.has_local_state())
        })
    })
}

/// Finds where a repository's root keeps the states of all its workspaces. That is one place for
/// each var file, if the backend depends on them.
pub(crate) fn find_backends(
    folder: &Path,
    repository: Option<&Path>,
    environment: &Environment,
) -> Result<Vec<FoundBackend>, CodeError> {
    on_deep_stack(|| {
        let outline = Outline::read(folder, repository)?;
        let outline = outline.ok_or_else(|| CodeError::NoCode(folder.display().to_string()))?;
        let finder = Finder::new(&outline, folder, repository, environment);
        finder.all_places().map_err(|problem| finder.error(problem))
    })
}

/// Returns the stack of the selected workspace, or `None` unless the folder holds Terraform code.
/// Code that does not parse is an error only if it hides the backend.
pub(crate) fn discover(
    folder: &Path,
    var_files: &[String],
    environment: &Environment,
) -> Result<Option<Stack>, CodeError> {
    on_deep_stack(|| {
        let Some(outline) = Outline::read(folder, None)? else { return Ok(None) };
        let finder = Finder::new(&outline, folder, None, environment);
        finder.selected_stack(var_files).map(Some).map_err(|problem| finder.error(problem))
    })
}
