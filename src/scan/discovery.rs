//! The projects under the folders and organisations that are scanned whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::context::Context;
use super::stack::gap;
use crate::config::Config;
use crate::model::{Gap, ProjectId};

#[derive(Default)]
pub(super) struct Discovery {
    pub parents: BTreeMap<String, Parent>,
}

#[derive(Clone, Default)]
pub(super) struct Parent {
    /// After a failure, those that it last held.
    projects: Vec<ProjectId>,
    pub failure: Option<Gap>,
    pub last_success: Option<Timestamp>,
}

impl Discovery {
    pub(super) async fn repeat(self: Arc<Self>, context: Arc<Context>) -> Self {
        let search = async |name: &String| {
            let parent = match context.google.projects_under(name).await {
                Ok(found) => Parent {
                    projects: found.into_iter().map(|project| project.id.into()).collect(),
                    failure: None,
                    last_success: Some(context.now()),
                },
                Err(error) => Parent {
                    failure: Some(gap(format!("the projects under {name}"), &error, error.fix())),
                    ..self.parents.get(name).cloned().unwrap_or_default()
                },
            };
            (name.clone(), parent)
        };
        let searches: Vec<_> = context.config.parents.iter().map(search).collect();
        Self { parents: join_all(searches).await.into_iter().collect() }
    }

    pub(super) fn projects(&self) -> impl Iterator<Item = &ProjectId> {
        self.parents.values().flat_map(|parent| &parent.projects)
    }

    pub(super) fn is_tried(&self, config: &Config) -> bool {
        self.parents.len() == config.parents.len()
    }

    /// Whether every parent has been searched at least once.
    pub(super) fn is_whole(&self, config: &Config) -> bool {
        self.is_tried(config) && self.parents.values().all(|parent| parent.last_success.is_some())
    }
}
