//! Resource Manager: the projects under a folder or an organisation.

use std::collections::BTreeSet;

use futures_util::future::{try_join, try_join_all};
use serde::Deserialize;

use super::call::{Call, CallTarget};
use super::client::Google;
use super::error::ApiError;
use super::page::{RawItems, ReplyShape};

/// A project under both of its names. Google's errors may use either.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ListedProject {
    pub id: String,
    pub number: String,
}

/// A project or a folder.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Child {
    /// `projects/NUMBER` or `folders/NUMBER`.
    name: String,
    project_id: String,
    state: String,
}

impl From<Child> for ListedProject {
    fn from(project: Child) -> Self {
        let number = project.name.trim_start_matches("projects/").to_owned();
        Self { id: project.project_id, number }
    }
}

impl Google {
    /// Lists the active projects at any depth below `folders/N` or `organizations/N`, sorted by ID.
    ///
    /// This walks the tree because a search covers one level, lags, and silently omits what the
    /// caller cannot see.
    pub(crate) async fn projects_under(
        &self,
        parent: &str,
    ) -> Result<Vec<ListedProject>, ApiError> {
        let mut found = BTreeSet::new();
        let mut level = vec![parent.to_owned()];
        let mut seen_folders = BTreeSet::from([parent.to_owned()]);
        while !level.is_empty() {
            let listings = level.iter().map(|parent| {
                let projects = self.children(Call::ListProjects, "projects", parent);
                let folders = self.children(Call::ListFolders, "folders", parent);
                try_join(projects, folders)
            });
            let mut next_level = Vec::new();
            for (projects, folders) in try_join_all(listings).await? {
                found.extend(projects.into_iter().map(ListedProject::from));
                for folder in folders {
                    if seen_folders.insert(folder.name.clone()) {
                        next_level.push(folder.name);
                    }
                }
            }
            level = next_level;
        }
        Ok(found.into_iter().collect())
    }

    /// The number by which Google's errors name the project.
    pub(crate) async fn project_number(&self, project: &str) -> Result<String, ApiError> {
        let request =
            self.request(Call::GetProject, CallTarget::project(project), &["projects", project]);
        let name = request.get(ReplyShape::RESOURCE, |page| page.field::<String>("name")).await?;
        Ok(name.trim_start_matches("projects/").to_owned())
    }

    async fn children(
        &self,
        call: Call,
        collection: &'static str,
        parent: &str,
    ) -> Result<Vec<Child>, ApiError> {
        let target = match parent.strip_prefix("folders/") {
            Some(id) => CallTarget::Folder(id.to_owned()),
            None => CallTarget::Organization(parent.trim_start_matches("organizations/").into()),
        };
        let request = self.request(call, target, &[collection]).query("parent", parent);
        let read = |pages| RawItems::from_pages(pages).parse::<Child>();
        let mut children = request.list(ReplyShape::list(collection, &[]), read).await?;
        children.retain(|child| child.state != "DELETE_REQUESTED");
        Ok(children)
    }
}
