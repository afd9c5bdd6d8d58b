//! The names under which one root's workspaces keep their states.

use crate::model::backend::DEFAULT_WORKSPACE;

/// The files or objects of one root. No name here is a pattern, whatever characters it has.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Workspaces {
    /// The name of the default workspace's state.
    pub default: String,
    /// Any other state is named by its workspace, between these two texts.
    pub before: String,
    pub after: String,
    /// The one workspace that is wanted, or `None` for all of them.
    pub selected: Option<String>,
}

impl Workspaces {
    pub(super) fn state_of(&self, workspace: &str) -> String {
        match workspace {
            DEFAULT_WORKSPACE => self.default.clone(),
            _ => format!("{}{workspace}{}", self.before, self.after),
        }
    }

    /// Returns the wanted workspace whose state has this name, if there is one.
    pub(super) fn workspace_of<'a>(&self, state: &'a str) -> Option<&'a str> {
        let workspace = if state == self.default {
            DEFAULT_WORKSPACE
        } else {
            state.strip_prefix(&self.before)?.strip_suffix(&self.after)?
        };
        let is_name = !workspace.is_empty() && !workspace.contains('/');
        let is_wanted = self.selected.as_ref().is_none_or(|selected| selected == workspace);
        (is_name && is_wanted && self.state_of(workspace) == state).then_some(workspace)
    }

    /// The name that stands for the wanted states in messages.
    pub(super) fn shown(&self) -> String {
        let follows_pattern =
            self.default == [&self.before, DEFAULT_WORKSPACE, &self.after].concat();
        let all = if follows_pattern { "*" } else { DEFAULT_WORKSPACE };
        self.state_of(self.selected.as_deref().unwrap_or(all))
    }
}
