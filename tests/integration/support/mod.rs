//! What every integration test shares: a world to edit, the real binary, and real Terraform.

mod process;
mod scenario;
mod terraform;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use process::{Daemon, Outcome, Server, free_port, get, http_client, succeeds};
pub use scenario::{CLUSTER, POOL, PROJECT, SSH, STATE_FILE, Scenario, WEBHOOKS};
pub use terraform::{Terraform, terraform_prefix};

/// How long a wait may last, which is enough for a busy machine. A test that passes never waits it
/// out.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Asks until there is an answer.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(started.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
