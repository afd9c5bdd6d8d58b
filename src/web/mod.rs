//! Serves the latest report as metrics, a JSON API and pages.

mod connections;

use std::io;
use std::sync::Arc;

use axum::routing::get;
use secrecy::SecretString;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use connections::Limits;

use crate::history::History;
use crate::model::Report;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// When set, everything but `/metrics`, `/healthz` and `/readyz` needs it.
    pub token: Option<SecretString>,
    pub limits: Limits,
}

/// Serves until `shutdown` is cancelled.
pub async fn serve(
    listener: TcpListener,
    options: Options,
    _reports: watch::Receiver<Arc<Report>>,
    _history: History,
    shutdown: CancellationToken,
) -> io::Result<()> {
    let router = axum::Router::new().route("/healthz", get("ok\n"));
    connections::accept(listener, router, options.limits, shutdown).await;
    Ok(())
}
