//! Reads a client's settings from environment variables.

use std::collections::BTreeSet;

use crate::config::Environment;

/// Every setting that is wrong, each with its fix, so that one run lists them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{}", Vec::from_iter(problems.iter().cloned()).join("\n"))]
pub(crate) struct SettingsError {
    pub problems: BTreeSet<String>,
}

impl SettingsError {
    /// Returns a good setting, or records the problem with a bad one.
    pub(crate) fn check<T>(&mut self, setting: Result<T, String>) -> Option<T> {
        match setting {
            Ok(value) => Some(value),
            Err(problem) => {
                self.problems.insert(problem);
                None
            }
        }
    }
}

/// Returns the name and value of the first of these variables that is set.
///
/// The value is trimmed, because pasting it or reading it from a file often adds white space.
pub(crate) fn first_set<'a>(
    environment: &'a Environment,
    names: &[&'static str],
) -> Option<(&'static str, &'a str)> {
    names.iter().find_map(|name| {
        let value = environment.get(name)?.trim();
        (!value.is_empty()).then_some((*name, value))
    })
}
