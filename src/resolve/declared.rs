//! Everything that all the states declare in one project, with one owner for each resource.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::control_plane::{self, ControlPlaneRule};
use super::{Claim, Declaration};
use crate::model::{ProjectId, ResourceName, ResourceType};

/// How well a state was read the last time that it was tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// Its declarations are only what it last held, and are not compared.
    pub failed: bool,
    /// Some of its resources could not be read.
    pub partial: bool,
    pub code_failed: bool,
}

/// One state's declarations in one project.
#[derive(Clone, Debug)]
pub struct Share {
    pub state: Arc<str>,
    pub reading: Reading,
    pub declarations: Arc<[Arc<Declaration>]>,
}

/// Why a project is scanned, least reason first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// It lies under a folder or organisation that is scanned.
    #[default]
    Discovered,
    /// A state has resources or a cluster's network in it.
    Declared,
    /// It was asked for by name, so every API that fails in it is a gap.
    Named,
}

#[derive(Debug)]
pub enum Ownership {
    /// More than one is a conflict, unless they are copies of a pool inside two owners of its cluster.
    Owned(Vec<Arc<Declaration>>),
    /// A state that cannot be read now declared it when it last could.
    Unknown(Arc<Declaration>),
}

impl Ownership {
    pub fn first(&self) -> &Arc<Declaration> {
        match self {
            Self::Owned(owners) => &owners[0],
            Self::Unknown(owner) => owner,
        }
    }
}

#[derive(Debug, Default)]
pub struct Declared {
    pub project: ProjectId,
    pub interest: Interest,
    pub resources: BTreeMap<ResourceName, Ownership>,
    /// Other projects' declared clusters that are on this project's networks.
    pub guests: Vec<Arc<Declaration>>,
    pub control_plane_rules: Vec<ControlPlaneRule>,
    /// A state that could not be read may declare more, so nothing can be called unmanaged.
    pub may_be_incomplete: bool,
    readings: BTreeMap<Arc<str>, Reading>,
}

/// A resource of its own outranks the copy inside its cluster, which goes stale whenever the pool changes.
fn rank(declaration: &Declaration) -> u8 {
    match (declaration.claim, declaration.is_inline_pool()) {
        (Claim::Deposed, _) => 0,
        (Claim::Planned, true) => 1,
        (Claim::Current | Claim::Tainted, true) => 2,
        (Claim::Planned, false) => 3,
        (Claim::Current | Claim::Tainted, false) => 4,
    }
}

impl Declared {
    /// `in_doubt` says that a state that is not among the shares is unread, and could have resources here.
    pub fn new(
        project: ProjectId,
        interest: Interest,
        shares: &[Share],
        guests: Vec<Arc<Declaration>>,
        in_doubt: bool,
    ) -> Self {
        let mut resources: BTreeMap<ResourceName, Ownership> = BTreeMap::new();
        for Share { reading, declarations, .. } in shares {
            for declaration in declarations.iter().cloned() {
                let held = resources.get_mut(&declaration.name);
                let standing = held
                    .as_ref()
                    .map_or(Ordering::Greater, |held| rank(&declaration).cmp(&rank(held.first())));
                match (standing, held) {
                    (Ordering::Less, _) | (Ordering::Equal, Some(Ownership::Unknown(_))) => {}
                    _ if reading.failed
                        || (reading.code_failed && declaration.claim == Claim::Planned) =>
                    {
                        drop(
                            resources
                                .insert(declaration.name.clone(), Ownership::Unknown(declaration)),
                        )
                    }
                    (Ordering::Equal, Some(Ownership::Owned(owners))) => owners.push(declaration),
                    _ => drop(
                        resources
                            .insert(declaration.name.clone(), Ownership::Owned(vec![declaration])),
                    ),
                }
            }
        }
        Self {
            control_plane_rules: control_plane::rules(
                resources.values().map(Ownership::first),
                &guests,
            ),
            may_be_incomplete: in_doubt
                || shares.iter().any(|share| share.reading.failed || share.reading.partial),
            readings: shares.iter().map(|share| (share.state.clone(), share.reading)).collect(),
            project,
            interest,
            resources,
            guests,
        }
    }

    /// Nothing for a state that has no resources here.
    pub fn reading_of(&self, state: &str) -> Option<Reading> {
        self.readings.get(state).copied()
    }

    pub fn of_type(
        &self,
        resource_type: ResourceType,
    ) -> impl Iterator<Item = (&ResourceName, &Ownership)> {
        self.resources.iter().filter(move |(name, _)| name.resource_type() == resource_type)
    }

    /// The projects whose clusters bear on this project's rules, itself aside.
    pub fn guest_projects(&self) -> BTreeSet<&str> {
        self.guests.iter().map(|guest| guest.name.scope_label()).collect()
    }

    /// The firewall policies that hold a declared rule.
    pub fn policies(&self) -> BTreeSet<&str> {
        self.of_type(ResourceType::PolicyRule).filter_map(|(name, _)| name.parent()).collect()
    }
}
