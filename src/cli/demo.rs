//! `gke-drift demo`

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anstyle::Style;
use tokio::sync::watch;

use super::render::{self, Detail, QUIET, STRONG, TerminalPage};
use super::serve::{self, StopSignals};
use super::{CommandError, Exit, terminal};
use crate::history::History;
use crate::model::{Attribution, Report, Severity};
use crate::simulator::demo::Demo;
use crate::web;

/// How long the table waits for the audit log to name who made a critical change.
const AUTHOR_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) async fn run(listen: SocketAddr) -> Result<Exit, CommandError> {
    let stop = StopSignals::on_signals()?;
    let (listener, address) = serve::bind(listen).await?;
    let history = History::in_memory();
    let (mut demo, daemon) = Demo::start(&history)
        .await
        .map_err(|cause| CommandError::System("start the demo", cause))?;
    let reports = daemon.reports();
    let show = async {
        introduce(reports, address).await?;
        match demo.keep_changing().await {}
    };
    let serving = serve::until_stopped(daemon, listener, web::Options::default(), history, stop);
    tokio::select! {
        exit = serving => exit,
        failure = show => failure,
    }
}

async fn introduce(
    mut reports: watch::Receiver<Arc<Report>>,
    address: SocketAddr,
) -> Result<(), CommandError> {
    // Without a report the daemon is stopping, and there is nothing to introduce.
    if reports.wait_for(|report| report.ready).await.is_err() {
        return Ok(());
    }
    let names_an_author = |report: &Arc<Report>| {
        let mut critical = report.findings.iter().filter(|it| it.severity == Severity::Critical);
        critical.any(|it| matches!(it.author, Some(Attribution::Found(_))))
    };
    _ = tokio::time::timeout(AUTHOR_TIMEOUT, reports.wait_for(names_an_author)).await;
    let table =
        render::table(&reports.borrow(), Detail::From(Severity::Warning), terminal::width());

    let mut page = TerminalPage::new(terminal::width());
    page.paragraph(STRONG, "This fleet is made up, and keeps changing. Ctrl-C ends the demo.");
    for (what, path) in [("pages", "/"), ("metrics", "/metrics"), ("JSON", "/api/v1/report")] {
        page.entry(QUIET, what, Style::new(), &format!("http://{address}{path}"));
    }
    terminal::print_styled(&format!("{table}\n{}", page.finish()))
}
