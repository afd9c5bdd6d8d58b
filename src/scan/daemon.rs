//! Keeps scanning, tells history and the audit log what changed, and publishes each new report.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::authors::{Answer, Authors, Question};
use super::context::Context;
use super::engine::{Engine, Mode, News};
use super::tracker::is_open;
use super::{Error, Runtime};
use crate::config::Config;
use crate::history::{Change, History};
use crate::model::{Finding, Gap, Notice, NoticeKind, Report, Severity};

/// The least time between two reports, however many scans end in between.
const PUBLISH_EVERY: Duration = Duration::from_secs(1);

/// Hands the daemon a new configuration, or the reason why there is none.
pub type Reloader = mpsc::UnboundedSender<Result<Config, String>>;

pub struct Daemon {
    engine: Engine,
    history: History,
    /// Nothing while audit logs are turned off.
    authors: Option<Authors>,
    reports: watch::Sender<Arc<Report>>,
    reloader: Reloader,
    reloads: mpsc::UnboundedReceiver<Result<Config, String>>,
    reload_problem: Option<String>,
}

impl Daemon {
    pub fn new(config: Config, history: History) -> Result<Self, Error> {
        Self::with_runtime(config, history, Runtime::default())
    }

    /// The first report holds the findings that were open when the daemon last stopped, so that no alert resolves.
    pub fn with_runtime(config: Config, history: History, runtime: Runtime) -> Result<Self, Error> {
        let mut engine = Engine::new(Context::new(config, runtime, Mode::Repeating)?);
        for finding in history.open_findings() {
            engine
                .records
                .entry(finding.resource.scope_label().into())
                .or_default()
                .tracker
                .restore(finding);
        }
        let (reloader, reloads) = mpsc::unbounded_channel();
        let daemon = Self {
            engine,
            history,
            authors: None,
            reports: watch::Sender::default(),
            reloader,
            reloads,
            reload_problem: None,
        };
        daemon.reports.send_replace(Arc::new(daemon.report()));
        Ok(daemon)
    }

    pub fn reports(&self) -> watch::Receiver<Arc<Report>> {
        self.reports.subscribe()
    }

    pub fn reloader(&self) -> Reloader {
        self.reloader.clone()
    }

    pub async fn run(mut self, shutdown: CancellationToken) {
        self.engine.start();
        self.follow_audit_setting();
        let (mut next_publish, mut is_outdated) = (Instant::now(), false);
        loop {
            tokio::select! {
                biased;
                () = shutdown.cancelled() => return,
                () = sleep_until(next_publish), if is_outdated => {
                    let was_ready = self.reports.borrow().ready;
                    self.publish();
                    // The first full report is worth not waiting for.
                    let pause = if was_ready || self.reports.borrow().ready { PUBLISH_EVERY } else { PUBLISH_EVERY / 4 };
                    (next_publish, is_outdated) = (Instant::now() + pause, false);
                    continue;
                }
                Some(config) = self.reloads.recv() => self.reload(config),
                Some(answers) = async { self.authors.as_mut()?.answers().await } => self.attribute(answers),
                () = self.engine.step() => {}
            }
            for news in std::mem::take(&mut self.engine.news) {
                self.pass_on(news);
            }
            is_outdated = true;
        }
    }

    fn reload(&mut self, config: Result<Config, String>) {
        let context = config.and_then(|config| {
            self.engine.context.reconfigured(config).map_err(|error| error.to_string())
        });
        self.reload_problem = context.map(|context| self.engine.reconfigure(context)).err();
        self.follow_audit_setting();
        match &self.reload_problem {
            Some(problem) => {
                tracing::error!(
                    problem,
                    "the new configuration was refused, and the old one stays in use"
                )
            }
            None => tracing::info!("the configuration was reloaded"),
        }
    }

    /// Starts or stops looking for authors. A start catches up on the findings that have none.
    fn follow_audit_setting(&mut self) {
        let context = &self.engine.context;
        if !context.config.audit_log {
            self.authors = None;
        } else if self.authors.is_none() {
            let known =
                self.engine.records.values().flat_map(|record| record.tracker.known().values());
            let question = |finding: &Arc<Finding>| Question {
                finding: finding.clone(),
                seen_at: finding.first_seen,
                absent_at: None,
            };
            self.authors
                .insert(Authors::start(context.google.clone()))
                .ask(known.filter(|finding| is_open(finding)).map(question));
        }
    }

    fn attribute(&mut self, answers: Vec<Answer>) {
        let changes = answers.into_iter().filter_map(|(asked, author)| {
            let tracker = &mut self.engine.records.get_mut(asked.resource.scope_label())?.tracker;
            // If it has changed since, that is another question, with an answer of its own.
            tracker.known().get(&asked.id).filter(|now| now.live == asked.live)?;
            tracker.attribute(&asked.id, author)
        });
        let changes = changes.collect();
        self.history.record(self.engine.context.now(), changes);
    }

    fn pass_on(&self, News { at, previous_scan, changes }: News) {
        if let Some(authors) = &self.authors {
            let new = changes
                .iter()
                .filter(|change| matches!(change, Change::Opened(_) | Change::Changed(_)));
            authors.ask(new.map(|change| Question {
                finding: change.finding().clone(),
                seen_at: at,
                absent_at: previous_scan,
            }));
        }
        changes
            .iter()
            .filter(|change| change.finding().severity > Severity::Info)
            .for_each(log_change);
        self.history.record(at, changes);
    }

    fn report(&self) -> Report {
        let mut report = self.engine.report();
        report.notices.extend(self.authors.iter().flat_map(Authors::notices));
        let history_problem = self.history.problem();
        (report.health.reload_failed, report.health.history_failed) =
            (self.reload_problem.is_some(), history_problem.is_some());
        let refused = self
            .reload_problem
            .as_ref()
            .map(|problem| format!("the last reload was refused: {problem}"));
        for (kind, message) in
            [(NoticeKind::Configuration, refused), (NoticeKind::History, history_problem)]
        {
            report.notices.extend(message.map(|message| Notice {
                kind,
                scope: kind.to_string(),
                message,
            }));
        }
        report
    }

    fn publish(&self) {
        let report = Arc::new(self.report());
        let earlier = self.reports.send_replace(report.clone());
        // A report that is not ready has only gaps that the first scan is about to close.
        if report.ready {
            let known: BTreeSet<&Gap> = earlier.gaps.iter().filter(|_| earlier.ready).collect();
            for Gap { scope, reason, fix, .. } in
                report.gaps.iter().filter(|gap| !known.contains(gap))
            {
                tracing::warn!(scope, reason, fix, "something could not be checked");
            }
        }
    }
}

fn log_change(change: &Change) {
    let finding = change.finding();
    let (id, severity, resource) =
        (finding.id.as_str(), <&str>::from(finding.severity), finding.resource.as_str());
    match change {
        Change::Opened(_) => {
            tracing::info!(id, severity, resource, summary = finding.summary, "finding opened")
        }
        Change::Changed(_) => {
            tracing::info!(id, severity, resource, summary = finding.summary, "finding changed")
        }
        Change::Ended(_, ending) => {
            tracing::info!(id, severity, resource, ending = <&str>::from(ending), "finding ended")
        }
        Change::Amended(_) => {}
    }
}
