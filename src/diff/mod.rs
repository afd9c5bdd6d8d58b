//! Turns what is declared and what is live in one project into findings. It reads nothing and keeps nothing.

pub mod attributes;
mod clusters;
mod control_plane;
mod effect;
mod fate;
mod made_by_gke;
mod networks;
mod observation;
mod pools;
mod resource;
mod rule;
mod rules;
mod shadow;
mod sheet;
mod unmanaged;
mod version;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

pub use fate::Fate;
pub use observation::{Listed, Listing, Observation, PrecedingPolicy, Service, Unread, region_of};
pub use unmanaged::OpenRules;

use self::sheet::Sheet;
use crate::model::{Finding, FindingId, Gap, Notice, ProjectId, Resource, Severity};
use crate::projection::LiveCluster;
use crate::resolve::{Declared, Policy, PolicyUse};

/// Findings by id.
pub type Findings = HashMap<FindingId, Arc<Finding>>;

/// All that a judgement rests on.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub declared: &'a Declared,
    pub live: &'a Observation,
    /// The clusters of the projects that have a declared cluster on this project's networks.
    pub guests: &'a BTreeMap<ProjectId, Listing<LiveCluster>>,
    /// The networks that carry another project's cluster, in the whole fleet. See [`Judgement::needs_shared_networks`].
    pub shared_networks: Option<&'a HashSet<String>>,
    pub policy: &'a Policy,
    /// The findings and the open rules of the scan before this one.
    pub earlier: &'a Findings,
    pub earlier_open_rules: &'a OpenRules,
    /// Every state that the sources now hold.
    pub watched_states: &'a HashSet<Arc<str>>,
    pub now: Timestamp,
}

#[derive(Debug)]
pub struct Verdict {
    /// Its `witnessed` says whether live is ahead of state just now.
    pub finding: Finding,
    /// The severity that it keeps if an earlier scan saw it begin as a live change.
    pub if_witnessed: Severity,
}

#[derive(Debug, Default)]
pub struct Judgement {
    /// The ignored ones too.
    pub verdicts: Vec<Verdict>,
    /// What became of each earlier finding that is not among the verdicts.
    pub fates: HashMap<FindingId, Fate>,
    pub gaps: Vec<Gap>,
    /// The APIs that are to blame for the gaps.
    pub failing: BTreeSet<Service>,
    pub notices: Vec<Notice>,
    /// In order of name.
    pub inventory: Vec<Resource>,
    pub open_rules: OpenRules,
    pub policy_use: PolicyUse,
    /// A verdict depends on `shared_networks`, which was not given. It costs a look at every project, and is seldom needed.
    pub needs_shared_networks: bool,
}

pub fn judge(evidence: Evidence<'_>) -> Judgement {
    let mut sheet = Sheet::new(evidence);
    let networks = networks::Networks::new(&evidence);
    clusters::judge(&mut sheet);
    pools::judge(&mut sheet);
    rules::judge(&mut sheet, &networks);
    control_plane::judge(&mut sheet, &networks);
    sheet.finish()
}
