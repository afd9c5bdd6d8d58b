//! Terraform code as a declared source.

mod discover;
mod expressions;
mod files;
mod gke_module;
mod language;
mod layers;
mod limits;
mod real_terraform;
mod references;
mod remote;
mod store;
mod unevaluated;
mod variables;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use self::store::FakeStore;
use super::evaluation::{Unevaluated, UnevaluatedKind};
use super::{Code, CodeError, CodeResource, Evaluation, Inputs, ModuleLibrary, RootSpec};
use crate::config::Environment;
use crate::model::code::{Body, Written};
use crate::terraform::state::StateDocument;
use crate::testing::in_repository;

const TYPES: [&str; 3] =
    ["google_container_cluster", "google_container_node_pool", "google_compute_firewall"];
/// What stands for an unknown argument in [`plain`].
const UNKNOWN: &str = "(unknown)";

/// A folder with a Terraform root in `root/`, and all that an evaluation is given.
struct Project {
    folder: TempDir,
    spec: RootSpec,
    store: Arc<FakeStore>,
    state: Vec<Value>,
    workspace: Option<&'static str>,
    var_files: Vec<PathBuf>,
    vars: BTreeMap<String, Value>,
    environment: Environment,
    checkouts: BTreeMap<String, PathBuf>,
}

impl Project {
    fn empty() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("root")).unwrap();
        Self {
            spec: RootSpec::plain(folder.path().join("root"), None),
            store: Arc::default(),
            folder,
            state: Vec::new(),
            workspace: Some("default"),
            var_files: Vec::new(),
            vars: BTreeMap::new(),
            environment: Environment::default(),
            checkouts: BTreeMap::new(),
        }
    }

    fn new(main: &str) -> Self {
        Self::empty().with("main.tf", main)
    }

    /// A root with one rule, whose argument `value` is the expression.
    fn probing(expression: &str, rest: &str) -> Self {
        let header = r#"resource "google_compute_firewall" "probe""#;
        Self::new(&format!("{header} {{\n  value = {expression}\n}}\n{rest}\n"))
    }

    /// A copy of a folder under `tests/fixtures/code`.
    fn fixture(name: &str) -> Self {
        let source = in_repository("tests/fixtures/code").join(name);
        let files = walkdir::WalkDir::new(&source)
            .into_iter()
            .map(Result::unwrap)
            .filter(|it| it.path().is_file());
        files.fold(Self::empty(), |project, file| {
            project.with(
                file.path().strip_prefix(&source).unwrap().to_str().unwrap(),
                fs::read(file.path()).unwrap(),
            )
        })
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("root")
    }

    fn with(self, file: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(file, content);
        self
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.root().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Adds to the state the instance at an address such as `module.a["x"].data.type.name[0]`.
    fn holding(mut self, address: &str, attributes: Value) -> Self {
        let (resource, key) =
            match address.strip_suffix(']').and_then(|address| address.rsplit_once('[')) {
                Some((resource, key)) => (resource, serde_json::from_str(key).unwrap()),
                None => (address, Value::Null),
            };
        let mut parts: Vec<_> = resource.split('.').collect();
        let name = parts.pop();
        let kind = parts.pop();
        let mode = if parts.pop_if(|last| *last == "data").is_some() { "data" } else { "managed" };
        let instances = json!([{"index_key": key, "attributes": attributes}]);
        self.state.push(json!({
            "module": parts.join("."),
            "mode": mode,
            "type": kind,
            "name": name,
            "instances": instances,
        }));
        self
    }

    fn load(&self) -> Result<Code, CodeError> {
        Code::load(&self.spec, &ModuleLibrary::new(self.store.clone(), &self.checkouts))
    }

    /// Makes the folder around the root its repository.
    fn in_repository(&mut self) {
        self.spec.repository = Some(self.folder.path().into());
    }

    fn inputs(&self) -> Inputs<'_> {
        let Self { workspace, var_files, vars, environment, .. } = self;
        Inputs { workspace: *workspace, var_files, vars, environment, unit: None }
    }

    fn evaluate_with(&self, code: &Code) -> Result<Evaluation, CodeError> {
        let state = json!({"version": 4, "resources": self.state}).to_string();
        code.evaluate(&self.inputs(), &StateDocument::parse(&state).unwrap(), &TYPES)
    }

    fn try_evaluate(&self) -> Result<Evaluation, CodeError> {
        self.evaluate_with(&self.load()?)
    }

    fn evaluate(&self) -> Evaluation {
        self.try_evaluate().unwrap()
    }

    /// The message of the error, with paths from the root.
    fn error(&self) -> String {
        self.relative(&self.try_evaluate().unwrap_err())
    }

    fn relative(&self, text: &impl ToString) -> String {
        text.to_string().replace(&format!("{}/", self.root().display()), "")
    }

    /// Each resource's body, by address.
    fn bodies(&self) -> Value {
        self.evaluate()
            .resources
            .iter()
            .map(|resource| (resource.address.clone(), plain(&resource.body)))
            .collect()
    }

    /// The unevaluated parts of which the user is told, but for the lack of the GKE module's code.
    fn reported(&self) -> Vec<Unevaluated> {
        let reported = self.evaluate().unevaluated.into_iter().filter(Unevaluated::is_reported);
        reported.filter(|part| part.kind != UnevaluatedKind::MissingGkeCode).collect()
    }

    fn resource(&self, address: &str) -> CodeResource {
        self.evaluate()
            .resources
            .into_iter()
            .find(|resource| resource.address == address)
            .expect(address)
    }

    fn probe(&self) -> Value {
        plain(&self.resource("google_compute_firewall.probe").body)["value"].clone()
    }

    /// Why the probe is unknown.
    fn reason(&self) -> String {
        match &self.resource("google_compute_firewall.probe").body["value"].written {
            Written::Unknown(reason) => self.relative(reason),
            known => panic!("the probe is known: {known:?}"),
        }
    }
}

fn plain(body: &Body) -> Value {
    let value = |written: &Written| match written {
        Written::Value(value) => value.clone(),
        Written::Blocks(blocks) => blocks.iter().map(plain).collect(),
        Written::Unknown(_) => UNKNOWN.into(),
    };
    body.iter().map(|(name, argument)| (name.clone(), value(&argument.written))).collect()
}

fn addresses(evaluation: &Evaluation) -> Vec<&str> {
    evaluation.resources.iter().map(|resource| resource.address.as_str()).collect()
}
