//! Turns a state's bytes and its code into declarations.

use std::borrow::Cow;
use std::sync::Arc;

use super::code::{StackCode, code_gap};
use super::spec::StackSpec;
use crate::backend::StateEntry;
use crate::model::backend::DEFAULT_WORKSPACE;
use crate::model::{Gap, text};
use crate::terraform::state::{Mode, StateDocument, StateError};
use crate::terraform::{Contents, StateCode, declare};

pub(crate) struct ReadTask {
    pub spec: StackSpec,
    pub entry: StateEntry,
    /// When the entry was listed.
    pub listed_at: std::time::Instant,
    /// `None` if the stack has no code, or that could not be loaded.
    pub code: Option<Arc<StackCode>>,
    pub has_siblings: bool,
    pub previous: Option<Arc<Contents>>,
}

pub(crate) struct ReadState {
    pub contents: Arc<Contents>,
    /// Why the code, which did load, could not be evaluated for this state.
    pub code_gap: Option<Gap>,
    pub doubt: Option<CodeDoubt>,
}

/// A state that shares nothing with its code, or that several roots name. Whether it gets that code
/// depends on how well the others fit.
pub(crate) struct CodeDoubt {
    pub fit: CodeFit,
    pub without_code: Arc<Contents>,
}

/// How well a state matches its code, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CodeFit {
    /// It has resources, and the code has none of them.
    Foreign,
    /// It holds no managed resource, so it may be a new workspace and need not be another root's.
    Empty,
    /// It shares an address or a Google name with the code.
    Shared,
}

/// Gives the state to `read`, since it borrows from text that lives only that long.
pub(super) fn with_document<T>(
    bytes: &[u8],
    read: impl FnOnce(&StateDocument<'_>) -> T,
) -> Result<T, StateError> {
    let text = text::decode(bytes);
    let document = StateDocument::parse(&text)?;
    // Decoding puts this character in place of what it cannot read, which would show as drift.
    if matches!(&text, Cow::Owned(copy) if copy.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(StateError::NotUtf8);
    }
    Ok(read(&document))
}

/// The code is evaluated here, while the state's values that it refers to are still at hand.
pub(super) fn read_state(document: &StateDocument<'_>, task: &ReadTask) -> ReadState {
    // `terraform init` writes an empty default workspace, which teams that use named ones never
    // apply.
    let is_unused = task.has_siblings
        && task.entry.workspace == DEFAULT_WORKSPACE
        && document.instances().is_empty();
    let mut gap = None;
    let code = match &task.code {
        _ if is_unused || !task.spec.has_code() => StateCode::NotGiven,
        None => StateCode::Failed,
        Some(code) => match code.evaluate(&task.entry, document) {
            Ok(evaluation) => StateCode::Evaluated(evaluation),
            Err(error) => {
                let scope = format!("the code of {}", task.entry.url);
                gap = Some(code_gap(&task.spec, &scope, &error));
                StateCode::Failed
            }
        },
    };
    let contents =
        declare(task.entry.url.as_str().into(), document, code, task.previous.as_deref());
    let code = task.code.as_deref().filter(|_| !is_unused);
    let doubt = code.and_then(|code| doubt(document, &contents, code, task));
    ReadState { contents: Arc::new(contents), code_gap: gap, doubt }
}

fn doubt(
    document: &StateDocument<'_>,
    contents: &Contents,
    code: &StackCode,
    task: &ReadTask,
) -> Option<CodeDoubt> {
    let fit = if contents.shares_resource || code.shares_address(document) {
        CodeFit::Shared
    } else if document.instances().iter().all(|instance| instance.mode != Mode::Managed) {
        CodeFit::Empty
    } else {
        CodeFit::Foreign
    };
    let url = task.entry.url.as_str().into();
    let without_code = if code.is_contested() {
        // The state does have code, which may hide values. It is only not known which.
        declare(url, document, StateCode::Failed, task.previous.as_deref())
    } else if fit < CodeFit::Shared {
        declare(url, document, StateCode::NotGiven, None)
    } else {
        return None;
    };
    Some(CodeDoubt { fit, without_code: Arc::new(without_code) })
}
