//! A module call's `source` and `version`.

use super::source_parts::SourceParts;

/// A release as major, minor and patch.
pub(super) type Release = [u64; 3];

/// The releases that a call may mean, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ReleaseRange {
    pub oldest: Release,
    pub newest: Release,
}

impl ReleaseRange {
    pub(super) const ANY: Self = Self { oldest: [0; 3], newest: [u64::MAX; 3] };

    /// Reads a constraint such as `~> 30.2` or `>= 27, < 31`, or a tag such as `v30.2.0`.
    /// A clause that cannot be read rules nothing out.
    pub(super) fn allowed_by(constraint: &str) -> Self {
        constraint.split(',').filter_map(Self::allowed_by_clause).fold(Self::ANY, Self::and)
    }

    fn allowed_by_clause(clause: &str) -> Option<Self> {
        let version = clause.trim_start_matches([' ', '=', '!', '<', '>', '~']);
        let operator = clause[..clause.len() - version.len()].trim();
        let numbers = version.trim().trim_start_matches('v').split(['-', '+']).next()?.split('.');
        let numbers = numbers.map(|number| number.parse().ok()).collect::<Option<Vec<u64>>>()?;
        let part = |index: usize, missing| numbers.get(index).copied().unwrap_or(missing);
        let [major, minor, patch] = [part(0, 0), part(1, 0), part(2, 0)];
        let release = [major, minor, patch];
        let any = u64::MAX;
        let (oldest, newest) = match operator {
            "" | "=" => (release, release),
            ">=" => (release, Self::ANY.newest),
            ">" => ([major, minor, patch.saturating_add(1)], Self::ANY.newest),
            "<=" => (Self::ANY.oldest, release),
            "<" if patch > 0 => (Self::ANY.oldest, [major, minor, patch - 1]),
            "<" if minor > 0 => (Self::ANY.oldest, [major, minor - 1, any]),
            "<" => (Self::ANY.oldest, [major.checked_sub(1)?, any, any]),
            "~>" if numbers.len() == 3 => (release, [major, minor, any]),
            "~>" if numbers.len() == 2 => (release, [major, any, any]),
            "~>" => (release, Self::ANY.newest),
            _ => return None,
        };
        Some(Self { oldest, newest })
    }

    #[must_use]
    pub(super) fn and(self, other: Self) -> Self {
        Self { oldest: self.oldest.max(other.oldest), newest: self.newest.min(other.newest) }
    }

    pub(super) fn is_one_release(self) -> bool {
        self.oldest == self.newest
    }

    pub(super) fn is_empty(self) -> bool {
        self.oldest > self.newest
    }

    /// Whether the releases are this one or later. Returns `None` if only some are.
    pub(super) fn since(self, release: Release) -> Option<bool> {
        let oldest = self.oldest >= release;
        let newest = self.newest >= release;
        (oldest == newest).then_some(oldest)
    }
}

/// A source that is not a local path, in its parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct RemoteSource {
    /// The registry address or repository, without its scheme, user or default host.
    pub package: String,
    /// The folder after `//`.
    pub folder: String,
    /// The `ref` of a git source.
    pub reference: Option<String>,
    /// The `?version=` with which Terragrunt, or a key of `module_checkouts`, names a release.
    pub version: Option<String>,
}

/// What Terragrunt's `source` names.
pub(super) enum UnitSource {
    /// A path from the unit's folder.
    Local(String),
    /// The `source` and `version` that a module call would have.
    Remote { source: String, version: Option<String> },
}

impl UnitSource {
    pub(super) fn parse(source: &str) -> Self {
        let address = source.split('?').next().unwrap_or_default();
        if let Some(module) = address.strip_prefix("tfr://") {
            let version = RemoteSource::parse(source).version;
            return Self::Remote { source: module.trim_start_matches('/').into(), version };
        }
        let path = address.trim_start_matches("file::").trim_start_matches("file://");
        // An address starts with a scheme, a user or a host. Any other text is a path.
        let start = path.split('/').next().unwrap_or_default();
        if is_local(path) || start.starts_with('.') || !start.contains([':', '@', '.']) {
            return Self::Local(path.into());
        }
        Self::Remote { source: source.into(), version: None }
    }
}

pub(super) fn is_local(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|start| source.starts_with(start))
        || matches!(source, "." | "..")
}

/// The package of a source as it may be shown, which is without its credentials.
pub(crate) fn package_name(source: &str) -> String {
    RemoteSource::parse(source).package
}

impl RemoteSource {
    /// Whether the `ref` is a commit's id, whole or shortened.
    pub(super) fn names_a_commit(&self) -> bool {
        let is_id = |name: &str| name.len() >= 7 && name.chars().all(|it| it.is_ascii_hexdigit());
        self.reference.as_deref().is_some_and(is_id)
    }

    /// The releases that a call with this source and `version` may mean.
    pub(super) fn releases(&self, version: Option<&str>) -> ReleaseRange {
        // A tag needs three parts, since a commit id of digits alone would pass for a release.
        let tag = self.reference.as_deref().filter(|name| name.matches('.').count() == 2);
        version.or(tag).map_or(ReleaseRange::ANY, ReleaseRange::allowed_by)
    }

    pub(super) fn parse(source: &str) -> Self {
        let mut parts = SourceParts::of(source);
        // The folder may also follow the query.
        if let Some((query, folder)) = parts.query.split_once("//") {
            parts.query = query;
            parts.folder.get_or_insert(folder);
        }
        let folder = parts.folder.unwrap_or_default();
        let (_, address) = parts.getter_and_address();
        let package = address.split_once("://").map_or(address, |(_scheme, rest)| rest);
        // The user may be a token, and a password may hold an `@`.
        let package =
            package.rsplit('@').next().unwrap_or_default().to_lowercase().replace(':', "/");
        let package = package
            .trim_start_matches("registry.terraform.io/")
            .trim_start_matches("registry.opentofu.org/");
        Self {
            package: package.trim_end_matches('/').trim_end_matches(".git").into(),
            folder: folder.trim_start_matches("./").trim_matches('/').into(),
            reference: parts.parameter("ref"),
            version: parts.parameter("version"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constraint_says_whether_a_major_is_reached() {
        let cases = [
            ("26.1.1", Some(false)),
            ("v27.0.0", Some(true)),
            ("~> 26.1", Some(false)),
            ("~> 27.0.1", Some(true)),
            (">= 20, < 27", Some(false)),
            (">= 20, <= 27", None),
            ("> 26", None),
            ("!= 27.0.0", None),
            ("main", None),
        ];
        for (constraint, reached) in cases {
            let releases = ReleaseRange::allowed_by(constraint);
            assert_eq!(releases.since([27, 0, 0]), reached, "{constraint}");
        }
    }

    #[test]
    fn spellings_of_one_repository_are_one_package() {
        let expected = RemoteSource {
            package: "github.com/acme/infra".into(),
            folder: "gke".into(),
            reference: Some("v1".into()),
            version: None,
        };
        for source in [
            "github.com/acme/infra//gke?ref=v1",
            "git::https://token@github.com/Acme/infra.git//gke/?depth=1&ref=v1",
            "git::ssh://git@github.com/acme/infra.git?ref=v1//gke",
            "git@github.com:acme/infra.git//gke?ref=v1",
        ] {
            assert_eq!(RemoteSource::parse(source), expected, "{source}");
        }
    }
}
