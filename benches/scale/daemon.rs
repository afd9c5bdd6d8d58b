//! A running `gke-drift serve`, and what a process costs.

use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::fleet::Fleet;

/// Linux reports CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

fn memory_mib(process: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib: f64 = status
        .lines()
        .find_map(|line| line.strip_prefix(field))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    Some(kib / 1024.0)
}

/// Gives the last high-water mark that was seen before the process ended.
pub fn watch_peak_memory(process: u32) -> JoinHandle<f64> {
    let sample = move || {
        std::thread::sleep(Duration::from_millis(5));
        memory_mib(process, "VmHWM:")
    };
    std::thread::spawn(move || std::iter::from_fn(sample).last().unwrap_or_default())
}

pub struct Daemon {
    child: Child,
    url: String,
    client: reqwest::Client,
    runtime: tokio::runtime::Runtime,
    history: tempfile::TempDir,
}

impl Daemon {
    /// Returns when the first scan is done.
    pub fn start(fleet: &Fleet, arguments: &[&str]) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = fleet.command("serve");
        let history = tempfile::TempDir::new().unwrap();
        command
            .args(["--listen", &address, "--data-dir"])
            .arg(history.path())
            .args(arguments)
            .stderr(Stdio::null());
        let daemon = Self {
            child: command.spawn().unwrap(),
            url: format!("http://{address}"),
            client: reqwest::Client::builder()
                .no_proxy()
                .pool_max_idle_per_host(0)
                .tls_certs_only([])
                .build()
                .unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
            history,
        };
        wait_until(Duration::from_millis(50), || daemon.get("/readyz").is_some());
        daemon
    }

    /// The body of a successful reply.
    pub fn get(&self, path: &str) -> Option<String> {
        let request = self.client.get(format!("{}{path}", self.url));
        self.runtime.block_on(async {
            request.send().await.ok()?.error_for_status().ok()?.text().await.ok()
        })
    }

    /// The value of a series without labels.
    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics").unwrap();
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
            .unwrap()
    }

    pub fn cpu_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
            / TICKS_PER_SECOND
    }

    pub fn resident_mib(&self) -> f64 {
        memory_mib(self.child.id(), "VmRSS:").unwrap()
    }

    /// The bytes in the history's files.
    pub fn history_bytes(&self) -> u64 {
        std::fs::read_dir(self.history.path())
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub fn wait_until(pause: Duration, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(900), "the daemon is making no progress");
        std::thread::sleep(pause);
    }
}
