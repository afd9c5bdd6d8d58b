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
use crate::terraform::code::ModuleRequest;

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
        let (address, folder) = split_folder(request.source.trim());
        let Some(module) = RegistryModule::parse(&address, request.is_tofu) else {
            let (location, folder) = Location::parse(&request.source)?;
            if matches!(&location, Location::Web(url) if url.scheme() != "https") {
                return Err(unsupported());
            }
            return Ok(Self { package: Package::Direct(location), folder });
        };
        let constraint = Constraint::parse(request.version.as_deref().unwrap_or_default())?;
        Ok(Self { package: Package::Registry(module, constraint), folder: inner_path(folder)? })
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
        let (address, folder) = split_folder(source.trim());
        let (getter, address) = match address.split_once("::") {
            Some((getter, rest)) if getter.chars().all(char::is_alphanumeric) => (getter, rest),
            _ => ("", address.as_str()),
        };
        let (bare, query) = address.split_once('?').unwrap_or((address, ""));
        if let ("" | "git", Some((url, below))) = (getter, expand_shorthand(bare)) {
            let folder = inner_path(&format!("./{below}/{folder}"))?;
            return Ok((Self::git(&url, query)?, folder));
        }
        let location = match getter {
            "git" => Self::git(bare, query)?,
            "" if bare.starts_with("git@") => Self::git(bare, query)?,
            "" | "http" | "https" => Self::web(address)?,
            _ => return Err(unsupported()),
        };
        Ok((location, inner_path(folder)?))
    }

    fn git(address: &str, query: &str) -> Result<Self, FetchError> {
        let parameter = |wanted: &str| {
            let mut pairs = url::form_urlencoded::parse(query.as_bytes());
            pairs.find(|(name, value)| name == wanted && !value.is_empty()).map(|(_, value)| value)
        };
        let reference = parameter("ref").map(|name| GitRef::parse(&name)).transpose()?;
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

/// Takes the folder after `//` out of a source, and leaves the query with the address.
fn split_folder(source: &str) -> (String, &str) {
    let (address, query) = source.split_at(source.find('?').unwrap_or(source.len()));
    let start = address.find("://").map_or(0, |scheme_end| scheme_end + 3);
    match address[start..].split_once("//") {
        Some((package, folder)) => (format!("{}{package}{query}", &address[..start]), folder),
        None => (source.to_owned(), ""),
    }
}

/// Cleans a path, and refuses one that leads out of the package.
pub(super) fn inner_path(path: &str) -> Result<String, FetchError> {
    let clean = clean_path(&format!("./{path}"));
    if clean.split('/').next() == Some("..") {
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
