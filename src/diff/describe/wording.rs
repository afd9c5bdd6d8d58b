//! The parts of a description that quote values.

use serde_json::Value as Json;

#[derive(Default)]
pub(super) struct Wording {
    pub summary: String,
    pub declared: Json,
    pub live: Json,
    pub gained: Vec<String>,
    pub lost: Vec<String>,
}

impl Wording {
    /// A summary alone, with no values.
    pub(super) fn summary(summary: String) -> Self {
        Self { summary, ..Self::default() }
    }
}
