//! The projects under the folders and organisations that are scanned whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::polled::Polled;
use crate::lifecycle::{Now, StateCheck};
use crate::model::ProjectId;

/// Project numbers by ID.
pub(super) type Projects = Arc<BTreeMap<ProjectId, String>>;

pub(super) struct Parent {
    /// `folders/N` or `organizations/N`.
    pub name: Arc<str>,
    pub projects: Polled<Projects>,
}

#[derive(Default)]
pub(super) struct Discovery {
    pub parents: Vec<Parent>,
}

impl Discovery {
    /// Keeps what is known of each parent that is also in `previous`.
    pub(super) fn new(names: &[String], previous: &Self, now: &Now) -> Self {
        let parents = names.iter().map(|name| {
            let known = previous.parents.iter().find(|parent| *parent.name == **name);
            let projects = known.map_or_else(|| Polled::new(now.instant), |it| it.projects.clone());
            Parent { name: name.as_str().into(), projects }
        });
        Self { parents: parents.collect() }
    }

    fn known(&self) -> impl Iterator<Item = &Projects> {
        self.parents.iter().filter_map(|parent| parent.projects.latest())
    }

    pub(super) fn projects(&self) -> impl Iterator<Item = &ProjectId> {
        self.known().flat_map(|projects| projects.keys())
    }

    /// `None` for a project that is under none of the parents.
    pub(super) fn number_of(&self, project: &ProjectId) -> Option<&String> {
        self.known().find_map(|projects| projects.get(project))
    }

    pub(super) fn is_tried(&self) -> bool {
        self.parents.iter().all(|parent| parent.projects.is_tried())
    }

    pub(super) fn check(&self) -> StateCheck {
        self.parents.iter().map(|parent| parent.projects.check(&parent.name)).collect()
    }
}
