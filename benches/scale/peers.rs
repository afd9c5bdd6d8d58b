//! gke-drift beside the real Terraform, OpenTofu and Terragrunt, on one fleet and in one run.

use std::path::{Path, PathBuf};
use std::process::Command;

use gke_drift::testing::{succeeds, terraform_prefix};

use crate::Goals;
use crate::fleet::{Cost, Fleet, Layout, scaled};

const PROJECTS: usize = 20;
const UNITS: usize = 40;
/// Each program with its `-parallelism`. Ten is the default.
const PLANNERS: [(&str, usize); 3] = [("terraform", 10), ("terraform", 50), ("tofu", 50)];
const PLAN: [&str; 3] = ["plan", "-lock=false", "-detailed-exitcode"];
const JSON: [&str; 2] = ["--output", "json"];

/// A plan that only refreshes has no code to evaluate, which favours the peers.
pub fn terraform(_: &mut Goals) {
    let projects = scaled(PROJECTS);
    let fleet = Fleet::new(Layout::Spread, projects);
    let ours = fleet.time_check(&JSON);
    println!("  {} clusters: {ours}", projects * 5);
    let fleet = Fleet::new(Layout::OneState, projects);
    for (program, parallelism) in PLANNERS {
        let root = fleet.bare_root(&format!("{program}-{parallelism}"));
        succeeds(peer(&fleet, program, &root).arg("init"));
        let mut plan = peer(&fleet, program, &root);
        plan.args(PLAN).arg("-refresh-only").arg(format!("-parallelism={parallelism}"));
        compare(&format!("{program} -parallelism={parallelism}"), fleet.time_peer(&mut plan), ours);
    }
}

/// Terragrunt has run `init` in every unit before it is timed.
pub fn terragrunt(goals: &mut Goals) {
    let fleet = Fleet::of_terragrunt(scaled(UNITS));
    let ours = fleet.time_check(&JSON);
    println!("  {} units: {ours}", fleet.units);
    let run_all = || {
        let mut command = peer(&fleet, "terragrunt", Path::new("repository"));
        command.args(["run", "--all", "--non-interactive", "--parallelism", "4", "--tf-path"]);
        command.arg(program("terraform")).arg("--");
        command
    };
    succeeds(run_all().arg("init"));
    let theirs = fleet.time_peer(run_all().args(PLAN));
    compare("terragrunt run --all plan", theirs, ours);
    goals.at_least("times the speed of Terragrunt", theirs.wall / ours.wall, 150.0);
}

fn program(name: &str) -> PathBuf {
    terraform_prefix().join("bin").join(name)
}

/// A peer that works offline, in a folder of the fleet.
fn peer(fleet: &Fleet, name: &str, folder: &Path) -> Command {
    let plugins = terraform_prefix().join("plugins");
    let mut command = fleet.program(program(name), folder);
    command
        .env("CHECKPOINT_DISABLE", "1")
        .env("TF_CLI_ARGS_init", format!("-plugin-dir={}", plugins.display()));
    command
}

fn compare(peer: &str, theirs: Cost, ours: Cost) {
    println!("  {peer}: {theirs}");
    println!(
        "    ratio to gke-drift: {:.0} in time, {:.0} in CPU, {:.0} in memory, {:.0} in requests",
        theirs.wall / ours.wall,
        theirs.cpu / ours.cpu,
        theirs.peak_mib / ours.peak_mib,
        theirs.requests as f64 / ours.requests as f64,
    );
}
