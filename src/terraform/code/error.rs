//! Why code could not be used.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::hcl::{SyntaxError, SyntaxErrorKind};
use crate::model::code::CodeLocation;

/// Messages name files, lines and identifiers, and never quote a value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CodeError {
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error(
        "{0} holds no Terraform code (*.tf, *.tf.json, *.tofu); \
         name the folder where `terraform plan` runs"
    )]
    NoCode(String),
    #[error("{at}: {problem}; `terraform validate` says more")]
    Invalid { at: CodeLocation, problem: String },
    /// A cycle, or something past one of the stated limits.
    #[error("{at}: {problem}")]
    Refused { at: CodeLocation, problem: String },
    #[error(
        "cannot tell where {root} keeps its state: {problem}; name it with --state, \
         or run `terraform state pull | gke-drift check --state - --code .`"
    )]
    Backend { root: String, problem: String },
}

impl CodeError {
    pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self::Unreadable { path: path.display().to_string(), cause }
    }

    pub(crate) fn invalid(at: &CodeLocation, problem: impl Into<String>) -> Self {
        Self::Invalid { at: at.clone(), problem: problem.into() }
    }

    pub(crate) fn syntax(file: &Arc<str>, error: SyntaxError) -> Self {
        let at = CodeLocation { file: file.clone(), line: error.line as u32 };
        match error.kind {
            SyntaxErrorKind::Invalid => Self::Invalid { at, problem: error.problem },
            SyntaxErrorKind::PastLimit => Self::Refused { at, problem: error.problem },
        }
    }
}
