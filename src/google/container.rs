//! GKE: clusters and their node pools.

use super::call::{Call, CallTarget};
use super::client::Google;
use super::error::ApiError;
use super::page::{RawItems, ReplyPage, ReplyShape};
use crate::http::RequestError;

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    /// Each cluster holds its node pools.
    pub listing: RawItems,
    /// The zones that did not answer. A cluster there may exist although it is not listed.
    pub missing_zones: Vec<String>,
}

impl Google {
    /// Lists the project's clusters in every location.
    pub async fn clusters(&self, project: &str) -> Result<Clusters, ApiError> {
        let path = ["projects", project, "locations", "-", "clusters"];
        let request = self.request(Call::ListClusters, CallTarget::project(project), &path);
        request.list(ReplyShape::list("clusters", &["missingZones"]), read_clusters).await
    }
}

fn read_clusters(pages: Vec<ReplyPage>) -> Result<Clusters, RequestError> {
    let mut missing_zones = Vec::new();
    for page in &pages {
        missing_zones.extend(page.field::<Vec<String>>("missingZones")?);
    }
    Ok(Clusters { listing: RawItems::from_pages(pages), missing_zones })
}
