//! Picks a module's version as `terraform init` does.

use std::fmt;

use semver::Version;

use crate::http::one_line;
use crate::repository::fetch_error::FetchError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operator {
    Equal,
    NotEqual,
    AtLeast,
    AtMost,
    Above,
    Below,
    /// Only the last number that is written may grow.
    Pessimistic,
}

/// An operator comes before any other that it starts with.
const OPERATORS: [(&str, Operator); 7] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("~>", Operator::Pessimistic),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Clause {
    operator: Operator,
    version: Version,
    /// How many of the version's numbers were written.
    precision: usize,
}

/// A constraint such as `>= 1.2, < 2`. The default allows every release.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Constraint {
    clauses: Vec<Clause>,
    text: String,
}

impl Constraint {
    pub(super) fn parse(text: &str) -> Result<Self, FetchError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let clauses =
            text.split(',').map(Clause::parse).collect::<Option<_>>().ok_or_else(|| {
                let cause = format!("`{}` is not a version constraint", one_line(text));
                FetchError::new(cause, "write it like 1.2.3 or ~> 1.2")
            })?;
        Ok(Self { clauses, text: text.trim().to_owned() })
    }

    /// The one version that the constraint names, if it names one.
    pub(super) fn exact(&self) -> Option<&Version> {
        let named = self.clauses.iter().find(|clause| clause.operator == Operator::Equal)?;
        Some(&named.version).filter(|version| self.allows(version))
    }

    /// The newest allowed version. Of two that differ only in build metadata, the first wins.
    pub(super) fn newest<'a>(&self, versions: &'a [Version]) -> Option<&'a Version> {
        let allowed = versions.iter().filter(|version| self.allows(version));
        allowed.rev().max_by(|a, b| a.cmp_precedence(b))
    }

    /// A prerelease is taken only if it is asked for by name.
    fn allows(&self, version: &Version) -> bool {
        let is_named = self.clauses.iter().any(|clause| clause.operator == Operator::Equal);
        (version.pre.is_empty() || is_named) && self.clauses.iter().all(|it| it.allows(version))
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Clause {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (operator, rest) = OPERATORS
            .iter()
            .find_map(|(symbol, operator)| Some((*operator, text.strip_prefix(symbol)?)))
            .unwrap_or((Operator::Equal, text));
        let (version, precision) = parse_with_precision(rest.trim())?;
        Some(Self { operator, version, precision })
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.version);
        let shares = |count| numbers(version)[..count] == numbers(&self.version)[..count];
        // A prerelease can only be ordered against another of the same release.
        let is_ordered = version.pre.is_empty() || (!self.version.pre.is_empty() && shares(3));
        match self.operator {
            Operator::Equal => order.is_eq(),
            Operator::NotEqual => order.is_ne(),
            Operator::AtLeast => is_ordered && order.is_ge(),
            Operator::AtMost => is_ordered && order.is_le(),
            Operator::Above => is_ordered && order.is_gt(),
            Operator::Below => is_ordered && order.is_lt(),
            Operator::Pessimistic => {
                let is_same_kind = version.pre.is_empty() == self.version.pre.is_empty();
                is_ordered && is_same_kind && order.is_ge() && shares(self.precision - 1)
            }
        }
    }
}

/// Whether a release meets a constraint. Returns `None` if either is not of a known form.
pub(in crate::repository) fn satisfies(version: &str, constraint: &str) -> Option<bool> {
    Some(Constraint::parse(constraint).ok()?.allows(&parse_version(version)?))
}

fn numbers(version: &Version) -> [u64; 3] {
    [version.major, version.minor, version.patch]
}

/// Terraform is more lenient than SemVer: it takes a leading `v`, and fewer than three numbers.
pub(super) fn parse_version(text: &str) -> Option<Version> {
    parse_with_precision(text).map(|(version, _)| version)
}

fn parse_with_precision(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (written, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let written: Vec<u64> = written.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let [major, minor, patch] = [0, 1, 2].map(|index| written.get(index).copied().unwrap_or(0));
    let version = Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()?;
    (written.len() <= 3).then_some((version, written.len()))
}
