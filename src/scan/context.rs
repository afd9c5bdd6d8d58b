//! What every task of a scan shares. A reload makes a new one.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use jiff::{Timestamp, Unit};
use tokio::sync::Semaphore;
use tokio::task::JoinError;

use super::engine::Mode;
use super::fresh::Fresh;
use super::head_start::HeadStarts;
use super::lists::Lists;
use super::stack::LoadedCode;
use super::{Error, Runtime};
use crate::backend::{Backends, StateSource};
use crate::config::Config;
use crate::google::Google;

/// The longest that the daemon lets a slow state or project hold up the work on another.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Context {
    pub config: Config,
    pub runtime: Runtime,
    pub mode: Mode,
    /// One for each of `config.stacks`.
    pub sources: Vec<StateSource>,
    /// Each folder of code is parsed once, however many stacks name it.
    pub code: HashMap<PathBuf, Fresh<LoadedCode>>,
    pub lists: Lists,
    pub head_starts: HeadStarts,
    pub google: Google,
    pub backends: Backends,
    pub states_parsed: Arc<AtomicU64>,
    pub cores: usize,
    idle_cores: Arc<Semaphore>,
}

impl Context {
    pub(super) fn new(config: Config, runtime: Runtime, mode: Mode) -> Result<Self, Error> {
        let google = Google::with_limits(&config.environment, runtime.limits)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            sources: sources(&config)?,
            code: code_folders(&config),
            lists: Lists::default(),
            head_starts: HeadStarts::default(),
            backends: Backends::new(google.clone(), &config.environment),
            states_parsed: Arc::default(),
            idle_cores: Arc::new(Semaphore::new(cores)),
            google,
            cores,
            config,
            runtime,
            mode,
        })
    }

    /// The environment cannot change, so connections, tokens and counters carry over.
    pub(super) fn reconfigured(&self, config: Config) -> Result<Self, Error> {
        Ok(Self {
            sources: sources(&config)?,
            code: code_folders(&config),
            lists: Lists::default(),
            head_starts: HeadStarts::default(),
            config,
            runtime: self.runtime.clone(),
            google: self.google.clone(),
            backends: self.backends.clone(),
            states_parsed: self.states_parsed.clone(),
            idle_cores: self.idle_cores.clone(),
            ..*self
        })
    }

    pub(super) fn now(&self) -> Timestamp {
        let now = (self.runtime.clock)();
        now.round(jiff::TimestampRound::new().smallest(Unit::Second).mode(jiff::RoundMode::Floor))
            .unwrap_or(now)
    }

    /// Nothing for a single scan, which has to wait for everything anyway.
    pub(super) fn patience(&self) -> Option<Duration> {
        (self.mode == Mode::Repeating).then(|| PATIENCE.min(self.config.interval))
    }

    /// Runs parsing or judging off the async threads, one piece to a core. A panic becomes the error.
    pub(super) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        // The semaphore is never closed, so the result holds a permit.
        let core = self.idle_cores.clone().acquire_owned().await;
        tokio::task::spawn_blocking(move || {
            let _core = core;
            work()
        })
        .await
    }
}

fn sources(config: &Config) -> Result<Vec<StateSource>, Error> {
    let written =
        config.stacks.iter().map(|stack| (stack.state.as_str(), stack.base_dir.as_path()));
    Ok(StateSource::parse_all(written, &config.environment)?)
}

fn code_folders(config: &Config) -> HashMap<PathBuf, Fresh<LoadedCode>> {
    config.stacks.iter().filter_map(|stack| Some((stack.code.clone()?, Fresh::default()))).collect()
}

/// A panic's own text is in the log. It could quote anything, so it stays out of the report.
pub(super) const PANIC_REASON: &str = "gke-drift failed on it with an internal error";
pub(super) const PANIC_FIX: &str = "report this, with the panic message from the log";
