//! What is under `deploy/`, against the programs that will read it.

mod chart;
mod kubernetes;
mod module;

use std::process::Command;

use crate::support::Outcome;

/// What the command prints if it succeeds, and otherwise what it complains of.
fn attempt(command: &mut Command) -> Result<String, String> {
    let Outcome { status, stdout, stderr } = Outcome::of(command);
    if status == 0 { Ok(stdout) } else { Err(stdout + &stderr) }
}
