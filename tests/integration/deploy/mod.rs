//! What is under `deploy/`, against the programs that will read it.

mod chart;
mod kubernetes;
mod module;

use std::path::{Path, PathBuf};
use std::process::Command;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A program from `PATH` that sees none of the user's settings, credentials or clusters.
fn tool(program: impl AsRef<std::ffi::OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    let path = gke_drift::config::Environment::of_process().get("PATH").map(str::to_owned);
    command.env_clear().envs(path.map(|path| ("PATH", path))).env("HOME", home).current_dir(home);
    command
}

/// What the command prints if it succeeds, and otherwise what it complains of.
fn outcome(command: &mut Command) -> Result<String, String> {
    let output =
        command.output().unwrap_or_else(|error| panic!("{:?}: {error}; run .ci/install", command.get_program()));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

#[track_caller]
fn run(command: &mut Command) -> String {
    outcome(command).unwrap_or_else(|complaint| panic!("{command:?} failed:\n{complaint}"))
}
