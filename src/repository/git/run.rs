//! Runs the `git` program, with the user's own settings but with no prompt and no hook.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::address::{GitUrl, Login};
use crate::config::Environment;
use crate::http::one_line;
use crate::repository::fetch_error::FetchError;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const MAX_COMPLAINT_BYTES: u64 = 64 << 10;

/// Git sets these for a hook or an alias. They would point it at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const VARIABLES: [(&str, &str); 6] = [
    // Git then refuses the protocols, such as `file`, that it allows only in what a person typed.
    ("GIT_PROTOCOL_FROM_USER", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    // These two make ssh put its questions to a program that refuses, and not to the terminal.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    // The fix for a failure is chosen by Git's English words.
    ("LC_ALL", "C"),
];

const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // One pack is quicker to write and to measure than a file for each object.
    "fetch.unpackLimit=1",
];

/// Answers with the login of the URL. That travels in variables, which no process list shows.
const CREDENTIAL_HELPER: &str = "!f() { test \"$1\" != get || \
    printf 'username=%s\\npassword=%s\\n' \
    \"$GKE_DRIFT_GIT_USER\" \"$GKE_DRIFT_GIT_PASSWORD\"; }; f";

/// The user's own settings can put a token into the URLs that Git prints.
static LOGIN_IN_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"://\S*@").expect("the pattern is a constant"));

/// Why Git gave no answer.
pub(super) enum GitFailure {
    /// It ran and reported an error.
    Refused(FetchError),
    TimedOut(Duration),
    TooMuchOutput,
    CannotRun(io::Error),
}

impl From<GitFailure> for FetchError {
    fn from(failure: GitFailure) -> Self {
        match failure {
            GitFailure::Refused(error) => error,
            GitFailure::TimedOut(limit) => {
                Self::new(format!("git did not finish within {limit:?}"), NETWORK_FIX)
            }
            GitFailure::TooMuchOutput => Self::past_limit(format!(
                "its list of files or refs is past the limit of {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )),
            GitFailure::CannotRun(error) if error.kind() == ErrorKind::NotFound => {
                Self::new("the git program was not found", "install Git, and put it on PATH")
            }
            GitFailure::CannotRun(error) => {
                Self::new(format!("cannot run git: {error}"), "check that `git version` works")
            }
        }
    }
}

const NETWORK_FIX: &str = "check the address, the network and HTTPS_PROXY";

/// One run of Git in a repository of our own.
pub(super) struct GitCommand<'a> {
    command: Command,
    login: Option<&'a Login>,
}

impl<'a> GitCommand<'a> {
    pub(super) fn new(environment: &Environment, git_dir: &Path, url: &'a GitUrl) -> Self {
        let inherited = environment.iter().filter(|(name, _)| !REPOSITORY_VARIABLES.contains(name));
        let mut command = Command::new("git");
        command.env_clear().envs(inherited).envs(VARIABLES).env("GIT_DIR", git_dir);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        if let Some(login) = &url.login {
            give_login(&mut command, url.server(), login);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.process_group(0);
        Self { command, login: url.login.as_ref() }
    }

    pub(super) fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub(super) fn work_tree(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder).env("GIT_WORK_TREE", folder);
        self
    }

    /// Returns what Git printed. If the future is dropped, Git is killed.
    pub(super) async fn run(mut self, time_limit: Duration) -> Result<Vec<u8>, GitFailure> {
        let mut child = self.command.spawn().map_err(GitFailure::CannotRun)?;
        let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        let stdout = child.stdout.take().expect("the output is piped");
        let stderr = child.stderr.take().expect("the errors are piped");
        let output = async {
            let output = read_up_to(stdout, MAX_OUTPUT_BYTES + 1).await?;
            if output.len() as u64 > MAX_OUTPUT_BYTES {
                return Err(GitFailure::TooMuchOutput);
            }
            let status = child.wait().await.map_err(GitFailure::CannotRun)?;
            group.0 = None;
            Ok(status.success().then_some(output))
        };
        // A shared ssh connection outlives Git and keeps its error stream open, so the end of that
        // stream is not waited for.
        let mut complaint = Vec::new();
        let listen = async {
            keep_start(stderr, &mut complaint).await;
            std::future::pending().await
        };
        let finished = tokio::select! {
            biased;
            never = listen => never,
            finished = output => finished?,
            () = tokio::time::sleep(time_limit) => return Err(GitFailure::TimedOut(time_limit)),
        };
        finished.ok_or_else(|| GitFailure::Refused(explain(&complaint, self.login)))
    }
}

/// A helper is asked only about its own server, so a redirect to another gets no credentials.
fn give_login(command: &mut Command, server: &str, login: &Login) {
    command.env("GKE_DRIFT_GIT_USER", &login.user);
    command.env("GKE_DRIFT_GIT_PASSWORD", login.password.as_deref().unwrap_or_default());
    if login.password.is_some() {
        // An empty helper drops the user's own, which would store the password.
        command.args(["-c", &format!("credential.{server}.helper=")]);
    } else {
        // The user's own helpers come first, since they may know this name's password.
        command.arg(format!("--config-env=credential.{server}.username=GKE_DRIFT_GIT_USER"));
    }
    command.args(["-c", &format!("credential.{server}.helper={CREDENTIAL_HELPER}")]);
}

/// Kills Git and the programs that it started, such as ssh, unless Git has ended by itself.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

async fn read_up_to(stream: impl AsyncRead + Unpin, limit: u64) -> Result<Vec<u8>, GitFailure> {
    let mut bytes = Vec::new();
    stream.take(limit).read_to_end(&mut bytes).await.map_err(GitFailure::CannotRun)?;
    Ok(bytes)
}

/// The rest is read too, because Git would block on a full pipe.
async fn keep_start(mut stream: impl AsyncRead + Unpin, start: &mut Vec<u8>) {
    let mut limited = (&mut stream).take(MAX_COMPLAINT_BYTES);
    while limited.read_buf(start).await.is_ok_and(|bytes| bytes > 0) {}
    _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}

/// Keeps Git's first fatal error and the line before it, which is where ssh gives its reason.
/// What the server said is left out, since it may echo credentials.
fn explain(complaint: &[u8], login: Option<&Login>) -> FetchError {
    let complaint = String::from_utf8_lossy(complaint);
    let is_noise =
        |line: &str| line.is_empty() || line.contains("askpass") || line.starts_with("remote:");
    let lines: Vec<_> = complaint.lines().map(str::trim).filter(|line| !is_noise(line)).collect();
    let fatal = lines.iter().position(|line| line.starts_with("fatal:"));
    let end = fatal.map_or(lines.len(), |index| index + 1);
    let words = lines[end.saturating_sub(2)..end].join(" ").replace("fatal: ", "");
    let mut words = LOGIN_IN_URL.replace_all(&words, "://").into_owned();
    let fix = fix_for(&words);
    let secret = login.map(|login| login.password.as_ref().unwrap_or(&login.user));
    if let Some(secret) = secret.filter(|secret| !secret.is_empty()) {
        words = words.replace(secret, "…");
    }
    FetchError::new(format!("git failed: {}", one_line(&words)), fix)
}

fn fix_for(complaint: &str) -> &'static str {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
    if mentions(&["Host key verification"]) {
        "add the host's key to known_hosts"
    } else if mentions(&["cannot run ssh", "ssh: not found"]) {
        "install ssh, and put it on PATH"
    } else if mentions(&["Permission denied (", "Authentication", "could not read", "error: 403"]) {
        "give Git a token or an ssh key that may read the repository, or renew it"
    } else if mentions(&["not found", "does not appear to be"]) {
        "check the address, and that Git's credentials may read the repository"
    } else if mentions(&["No space left", "quota exceeded"]) {
        "make room in the data folder"
    } else {
        NETWORK_FIX
    }
}
