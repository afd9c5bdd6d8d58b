//! The workspaces that a `cloud` block or a `remote` backend selects.

use super::WorkspacePattern;
use crate::backend::error::BackendError;
use crate::backend::locate::Locator;
use crate::http::one_line;

impl WorkspacePattern {
    pub(in crate::backend) fn of_backend(backend: &Locator<'_>) -> Result<Self, BackendError> {
        let in_variable = backend.environment.get("TF_CLOUD_ORGANIZATION");
        let organization = backend.optional("organization")?.or(in_variable);
        let organization = organization.ok_or_else(|| backend.lacks("organization"))?;
        let mut pattern = Self {
            host: backend.endpoint("hostname")?,
            organization: checked(organization)?.to_owned(),
            token: backend.settings().known("token").map(str::to_owned),
            ..Self::default()
        };
        if let Some(name) = backend.optional("workspaces.name")? {
            pattern.name = checked(name)?.to_owned();
            return Ok(pattern);
        }
        let prefix = checked(backend.optional("workspaces.prefix")?.unwrap_or_default())?;
        pattern.prefix = prefix.to_owned();
        pattern.tag_filter = tag_filter(backend)?;
        let selects_some = !prefix.is_empty() || !pattern.tag_filter.is_empty();
        pattern.name = match backend.named_workspace() {
            Some(workspace) => format!("{prefix}{}", checked(workspace)?),
            None if backend.root.workspace.is_none() && selects_some => format!("{prefix}*"),
            None => {
                let fix = "select one with --workspace, or name the state in `stacks`";
                return Err(BackendError::new("no workspace is selected", fix));
            }
        };
        Ok(pattern)
    }
}

/// Tags are either a list of names or a map, and the API has a filter for each.
fn tag_filter(backend: &Locator<'_>) -> Result<Vec<(String, String)>, BackendError> {
    let unknown = |setting| backend.unknown(&setting);
    let mut query = Vec::new();
    let names = backend.settings().list("workspaces.tags").map_err(unknown)?;
    if !names.is_empty() {
        query.push(("search[tags]".to_owned(), names.join(",")));
    }
    let pairs = backend.settings().map("workspaces.tags").map_err(unknown)?;
    for (index, (key, value)) in pairs.into_iter().enumerate() {
        query.push((format!("filter[tagged][{index}][key]"), key.to_owned()));
        query.push((format!("filter[tagged][{index}][value]"), value.to_owned()));
    }
    Ok(query)
}

/// Refuses a name that would be taken for a glob or a path.
fn checked(name: &str) -> Result<&str, BackendError> {
    if name.contains(['/', '\\', '*', '?', '[', '{']) {
        let cause = format!("{} is no name of an organization or a workspace", one_line(name));
        return Err(BackendError::new(cause, "use only letters, digits, hyphens and underscores"));
    }
    Ok(name)
}
