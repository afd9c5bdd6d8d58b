//! The syntax that all sources share, in module calls and in Terragrunt's files.

/// `GETTER::ADDRESS//FOLDER?QUERY`. It has no `Debug`, since a source may hold a credential.
#[derive(Clone, Copy)]
pub(crate) struct SourceParts<'a> {
    /// The address with its getter.
    pub package: &'a str,
    pub folder: Option<&'a str>,
    pub query: &'a str,
}

impl<'a> SourceParts<'a> {
    pub(crate) fn of(source: &'a str) -> Self {
        let (path, query) = source.split_once('?').unwrap_or((source, ""));
        let start = path.find("://").map_or(0, |scheme| scheme + "://".len());
        match path[start..].split_once("//") {
            Some((package, folder)) => {
                Self { package: &path[..start + package.len()], folder: Some(folder), query }
            }
            None => Self { package: path, folder: None, query },
        }
    }

    /// The getter, such as `git`, which is empty if none is named, and the address after it.
    pub(crate) fn getter_and_address(&self) -> (&'a str, &'a str) {
        let named = self.package.split_once("::");
        let named = named.filter(|(getter, _)| getter.chars().all(char::is_alphanumeric));
        named.unwrap_or(("", self.package))
    }

    /// A parameter of the query. An empty one counts as none.
    pub(crate) fn parameter(&self, wanted: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        let (_, value) = pairs.find(|(name, value)| name == wanted && !value.is_empty())?;
        Some(value.into_owned())
    }

    /// Puts the query after an address.
    pub(crate) fn with_query(&self, address: &str) -> String {
        if self.query.is_empty() { address.to_owned() } else { format!("{address}?{}", self.query) }
    }
}
