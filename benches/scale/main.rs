//! Runs the real binary on large simulated fleets, prints what it measured, and fails if a goal is
//! missed.
//!
//! `cargo bench --bench scale [-- [cold] [formats] [rescan] [http] [memory]]`.
//! It needs Linux, for `/proc`. `BENCH_BINARY` names another build to measure in place of this one.

mod daemon;
mod fleet;
mod suites;

use std::process::ExitCode;

type Suite = fn(&mut Goals);

const SUITES: [(&str, Suite); 5] = [
    ("cold", suites::cold),
    ("formats", suites::formats),
    ("rescan", suites::rescan),
    ("http", suites::http),
    ("memory", suites::memory),
];

/// The figures that have a limit.
#[derive(Default)]
pub struct Goals {
    missed: Vec<String>,
}

impl Goals {
    pub fn at_most(&mut self, what: &str, measured: f64, limit: f64) {
        println!("  {what}: {measured:.2} (at most {limit:.2})");
        if measured > limit {
            self.missed.push(what.to_owned());
        }
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let chosen: Vec<&String> =
        arguments.iter().filter(|argument| !argument.starts_with('-')).collect();
    if let Some(unknown) = chosen.iter().find(|name| SUITES.iter().all(|(known, _)| known != *name))
    {
        eprintln!("there is no suite {unknown:?}; choose from {:?}", SUITES.map(|(name, _)| name));
        return ExitCode::FAILURE;
    }
    let mut goals = Goals::default();
    for (name, suite) in SUITES {
        if chosen.is_empty() || chosen.iter().any(|chosen| *chosen == name) {
            println!("{name}");
            suite(&mut goals);
        }
    }
    for goal in &goals.missed {
        println!("MISSED {goal}");
    }
    if goals.missed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
