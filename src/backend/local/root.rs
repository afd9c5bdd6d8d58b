//! The state files of one root with the local backend.

use std::path::PathBuf;
use std::{fmt, fs};

use super::entry;
use super::search::tidy;
use crate::backend::entry::StateEntry;
use crate::backend::error::{BackendError, is_missing};
use crate::backend::workspaces::Workspaces;
use crate::bounds::may_read;
use crate::hcl::clean_path;
use crate::model::backend::DEFAULT_WORKSPACE;

#[derive(Clone, PartialEq, Eq)]
pub(in crate::backend) struct RootFiles {
    pub folder: PathBuf,
    /// No file outside this folder is read.
    pub repository: Option<PathBuf>,
    pub workspaces: Workspaces,
}

impl RootFiles {
    pub(super) fn list(&self) -> Result<Vec<StateEntry>, BackendError> {
        let mut entries = Vec::new();
        for workspace in self.workspace_names()? {
            let path = self.checked_path(&self.workspaces.state_of(&workspace))?;
            match fs::metadata(&path) {
                Ok(found) if found.is_file() => {}
                Ok(_) => {
                    let cause = format!("{} is not a regular file", path.display());
                    return Err(BackendError::new(cause, "check the backend's `path`"));
                }
                Err(error) if is_missing(&error) => continue,
                Err(error) => return Err(BackendError::of_file(&path, &error)),
            }
            match entry("", path) {
                Ok(found) => entries.push(found.of_workspace(&workspace)),
                Err(error) if error.is_gone() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(entries)
    }

    fn workspace_names(&self) -> Result<Vec<String>, BackendError> {
        if let Some(selected) = &self.workspaces.selected {
            return Ok(vec![selected.clone()]);
        }
        let folder = self.checked_path(&self.workspaces.before)?;
        let failed = |error| BackendError::of_file(&folder, &error);
        let mut names = vec![DEFAULT_WORKSPACE.to_owned()];
        let listing = match fs::read_dir(&folder) {
            Err(error) if is_missing(&error) => return Ok(names),
            listing => listing.map_err(failed)?,
        };
        for found in listing {
            let name = found.map_err(failed)?.file_name().to_string_lossy().into_owned();
            if name != DEFAULT_WORKSPACE {
                names.push(name);
            }
        }
        Ok(names)
    }

    fn checked_path(&self, name: &str) -> Result<PathBuf, BackendError> {
        let path = self.path(name);
        if !may_read(self.repository.as_deref(), &path) {
            let cause = format!("{} lies outside the repository", path.display());
            return Err(BackendError::new(cause, "name the state in `stacks`"));
        }
        Ok(path)
    }

    fn path(&self, name: &str) -> PathBuf {
        tidy(clean_path(&self.folder.join(name).to_string_lossy()).as_ref())
    }
}

impl fmt::Display for RootFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path(&self.workspaces.shown()).display().fmt(f)
    }
}
