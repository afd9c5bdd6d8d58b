//! Everything that is wrong with a configuration, gathered so that one run shows it all.

use std::fmt;
use std::path::Path;

use crate::model::text::without_credentials;

/// A file can hold a mistake on every line; past this many, the rest are only counted.
const MAX_SHOWN: usize = 50;

/// Each entry reads `place: cause; fix`, the place being a flag, or a file and line.
#[derive(Debug, Default, thiserror::Error)]
pub(crate) struct Problems(Vec<(Option<usize>, String)>);

impl Problems {
    pub(super) fn add(&mut self, place: impl fmt::Display, message: impl fmt::Display) {
        self.0.push((None, without_credentials(&format!("{place}: {message}"))));
    }

    pub(super) fn add_at(&mut self, file: &Path, line: usize, message: impl fmt::Display) {
        let problem = format!("{}:{line}: {message}", file.display());
        self.0.push((Some(line), without_credentials(&problem)));
    }

    /// The value, or `None` with the error recorded.
    pub(super) fn check<T>(
        &mut self,
        place: impl fmt::Display,
        result: Result<T, impl fmt::Display>,
    ) -> Option<T> {
        result.map_err(|error| self.add(place, error)).ok()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [(_, only)] = &self.0[..] {
            return f.write_str(only);
        }
        write!(f, "the configuration has {} problems:", self.0.len())?;
        let mut by_line: Vec<_> = self.0.iter().collect();
        by_line.sort_by_key(|(line, _)| line);
        by_line.iter().take(MAX_SHOWN).try_for_each(|(_, problem)| write!(f, "\n  {problem}"))?;
        match self.0.len().saturating_sub(MAX_SHOWN) {
            0 => Ok(()),
            rest => write!(f, "\n  and {rest} more"),
        }
    }
}
