//! `gke-drift serve`

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::watch::FileWatch;
use super::{CommandError, Exit, arguments, loader};
use crate::config::{Config, ConfigLoader, Environment, LoadMode, Server};
use crate::history::History;
use crate::scan::{Daemon, Runtime};
use crate::web;

/// How long a stop may take. Kubernetes kills the process after 30 seconds.
const STOP_TIMEOUT: Duration = Duration::from_secs(25);

pub(super) async fn run(
    arguments: arguments::DaemonArgs,
    environment: Environment,
) -> Result<Exit, CommandError> {
    let stop = StopSignals::on_signals()?;
    let hangups = listen_for(SignalKind::hangup())?;
    let file = FileWatch::start(arguments.inputs.config.clone()).await;
    let loader = loader(arguments.inputs, LoadMode::Serve(arguments.flags), environment);
    let config = loader.load()?;
    let server = config.server.clone();
    let history = History::open(&server.data_dir);
    let daemon = Daemon::new(config, history.clone(), Runtime::default())?;
    let (listener, address) = bind(server.listen).await?;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        data_dir = %server.data_dir.display(),
        "listening on http://{address}"
    );

    let options = web::Options { token: server.token.clone(), ..web::Options::default() };
    let reloader = daemon.reloader();
    tokio::spawn(reload_on_request(loader, server, file, hangups, move |config| {
        _ = reloader.send(config)
    }));
    until_stopped(daemon, listener, options, history, stop).await
}

pub(super) async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), CommandError> {
    let failure = |cause| CommandError::Listen { address, cause };
    let listener = TcpListener::bind(address).await.map_err(failure)?;
    let bound = listener.local_addr().map_err(failure)?;
    Ok((listener, bound))
}

/// Scans and serves until a signal comes, then lets requests finish and history reach the disk.
pub(super) async fn until_stopped(
    daemon: Daemon,
    listener: TcpListener,
    options: web::Options,
    history: History,
    mut stop: StopSignals,
) -> Result<Exit, CommandError> {
    let shutdown = CancellationToken::new();
    let serving = tokio::spawn(web::serve(
        listener,
        options,
        daemon.reports(),
        history.clone(),
        shutdown.clone(),
    ));
    // The scanner and the server each stop the other, because metrics with no scanner behind them
    // would look healthy for ever.
    let scan = async {
        daemon.run(shutdown.clone()).await;
        shutdown.cancel();
        _ = tokio::task::spawn_blocking(move || history.flush()).await;
    };
    let serve = async {
        let served = serving.await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
        shutdown.cancel();
        served
    };
    let mut both = std::pin::pin!(async { tokio::join!(scan, serve).1 });
    let ended = tokio::select! {
        served = &mut both => served.and(Err(io::Error::other("the scanner stopped by itself"))),
        () = stop.requested() => {
            tracing::info!("stopping");
            shutdown.cancel();
            tokio::select! {
                served = tokio::time::timeout(STOP_TIMEOUT, both) => {
                    served.unwrap_or_else(|late| Err(late.into()))
                }
                () = stop.requested() => Ok(()),
            }
        }
    };
    ended.map(|()| Exit::Clean).map_err(|cause| CommandError::System("keep serving", cause))
}

async fn reload_on_request(
    loader: ConfigLoader,
    running: Server,
    mut file: FileWatch,
    mut hangups: Signal,
    apply: impl Fn(Result<Config, String>),
) {
    loop {
        tokio::select! {
            _ = hangups.recv() => tracing::info!("reloading the configuration on SIGHUP"),
            () = file.changed() => {
                tracing::info!("reloading the configuration, whose file has changed");
            }
        }
        let loaded = tokio::task::block_in_place(|| loader.reload());
        if loaded.as_ref().is_ok_and(|config| !config.server.has_same_settings(&running)) {
            tracing::warn!(
                "the new listen address, data folder or token takes effect only at the next start"
            );
        }
        apply(loaded.map_err(|problems| problems.to_string()));
    }
}

/// SIGTERM and SIGINT, caught from the moment this is made.
pub(super) struct StopSignals([Signal; 2]);

impl StopSignals {
    pub(super) fn on_signals() -> Result<Self, CommandError> {
        Ok(Self([listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?]))
    }

    async fn requested(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

fn listen_for(kind: SignalKind) -> Result<Signal, CommandError> {
    signal(kind).map_err(|cause| CommandError::System("catch signals", cause))
}
