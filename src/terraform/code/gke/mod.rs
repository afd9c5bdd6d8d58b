//! The GKE module, terraform-google-modules/kubernetes-engine.
//!
//! What its caller passes is the intent, even where some release of the module drops it. So a call
//! is evaluated against a stand-in: the `.tf` files beside this one, which hand each input straight
//! to the resource that it is meant for. There, an input that is not passed is null, and a block
//! that is left empty is not declared. If the module is on disk, `overlay` lays the result over
//! what the module's own code declares.

mod inputs;
mod overlay;
mod unwritten;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

pub(super) use self::inputs::INPUTS_OF_EVERY_RELEASE;
use self::inputs::{INPUTS_WITHOUT_BEARING, PRIVATE_INPUTS};
pub(super) use self::overlay::overlay;
pub(super) use self::unwritten::drop_unwritten_flags;
use super::builder::ModuleBuilder;
use super::folder::ModuleFolder;
use super::module::Variable;
use super::source::{Release, ReleaseRange, RemoteSource};
use super::tree::{GkeCall, ModuleTree, StandIn};
use crate::hcl::{Expr, ParsedAttribute, Type, Value, parse_body};
use crate::model::code::CodeLocation;

/// The variable through which a stand-in learns which variant and release it stands for.
pub(super) const FACTS: &str = "this_module";
/// The variable through which it learns what the state holds.
pub(super) const IN_STATE: &str = "in_state";
/// The input that lists the pools, and the resource that makes them.
pub(super) const POOLS_INPUT: &str = "node_pools";
pub(super) const POOLS: &str = "google_container_node_pool.pools";
/// The pool that a call gets if it lists none.
pub(super) const DEFAULT_POOL: &str = "default-node-pool";
pub(super) const CLUSTER: &str = "google_container_cluster.primary";

/// The releases at which something changed that a stand-in declares, by the name of their fact.
const TURNING_POINTS: [(&str, Release); 7] = [
    ("since_v19", [19, 0, 0]),
    ("since_v25", [25, 0, 0]),
    ("since_v26", [26, 0, 0]),
    ("since_v27", [27, 0, 0]),
    ("since_v31_1", [31, 1, 0]),
    ("since_v33", [33, 0, 0]),
    ("since_v34", [34, 0, 0]),
];
/// The first release that does not ignore changes to the label `mesh_id`.
const MESH_ID_IS_MANAGED: Release = [30, 0, 0];

static CLASSIC: LazyLock<StandIn> = LazyLock::new(|| {
    let pools = include_str!("pools.tf");
    let windows_pools =
        pools.replace("linux_pools", "windows_pools").replace("\"pools\"", "\"windows_pools\"");
    stand_in(&[
        include_str!("cluster.tf"),
        include_str!("firewall.tf"),
        include_str!("pool_lists.tf"),
        pools,
        &windows_pools,
    ])
});
static PLAIN_CLUSTER: LazyLock<StandIn> =
    LazyLock::new(|| stand_in(&[include_str!("plain_cluster.tf")]));
static PLAIN_POOL: LazyLock<StandIn> = LazyLock::new(|| stand_in(&[include_str!("plain_pool.tf")]));

fn stand_in(files: &[&str]) -> StandIn {
    let mut builder = ModuleBuilder::default();
    let mut known_inputs = BTreeSet::new();
    for text in files {
        let body = parse_body(text, &"the GKE module".into()).expect("a stand-in parses");
        builder.add_file(body, false).expect("a stand-in declares nothing twice");
        known_inputs.extend(variables_in(text));
    }
    let module = builder.finish().expect("a stand-in is valid");
    let folder = Arc::new(ModuleFolder { module, ..ModuleFolder::default() });
    let tree = ModuleTree::new(folder, ".".into(), None, BTreeMap::new());
    let inputs = known_inputs.iter().map(|name| (name.as_str().into(), assumed_variable()));
    let inputs = Arc::new(inputs.collect());
    known_inputs.extend(INPUTS_WITHOUT_BEARING.iter().map(ToString::to_string));
    StandIn { tree, known_inputs, inputs }
}

fn assumed_variable() -> Variable {
    let at = CodeLocation { file: "the GKE module".into(), line: 1 };
    let expr =
        Expr::Literal(Value::unknown("it reads a default of the GKE module, which is not read"));
    let default = ParsedAttribute { name: "default".into(), expr, at: at.clone() };
    Variable {
        kind: Some(Type::Any),
        default: Some(default),
        sensitive: false,
        nullable: true,
        is_assumed: true,
        at,
    }
}

/// The name of each variable that a stand-in's file refers to.
fn variables_in(text: &str) -> impl Iterator<Item = String> {
    let is_in_name = |character: &char| character.is_ascii_alphanumeric() || *character == '_';
    text.split("var.").skip(1).map(move |rest| rest.chars().take_while(is_in_name).collect())
}

/// Whether the package is the module's repository, its address in the public registry, or a copy
/// in a private registry. The public registry's other namespaces hold other people's modules.
fn is_gke_package(package: &str) -> bool {
    matches!(
        package.split('/').collect::<Vec<_>>()[..],
        [.., "terraform-google-kubernetes-engine"]
            | ["terraform-google-modules", "kubernetes-engine", "google"]
            | [.., _, _, "kubernetes-engine", "google"]
    )
}

/// Returns `None` for any other module, and for the submodules that make no cluster or pool.
pub(super) fn recognize(remote: &RemoteSource, releases: ReleaseRange) -> Option<GkeCall> {
    if !is_gke_package(&remote.package) {
        return None;
    }
    let variant = match remote.folder.as_str() {
        "" => "public-cluster",
        folder => folder.strip_prefix("modules/")?,
    };
    let family = variant.trim_start_matches("beta-").trim_start_matches("autopilot-");
    let stand_in = match family.trim_end_matches("-update-variant") {
        "public-cluster" | "private-cluster" | "safer-cluster" => &CLASSIC,
        "gke-standard-cluster" | "gke-autopilot-cluster" => &PLAIN_CLUSTER,
        "gke-node-pool" => &PLAIN_POOL,
        _ => return None,
    };
    let is_safer = family.starts_with("safer");
    let is_autopilot = variant.contains("autopilot");
    let mut facts = vec![
        ("is_safer".into(), is_safer.into()),
        ("generates_pool_names".into(), family.ends_with("-update-variant").into()),
        ("is_autopilot".into(), is_autopilot.into()),
        ("is_beta".into(), (is_safer || variant.starts_with("beta-")).into()),
    ];
    facts.extend(TURNING_POINTS.map(|(name, release)| (name.into(), reached(releases, release))));
    Some(GkeCall {
        stand_in,
        inner_call: is_safer.then_some("module.gke"),
        facts: Value::object(facts),
        cluster_ignores: if is_autopilot { Arc::default() } else { cluster_ignores(releases) },
        lacks: if family == "public-cluster" { PRIVATE_INPUTS } else { &[] },
    })
}

fn reached(releases: ReleaseRange, release: Release) -> Value {
    let [major, minor, _] = release;
    match releases.since(release) {
        Some(reached) => reached.into(),
        None => Value::unknown(format!(
            "the GKE module's `version` allows releases before and after {major}.{minor}"
        )),
    }
}

/// The `ignore_changes` of a Standard cluster, in any of the releases.
fn cluster_ignores(releases: ReleaseRange) -> Arc<[Vec<String>]> {
    let mut paths = vec!["node_pool", "initial_node_count", "resource_labels.asmv"];
    if releases.since(MESH_ID_IS_MANAGED) != Some(true) {
        paths.push("resource_labels.mesh_id");
    }
    paths.iter().map(|path| path.split('.').map(str::to_owned).collect()).collect()
}
