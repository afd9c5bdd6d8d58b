//! GKE.

use super::call::{Call, Scope};
use super::listing::{Listing, Shape};
use super::{ApiError, Google};

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    /// Each cluster holds its node pools.
    pub listing: Listing,
    /// Places that did not answer. A cluster there may exist although it is not listed.
    pub missing_zones: Vec<String>,
}

impl Google {
    /// The project's clusters in every location.
    pub async fn clusters(&self, project: &str) -> Result<Clusters, ApiError> {
        let path = ["projects", project, "locations", "-", "clusters"];
        let request = self.request(Call::ListClusters, Scope::project(project), &path);
        request
            .list(Shape::list("clusters", &["missingZones"]), |pages| {
                let zones = pages.iter().map(|page| page.field::<Vec<String>>("missingZones"));
                let missing_zones = zones.collect::<Result<Vec<_>, _>>()?.concat();
                Ok(Clusters { listing: pages.into_iter().collect(), missing_zones })
            })
            .await
    }
}
