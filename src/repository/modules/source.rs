//! What a module's `source` means: the package to fetch, and the folder in it.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::version::Constraint;
use crate::hcl::clean_path;
use crate::http::{parse_web_url, parse_web_url_or_host};
use crate::repository::fetch_error::FetchError;
use crate::repository::git::{GitRef, GitUrl};
use crate::terraform::code::{ModuleRequest, SourceParts, escapes};

/// On these hosts `HOST/OWNER/REPOSITORY` is short for an https address.
const GIT_HOSTS: [&str; 2] = ["github.com", "bitbucket.org"];

static REGISTRY_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let name = "[0-9A-Za-z][0-9A-Za-z_-]*";
    let host = r"(?<host>([\w-]+(\.[\w-]+)+|localhost)(:\d+)?)";
    pattern(&format!("^({host}/)?(?<path>{name}/{name}/[0-9a-z]+)$"))
});
static RELEASE_IN_PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+\.\d+\.\d+"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ModuleSource {
    pub package: Package,
    /// A clean path inside the package, in which `*` may stand for the one folder that is there.
    pub folder: String,
}

/// What is fetched as one. It has no `Debug`, since an address may hold a credential.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Package {
    Registry(RegistryModule, Constraint),
    Direct(Location),
}

/// A place that serves a package's files.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    Git(GitUrl, GitRef),
    /// An archive, or a page that names the real source.
    Web(Url),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RegistryModule {
    pub host: Url,
    /// `NAMESPACE/NAME/PROVIDER`.
    pub path: String,
}

impl ModuleSource {
    pub(super) fn of(request: &ModuleRequest) -> Result<Self, FetchError> {
        let parts = SourceParts::of(request.source.trim());
        let address = parts.with_query(parts.package);
        let Some(module) = RegistryModule::parse(&address, request.is_tofu) else {
            let (location, folder) = Location::parse(&request.source)?;
            if matches!(&location, Location::Web(url) if url.scheme() != "https") {
                return Err(unsupported());
            }
            return Ok(Self { package: Package::Direct(location), folder });
        };
        let constraint = Constraint::parse(request.version.as_deref().unwrap_or_default())?;
        let folder = inner_path(parts.folder.unwrap_or_default())?;
        Ok(Self { package: Package::Registry(module, constraint), folder })
    }
}

impl Package {
    /// Names the package on disk. Logins are left out, so that a new token finds the same files.
    pub(super) fn key(&self) -> String {
        match self {
            Self::Registry(module, constraint) => match constraint.exact() {
                Some(version) => module.key(version),
                None => module.key(constraint),
            },
            Self::Direct(Location::Git(url, reference)) => format!("{url} {}", reference.as_str()),
            Self::Direct(Location::Web(url)) => {
                format!("{self}?{}", url.query().unwrap_or_default())
            }
        }
    }
}

/// Shows no login and no query.
impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(module, _) => module.fmt(f),
            Self::Direct(Location::Git(url, _)) => url.fmt(f),
            Self::Direct(Location::Web(url)) => {
                write!(f, "{}{}", url.origin().ascii_serialization(), url.path())
            }
        }
    }
}

impl RegistryModule {
    fn parse(address: &str, is_tofu: bool) -> Option<Self> {
        let found = REGISTRY_ADDRESS.captures(address)?;
        let default = if is_tofu { "registry.opentofu.org" } else { "registry.terraform.io" };
        let host = found.name("host").map_or(default, |host| host.as_str());
        let host = parse_web_url_or_host(host, "https").filter(|_| !GIT_HOSTS.contains(&host))?;
        Some(Self { host, path: found["path"].to_owned() })
    }

    pub(super) fn key(&self, version: impl fmt::Display) -> String {
        format!("{self} {version}")
    }
}

impl fmt::Display for RegistryModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host.authority(), self.path)
    }
}

impl Location {
    /// Parses any source but a registry's address. Returns the folder in the package too.
    pub(super) fn parse(source: &str) -> Result<(Self, String), FetchError> {
        let parts = SourceParts::of(source.trim());
        let folder = parts.folder.unwrap_or_default();
        let (getter, address) = parts.getter_and_address();
        if let ("" | "git", Some((url, below))) = (getter, expand_shorthand(address)) {
            let folder = inner_path(&format!("./{below}/{folder}"))?;
            return Ok((Self::git(&url, &parts)?, folder));
        }
        let location = match getter {
            "git" => Self::git(address, &parts)?,
            "" if address.starts_with("git@") => Self::git(address, &parts)?,
            "" | "http" | "https" => Self::web(&parts.with_query(address))?,
            _ => return Err(unsupported()),
        };
        Ok((location, inner_path(folder)?))
    }

    fn git(address: &str, parts: &SourceParts<'_>) -> Result<Self, FetchError> {
        let reference = parts.parameter("ref").map(|name| GitRef::parse(&name)).transpose()?;
        let url = GitUrl::parse(&as_terraform_spells(address))?;
        Ok(Self::Git(url, reference.unwrap_or_default()))
    }

    fn web(address: &str) -> Result<Self, FetchError> {
        // An `@` in the path is the sign of a password with a `/` in it.
        let is_clear = |url: &Url| !url.path().contains('@') || url.port().is_none();
        parse_web_url(address).filter(is_clear).map(Self::Web).ok_or_else(unsupported)
    }
}

/// Whether an archive's address names a release, and so is not expected to change.
pub(super) fn names_a_release(url: &Url) -> bool {
    RELEASE_IN_PATH.is_match(url.path())
}

/// Terraform gives Git `git@HOST:PATH` as an `ssh://` URL, which the user's `insteadOf` settings
/// may count on. It also takes the two forms mixed.
fn as_terraform_spells(address: &str) -> String {
    let rest = address.strip_prefix("ssh://").unwrap_or(address);
    let Some((host, path)) = rest.split_once(':').filter(|(host, _)| !host.contains(['/', '[']))
    else {
        return address.to_owned();
    };
    let first = path.split('/').next().unwrap_or_default();
    let has_port = rest != address && first.parse::<u16>().is_ok();
    if has_port || !host.contains('@') {
        return address.to_owned();
    }
    format!("ssh://{host}/{}", path.trim_start_matches('/'))
}

/// Returns the https address for `github.com/OWNER/REPOSITORY`, and the path that follows it.
fn expand_shorthand(address: &str) -> Option<(String, &str)> {
    let mut parts = address.splitn(4, '/');
    // Terragrunt knows GitLab's short form too.
    let host = parts.next().filter(|host| GIT_HOSTS.contains(host) || *host == "gitlab.com")?;
    let owner = parts.next()?;
    let repository = parts.next()?.trim_end_matches(".git");
    Some((format!("https://{host}/{owner}/{repository}.git"), parts.next().unwrap_or_default()))
}

/// Cleans a path, and refuses one that leads out of the package.
pub(super) fn inner_path(path: &str) -> Result<String, FetchError> {
    let clean = clean_path(&format!("./{path}"));
    if escapes(&clean) {
        let cause = "the folder after `//` in its source is outside the package";
        return Err(FetchError::new(cause, "correct the source"));
    }
    Ok(clean)
}

pub(super) fn unsupported() -> FetchError {
    FetchError::new(
        "its source is not a registry, Git over https or ssh, or an archive over https",
        "run `terraform get`, or map the source to a folder in the configuration",
    )
}
