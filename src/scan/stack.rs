//! Lists one stack's states, and reads those that have changed or whose code has.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;

use super::context::{Context, PANIC_FIX, PANIC_REASON};
use super::fresh::Fresh;
use crate::backend::{BackendError, StateEntry, StateStatus};
use crate::config::Environment;
use crate::model::{Gap, text};
use crate::projection::TerraformType;
use crate::terraform::Contents;
use crate::terraform::code::{Code, CodeError, Evaluation, Inputs};
use crate::terraform::state::{Document, StateError};

/// How often a source is listed when its states keep being replaced before they can be read.
const LISTINGS: usize = 3;
const DOWNLOADS_AT_ONCE: usize = 32;

pub(super) type LoadedCode = Result<Arc<Code>, Gap>;

/// One stack after one poll.
#[derive(Clone, Default)]
pub(super) struct LoadedStack {
    /// In order of URL. If the source could not be listed, those that it last held.
    pub states: Vec<Arc<LoadedState>>,
    pub failure: Option<Gap>,
    pub code_failure: Option<Gap>,
    pub last_listed: Option<Timestamp>,
    pub code_last_loaded: Option<Timestamp>,
}

impl LoadedStack {
    pub(super) fn is_tried(&self) -> bool {
        self.last_listed.is_some() || self.failure.is_some()
    }

    pub(super) fn declares_the_same_as(&self, other: &Self) -> bool {
        (self.is_tried(), self.failure.is_some()) == (other.is_tried(), other.failure.is_some())
            && self.states.iter().map(Arc::as_ptr).eq(other.states.iter().map(Arc::as_ptr))
    }
}

/// One state at one revision. It stays the same allocation for as long as nothing about it changes.
pub(super) struct LoadedState {
    pub entry: StateEntry,
    pub url: Arc<str>,
    /// When its source was seen to hold this revision.
    pub listed: Instant,
    /// After a failure, what it held when it was last read.
    pub contents: Option<Arc<Contents>>,
    pub failure: Option<Failure>,
    /// The stack has code, and it was not evaluated.
    pub lacks_code: bool,
    pub code_failure: Option<Gap>,
    /// Its revision and lock, asked for again before a finding opens.
    pub status: Fresh<Result<StateStatus, BackendError>>,
    code: Option<Arc<Code>>,
}

pub(super) struct Failure {
    pub gap: Gap,
    pub last_success: Option<Timestamp>,
    retry: Retry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Retry {
    /// It was replaced or deleted since it was listed.
    Now,
    NextPoll,
    /// The content is at fault.
    WhenChanged,
}

pub(super) fn gap(scope: impl ToString, reason: impl ToString, fix: impl ToString) -> Gap {
    Gap {
        scope: scope.to_string(),
        reason: reason.to_string(),
        fix: fix.to_string(),
        project: None,
    }
}

fn code_gap(scope: impl ToString, error: &CodeError) -> Gap {
    gap(scope, error, "correct that; until then resources are compared with their state alone")
}

/// One poll of one stack.
pub(super) struct Poll {
    pub context: Arc<Context>,
    pub position: usize,
    pub previous: Arc<LoadedStack>,
}

impl Poll {
    pub(super) async fn run(self) -> LoadedStack {
        let (source, now) = (&self.context.sources[self.position], self.context.now());
        let code = self.load_code().await;
        let mut loaded = LoadedStack {
            states: self.previous.states.clone(),
            failure: None,
            code_failure: code.clone().and_then(Result::err),
            last_listed: self.previous.last_listed,
            code_last_loaded: if matches!(code, Some(Ok(_))) {
                Some(now)
            } else {
                self.previous.code_last_loaded
            },
        };
        let code = code.and_then(Result::ok);
        for _ in 0..LISTINGS {
            match self.context.backends.list(source).await {
                Ok(entries) => {
                    loaded.states = self.read_all(entries, &loaded.states, code.as_ref()).await
                }
                Err(error) => {
                    return LoadedStack {
                        failure: Some(gap(source, &error, error.fix())),
                        ..loaded
                    };
                }
            }
            if loaded
                .states
                .iter()
                .all(|state| state.failure.as_ref().is_none_or(|it| it.retry != Retry::Now))
            {
                break;
            }
        }
        LoadedStack { last_listed: Some(now), ..loaded }
    }

    async fn load_code(&self) -> Option<LoadedCode> {
        let (folder, cache) = self
            .context
            .code
            .get_key_value(self.context.config.stacks[self.position].code.as_ref()?)?;
        let load = async {
            let (held, context, root) =
                (cache.latest().and_then(Result::ok), self.context.clone(), folder.clone());
            let current = move || match held.filter(|code| code.is_current()) {
                Some(code) => Ok(code),
                None => Code::load(&root, &context.config.module_checkouts).map(Arc::new),
            };
            match self.context.compute(current).await {
                Ok(code) => code.map_err(|error| code_gap(folder.display(), &error)),
                Err(_) => Err(gap(folder.display(), PANIC_REASON, PANIC_FIX)),
            }
        };
        Some(cache.since(Instant::now(), load).await)
    }

    async fn read_all(
        &self,
        entries: Vec<StateEntry>,
        earlier: &[Arc<LoadedState>],
        code: Option<&Arc<Code>>,
    ) -> Vec<Arc<LoadedState>> {
        let earlier: HashMap<&str, &Arc<LoadedState>> =
            earlier.iter().map(|state| (&*state.url, state)).collect();
        // A file is read in no time, and would only wait in memory for a core.
        let is_remote = self.context.sources[self.position].is_remote();
        let at_once = if is_remote { DOWNLOADS_AT_ONCE } else { self.context.cores + 1 };
        let (has_siblings, listed) = (entries.len() > 1, Instant::now());
        let mut states: Vec<_> = stream::iter(entries)
            .map(|entry| {
                let earlier = earlier.get(entry.url.as_str()).copied();
                self.read(entry, earlier, code, has_siblings, listed)
            })
            .buffer_unordered(at_once)
            .collect()
            .await;
        states.sort_by(|a, b| a.url.cmp(&b.url));
        states
    }

    async fn read(
        &self,
        entry: StateEntry,
        earlier: Option<&Arc<LoadedState>>,
        code: Option<&Arc<Code>>,
        has_siblings: bool,
        listed: Instant,
    ) -> Arc<LoadedState> {
        let is_same = |earlier: &&Arc<LoadedState>| {
            earlier.entry.revision == entry.revision
                && earlier.code.as_ref().map(Arc::as_ptr) == code.map(Arc::as_ptr)
        };
        let same = earlier.filter(is_same);
        if let Some(same) = same
            .filter(|same| same.failure.as_ref().is_none_or(|it| it.retry == Retry::WhenChanged))
        {
            return same.clone();
        }
        let url: Arc<str> = entry.url.as_str().into();
        let reading = Reading {
            context: self.context.clone(),
            position: self.position,
            entry: entry.clone(),
            code: code.cloned(),
            has_siblings,
        };
        let read = match self.context.backends.read(&entry).await {
            Ok(bytes) => match self.context.compute(move || reading.parse(&bytes)).await {
                Ok(parsed) => {
                    parsed.map_err(|error| (gap(&url, &error, error.fix()), Retry::WhenChanged))
                }
                Err(_) => Err((gap(&url, PANIC_REASON, PANIC_FIX), Retry::WhenChanged)),
            },
            Err(error) => Err((
                gap(&url, &error, error.fix()),
                if error.is_gone() { Retry::Now } else { Retry::NextPoll },
            )),
        };
        let has_code = self.context.config.stacks[self.position].code.is_some();
        let lacks_code = |failure: &Option<Gap>| has_code && (code.is_none() || failure.is_some());
        let (contents, code_failure, failure) = match read {
            Ok((mut contents, code_failure)) => {
                if let Some(earlier) = earlier
                    .and_then(|it| it.contents.as_ref())
                    .filter(|_| lacks_code(&code_failure))
                {
                    contents.keep_planned(earlier);
                }
                contents.projects.keys().for_each(|project| self.context.give_head_start(project));
                (Some(Arc::new(contents)), code_failure, None)
            }
            Err((gap, retry)) => {
                if let Some(same) =
                    same.filter(|same| same.failure.as_ref().is_some_and(|it| it.gap == gap))
                {
                    return same.clone();
                }
                let last_success = earlier.and_then(|it| {
                    it.failure.as_ref().map_or(self.previous.last_listed, |it| it.last_success)
                });
                (
                    earlier.and_then(|it| it.contents.clone()),
                    None,
                    Some(Failure { gap, last_success, retry }),
                )
            }
        };
        let lacks_code = lacks_code(&code_failure);
        Arc::new(LoadedState {
            entry,
            url,
            listed,
            contents,
            failure,
            lacks_code,
            code_failure,
            status: Fresh::default(),
            code: code.cloned(),
        })
    }
}

/// The part of reading a state that takes a core.
struct Reading {
    context: Arc<Context>,
    position: usize,
    entry: StateEntry,
    code: Option<Arc<Code>>,
    has_siblings: bool,
}

impl Reading {
    /// Code is evaluated here, while the values that it refers to are still at hand.
    fn parse(&self, bytes: &[u8]) -> Result<(Contents, Option<Gap>), StateError> {
        self.context.states_parsed.fetch_add(1, Ordering::Relaxed);
        let text = text::decode(bytes);
        let document = Document::parse(&text)?;
        // Decoding made a copy with these in place of what it could not read, which would show as drift.
        if matches!(&text, Cow::Owned(copy) if copy.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(StateError::NotUtf8);
        }
        // `terraform init` writes an empty default workspace, which teams that use named ones never apply.
        let is_unused = self.has_siblings
            && self.entry.workspace == "default"
            && document.instances().is_empty();
        let evaluated =
            self.code.as_ref().filter(|_| !is_unused).map(|code| self.evaluate(code, &document));
        let (evaluation, failure) = match evaluated.transpose() {
            Ok(evaluation) => (evaluation, None),
            Err(error) => (None, Some(code_gap(format!("the code of {}", self.entry.url), &error))),
        };
        Ok((Contents::read(self.entry.url.as_str().into(), &document, evaluation), failure))
    }

    fn evaluate(&self, code: &Code, document: &Document<'_>) -> Result<Evaluation, CodeError> {
        let config = &self.context.config;
        let stack = &config.stacks[self.position];
        let workspace = stack.workspace.as_deref().unwrap_or(&self.entry.workspace);
        let filled = |template: &String| {
            template.replace("{workspace}", workspace).replace("{path}", &self.entry.path).into()
        };
        let var_files: Vec<PathBuf> = stack.var_files.iter().map(filled).collect();
        let environment =
            if config.tf_var_environment { &config.environment } else { &Environment::default() };
        let inputs = Inputs {
            workspace: Some(workspace),
            var_files: &var_files,
            vars: &stack.vars,
            environment,
        };
        let types: Vec<&str> = TerraformType::iter().map(Into::into).collect();
        code.evaluate(&inputs, document, &types)
    }
}
