//! What one list call gave, and what that proves about a resource.

use std::collections::BTreeMap;

use crate::model::ResourceName;
use crate::projection::{LiveCluster, LiveResource};

/// The live resources of one collection.
#[derive(Debug, Default)]
pub(crate) struct List {
    pub items: BTreeMap<ResourceName, LiveResource>,
    pub unreadable: Vec<UnreadableItem>,
    /// Zones or regions that did not answer.
    pub silent_zones: Vec<String>,
    /// The networks to which the list's firewall policy is attached.
    pub networks: Vec<String>,
}

/// An item of a reply that made no sense.
#[derive(Debug)]
pub(crate) struct UnreadableItem {
    pub name: Option<ResourceName>,
    pub problem: String,
}

/// What a list says about one resource.
#[derive(Debug)]
pub(super) enum Sighting<T> {
    Live(T),
    /// Only a list that was read whole says this.
    Absent,
    Unknown,
}

impl<T> Sighting<T> {
    /// Looks for something inside a live resource.
    pub(super) fn and_then<U>(self, find: impl FnOnce(T) -> Option<U>) -> Sighting<U> {
        match self {
            Self::Live(resource) => find(resource).map_or(Sighting::Absent, Sighting::Live),
            Self::Absent => Sighting::Absent,
            Self::Unknown => Sighting::Unknown,
        }
    }
}

impl List {
    pub(crate) fn clusters(&self) -> impl Iterator<Item = (&ResourceName, &LiveCluster)> {
        self.items.iter().filter_map(|(name, item)| Some((name, item.as_cluster()?)))
    }

    pub(super) fn sighting(&self, name: &ResourceName) -> Sighting<&LiveResource> {
        if let Some(item) = self.items.get(name) {
            return Sighting::Live(item);
        }
        let may_be_it = |item: &UnreadableItem| item.name.as_ref().is_none_or(|it| it == name);
        if self.unreadable.iter().any(may_be_it) || self.silent_zone_of(name).is_some() {
            return Sighting::Unknown;
        }
        Sighting::Absent
    }

    /// A place that did not answer, and in which the resource may be.
    pub(super) fn silent_zone_of(&self, name: &ResourceName) -> Option<&str> {
        let location = name.location()?;
        let overlaps = |zone: &&str| {
            *zone == location || region_of(zone) == location || region_of(location) == *zone
        };
        self.silent_zones.iter().map(String::as_str).find(overlaps)
    }
}

/// `us-central1`, for that region or for a zone in it.
pub(crate) fn region_of(location: &str) -> &str {
    location.match_indices('-').nth(1).map_or(location, |(dash, _)| &location[..dash])
}
