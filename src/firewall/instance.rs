//! An instance, as far as rules can tell one from another.

use compact_str::CompactString;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// One way in which a rule picks instances.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Tag(CompactString),
    /// The node tag of the cluster that has this hash. GKE shortens the name in such a tag, so only
    /// the hash counts.
    NodesOf(CompactString),
    Account(CompactString),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Instance {
    /// Each target that picks it.
    pub targets: Vec<Target>,
    /// `None` stands for any region that has no policy of its own.
    pub region: Option<CompactString>,
}

impl Target {
    pub(crate) fn tag(tag: &str) -> Self {
        hash_in_tag(tag).map_or_else(|| Self::Tag(tag.into()), |hash| Self::NodesOf(hash.into()))
    }

    /// A rule spells out Compute's default account, which a pool calls `default`.
    pub(crate) fn account(account: &str) -> Self {
        let is_default =
            account.is_empty() || account.ends_with("-compute@developer.gserviceaccount.com");
        Self::Account(if is_default { "default" } else { account }.into())
    }

    /// One project's default account picks that project's instances, and may be any pool's.
    pub(super) fn of_rules_account(account: &str) -> impl Iterator<Item = Self> {
        [Self::account(account), Self::Account(account.into())].into_iter().dedup()
    }
}

impl Instance {
    pub(crate) fn new(
        targets: impl IntoIterator<Item = Target>,
        region: Option<CompactString>,
    ) -> Self {
        Self { targets: targets.into_iter().sorted().dedup().collect(), region }
    }

    /// An instance runs as one account, and is a node of one cluster at most.
    pub(super) fn can_exist(&self) -> bool {
        let accounts = self.targets.iter().filter(|it| matches!(it, Target::Account(_)));
        let clusters = self.targets.iter().filter(|it| matches!(it, Target::NodesOf(_)));
        accounts.count() <= 1 && clusters.count() <= 1
    }
}

/// The hash in a tag that has the form of a node tag.
fn hash_in_tag(tag: &str) -> Option<&str> {
    let (_, hash) = tag.strip_prefix("gke-")?.strip_suffix("-node")?.rsplit_once('-')?;
    (hash.len() == 8 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(hash)
}
