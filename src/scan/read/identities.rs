//! Chooses the accounts with which each scope's live resources are read.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::cloud::Cloud;
use crate::model::Scope;
use crate::model::identity::GoogleIdentity;
use crate::resolve::{ScopePart, StatePart};

/// Each account that is refused costs a call, so no more than these are tried before our own.
const MAX_IDENTITIES: usize = 5;

pub(super) struct ScopeIdentities {
    cloud: Arc<dyn Cloud>,
    /// The scopes whose own states have been seen, and not only those of a Shared VPC's host.
    scanned: Mutex<HashSet<Scope>>,
}

impl ScopeIdentities {
    pub(super) fn new(cloud: Arc<dyn Cloud>) -> Self {
        Self { cloud, scanned: Mutex::default() }
    }

    /// Has the scope read with the accounts that the code of its states names.
    pub(super) fn update(&self, scope: &Scope, states: &[StatePart]) {
        let parts = || states.iter().filter_map(|state| state.declarations.as_deref());
        let mut scanned = self.scanned.lock().unwrap_or_else(PoisonError::into_inner);
        scanned.insert(scope.clone());
        let managing = parts().filter(|part| !part.resources.is_empty());
        self.cloud.use_identities(scope, in_order(scope, managing));
        // A host also lists its service projects' clusters, which may be another shard's.
        for part in parts() {
            let services = part.service_clusters.iter().map(|cluster| cluster.name.scope());
            for service in services.filter(|service| !scanned.contains(service)) {
                self.cloud.use_identities(&service, in_order(&service, [part]));
            }
        }
    }
}

/// The providers whose own `project` this is come first, and then the rest, each by name.
fn in_order<'a>(
    scope: &Scope,
    parts: impl IntoIterator<Item = &'a ScopePart>,
) -> Vec<GoogleIdentity> {
    let providers = parts.into_iter().flat_map(|part| part.identities.iter());
    let ranked: BTreeSet<_> =
        providers.map(|it| (it.project.as_ref() != scope.project(), &it.identity)).collect();
    let mut seen = HashSet::new();
    let identities = ranked.into_iter().map(|(_, identity)| identity);
    identities.filter(|identity| seen.insert(*identity)).take(MAX_IDENTITIES).cloned().collect()
}
