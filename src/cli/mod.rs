//! The commands, and rendering for a terminal.

mod arguments;
mod check;
mod demo;
mod doctor;
mod logging;
mod mistakes;
mod render;
mod serve;
mod terminal;
mod watch;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing::level_filters::LevelFilter;

use self::arguments::{Arguments, Command};
use self::logging::LogFormat;
use self::render::{BAD, inert};
use crate::config::{Environment, Inputs, Loader, Problems, Purpose, Stack};
use crate::{scan, terraform};

/// The exit statuses of `terraform plan -detailed-exitcode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Clean = 0,
    Failed = 1,
    Drift = 2,
}

/// Why a command could not do its work.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Configuration(#[from] Problems),
    #[error(transparent)]
    Scan(#[from] scan::Error),
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let exit = match Arguments::try_parse().map_err(mistakes::with_tip) {
        Ok(Arguments { command, log_format }) => {
            run(command, log_format, Environment::of_process())
                .unwrap_or_else(|failure| complain(&failure, log_format))
        }
        // Left to itself clap exits 2, which here means drift.
        Err(usage) => {
            _ = usage.print();
            if usage.use_stderr() { Exit::Failed } else { Exit::Clean }
        }
    };
    ExitCode::from(exit as u8)
}

fn run(command: Command, log_format: LogFormat, environment: Environment) -> Result<Exit, Failure> {
    let level = match command {
        Command::Serve(_) => LevelFilter::INFO,
        // Its gap is part of the show, and the table has it.
        Command::Demo(_) => LevelFilter::ERROR,
        _ => LevelFilter::WARN,
    };
    logging::start(log_format, level, &environment);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if matches!(command, Command::Check(_)) {
        // Each thread gets a heap of its own, and a single scan has no requests to keep threads free for.
        runtime.max_blocking_threads(
            std::thread::available_parallelism().map_or(1, usize::from).max(2),
        );
    }
    let runtime =
        runtime.enable_all().build().map_err(|cause| Failure::System("start threads", cause))?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Demo(arguments) => demo::run(arguments.listen).await,
            Command::Check(arguments) => check::run(arguments, environment).await,
            Command::Serve(arguments) => serve::run(arguments, environment).await,
            Command::Doctor(arguments) => doctor::run(arguments, environment).await,
            Command::Completions { shell } => completions(shell),
        }
    });
    // Each command has finished what matters; a read that is still blocked must not hold up the exit.
    std::mem::forget(runtime);
    outcome
}

fn completions(shell: clap_complete::Shell) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), env!("CARGO_PKG_NAME"), &mut script);
    terminal::print(&script).map(|()| Exit::Clean)
}

fn complain(failure: &Failure, log_format: LogFormat) -> Exit {
    match log_format {
        LogFormat::Json => tracing::error!("{failure}"),
        LogFormat::Text => {
            let lines: Vec<String> =
                failure.to_string().lines().map(|line| inert::line(line).into_owned()).collect();
            _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {}", lines.join("\n"));
        }
    }
    Exit::Failed
}

fn loader(inputs: Inputs, purpose: Purpose, environment: Environment) -> Loader {
    Loader { inputs, purpose, environment, discover }
}

fn discover(folder: &Path, environment: &Environment) -> Result<Option<Stack>, String> {
    let root = terraform::code::discover(folder, environment).map_err(|error| error.to_string())?;
    Ok(root.map(|root| Stack {
        state: root.state,
        code: Some(folder.to_owned()),
        workspace: Some(root.workspace),
        ..Stack::default()
    }))
}
