//! Listings that the roots in one bucket share.
//!
//! On S3 every root has its workspaces below the same `env:/`, and the keys of many roots may lie
//! in one folder. If each root listed these for itself, it would pay for the states of all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::time::Instant;

use crate::backend::error::BackendError;
use crate::google::{Depth, StorageObject};
use crate::http::SingleFlight;

type Flight = SingleFlight<Result<Arc<Listing>, BackendError>>;

/// A listing is kept only for as long as a root waits for it.
#[derive(Default)]
pub(super) struct SharedListings(Mutex<HashMap<(String, Depth), Weak<Flight>>>);

/// The objects below a prefix, in which a root finds its own without a look at the others.
pub(super) struct Listing {
    prefix: String,
    /// Sorted by [`key_of`].
    objects: Vec<StorageObject>,
}

impl SharedListings {
    /// Returns a listing that began after this call did, so sharing never hides a change. All who
    /// ask while one is under way share the next.
    pub(super) async fn get(
        &self,
        prefix: &str,
        depth: Depth,
        list: impl Future<Output = Result<Vec<StorageObject>, BackendError>>,
    ) -> Result<Arc<Listing>, BackendError> {
        let fetch = async { Ok(Arc::new(Listing::new(prefix, list.await?))) };
        self.flight(prefix, depth).since(Instant::now(), fetch).await
    }

    fn flight(&self, prefix: &str, depth: Depth) -> Arc<Flight> {
        let mut flights = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = flights.entry((prefix.to_owned(), depth)).or_default();
        let flight = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&flight);
        flight
    }
}

impl Listing {
    fn new(prefix: &str, mut objects: Vec<StorageObject>) -> Self {
        objects.sort_by(|a, b| key_of(prefix, a).cmp(key_of(prefix, b)));
        Self { prefix: prefix.to_owned(), objects }
    }

    /// The objects whose [`key_of`] starts with this text.
    pub(super) fn starting_with(&self, start: &str) -> &[StorageObject] {
        let first = self.objects.partition_point(|it| key_of(&self.prefix, it) < start);
        let rest = &self.objects[first..];
        &rest[..rest.partition_point(|it| key_of(&self.prefix, it).starts_with(start))]
    }
}

/// The `/KEY` of an object at `PREFIX/WORKSPACE/KEY`, and the whole name of any other.
fn key_of<'a>(prefix: &str, object: &'a StorageObject) -> &'a str {
    let below = object.name.strip_prefix(prefix).unwrap_or_default();
    below.find('/').map_or(&object.name, |slash| &below[slash..])
}
