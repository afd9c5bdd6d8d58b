//! `gke-drift doctor`

mod probes;
mod scanned;

use anstyle::Style;

use super::render::{BAD, CAUTION, GOOD, Page, STRONG};
use super::{Exit, Failure, arguments, loader, terminal};
use crate::config::{Config, Environment, Purpose};
use crate::google::Google;
use crate::model::text::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Works,
    /// Something optional does not work.
    Limited,
    /// Something that a scan needs does not work.
    Failed,
}

/// One thing that was tried.
struct Trial {
    verdict: Verdict,
    subject: String,
    details: Vec<String>,
    fix: Option<String>,
}

impl Trial {
    fn new(verdict: Verdict, subject: impl Into<String>, detail: impl ToString) -> Self {
        Self { verdict, subject: subject.into(), details: vec![detail.to_string()], fix: None }
    }

    fn fixed_by(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

pub async fn run(arguments: arguments::Daemon, environment: Environment) -> Result<Exit, Failure> {
    let config = loader(arguments.inputs, Purpose::Doctor(arguments.flags), environment).load()?;
    let stacks = counted(config.stacks.len(), "stack");
    let mut trials =
        vec![Trial::new(Verdict::Works, "configuration", format!("valid, with {stacks}"))];
    trials.extend(online(&config).await);
    trials.push(probes::data_dir(&config.server.data_dir));
    trials.sort_by_key(|trial| trial.verdict);
    terminal::print_styled(&render(&trials))?;
    Ok(if trials.iter().any(|trial| trial.verdict == Verdict::Failed) {
        Exit::Failed
    } else {
        Exit::Clean
    })
}

/// Stops at the first step that everything after it depends on, since the rest would only repeat its error.
async fn online(config: &Config) -> Vec<Trial> {
    let google = match Google::new(&config.environment) {
        Ok(google) => google,
        Err(error) => {
            return error
                .problems
                .iter()
                .map(|why| Trial::new(Verdict::Failed, "environment", why))
                .collect();
        }
    };
    if let Err(error) = google.authenticate().await {
        let detail = format!("{error}. Nothing that needs them was tried.");
        return vec![Trial::new(Verdict::Failed, "credentials", detail).fixed_by(error.fix())];
    }
    let mut trials = vec![Trial::new(Verdict::Works, "credentials", google.credentials())];
    match terminal::scan_with_progress(config).await {
        Ok(report) => {
            trials.extend(scanned::trials(&report));
            trials.extend(probes::optional_calls(&google, &report, config.audit_log).await);
        }
        Err(error) => trials.push(Trial::new(Verdict::Failed, "scan", error)),
    }
    trials
}

fn render(trials: &[Trial]) -> String {
    let mut page = Page::new(terminal::width());
    for Trial { verdict, subject, details, fix } in trials {
        let (style, label) = match verdict {
            Verdict::Works => (GOOD, "ok"),
            Verdict::Limited => (CAUTION, "limited"),
            Verdict::Failed => (BAD, "FAILED"),
        };
        if *verdict == Verdict::Works {
            page.entry(style, label, Style::new(), &format!("{subject}: {}", details.join("; ")));
            continue;
        }
        page.space();
        page.entry(style, label, STRONG, subject);
        details.iter().for_each(|detail| page.text(detail));
        fix.iter().for_each(|fix| page.fix(fix));
    }
    page.space();
    let count = |verdict| trials.iter().filter(|trial| trial.verdict == verdict).count();
    match (count(Verdict::Failed), count(Verdict::Limited)) {
        (0, 0) => page.paragraph(GOOD, "Everything works."),
        (0, limited) => page
            .paragraph(CAUTION, &format!("Scans work, with {}.", counted(limited, "limitation"))),
        (failed, _) => page.paragraph(
            BAD,
            &format!("Scans are incomplete: {} to fix.", counted(failed, "failure")),
        ),
    }
    page.finish()
}
