//! Parses and builds the URLs of web services.

use url::Url;

/// Parses an http or https URL.
pub(crate) fn parse_web_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_web = matches!(url.scheme(), "http" | "https") && url.has_host();
    is_web.then_some(url)
}

/// Parses an http or https URL, or a bare host, which gets `default_scheme`.
pub(crate) fn parse_web_url_or_host(text: &str, default_scheme: &str) -> Option<Url> {
    if text.contains("://") {
        parse_web_url(text)
    } else {
        parse_web_url(&format!("{default_scheme}://{text}"))
    }
}

/// Adds each of `segments` to `base` as exactly one path segment, whatever characters it holds.
pub(crate) fn join_segments(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
