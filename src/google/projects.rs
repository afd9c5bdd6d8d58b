//! Resource Manager: the projects under a folder or an organisation.

use std::collections::BTreeSet;

use futures_util::future::{try_join, try_join_all};
use serde::Deserialize;

use super::call::{Call, Scope};
use super::listing::{Listing, Shape};
use super::{ApiError, Google};

/// A project or a folder.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Child {
    name: String,
    project_id: String,
    state: String,
}

impl Google {
    /// The sorted IDs of the active projects at any depth below `folders/N` or `organizations/N`.
    ///
    /// This walks the tree because a search covers one level, lags, and silently omits what the caller cannot see.
    pub async fn projects_under(&self, parent: &str) -> Result<Vec<String>, ApiError> {
        let mut projects = BTreeSet::new();
        let mut level = vec![parent.to_owned()];
        let mut seen = BTreeSet::from_iter(level.clone());
        while !level.is_empty() {
            let children = try_join_all(level.iter().map(|parent| {
                try_join(
                    self.children(Call::ListProjects, "projects", parent),
                    self.children(Call::ListFolders, "folders", parent),
                )
            }))
            .await?;
            level.clear();
            for (found, folders) in children {
                projects.extend(found.into_iter().map(|project| project.project_id));
                level.extend(
                    folders
                        .into_iter()
                        .map(|folder| folder.name)
                        .filter(|name| seen.insert(name.clone())),
                );
            }
        }
        Ok(projects.into_iter().collect())
    }

    async fn children(
        &self,
        call: Call,
        kind: &'static str,
        parent: &str,
    ) -> Result<Vec<Child>, ApiError> {
        let scope = match parent.strip_prefix("folders/") {
            Some(id) => Scope::Folder(id.to_owned()),
            None => Scope::Organization(parent.trim_start_matches("organizations/").to_owned()),
        };
        let request = self.request(call, scope, &[kind]).query("parent", parent);
        let mut children = request
            .list(Shape::list(kind, &[]), |pages| Listing::from_iter(pages).parse::<Child>())
            .await?;
        children.retain(|child| child.state != "DELETE_REQUESTED");
        Ok(children)
    }
}
