//! Compute's regional resources, which one call lists for every region of a project.

use std::collections::BTreeMap;

use super::call::Call;
use super::client::Google;
use super::compute::{LIST_FIELDS, Warning, partial_list};
use super::error::ApiError;
use super::page::{RawFields, RawGroup, RawItems, RawList, ReplyPage, ReplyShape, field};
use crate::http::RequestError;
use crate::model::ResourceType;

/// Reads one type of resource from the pages of an aggregated list.
struct RegionalList<'a> {
    resource_type: ResourceType,
    project: &'a str,
    /// What is listed, such as `subnetworks` or `routers`.
    collection: &'static str,
    /// The field of each listed item that holds the resources, unless the items are those.
    inner: Option<&'static str>,
}

impl Google {
    /// Lists the resources of a type whose names go on from `projects/P/regions/R`. The form of
    /// those names says what to ask for, and where in each item to look.
    pub(super) async fn regional(
        &self,
        call: Call,
        resource_type: ResourceType,
        project: &str,
    ) -> Result<RawList, ApiError> {
        let mut collections = resource_type.name_forms()[0].collections().skip(2);
        let collection = collections.next().unwrap_or_default();
        let list = RegionalList { resource_type, project, collection, inner: collections.next() };
        let shape = ReplyShape { items: None, known: LIST_FIELDS, may_be_empty: true };
        self.in_project(call, project, &["aggregated", collection])
            .query("returnPartialSuccess", "true")
            .list(shape, |pages| list.read(&pages))
            .await
    }
}

impl RegionalList<'_> {
    fn read(&self, pages: &[ReplyPage]) -> Result<RawList, RequestError> {
        let mut list = RawList::default();
        for page in pages {
            let mut silent: Vec<String> = page.field("unreachables")?;
            for (scope, fields) in page.field::<BTreeMap<String, RawFields>>("items")? {
                let parent = format!("projects/{}/{scope}", self.project);
                list.groups.extend(self.groups(parent, field(&fields, self.collection)?)?);
                if field::<Warning>(&fields, "warning")?.means_partial() {
                    silent.push(scope);
                }
            }
            // Unless each silent place is a region, there is no telling what the list lacks.
            if silent.is_empty() && page.field::<Warning>("warning")?.means_partial() {
                return Err(partial_list());
            }
            for scope in silent {
                let (_, region) = scope.rsplit_once("regions/").ok_or_else(partial_list)?;
                list.silent_zones.push(region.to_owned());
            }
        }
        Ok(list)
    }

    /// The resources among the items of one region.
    fn groups(&self, region: String, items: RawItems) -> Result<Vec<RawGroup>, RequestError> {
        let group = |parent, items| RawGroup { resource_type: self.resource_type, parent, items };
        let Some(inner) = self.inner else { return Ok(vec![group(region, items)]) };
        let inside = |item: &RawFields| {
            let name: String = field(item, "name")?;
            Ok(group(format!("{region}/{}/{name}", self.collection), field(item, inner)?))
        };
        items.parse::<RawFields>()?.iter().map(inside).collect()
    }
}
