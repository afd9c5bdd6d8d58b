//! What goes into an evaluation, and what comes out.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::Environment;
use crate::model::code::{Body, CodeLocation};

/// What `terraform plan` would be given besides the code.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// `None` makes `terraform.workspace` unknown.
    pub workspace: Option<&'a str>,
    /// As `-var-file`: a later file wins. Each must exist.
    pub var_files: &'a [PathBuf],
    /// As `-var`, after the files.
    pub vars: &'a BTreeMap<String, serde_json::Value>,
    /// Read for `TF_VAR_` names.
    pub environment: &'a Environment,
}

#[derive(Debug, Default)]
pub struct Evaluation {
    pub resources: Vec<CodeResource>,
    pub unevaluated: Vec<Unevaluated>,
}

/// One instance of a managed resource, as the code declares it.
///
/// An instance without a `state_address` certainly exists in the code: where `count` or `for_each` is unknown,
/// only the instances that the state holds are listed. To give such an instance its Google name, take
///
/// | Part | From | When the argument is absent |
/// |---|---|---|
/// | name | `name` | it is generated (`name_prefix`, the GKE module's update variants): no name |
/// | project | `project` | `provider.project` |
/// | location | `location` | `provider.zone`, as the provider does; never its region |
/// | a pool's cluster | `cluster`: a bare name, or a full id that overrides project and location | no name |
///
/// A part that is `Written::Unknown` never falls back to the provider. An instance that lacks a part cannot be looked
/// up, so nothing shows that it is missing. An `import` block may be about to adopt one that is live.
#[derive(Clone, Debug)]
pub struct CodeResource {
    /// Spelt as state spells it: `module.a["x"].google_compute_firewall.ssh[0]`.
    pub address: String,
    /// The instance that the state holds for it, which differs from `address` while a move awaits its apply.
    pub state_address: Option<String>,
    pub resource_type: Arc<str>,
    pub body: Body,
    pub ignore_changes: IgnoreChanges,
    pub at: CodeLocation,
    pub provider: ProviderDefaults,
}

/// A resource's `lifecycle.ignore_changes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IgnoreChanges {
    All,
    /// List indexes are dropped and map keys kept: `node_config[0].labels["a"]` is `node_config`, `labels`, `a`.
    Paths(Arc<[Vec<String>]>),
}

impl Default for IgnoreChanges {
    fn default() -> Self {
        Self::Paths(Arc::default())
    }
}

/// What the resource's provider block sets, as far as that is known and not sensitive.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProviderDefaults {
    pub project: Option<Arc<str>>,
    /// It has an alias or a `project`, known or not, so its project may differ from that of the state's other resources.
    pub is_particular: bool,
    pub region: Option<Arc<str>>,
    pub zone: Option<Arc<str>>,
}

/// A resource or module whose instances are not known, or a file that was left unread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unevaluated {
    pub address: String,
    pub at: CodeLocation,
    pub reason: Arc<str>,
}
