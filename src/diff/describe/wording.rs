//! The parts of a description that quote values.

use serde_json::Value as Json;

/// Whether the words may say that live has moved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tense {
    /// "admits", "lacks"
    Plain,
    /// "now admits", "has lost"
    Moved,
}

impl Tense {
    pub(super) fn pick<T>(self, plain: T, moved: T) -> T {
        match self {
            Self::Plain => plain,
            Self::Moved => moved,
        }
    }
}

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
