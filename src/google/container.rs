//! GKE: clusters and their node pools.

use super::call::{Call, CallTarget};
use super::client::Google;
use super::error::ApiError;
use super::page::{RawItems, RawList, ReplyPage, ReplyShape};
use crate::http::RequestError;

impl Google {
    /// Lists the project's clusters in every location. Each holds its node pools.
    pub(crate) async fn clusters(&self, project: &str) -> Result<RawList, ApiError> {
        let path = ["projects", project, "locations", "-", "clusters"];
        let request = self.request(Call::ListClusters, CallTarget::project(project), &path);
        request.list(ReplyShape::list("clusters", &["missingZones"]), read_clusters).await
    }
}

fn read_clusters(pages: Vec<ReplyPage>) -> Result<RawList, RequestError> {
    let mut silent_zones = Vec::new();
    for page in &pages {
        silent_zones.extend(page.field::<Vec<String>>("missingZones")?);
    }
    Ok(RawList { items: RawItems::from_pages(pages), silent_zones, ..RawList::default() })
}
