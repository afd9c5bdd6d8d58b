//! A simulated cloud and a folder, with the edits that tests make to them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::patch;
use crate::config::Environment;
use crate::simulator::sample::{Project, Sample};
use crate::simulator::{Simulator, World};

pub const PROJECT: &str = "shop-prod";
pub const CLUSTER: &str = "projects/shop-prod/locations/us-central1/clusters/web";
pub const POOL: &str = "projects/shop-prod/locations/us-central1/clusters/web/nodePools/general";
pub const WEBHOOKS: &str = "projects/shop-prod/global/firewalls/gke-web-webhooks";
pub const SSH: &str = "projects/shop-prod/global/firewalls/allow-ssh";
pub const STATE_FILE: &str = "terraform.tfstate";
pub const LOCK_FILE: &str = ".terraform.tfstate.lock.info";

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

impl Default for Scenario {
    fn default() -> Self {
        Self::new()
    }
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
        // Git over https meets the simulator as its proxy, and over ssh goes nowhere.
        variables.insert("GIT_SSH_COMMAND".into(), "false".into());
        variables.insert("GIT_CONFIG_NOSYSTEM".into(), "1".into());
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

    /// Locks the state as Terraform does, for an operation such as `OperationTypeApply`.
    pub fn lock_state(&self, operation: &str, age: SignedDuration) {
        let lock = json!({"Operation": operation, "Created": Timestamp::now() - age});
        self.write(LOCK_FILE, lock.to_string());
    }

    /// Any program, kept to this folder and this cloud.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder()).env_clear().envs(&self.variables).stdin(Stdio::null());
        command
    }

    /// Adds a live copy of the SSH rule, with these fields changed.
    pub fn add_rule(&self, name: &str, fields: Value) {
        self.cloud.edit(|world| {
            let mut rule = world.get(SSH).unwrap();
            patch(json!({"name": name, "selfLink": SSH.replace("allow-ssh", name)}))(&mut rule);
            patch(fields)(&mut rule);
            world.insert(&rule);
        });
    }

    /// Adds a live copy of the pool, with these fields changed.
    pub fn add_pool(&self, name: &str, fields: Value) {
        let pool =
            self.cloud.edit(|world| world.get(POOL)).unwrap().to_string().replace("general", name);
        let mut pool: Value = serde_json::from_str(&pool).unwrap();
        patch(fields)(&mut pool);
        self.live(CLUSTER, |cluster| cluster["nodePools"].as_array_mut().unwrap().push(pool));
    }

    pub fn delete(&self, name: &str) {
        self.cloud.edit(|world| world.remove(name)).unwrap();
    }

    /// Takes a resource out of the state, and gives its entry.
    pub fn forget(&self, name: &str) -> Value {
        let mut entry = Value::Null;
        self.edit_state(|state| {
            let resources = state["resources"].as_array_mut().unwrap();
            let position = resources
                .iter()
                .position(|entry| entry["instances"][0]["attributes"]["id"] == name);
            entry = resources.remove(position.unwrap());
        });
        entry
    }

    /// The tag that GKE gives the cluster's nodes.
    pub fn node_tag(&self) -> String {
        format!(
            "gke-web-{}-node",
            &self.cloud.edit(|world| world.get(CLUSTER)).unwrap()["id"].as_str().unwrap()[..8]
        )
    }
}
