//! The options that the environment adds to Terraform's command line.

use std::io;
use std::path::{Path, PathBuf};

use super::error::CodeError;
use crate::config::Environment;

/// A later one wins. Terraform puts a command's own options before the general ones.
pub(crate) const CLI_ARGS_VARIABLES: [&str; 3] =
    ["TF_CLI_ARGS_apply", "TF_CLI_ARGS_plan", "TF_CLI_ARGS"];

pub(super) enum VarOption {
    Var {
        name: String,
        text: String,
    },
    /// The path is from the root, where Terraform runs.
    VarFile(PathBuf),
}

/// The options in the order in which they apply.
pub(super) fn var_options(environment: &Environment) -> Result<Vec<VarOption>, CodeError> {
    let mut options = Vec::new();
    for variable in CLI_ARGS_VARIABLES {
        for (flag, value) in options_in(environment, variable, &["var", "var-file"])? {
            options.push(match (flag, value.split_once('=')) {
                ("var", Some((name, text))) => {
                    VarOption::Var { name: name.into(), text: text.into() }
                }
                ("var", None) => return Err(unreadable(variable, "a -var is not NAME=VALUE")),
                _ => VarOption::VarFile(value.into()),
            });
        }
    }
    Ok(options)
}

/// The value of each `-backend-config` that `terraform init` would be given.
pub(super) fn backend_options(environment: &Environment) -> Result<Vec<String>, CodeError> {
    let options = options_in(environment, "TF_CLI_ARGS_init", &["backend-config"])?;
    Ok(options.into_iter().map(|(_, value)| value).collect())
}

/// Each of these flags in one variable, with its value.
fn options_in(
    environment: &Environment,
    variable: &str,
    flags: &[&'static str],
) -> Result<Vec<(&'static str, String)>, CodeError> {
    let words = shlex::split(environment.get(variable).unwrap_or_default());
    let mut words =
        words.ok_or_else(|| unreadable(variable, "a quote in it is not closed"))?.into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (written, attached) = match word.split_once('=') {
            Some((flag, value)) => (flag, Some(value.to_owned())),
            None => (word.as_str(), None),
        };
        let name = written.strip_prefix("--").or(written.strip_prefix('-'));
        if let Some(flag) = flags.iter().find(|flag| Some(**flag) == name) {
            let value = attached.or_else(|| words.next());
            let missing = || unreadable(variable, "its last option has no value");
            options.push((*flag, value.ok_or_else(missing)?));
        }
    }
    Ok(options)
}

/// The error quotes nothing, since the variable may hold a secret.
fn unreadable(variable: &str, why: &'static str) -> CodeError {
    CodeError::unreadable(Path::new(variable), io::Error::other(why))
}
