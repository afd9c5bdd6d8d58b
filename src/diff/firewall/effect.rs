//! What a drift does to the packets that get through, on every network that it touches.

use crate::firewall::{Closing, Opening};
use crate::model::ResourceName;

#[derive(Clone, Debug, Default)]
pub(crate) struct Effect {
    pub opening: Opening,
    pub closing: Closing,
    /// Something that it touches could not be evaluated, so more may get through.
    pub is_unresolved: bool,
    /// Something that could make it worse was read before, and could not be read now.
    pub is_lower_bound: bool,
    /// Its packets may give away the values of a sensitive rule.
    pub is_sensitive: bool,
}

#[derive(Debug, Default)]
pub(crate) struct DriftEffect {
    /// What the difference from the declarations does.
    pub total: Effect,
    /// For an undeclared rule that is not as it was first seen, what that change does.
    pub since_first_seen: Option<Effect>,
}

impl DriftEffect {
    pub(crate) fn is_lower_bound(&self) -> bool {
        self.since_first_seen.iter().chain([&self.total]).any(|effect| effect.is_lower_bound)
    }

    /// The effect to put into words: the latest change, if that reaches or cuts off a cluster.
    pub(crate) fn worst(&self) -> &Effect {
        let latest = self.since_first_seen.as_ref().filter(|it| it.cluster().is_some());
        latest.unwrap_or(&self.total)
    }
}

impl Effect {
    /// The first of the clusters that it opens or cuts off.
    pub(crate) fn cluster(&self) -> Option<&ResourceName> {
        self.opening.clusters.first().or(self.closing.clusters.first())
    }
}
