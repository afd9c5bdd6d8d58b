//! The GKE module, terraform-google-modules/kubernetes-engine.
//!
//! What its caller passes is the intent, even where some release of the module drops it. So a call
//! is evaluated against a stand-in: the `.tf` files beside this one, which hand each input straight
//! to the resource that it is meant for. There, an input that is not passed is null, and a block
//! that is left empty is not declared.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::folder::ModuleFolder;
use super::module::ModuleBuilder;
use super::source::{ReleaseRange, RemoteSource};
use super::tree::{GkeCall, ModuleTree};
use crate::hcl::{Value, parse_body};
use crate::model::code::{Body, Written};

/// How the module's registry address and its repository end.
const PACKAGES: [&str; 2] =
    ["/terraform-google-modules/kubernetes-engine/google", "/terraform-google-kubernetes-engine"];
/// The variable through which a stand-in learns which variant and release it stands for.
pub(super) const FACTS: &str = "this_module";
/// The input that lists the pools, and the resource that makes them.
pub(super) const POOLS_INPUT: &str = "node_pools";
pub(super) const POOLS: &str = "google_container_node_pool.pools";
/// The majors at which the stand-in's resources or their names changed.
const MAJORS_WITH_CHANGES: [u64; 3] = [19, 25, 27];

static CLASSIC: LazyLock<ModuleTree> = LazyLock::new(|| {
    let pools = include_str!("pools.tf");
    let windows_pools =
        pools.replace("node_pools", "windows_node_pools").replace("\"pools\"", "\"windows_pools\"");
    stand_in(&[include_str!("cluster.tf"), include_str!("firewall.tf"), pools, &windows_pools])
});
static PLAIN_CLUSTER: LazyLock<ModuleTree> =
    LazyLock::new(|| stand_in(&[include_str!("plain_cluster.tf")]));
static PLAIN_POOL: LazyLock<ModuleTree> =
    LazyLock::new(|| stand_in(&[include_str!("plain_pool.tf")]));

fn stand_in(files: &[&str]) -> ModuleTree {
    let mut builder = ModuleBuilder::default();
    for text in files {
        let body = parse_body(text, &"the GKE module".into()).expect("a stand-in parses");
        builder.add_file(body, false).expect("a stand-in declares nothing twice");
    }
    let module = builder.finish().expect("a stand-in is valid");
    ModuleTree::new(
        Arc::new(ModuleFolder { module, unread: Vec::new() }),
        ".".into(),
        BTreeMap::new(),
    )
}

/// Returns `None` for any other module, and for the submodules that make no cluster or pool.
pub(super) fn recognize(remote: &RemoteSource, releases: ReleaseRange) -> Option<GkeCall> {
    let package = format!("/{}", remote.package);
    if !PACKAGES.iter().any(|name| package.ends_with(name)) {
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
    let mut facts = vec![
        ("always_private".into(), is_safer.into()),
        ("generates_pool_names".into(), family.ends_with("-update-variant").into()),
    ];
    for major in MAJORS_WITH_CHANGES {
        let reached = match releases.since(major) {
            Some(reached) => Value::from(reached),
            None => Value::unknown(format!(
                "the GKE module's `version` allows releases before and after {major}"
            )),
        };
        facts.push((format!("since_v{major}").into(), reached));
    }
    let inner_call = is_safer.then_some("module.gke");
    Some(GkeCall { stand_in, inner_call, facts: Value::object(facts) })
}

/// Whether a block means something only together with all its arguments and all its siblings.
pub(super) fn is_repeated_block(name: &str) -> bool {
    matches!(
        name,
        "allow"
            | "deny"
            | "cidr_blocks"
            | "guest_accelerator"
            | "maintenance_exclusion"
            | "node_pool"
            | "resource_limits"
            | "taint"
    )
}

/// Adds what the module's own code makes of further inputs to what the stand-in declares, which
/// wins. If a block of the stand-in is unknown in that code, it may lack arguments, and the reason
/// is returned.
pub(super) fn fill_in(declared: &mut Body, further: Body) -> Option<Arc<str>> {
    let mut hidden = None;
    for (name, argument) in further {
        let Some(existing) = declared.get_mut(&name) else {
            declared.insert(name, argument);
            continue;
        };
        match (&mut existing.written, argument.written) {
            _ if is_repeated_block(&name) => {}
            (Written::Blocks(existing), Written::Blocks(further)) => {
                for (existing, further) in existing.iter_mut().zip(further) {
                    hidden = fill_in(existing, further).or(hidden);
                }
            }
            (Written::Blocks(_), Written::Unknown(reason)) => hidden = Some(reason),
            _ => {}
        }
    }
    hidden
}
