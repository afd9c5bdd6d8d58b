//! Lists a stack's states, and reads them one by one together with their code.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::time::Instant;

use super::limits::{ConcurrencyLimit, Workers};
use super::single_flight::SingleFlight;
use crate::backend::{BackendError, Backends, StateEntry, StateSource, StateStatus};
use crate::config::{Config, Environment, Stack};
use crate::model::{Gap, text};
use crate::projection::TerraformType;
use crate::terraform::code::{
    Code, CodeError, Evaluation, Inputs, ModuleLibrary, NoModules, RootSpec,
};
use crate::terraform::state::{Mode, StateDocument, StateError};
use crate::terraform::{Contents, StateCode, declare};

const DOWNLOADS_AT_ONCE: usize = 32;

/// The calls that a scan makes to wherever states live. They form a trait, so that tests need no
/// sockets.
#[async_trait]
pub(crate) trait StateStorage: Send + Sync {
    async fn list(&self, source: &StateSource) -> Result<Vec<StateEntry>, BackendError>;
    async fn read(&self, entry: &StateEntry) -> Result<Bytes, BackendError>;
    async fn recheck(&self, entry: &StateEntry) -> Result<StateStatus, BackendError>;
}

#[async_trait]
impl StateStorage for Backends {
    async fn list(&self, source: &StateSource) -> Result<Vec<StateEntry>, BackendError> {
        self.list(source).await
    }

    async fn read(&self, entry: &StateEntry) -> Result<Bytes, BackendError> {
        self.read(entry).await
    }

    async fn recheck(&self, entry: &StateEntry) -> Result<StateStatus, BackendError> {
        self.recheck(entry).await
    }
}

type LoadedCode = Result<Arc<Code>, Gap>;

/// One look at a stack.
pub(crate) struct StackListing {
    pub began: std::time::Instant,
    pub entries: Result<Vec<StateEntry>, Gap>,
    /// `None` if the stack has no code.
    pub code: Option<LoadedCode>,
}

pub(crate) struct ReadTask {
    pub entry: StateEntry,
    /// When the entry was listed.
    pub listed_at: std::time::Instant,
    /// `None` if the stack has no code, or that could not be loaded.
    pub code: Option<Arc<Code>>,
    pub has_siblings: bool,
    pub is_remote: bool,
    pub previous: Option<Arc<Contents>>,
}

pub(crate) enum ReadFailure {
    /// The state was replaced or deleted since it was listed.
    Gone(Gap),
    /// Another try may work.
    Unavailable(Gap),
    /// The content is at fault, so only another revision can help.
    Invalid(Gap),
}

pub(crate) struct RecheckTask {
    pub entry: StateEntry,
    pub code: Option<Arc<Code>>,
}

pub(crate) enum Rechecked {
    /// The state's revision and lock at that moment. Its code is still as it was read.
    Answered { at: std::time::Instant, status: StateStatus },
    /// The code has changed, or the state could not be asked. The stack must be listed again.
    Inconclusive,
}

pub(crate) struct StateReader {
    config: Arc<Config>,
    storage: Arc<dyn StateStorage>,
    workers: Workers,
    /// Each folder of code is parsed once, however many stacks name it.
    code: HashMap<PathBuf, SingleFlight<LoadedCode>>,
    downloads: ConcurrencyLimit,
    files: ConcurrencyLimit,
}

impl StateReader {
    pub(crate) fn new(
        config: Arc<Config>,
        storage: Arc<dyn StateStorage>,
        workers: Workers,
    ) -> Self {
        let folders = config.stacks.iter().filter_map(|stack| stack.code.clone());
        Self {
            code: folders.map(|folder| (folder, SingleFlight::default())).collect(),
            downloads: ConcurrencyLimit::new(DOWNLOADS_AT_ONCE),
            // A file is read in no time, and would only wait in memory for a core.
            files: ConcurrencyLimit::new(workers.count + 1),
            config,
            storage,
            workers,
        }
    }

    pub(crate) async fn list(&self, stack: usize, source: &StateSource) -> StackListing {
        let began = Instant::now();
        let (entries, code) = tokio::join!(self.storage.list(source), self.load_code(stack, began));
        let entries = entries.map_err(|error| Gap::new(source, &error, error.fix()));
        StackListing { began: began.into_std(), entries, code }
    }

    pub(crate) async fn recheck(&self, stack: usize, task: &RecheckTask) -> Rechecked {
        let began = Instant::now();
        let (status, code) =
            tokio::join!(self.storage.recheck(&task.entry), self.load_code(stack, began));
        let code = code.and_then(Result::ok);
        let is_same_code = code.as_ref().map(Arc::as_ptr) == task.code.as_ref().map(Arc::as_ptr);
        match status {
            Ok(status) if is_same_code => Rechecked::Answered { at: began.into_std(), status },
            _ => Rechecked::Inconclusive,
        }
    }

    /// The stack's code as it is on disk now. Unchanged code stays the same allocation.
    async fn load_code(&self, stack: usize, since: Instant) -> Option<LoadedCode> {
        let (folder, cached) = self.code.get_key_value(self.config.stacks[stack].code.as_ref()?)?;
        let load = async {
            let held = cached.latest().and_then(Result::ok);
            let library = ModuleLibrary::new(Arc::new(NoModules), &self.config.module_checkouts);
            let root = RootSpec::named(folder, None);
            let current = move || match held.filter(|code| code.is_current()) {
                Some(code) => Ok(code),
                None => Code::load(&root, &library).map(Arc::new),
            };
            self.workers.run(current).await.map_err(|error| code_gap(folder.display(), &error))
        };
        Some(cached.since(since, load).await)
    }

    pub(crate) async fn read(
        &self,
        stack: usize,
        task: &Arc<ReadTask>,
    ) -> Result<ReadState, ReadFailure> {
        let url = &task.entry.url;
        let limit = if task.is_remote { &self.downloads } else { &self.files };
        // The turn is held while the state waits for a core, since its bytes are in memory.
        let (bytes, _turn) = limit.run(self.storage.read(&task.entry)).await;
        let bytes = bytes.map_err(|error| {
            let gap = Gap::new(url, &error, error.fix());
            if error.is_gone() { ReadFailure::Gone(gap) } else { ReadFailure::Unavailable(gap) }
        })?;
        let config = self.config.clone();
        let task = task.clone();
        let parsed = self.workers.run(move || parse(&bytes, &task, &config.stacks[stack], &config));
        parsed.await.map_err(|error| ReadFailure::Invalid(Gap::new(url, &error, error.fix())))
    }
}

pub(crate) struct ReadState {
    pub contents: Arc<Contents>,
    /// Why the code, which did load, could not be evaluated for this state.
    pub code_gap: Option<Gap>,
    /// Set if the state shares nothing with its code.
    pub unmatched: Option<Unmatched>,
}

/// A state that shares no address or Google name with its code. Whether it gets that code depends
/// on the other states that the code is given to.
pub(crate) struct Unmatched {
    /// It holds no managed resource, so it may be a new workspace and need not be another root's.
    pub is_empty: bool,
    pub without_code: Arc<Contents>,
}

/// The code is evaluated here, while the state's values that it refers to are still at hand.
fn parse(
    bytes: &[u8],
    task: &ReadTask,
    stack: &Stack,
    config: &Config,
) -> Result<ReadState, StateError> {
    let text = text::decode(bytes);
    let document = StateDocument::parse(&text)?;
    // Decoding puts this character in place of what it cannot read, which would show as drift.
    if matches!(&text, Cow::Owned(copy) if copy.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(StateError::NotUtf8);
    }
    // `terraform init` writes an empty default workspace, which teams that use named ones never
    // apply.
    let is_unused =
        task.has_siblings && task.entry.workspace == "default" && document.instances().is_empty();
    let mut gap = None;
    let code = match &task.code {
        _ if is_unused || stack.code.is_none() => StateCode::NotGiven,
        None => StateCode::Failed,
        Some(code) => match evaluate(code, &document, &task.entry, stack, config) {
            Ok(evaluation) => StateCode::Evaluated(evaluation),
            Err(error) => {
                gap = Some(code_gap(format!("the code of {}", task.entry.url), &error));
                StateCode::Failed
            }
        },
    };
    let url = Arc::<str>::from(task.entry.url.as_str());
    let contents = declare(url.clone(), &document, code, task.previous.as_deref());
    let is_unmatched = !is_unused
        && !contents.shares_resource
        && task.code.as_ref().is_some_and(|code| !code.shares_address(&document));
    let unmatched = is_unmatched.then(|| Unmatched {
        is_empty: document.instances().iter().all(|instance| instance.mode != Mode::Managed),
        without_code: Arc::new(declare(url, &document, StateCode::NotGiven, None)),
    });
    Ok(ReadState { contents: Arc::new(contents), code_gap: gap, unmatched })
}

fn evaluate(
    code: &Code,
    document: &StateDocument<'_>,
    entry: &StateEntry,
    stack: &Stack,
    config: &Config,
) -> Result<Evaluation, CodeError> {
    let workspace = stack.workspace.as_deref().unwrap_or(&entry.workspace);
    let fill = |template: &String| {
        PathBuf::from(template.replace("{workspace}", workspace).replace("{path}", &entry.path))
    };
    let var_files: Vec<PathBuf> = stack.var_files.iter().map(fill).collect();
    let environment =
        if config.tf_var_environment { &config.environment } else { &Environment::default() };
    let inputs = Inputs {
        workspace: Some(workspace),
        var_files: &var_files,
        vars: &stack.vars,
        environment,
        unit: None,
    };
    let types: Vec<&str> = TerraformType::iter().map(Into::into).collect();
    code.evaluate(&inputs, document, &types)
}

fn code_gap(scope: impl ToString, error: &CodeError) -> Gap {
    let fix = "correct that; until then resources are compared with their state, and with the \
               code as it last worked";
    Gap::new(scope, error, fix)
}
