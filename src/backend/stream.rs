//! States that can be read only once: standard input and pipes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::entry::{Revision, StateEntry, StateHandle, StateStatus};
use super::error::BackendError;
use crate::model::backend::DEFAULT_WORKSPACE;

const PIPE_IT: &str = "run: terraform state pull | gke-drift check --state -";
const CHUNK_BYTES: u64 = 64 << 10;
/// A stream never changes, so it has one revision.
const ONLY_REVISION: &str = "";

type SharedRead = Shared<BoxFuture<'static, Result<Bytes, BackendError>>>;

/// Every stream that has been listed, so that a second listing finds what the first one read.
#[derive(Default)]
pub(super) struct Streams(Mutex<HashMap<Option<PathBuf>, Arc<StreamState>>>);

impl Streams {
    /// Returns the entry for the pipe at `path`, or for standard input if there is no path.
    pub(super) fn entry(&self, url: String, path: Option<PathBuf>) -> StateEntry {
        let mut streams = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let stream = streams
            .entry(path.clone())
            .or_insert_with(|| Arc::new(StreamState { path, content: OnceLock::new() }));
        StateEntry {
            identity: url.clone(),
            url,
            workspace: DEFAULT_WORKSPACE.to_owned(),
            path: ".".to_owned(),
            revision: Revision::new(ONLY_REVISION),
            lock: Ok(None),
            remote: None,
            handle: stream.clone(),
        }
    }
}

struct StreamState {
    path: Option<PathBuf>,
    content: OnceLock<SharedRead>,
}

#[async_trait]
impl StateHandle for StreamState {
    async fn read(&self, _: &Revision, max_bytes: usize) -> Result<Bytes, BackendError> {
        self.content.get_or_init(|| start_reading(self.path.clone(), max_bytes)).clone().await
    }

    async fn status(&self) -> Result<StateStatus, BackendError> {
        Ok(StateStatus { revision: Revision::new(ONLY_REVISION), lock: None })
    }
}

fn start_reading(path: Option<PathBuf>, max_bytes: usize) -> SharedRead {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // The read has its own thread, because the runtime cannot shut down while one of its threads
    // waits on a pipe that never closes.
    std::thread::spawn(move || sender.send(read_to_end(path.as_deref(), max_bytes)));
    let content = async { receiver.await.map_err(|error| BackendError::new(error, PIPE_IT))? };
    content.boxed().shared()
}

fn read_to_end(path: Option<&Path>, max_bytes: usize) -> Result<Bytes, BackendError> {
    let failed = |error| BackendError::of_file(path.unwrap_or(Path::new("standard input")), &error);
    let mut stream: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path).map_err(failed)?),
        None if io::stdin().is_terminal() => {
            return Err(BackendError::new("standard input is a terminal", PIPE_IT));
        }
        None => Box::new(io::stdin()),
    };
    let mut bytes = Vec::new();
    // Reading goes by chunks, because one byte past the limit would double the size of `bytes`.
    let mut chunk = Vec::new();
    while (&mut stream).take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(failed)? > 0 {
        if bytes.len() + chunk.len() > max_bytes {
            return Err(BackendError::too_large(max_bytes));
        }
        bytes.try_reserve(chunk.len()).map_err(|error| failed(error.into()))?;
        bytes.append(&mut chunk);
    }
    if bytes.is_empty() {
        let fix = format!("check that the command before it works; {PIPE_IT}");
        return Err(BackendError::new("nothing was piped in", fix));
    }
    Ok(bytes.into())
}
