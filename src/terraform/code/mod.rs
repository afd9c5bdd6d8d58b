//! Terraform code as a declared source.

mod error;
mod evaluation;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use self::error::CodeError;
pub use self::evaluation::{CodeResource, Evaluation, IgnoreChanges, Inputs, ProviderDefaults, Unevaluated};
use crate::config::Environment;

/// A root module and the modules below it, parsed once and shared by any number of states.
pub struct Code {}

impl Code {
    pub fn load(_root: &Path, _module_checkouts: &BTreeMap<String, PathBuf>) -> Result<Self, CodeError> {
        Ok(Self {})
    }

    pub fn is_current(&self) -> bool {
        true
    }

    pub fn evaluate<Document>(&self, _: &Inputs, _state: &Document, _types: &[&str]) -> Result<Evaluation, CodeError> {
        Ok(Evaluation::default())
    }
}

/// What a Terraform root says about its state.
#[derive(Clone, PartialEq, Eq)]
pub struct Root {
    pub workspace: String,
    /// The workspace's state, as `--state` would name it.
    pub state: String,
}

pub fn discover(_dir: &Path, _environment: &Environment) -> Result<Option<Root>, CodeError> {
    Ok(None)
}
