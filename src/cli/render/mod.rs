//! A report as a terminal table, as Markdown or as JSON.

pub mod inert;
mod markdown;
mod page;
mod table;
mod wording;

pub use markdown::markdown;
pub use page::{BAD, CAUTION, GOOD, Page, QUIET, STRONG};
pub use table::{Detail, table};

use crate::model::Report;

pub fn json(report: &Report) -> serde_json::Result<String> {
    let mut text = serde_json::to_string_pretty(report)?;
    if let std::borrow::Cow::Owned(escaped) = inert::json(&text) {
        text = escaped;
    }
    Ok(text + "\n")
}

#[cfg(test)]
mod tests;
