//! Reads states and projects, once or again and again, and assembles the report.
//!
//! One [`engine::Engine`] serves both: it starts a task for each stack and each project, and merges what they bring
//! back. `check` stops when there is nothing left to wait for; the daemon also keeps an agenda.

mod agenda;
mod assemble;
mod authors;
mod context;
mod daemon;
mod discovery;
mod engine;
mod fleet;
mod fresh;
mod head_start;
mod lists;
mod observe;
mod project;
mod record;
mod stack;
mod tracker;

use std::sync::Arc;

use jiff::Timestamp;

pub use daemon::{Daemon, Reloader};

use self::context::Context;
use self::engine::{Engine, Mode};
use crate::backend::BackendError;
use crate::config::Config;
use crate::diff::{self, Evidence, Judgement};
use crate::http::{Limits, SettingsError};
use crate::model::Report;

/// Why no scan can begin. Whatever goes wrong later is a gap in the report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Google(#[from] SettingsError),
    #[error("{0}: {fix}", fix = .0.fix())]
    Source(#[from] BackendError),
}

/// What a scan takes from its surroundings besides the configuration, so that a test can bend each part.
#[derive(Clone)]
pub struct Runtime {
    /// The wall clock. Polls are timed by the monotonic one.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub limits: Limits,
    pub judge: fn(Evidence<'_>) -> Judgement,
}

impl Default for Runtime {
    fn default() -> Self {
        Self { clock: Arc::new(Timestamp::now), limits: Limits::default(), judge: diff::judge }
    }
}

/// How many of the projects known so far have been scanned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

/// Scans everything once.
pub async fn once(config: &Config, progress: impl Fn(Progress)) -> Result<Report, Error> {
    let mut engine = Engine::new(Context::new(config.clone(), Runtime::default(), Mode::Once)?);
    engine.start();
    while engine.is_busy() {
        engine.step().await;
        progress(engine.progress());
    }
    let report = engine.report();
    // Freeing a large fleet takes a noticeable part of a scan's time, and the caller is waiting.
    std::thread::spawn(move || drop(engine));
    Ok(report)
}
