use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gke_drift::config::Environment;
use gke_drift::simulator::sample::{Project, Sample};
use gke_drift::simulator::{Simulator, World};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Daemon, Outcome};

pub const PROJECT: &str = "shop-prod";
pub const CLUSTER: &str = "projects/shop-prod/locations/us-central1/clusters/web";
pub const POOL: &str = "projects/shop-prod/locations/us-central1/clusters/web/nodePools/general";
pub const WEBHOOKS: &str = "projects/shop-prod/global/firewalls/gke-web-webhooks";
pub const SSH: &str = "projects/shop-prod/global/firewalls/allow-ssh";
pub const STATE_FILE: &str = "terraform.tfstate";

/// A simulated cloud, and a folder that is both the working directory and HOME. Edits take effect
/// at once.
pub struct Scenario {
    pub cloud: Simulator,
    /// All that a program started here sees of the environment.
    pub variables: BTreeMap<String, String>,
    /// The Terraform code that declares the project. It is not on disk until a test writes it.
    pub code: String,
    folder: TempDir,
}

impl Scenario {
    /// A cluster, its pool and two rules, with their state in [`STATE_FILE`]. No drift until
    /// edited.
    pub fn new() -> Self {
        Self::of(&Sample::default().project(PROJECT).cluster("web", &["general"]).rule("allow-ssh"))
    }

    /// The same, with one critical finding.
    pub fn with_ssh_open() -> Self {
        let scenario = Self::new();
        scenario.open_ssh();
        scenario
    }

    pub fn of(project: &Project<'_>) -> Self {
        let scenario = Self { code: project.code.clone(), ..Self::empty() };
        scenario.cloud.edit(|world| project.add_to(world));
        scenario.write(STATE_FILE, project.state().to_string());
        scenario
    }

    pub fn empty() -> Self {
        let cloud = Simulator::start(World::default()).unwrap();
        let folder = TempDir::new().unwrap();
        let mut variables: BTreeMap<_, _> =
            cloud.environment().iter().map(|(name, value)| (name.into(), value.into())).collect();
        variables.insert("HOME".into(), folder.path().display().to_string());
        variables.insert("PATH".into(), std::env::var("PATH").unwrap());
        Self { cloud, variables, code: String::new(), folder }
    }

    /// Sets a variable. An empty one counts as unset.
    pub fn set(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        self.variables.insert(name.to_owned(), value.into());
        self
    }

    pub fn environment(&self) -> Environment {
        self.variables.clone().into_iter().collect()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in one step, so that a running daemon never sees half of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        let draft = self.folder().join(".draft");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }

    /// Edits a live resource, such as [`SSH`] or [`POOL`].
    #[track_caller]
    pub fn live(&self, name: &str, change: impl FnOnce(&mut Value)) {
        assert!(self.cloud.edit(|world| world.update(name, change)), "{name} does not exist");
    }

    /// Opens the live [`SSH`] rule to the internet.
    pub fn open_ssh(&self) {
        self.live(SSH, |rule| rule["sourceRanges"] = json!(["0.0.0.0/0"]));
    }

    pub fn restore_ssh(&self) {
        self.live(SSH, |rule| rule["sourceRanges"] = json!(["10.8.0.0/16", "192.168.40.0/24"]));
    }

    /// Records that opening in the state, as a refresh would.
    pub fn absorb_open_ssh(&self) {
        self.declared(SSH, |rule| rule["source_ranges"] = json!(["0.0.0.0/0"]));
    }

    pub fn state(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folder().join(STATE_FILE)).unwrap()).unwrap()
    }

    pub fn edit_state(&self, change: impl FnOnce(&mut Value)) {
        let mut state = self.state();
        change(&mut state);
        state["serial"] = (state["serial"].as_u64().unwrap_or(0) + 1).into();
        self.write(STATE_FILE, state.to_string());
    }

    /// Edits the attributes that the state has for a resource, such as [`SSH`] or [`POOL`].
    pub fn declared(&self, name: &str, change: impl FnOnce(&mut Value)) {
        self.edit_state(|state| {
            let mut all = state["resources"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .map(|entry| &mut entry["instances"][0]["attributes"]);
            change(
                all.find(|attributes| attributes["id"] == name)
                    .unwrap_or_else(|| panic!("{name} is not in the state")),
            );
        });
    }

    /// Any program, kept to this folder and this cloud.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder()).env_clear().envs(&self.variables).stdin(Stdio::null());
        command
    }

    /// gke-drift with just these arguments.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_gke-drift"));
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// `check --output json`, on [`STATE_FILE`] unless the arguments have `--state` or `--config`.
    pub fn check(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["check", "--output", "json"], default_state(arguments), arguments].concat())
    }

    /// `serve` on a free port, once it is ready. It has the inputs that [`Self::check`] has, and by
    /// default scans every second.
    pub fn serve(&self, arguments: &[&str]) -> Daemon {
        let interval: &[&str] =
            if arguments.contains(&"--interval") { &[] } else { &["--interval", "1s"] };
        Daemon::start(
            self.command(&[&["serve"], default_state(arguments), interval, arguments].concat()),
        )
    }
}

fn default_state(arguments: &[&str]) -> &'static [&'static str] {
    if arguments.contains(&"--state") || arguments.contains(&"--config") {
        &[]
    } else {
        &["--state", STATE_FILE]
    }
}
