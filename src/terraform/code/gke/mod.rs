//! The GKE module, terraform-google-modules/kubernetes-engine.
//!
//! What its caller passes is the intent, even where some release of the module drops it. So a call is evaluated
//! against a stand-in: the `.tf` files beside this one, which hand each input straight to the resource that it is
//! meant for. There, an input that is not passed is null, and a block that is left empty is not declared.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use super::folder::Folder;
use super::module::ModuleBuilder;
use super::source::{Releases, Remote};
use super::syntax::parse_body;
use super::tree::Tree;
use super::value::Value;
use crate::model::code::{Body, Written};

/// The variable through which a stand-in learns which variant and release it stands for.
pub const FACTS: &str = "this_module";
/// The input that lists the pools, and the resource that makes them.
pub const POOLS_INPUT: &str = "node_pools";
pub const POOLS: &str = "google_container_node_pool.pools";
/// The majors at which the stand-in's resources or their names changed.
const TURNING_POINTS: [u64; 3] = [19, 25, 27];

static CLASSIC: LazyLock<Tree> = LazyLock::new(|| {
    let pools = include_str!("pools.tf");
    let windows_pools =
        pools.replace("node_pools", "windows_node_pools").replace("\"pools\"", "\"windows_pools\"");
    stand_in(&[include_str!("cluster.tf"), include_str!("firewall.tf"), pools, &windows_pools])
});
static PLAIN_CLUSTER: LazyLock<Tree> =
    LazyLock::new(|| stand_in(&[include_str!("plain_cluster.tf")]));
static PLAIN_POOL: LazyLock<Tree> = LazyLock::new(|| stand_in(&[include_str!("plain_pool.tf")]));

fn stand_in(files: &[&str]) -> Tree {
    let mut builder = ModuleBuilder::default();
    for text in files {
        let body = parse_body(text, &"the GKE module".into()).expect("a stand-in parses");
        builder.add_file(body, false).expect("a stand-in declares nothing twice");
    }
    let module = builder.finish().expect("a stand-in is valid");
    Tree::new(Arc::new(Folder { module, unread: Vec::new() }), ".".into(), BTreeMap::new())
}

#[derive(Debug)]
pub struct GkeCall {
    pub stand_in: &'static Tree,
    /// The safer-cluster variants keep their resources one call further down.
    pub inner_call: Option<&'static str>,
    pub facts: Value,
}

impl GkeCall {
    /// `None` for any other module, and for the submodules that make no cluster or pool.
    pub fn recognize(remote: &Remote, releases: Releases) -> Option<Self> {
        let package = format!("/{}", remote.package);
        let names = [
            "/terraform-google-modules/kubernetes-engine/google",
            "/terraform-google-kubernetes-engine",
        ];
        if !names.iter().any(|name| package.ends_with(name)) {
            return None;
        }
        let variant = if remote.folder.is_empty() {
            "public-cluster"
        } else {
            remote.folder.strip_prefix("modules/")?
        };
        let family = variant.trim_start_matches("beta-").trim_start_matches("autopilot-");
        let stand_in = match family.trim_end_matches("-update-variant") {
            "public-cluster" | "private-cluster" | "safer-cluster" => &CLASSIC,
            "gke-standard-cluster" | "gke-autopilot-cluster" => &PLAIN_CLUSTER,
            "gke-node-pool" => &PLAIN_POOL,
            _ => return None,
        };
        let is_safer = family.starts_with("safer");
        let since = TURNING_POINTS.map(|major| {
            let unpinned = || {
                Value::unknown(format!(
                    "the GKE module's `version` allows releases before and after {major}"
                ))
            };
            (
                format!("since_v{major}").into(),
                releases.since(major).map_or_else(unpinned, Value::from),
            )
        });
        let traits = [
            ("always_private", is_safer),
            ("generates_pool_names", family.ends_with("-update-variant")),
        ];
        let facts = Value::object(
            traits.map(|(name, holds)| (name.into(), holds.into())).into_iter().chain(since),
        );
        Some(Self { stand_in, inner_call: is_safer.then_some("module.gke"), facts })
    }
}

/// Blocks that mean something only together with all their arguments and all their siblings.
pub fn is_repeated_block(name: &str) -> bool {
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
pub fn fill_in(declared: &mut Body, further: Body) -> Option<Arc<str>> {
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
