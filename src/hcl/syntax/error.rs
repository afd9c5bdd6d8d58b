//! Why a text could not be parsed.

use crate::hcl::budget::TooManyElements;

/// An error never quotes the text, which may be a file of secrets.
#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub kind: SyntaxErrorKind,
    pub line: usize,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SyntaxErrorKind {
    Invalid,
    /// The text may be valid, but is past one of the stated limits.
    PastLimit,
}

impl SyntaxError {
    pub(crate) fn invalid(line: usize, problem: impl Into<String>) -> Self {
        Self { kind: SyntaxErrorKind::Invalid, line, problem: problem.into() }
    }

    pub(super) fn past_limit(line: usize, problem: String) -> Self {
        Self { kind: SyntaxErrorKind::PastLimit, line, problem }
    }

    pub(super) fn too_many_elements(line: usize) -> Self {
        Self::past_limit(line, format!("the file is {TooManyElements}"))
    }
}
