//! Why an expression gave no value.

use std::borrow::Cow;
use std::sync::Arc;

use crate::hcl::limits;
use crate::model::code::CodeLocation;

/// An error never holds the text of a value, which may be a secret.
#[derive(Clone, Debug)]
pub(crate) enum EvalError {
    /// The expression is certainly an error, so `try` and `can` may catch it.
    Invalid(Cow<'static, str>),
    /// The expression may well have a value, but it cannot be worked out here.
    Unknown(Arc<str>),
    /// A cycle or a limit, which ends the whole evaluation.
    Refused(Box<Refusal>),
}

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub problem: String,
    /// The innermost attribute that was under evaluation, once the host has added it.
    pub at: Option<CodeLocation>,
}

impl EvalError {
    pub(crate) fn invalid(problem: impl Into<Cow<'static, str>>) -> Self {
        Self::Invalid(problem.into())
    }

    pub(crate) fn unknown(reason: impl Into<Arc<str>>) -> Self {
        Self::Unknown(reason.into())
    }

    pub(crate) fn refused(problem: String) -> Self {
        Self::Refused(Box::new(Refusal { problem, at: None }))
    }

    /// Gives a refusal its location, unless it has one.
    #[must_use]
    pub(crate) fn at(mut self, location: &CodeLocation) -> Self {
        if let Self::Refused(refusal) = &mut self {
            refusal.at.get_or_insert_with(|| location.clone());
        }
        self
    }

    pub(crate) fn too_large() -> Self {
        let elements = limits::VALUE_ELEMENTS;
        let bytes = elements * limits::TEXT_BYTES_PER_ELEMENT;
        Self::refused(format!(
            "a value grows past the limit of {elements} elements or {bytes} bytes of text"
        ))
    }
}

/// Refuses text of this length before it is built.
pub(crate) fn check_text_length(bytes: usize) -> Result<(), EvalError> {
    if bytes / limits::TEXT_BYTES_PER_ELEMENT > limits::VALUE_ELEMENTS {
        return Err(EvalError::too_large());
    }
    Ok(())
}
