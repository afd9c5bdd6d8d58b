//! `gke-drift check`

use super::arguments::{CheckArgs, OutputFormat};
use super::render::{self, Detail, QUIET};
use super::{CommandError, Exit, loader, terminal};
use crate::config::{Environment, LoadMode};
use crate::model::{Report, Severity};

pub(super) async fn run(
    arguments: CheckArgs,
    environment: Environment,
) -> Result<Exit, CommandError> {
    let config = loader(arguments.inputs, LoadMode::Check, environment).load()?;
    let report = terminal::scan_with_progress(&config).await?;
    match arguments.output {
        OutputFormat::Table => {
            let usual = Detail::From(arguments.fail_on.min(Severity::Warning));
            let detail = if arguments.verbose { Detail::Everything } else { usual };
            let mut table = render::table(&report, detail, terminal::width());
            if !arguments.verbose && !report.findings.is_empty() {
                table +=
                    &format!("{QUIET}--verbose shows how to keep or undo each change.{QUIET:#}\n");
            }
            terminal::print_styled(&table)?;
        }
        OutputFormat::Json => terminal::print(
            render::json(&report).map_err(|error| CommandError::Output(error.into()))?.as_bytes(),
        )?,
        OutputFormat::Markdown => terminal::print(render::markdown(&report).as_bytes())?,
    }
    let exit = exit_status(&report, arguments.fail_on);
    // The process is about to end, and the system frees a large report far faster than dropping it
    // would.
    std::mem::forget(report);
    Ok(exit)
}

/// A settling finding counts as drift, because no later scan will look at it again.
fn exit_status(report: &Report, fail_on: Severity) -> Exit {
    if !report.complete {
        Exit::Failed
    } else if report.findings.iter().any(|finding| finding.severity >= fail_on) {
        Exit::Drift
    } else {
        Exit::Clean
    }
}
