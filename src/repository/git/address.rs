//! A repository's address and a ref in it, checked so that neither can be taken for an option.

use std::fmt;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use crate::hcl::clean_path;
use crate::http::one_line;
use crate::repository::fetch_error::FetchError;

const HOST: &str = r"(?<host>[A-Za-z0-9_][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:.]+\])";
const SSH_USER: &str = r"(?<user>[A-Za-z0-9_][A-Za-z0-9_.@+-]*)";
/// A path has no `@`, which would be the sign of a password with a `/` in it.
const PATH: &str = r"(?<path>[\w~.%][\w~.%+=,()/ -]*)";

static HTTPS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^(?i:https)://((?<user>[^/\s]*)@)?{HOST}(?<port>:\d{{1,5}})?/{PATH}$"))
});
static SSH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^(?i:ssh)://({SSH_USER}@)?{HOST}(?<port>:\d{{1,5}})?/{PATH}$"))
});
/// Git's short form of an ssh address, as in `git@example.com:infra.git`.
static SCP: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^({SSH_USER}@)?{HOST}:(?<root>/)?{PATH}$")));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// An https or ssh address. Neither `Display` nor `Debug` shows its credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct GitUrl {
    /// All that comes before the path, such as `https://example.com/` or `git@example.com:`.
    server: String,
    path: String,
    pub(super) login: Option<Login>,
}

/// What came before the `@` of an https address. A lone user name is often a token.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Login {
    pub user: String,
    pub password: Option<String>,
}

impl GitUrl {
    /// Whether the text is meant as an address and not as a folder. As for Git, it is if a colon
    /// comes before the first slash. So is a mistyped one, since it may hold a credential.
    pub(crate) fn is_url(text: &str) -> bool {
        let start = text.split('/').next().unwrap_or_default();
        start.contains([':', '@']) || text.contains("://")
    }

    /// The error does not repeat the text, in which a credential could not be told from the rest.
    pub(crate) fn parse(text: &str) -> Result<Self, FetchError> {
        Self::recognize(text.trim()).ok_or_else(|| {
            FetchError::new(
                "a Git address is not a well-formed https or ssh URL",
                "write it like https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH, \
                with any / in a password as %2F; start a folder with ./",
            )
        })
    }

    fn recognize(text: &str) -> Option<Self> {
        let forms = [("https://", &HTTPS), ("ssh://", &SSH), ("", &SCP)];
        let (scheme, found) =
            forms.into_iter().find_map(|(scheme, form)| Some((scheme, form.captures(text)?)))?;
        let part = |name| found.name(name).map_or("", |part| part.as_str());
        let (user, login) = match (scheme, part("user")) {
            (_, "") => (String::new(), None),
            ("https://", login) => (String::new(), Some(Login::parse(login)?)),
            (_, user) => (format!("{user}@"), None),
        };
        let separator = if scheme.is_empty() { ":" } else { "/" };
        let parts = [scheme, &user, part("host"), part("port"), separator, part("root")];
        // With one slash too few, a scheme would be taken for the name of a host.
        let is_mistyped = ["http", "https", "ssh", "file"].contains(&part("host"));
        (!is_mistyped).then(|| Self { server: parts.concat(), path: part("path").into(), login })
    }

    /// The scheme, host and port. Credentials are good for this alone.
    pub(in crate::repository) fn server(&self) -> &str {
        self.server.trim_end_matches(['/', ':'])
    }

    /// Resolves a submodule's address. One on the same server gets the same credentials.
    pub(super) fn join(&self, address: &str) -> Result<Self, FetchError> {
        let mut joined = if address.starts_with("./") || address.starts_with("../") {
            let path = clean_path(&format!("/{}/{address}", self.path));
            Self::parse(&format!("{}{}", self.server, &path[1..]))?
        } else {
            Self::parse(address)?
        };
        if joined.login.is_none() && joined.server == self.server {
            joined.login.clone_from(&self.login);
        }
        Ok(joined)
    }
}

impl Login {
    fn parse(text: &str) -> Option<Self> {
        // A line break would start another field in Git's credential protocol.
        let decode = |part: &str| {
            let decoded = percent_decode_str(part).decode_utf8().ok()?;
            (!decoded.contains(char::is_control)).then(|| decoded.into_owned())
        };
        Some(match text.split_once(':') {
            Some((user, password)) => {
                Self { user: decode(user)?, password: Some(decode(password)?) }
            }
            None => Self { user: decode(text)?, password: None },
        })
    }
}

impl fmt::Display for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.server, self.path)
    }
}

impl fmt::Debug for GitUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GitUrl({self})")
    }
}

/// A branch, a tag or a commit. The default is the repository's default branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GitRef(String);

impl Default for GitRef {
    fn default() -> Self {
        Self("HEAD".into())
    }
}

impl GitRef {
    pub(crate) fn parse(text: &str) -> Result<Self, FetchError> {
        let is_special = |c: char| c.is_control() || c.is_whitespace() || "~^:?*[\\".contains(c);
        let is_name = !text.is_empty()
            && !text.starts_with(['-', '+', '/'])
            && !text.contains(is_special)
            && !text.contains("..")
            && !text.contains("@{");
        if !is_name {
            let cause = format!("the ref `{}` is not a name that Git allows", one_line(text));
            return Err(FetchError::new(cause, "give a branch, a tag or a commit"));
        }
        Ok(Self(text.to_owned()))
    }

    pub(in crate::repository) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn may_be_commit(&self) -> bool {
        self.0.len() >= 4 && self.0.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    /// The full names that this may stand for, in the order in which `git checkout` tries them.
    pub(super) fn full_names(&self) -> Vec<String> {
        let name = &self.0;
        if name == "HEAD" || name.starts_with("refs/") {
            return vec![name.clone()];
        }
        let mut names =
            ["refs", "refs/tags", "refs/heads"].map(|it| format!("{it}/{name}")).to_vec();
        names.extend(name.strip_prefix("origin/").map(|branch| format!("refs/heads/{branch}")));
        names
    }
}

/// Whether the text is the whole id of a commit, in either of Git's hashes.
pub(in crate::repository) fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
