//! What a root's code says about where its states are, and how to reach them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) const DEFAULT_WORKSPACE: &str = "default";

/// A root's backend, with all that is needed to find and open its states.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RootBackend {
    pub settings: BackendSettings,
    /// Where Terraform runs, and so where a relative path in the settings starts.
    pub folder: PathBuf,
    /// The top of the repository in which the root was found, or `None` if the user named the root.
    /// A repository's code may name no file outside it, and its hosts get no credentials of ours.
    pub repository: Option<PathBuf>,
    /// The one workspace that is wanted, or `None` for all of them.
    pub workspace: Option<String>,
    /// Terragrunt's `remote_state.encryption`.
    pub encryption: Settings,
    /// Terragrunt runs it, so neither `TF_CLI_ARGS_init` nor `stacks` can complete it.
    pub is_of_unit: bool,
}

/// A `backend` or `cloud` block, or Terragrunt's `remote_state`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BackendSettings {
    /// The backend's type, such as `gcs`, or else `cloud`.
    pub kind: String,
    pub settings: Settings,
}

/// A root that names no backend has the local one.
impl Default for BackendSettings {
    fn default() -> Self {
        Self { kind: "local".to_owned(), settings: Settings::default() }
    }
}

/// The arguments of a block. A nested one has a dotted name, such as `workspaces.name`, and the
/// empty name stands for the whole block.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Settings(BTreeMap<String, Setting>);

/// One argument. It has no `Debug`, since it may be a secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Setting {
    /// A string, or a number or a bool as Terraform would write it.
    Text(String),
    List(Vec<String>),
    /// The reason why the value could not be worked out.
    Unknown(Arc<str>),
}

/// A setting that is set, but to nothing that can be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{name}` is not known: {reason}")]
pub(crate) struct UnknownSetting {
    name: String,
    reason: Arc<str>,
}

impl Settings {
    /// Sets a value, in place of whatever was at its name, below it, or unknown above it.
    pub(crate) fn insert(&mut self, name: String, setting: Setting) {
        let below = self.0.range(format!("{name}.")..format!("{name}/"));
        let replaced: Vec<String> = below.map(|(inner, _)| inner.clone()).collect();
        for inner in replaced {
            self.0.remove(&inner);
        }
        if let Some((outer, _)) = name.rsplit_once('.') {
            self.0.remove(outer);
        }
        self.0.insert(name, setting);
    }

    /// Lays other settings over these.
    pub(crate) fn extend(&mut self, stronger: Self) {
        for (name, setting) in stronger.0 {
            self.insert(name, setting);
        }
    }

    /// Returns the settings that have one of these names, or lie below one.
    pub(crate) fn only(&self, names: &[&str]) -> Self {
        let is_wanted = |name: &str| enclosing_names(name).any(|outer| names.contains(&outer));
        let wanted = self.0.iter().filter(|(name, _)| is_wanted(name));
        Self(wanted.map(|(name, setting)| (name.clone(), setting.clone())).collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.iter().map(|(name, setting)| (name.as_str(), setting))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a string, even an empty one.
    pub(crate) fn exact(&self, name: &str) -> Result<Option<&str>, UnknownSetting> {
        match self.get(name)? {
            None => Ok(None),
            Some(Setting::Text(text)) => Ok(Some(text)),
            Some(_) => Err(UnknownSetting { name: name.into(), reason: "it is no string".into() }),
        }
    }

    /// Returns a string. As in Terraform's backends, an empty one counts as unset.
    pub(crate) fn text(&self, name: &str) -> Result<Option<&str>, UnknownSetting> {
        Ok(self.exact(name)?.filter(|text| !text.is_empty()))
    }

    /// Returns a string if it is known. This suits credentials, for which others may stand in.
    pub(crate) fn known(&self, name: &str) -> Option<&str> {
        self.text(name).ok()?
    }

    pub(crate) fn list(&self, name: &str) -> Result<&[String], UnknownSetting> {
        match self.get(name)? {
            Some(Setting::List(items)) => Ok(items),
            Some(Setting::Text(item)) if !item.is_empty() => Ok(std::slice::from_ref(item)),
            _ => Ok(&[]),
        }
    }

    /// Returns the keys and strings of a map.
    pub(crate) fn map(&self, name: &str) -> Result<Vec<(&str, &str)>, UnknownSetting> {
        self.get(name)?;
        let mut entries = Vec::new();
        for inner in self.0.keys() {
            if let Some(key) = inner.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')) {
                entries.push((key, self.exact(inner)?.unwrap_or_default()));
            }
        }
        Ok(entries)
    }

    fn get(&self, name: &str) -> Result<Option<&Setting>, UnknownSetting> {
        let found = enclosing_names(name).find_map(|outer| self.0.get_key_value(outer));
        match found {
            Some((_, Setting::Unknown(reason))) => {
                Err(UnknownSetting { name: name.into(), reason: reason.clone() })
            }
            Some((outer, setting)) if outer == name => Ok(Some(setting)),
            _ => Ok(None),
        }
    }
}

/// The name itself, and then that of each block around it.
fn enclosing_names(name: &str) -> impl Iterator<Item = &str> {
    let outer = name.rmatch_indices('.').map(|(dot, _)| &name[..dot]);
    std::iter::once(name).chain(outer).chain([""])
}

/// Shows only the names, because the values include credentials.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
