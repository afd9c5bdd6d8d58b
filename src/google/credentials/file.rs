//! Finds and reads a credentials file. No message here quotes a file's content.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::Environment;
use crate::http::{SMALL_REPLY_BYTES, first_set};
use crate::model::text;

/// What stands in place of a variable's name for a file that a block names.
pub(super) const IN_CODE: &str = "the code's `credentials`";

/// Where a credentials file is. It has no `Debug`, because it can hold the file itself.
pub(super) enum CredentialsFile {
    Inline { variable: &'static str, json: String },
    Path { variable: &'static str, path: PathBuf },
    Gcloud(PathBuf),
}

impl CredentialsFile {
    pub(super) fn is_named_by_code(&self) -> bool {
        matches!(
            self,
            Self::Inline { variable: IN_CODE, .. } | Self::Path { variable: IN_CODE, .. }
        )
    }

    /// Finds the file that the first of these variables gives, or else the one that gcloud saved.
    pub(super) fn find(environment: &Environment, variables: &[&'static str]) -> Option<Self> {
        let Some((variable, value)) = first_set(environment, variables) else {
            return gcloud_path(environment).filter(|path| path.exists()).map(Self::Gcloud);
        };
        // Terraform takes either the JSON itself or a path to it.
        if value.trim_start_matches('\u{feff}').starts_with('{') {
            return Some(Self::Inline { variable, json: value.to_owned() });
        }
        let path = match (value.strip_prefix("~/"), environment.get("HOME")) {
            (Some(below), Some(home)) => Path::new(home).join(below),
            _ => PathBuf::from(value),
        };
        Some(Self::Path { variable, path })
    }

    pub(super) fn read(&self) -> Result<Value, String> {
        let bytes = match self {
            Self::Inline { json, .. } => json.clone().into_bytes(),
            Self::Path { path, .. } | Self::Gcloud(path) => read_small(path).map_err(|error| {
                format!(
                    "cannot read {self}: {error}; give the path of a credentials file, or its JSON"
                )
            })?,
        };
        serde_json::from_str(&text::decode(&bytes)).map_err(|error| {
            let place = format!("line {} column {}", error.line(), error.column());
            self.malformed(&format!("it is malformed at {place}"))
        })
    }

    /// Words the problem that this file is not in Google's format.
    pub(super) fn malformed(&self, cause: &str) -> String {
        format!("{self} is not a credentials file: {cause}; download or create it again")
    }
}

impl fmt::Display for CredentialsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path { variable, path } if is_safe_to_show(path) => {
                write!(f, "{variable} ({})", path.display())
            }
            Self::Inline { variable, .. } | Self::Path { variable, .. } => f.write_str(variable),
            Self::Gcloud(path) => path.display().fmt(f),
        }
    }
}

/// What is taken for a path may really be a key in base64 or in stray quotes, or a token.
fn is_safe_to_show(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json") || path.exists()
}

/// Returns the path that `gcloud auth application-default login` writes.
fn gcloud_path(environment: &Environment) -> Option<PathBuf> {
    let folder = match environment.get("CLOUDSDK_CONFIG") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(environment.get("HOME")?).join(".config/gcloud"),
    };
    Some(folder.join("application_default_credentials.json"))
}

/// Reads a file that has no reason to be long, and stops early if it is.
pub(super) fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(SMALL_REPLY_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
