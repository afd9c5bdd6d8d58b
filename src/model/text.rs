//! Text that comes from outside, and lists of it in a sentence.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Bytes as text: UTF-8, or what a byte-order mark says (PowerShell redirects to UTF-16).
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A message without the user, password and query of any URL that it quotes. One that is given in
/// the wrong place is never parsed, so nothing else takes those out.
pub(crate) fn without_credentials(message: &str) -> String {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(\w:/+)(?:\S*(@))?([^\s?"`]*)(?:(\?)[^\s"`]*)?"#;
        Regex::new(pattern).expect("the pattern is a constant")
    });
    let shown = |url: &Captures<'_>| {
        let user = if url.get(2).is_some() { "…@" } else { "" };
        let query = if url.get(4).is_some() { "?…" } else { "" };
        format!("{}{user}{}{query}", &url[1], &url[3])
    };
    URL.replace_all(message, shown).into_owned()
}

/// `a, b, c and 4 more`: a list short enough for a summary line.
pub(crate) fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 4;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    let shown = shown.join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// `1 rule`, `2 rules`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
