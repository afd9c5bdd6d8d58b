//! A report as a terminal table, as Markdown or as JSON.

mod markdown;
mod page;
pub(super) mod sanitize;
mod table;
mod wording;

pub(super) use markdown::markdown;
pub(super) use page::{BAD, CAUTION, GOOD, QUIET, STRONG, TerminalPage};
pub(super) use table::{Detail, table};

use crate::model::Report;

pub(super) fn json(report: &Report) -> serde_json::Result<String> {
    let mut text = serde_json::to_string_pretty(report)?;
    if let std::borrow::Cow::Owned(escaped) = sanitize::json(&text) {
        text = escaped;
    }
    Ok(text + "\n")
}

#[cfg(test)]
mod tests;
