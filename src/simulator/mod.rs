//! A stand-in for Google's APIs on loopback, for the demo, the tests and the benchmarks.
//!
//! It serves a [`World`] that can be edited while it runs, and fails on demand. It answers the real
//! Terraform provider and the real gcloud too; their writes are recorded and change nothing.

mod auth;
mod compute;
mod container;
pub mod demo;
mod exchange;
mod fault;
pub mod sample;
mod server;
mod services;
mod world;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use strum::IntoEnumIterator;
use tokio_util::sync::DropGuard;

pub use self::auth::TOKEN;
pub use self::exchange::Request;
pub use self::fault::{Effect, Fault};
use self::server::ServerState;
pub use self::world::{AuditEvent, World};
use crate::config::Environment;
use crate::google::Api;

/// A running simulator. It has a thread of its own, so it needs no runtime, and stops when the last
/// clone is dropped.
#[derive(Clone)]
pub struct Simulator {
    address: SocketAddr,
    shared: Arc<ServerState>,
    _running: Arc<DropGuard>,
}

impl Simulator {
    pub fn start(world: World) -> io::Result<Self> {
        let shared = Arc::new(ServerState::new(world));
        let (address, running) = server::spawn(Arc::clone(&shared))?;
        Ok(Self { address, shared, _running: Arc::new(running) })
    }

    /// As in `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The variables that point gke-drift and Terraform here. Anything else meets a proxy that
    /// refuses it.
    pub fn environment(&self) -> Environment {
        let url = self.url();
        let apis = Api::iter()
            .map(Api::endpoint)
            .chain([("GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT", "v1/")]);
        apis.map(|(variable, path)| (variable, format!("{url}/{path}")))
            .chain([
                ("GOOGLE_OAUTH_ACCESS_TOKEN", TOKEN.to_owned()),
                ("GCE_METADATA_HOST", self.address.to_string()),
                ("AWS_EC2_METADATA_SERVICE_ENDPOINT", url.clone()),
                ("ARM_MSI_ENDPOINT", url.clone()),
                ("HTTPS_PROXY", url.clone()),
                ("NO_PROXY", self.address.ip().to_string()),
            ])
            .collect()
    }

    /// Changes the world between two requests.
    pub fn edit<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        change(self.shared.cloud().world_mut())
    }

    /// Delays every reply.
    pub fn set_latency(&self, latency: Duration) {
        self.shared.script().latency = latency;
    }

    /// Adds a fault. Of several that fit a request, the one added first applies.
    pub fn fault(&self, fault: Fault) {
        self.shared.script().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        self.shared.script().faults.clear();
    }

    /// Runs `hook` before each request whose path and query contain `text` is answered.
    pub fn on_request(&self, text: &str, hook: impl FnMut(&mut World) + Send + 'static) {
        self.shared.script().hooks.push((text.to_owned(), Box::new(hook)));
    }

    /// Makes every token issued so far get a 401. [`TOKEN`] stays valid.
    pub fn revoke_tokens(&self) {
        self.shared.cloud().tokens.revoke();
    }

    pub fn request_count(&self) -> u64 {
        self.shared.script().count
    }

    /// The requests whose path and query contain `text`, oldest first, among the latest ten
    /// thousand.
    pub fn requests(&self, text: &str) -> Vec<Request> {
        self.shared
            .script()
            .log
            .iter()
            .filter(|request| request.target.contains(text))
            .cloned()
            .collect()
    }

    /// The requests that would have changed something at Google.
    pub fn writes(&self) -> Vec<Request> {
        self.requests("").into_iter().filter(Request::is_write).collect()
    }
}
