//! Why code could not be used.

use std::io;

use crate::model::code::CodeLocation;

/// Messages name files, lines and identifiers, and never quote a value.
#[derive(Debug, thiserror::Error)]
pub enum CodeError {
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error(
        "{0} holds no Terraform code (*.tf, *.tf.json, *.tofu); name the folder where `terraform plan` runs"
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
