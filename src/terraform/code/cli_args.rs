//! The `-var` and `-var-file` options that the environment adds to Terraform's command line.

use std::io;
use std::path::{Path, PathBuf};

use super::error::CodeError;
use crate::config::Environment;

/// A later one wins. Terraform puts a command's own options before the general ones.
const VARIABLES: [&str; 3] = ["TF_CLI_ARGS_apply", "TF_CLI_ARGS_plan", "TF_CLI_ARGS"];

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
    for variable in VARIABLES {
        let parsed = parse(environment.get(variable).unwrap_or_default());
        let unreadable = |why| CodeError::unreadable(Path::new(variable), io::Error::other(why));
        options.extend(parsed.map_err(unreadable)?);
    }
    Ok(options)
}

/// An error quotes nothing, since the text may hold a secret.
fn parse(text: &str) -> Result<Vec<VarOption>, &'static str> {
    let mut words = shlex::split(text).ok_or("a quote in it is not closed")?.into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let (flag, attached) = match word.split_once('=') {
            Some((flag, value)) => (flag, Some(value.to_owned())),
            None => (word.as_str(), None),
        };
        let value = || attached.or_else(|| words.next()).ok_or("its last option has no value");
        match flag {
            "-var-file" | "--var-file" => options.push(VarOption::VarFile(value()?.into())),
            "-var" | "--var" => {
                let assignment = value()?;
                let (name, text) = assignment.split_once('=').ok_or("a -var is not NAME=VALUE")?;
                options.push(VarOption::Var { name: name.into(), text: text.into() });
            }
            _ => {}
        }
    }
    Ok(options)
}
