//! States that can be read only once: standard input and pipes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::entry::{Handle, Revision, StateEntry};
use super::error::BackendError;
use super::layout::DEFAULT_WORKSPACE;

const PIPE_IT: &str = "run: terraform state pull | gke-drift check --state -";
const CHUNK_BYTES: u64 = 64 << 10;

type Content = Shared<BoxFuture<'static, Result<Bytes, BackendError>>>;

#[derive(Default)]
pub(super) struct Streams(Mutex<HashMap<Option<PathBuf>, Content>>);

pub(super) fn entry(url: String, path: Option<PathBuf>) -> StateEntry {
    StateEntry {
        identity: url.clone(),
        url,
        workspace: DEFAULT_WORKSPACE.to_owned(),
        path: ".".to_owned(),
        revision: Revision(String::new()),
        lock: None,
        handle: Handle::Stream(path),
    }
}

impl Streams {
    pub async fn read(&self, path: Option<&Path>, max_bytes: usize) -> Result<Bytes, BackendError> {
        let start = |path: &Option<PathBuf>| {
            let (path, (done, content)) = (path.clone(), tokio::sync::oneshot::channel());
            // A thread of its own, because the runtime would wait for a pipe that never closes before it shut down.
            std::thread::spawn(move || done.send(drain(path.as_deref(), max_bytes)));
            content
                .map(|sent| sent.map_err(|error| BackendError::new(error, PIPE_IT))?)
                .boxed()
                .shared()
        };
        let streams = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let content = streams().entry(path.map(Path::to_owned)).or_insert_with_key(start).clone();
        content.await
    }
}

fn drain(path: Option<&Path>, max_bytes: usize) -> Result<Bytes, BackendError> {
    let failed = |error| BackendError::of_file(path.unwrap_or(Path::new("standard input")), &error);
    let mut stream: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path).map_err(failed)?),
        None if io::stdin().is_terminal() => {
            return Err(BackendError::new("standard input is a terminal", PIPE_IT));
        }
        None => Box::new(io::stdin()),
    };
    let (mut bytes, mut chunk) = (Vec::new(), Vec::new());
    // In chunks, because reading one byte past the limit into `bytes` would double the memory that it takes.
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
