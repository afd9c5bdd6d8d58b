//! Tips for the usage errors that habits from Terraform and the shell lead to.

use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::arguments::CliArgs;
use crate::backend::redact_source;

pub(super) fn with_tip(mut error: clap::Error) -> clap::Error {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some(tip) = tip(&error, &words) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// A state's URL that is given without `--state` is quoted in the error, and may hold a password.
pub(super) fn without_secrets(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand] {
        if let Some(ContextValue::String(word)) = error.get(kind) {
            error.insert(kind, ContextValue::String(redact_source(word)));
        }
    }
    error
}

fn tip(error: &clap::Error, words: &[String]) -> Option<String> {
    let program = CliArgs::command();
    let command = words.iter().find_map(|word| program.find_subcommand(word))?;
    let has_flag = |name: &str| command.get_arguments().any(|flag| flag.get_long() == Some(name));
    let mut after_one_dash =
        words.iter().filter_map(|word| word.strip_prefix('-')?.split('=').next());
    if let Some(name) = after_one_dash.find(|name| has_flag(name)) {
        return Some(format!("unlike Terraform's, this flag takes two dashes: --{name}"));
    }
    let is_bare = error.kind() == ErrorKind::UnknownArgument
        && !error.get(ContextKind::InvalidArg)?.to_string().starts_with('-');
    (is_bare && has_flag("state"))
        .then(|| "put --repo, --state, --code or --config before a path, and quote a glob".into())
}
