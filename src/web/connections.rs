//! Accepting connections, so that no number of slow clients can keep others out or hold memory for
//! long.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// How long replies under way may take once shutdown begins.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);
const MAX_HEADER_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ConnectionLimits {
    /// Past this many, the oldest connection makes way for the new one.
    pub connections: usize,
    /// How long a request's headers may take to arrive, on a new connection or an idle one.
    pub header_timeout: Duration,
    /// After this a connection takes no new request, and has as long again to finish its reply.
    pub lifetime: Duration,
}

impl Default for ConnectionLimits {
    fn default() -> Self {
        Self {
            connections: 256,
            header_timeout: Duration::from_secs(10),
            lifetime: Duration::from_secs(60),
        }
    }
}

pub(super) async fn accept(
    mut listener: TcpListener,
    router: Router,
    limits: ConnectionLimits,
    shutdown: CancellationToken,
) {
    let mut open: VecDeque<JoinHandle<()>> = VecDeque::new();
    // axum's `accept` waits out errors such as a lack of file descriptors.
    while let Some((stream, _)) =
        shutdown.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        open.retain(|connection| !connection.is_finished());
        if open.len() >= limits.connections
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            // Waiting for it to close keeps a burst of connections from outrunning the limit.
            oldest.await.ok();
        }
        open.push_back(tokio::spawn(serve_connection(
            stream,
            router.clone(),
            limits,
            shutdown.clone(),
        )));
    }
    drop(listener);
    timeout(SHUTDOWN_GRACE, futures_util::future::join_all(&mut open)).await.ok();
    open.iter().for_each(JoinHandle::abort);
}

async fn serve_connection(
    stream: TcpStream,
    router: Router,
    limits: ConnectionLimits,
    shutdown: CancellationToken,
) {
    stream.set_nodelay(true).ok();
    let mut builder = auto::Builder::new(TokioExecutor::new()).http1_only();
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.header_timeout)
        .max_buf_size(MAX_HEADER_BYTES);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    // An error here is the client's doing (a reset, a timeout or a bad request), so it is dropped.
    tokio::select! {
        _ = &mut connection => return,
        () = sleep(limits.lifetime) => {}
        () = shutdown.cancelled() => {}
    }
    connection.as_mut().graceful_shutdown();
    timeout(limits.lifetime, connection).await.ok();
}
