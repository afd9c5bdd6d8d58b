//! What one evaluation remembers, and how much work it may still do.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use crate::hcl::functions::RegexCache;
use crate::hcl::syntax::Expr;
use crate::hcl::value::{Data, EvalError, EvalResult, LazyHandle, Marks, Value};

/// Text up to this length is cheap to compare, and so is identified by its content.
const LONGEST_COMPARED_TEXT: usize = 256;

pub(crate) struct EvalRuntime<Slot> {
    /// A slot holds `None` while its value is being worked out, which is how a cycle shows.
    pub(super) slots: HashMap<Slot, Option<Value>>,
    pub(super) operations: HashMap<OperationKey, CachedOperation>,
    pub(super) regexes: RegexCache,
    pub(super) file_calls: HashMap<FileCall, EvalResult>,
    /// The templates that have been parsed, by their text.
    pub(super) templates: HashMap<Arc<str>, Arc<Expr>>,
    /// Why the argument of `try` or `can` that is under evaluation might fail, though it did not
    /// here. Most often that is the first unknown value that it met.
    pub(super) doubt: Option<Arc<str>>,
    pub(super) depth: usize,
    steps: usize,
    step_limit: usize,
}

impl<Slot> EvalRuntime<Slot> {
    /// A step is one expression evaluated, or one element built.
    pub(crate) fn new(step_limit: usize) -> Self {
        Self {
            slots: HashMap::new(),
            operations: HashMap::new(),
            regexes: RegexCache::default(),
            file_calls: HashMap::new(),
            templates: HashMap::new(),
            doubt: None,
            depth: 0,
            steps: 0,
            step_limit,
        }
    }

    pub(crate) fn spend(&mut self, steps: usize) -> EvalResult<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > self.step_limit {
            let limit = self.step_limit;
            return Err(EvalError::refused(format!(
                "evaluation is past the limit of {limit} steps"
            )));
        }
        Ok(())
    }

    /// A runtime for code with names of its own, which goes on within this one's limits.
    pub(super) fn lend<Other>(&mut self) -> EvalRuntime<Other> {
        let mut other = EvalRuntime::new(self.step_limit);
        other.take_over(self);
        other
    }

    /// Takes all but the slots and operations, which belong to one piece of code.
    pub(super) fn take_over<Other>(&mut self, other: &mut EvalRuntime<Other>) {
        self.regexes = mem::take(&mut other.regexes);
        self.file_calls = mem::take(&mut other.file_calls);
        self.templates = mem::take(&mut other.templates);
        self.doubt = other.doubt.take();
        self.depth = other.depth;
        self.steps = other.steps;
    }

    pub(super) fn note_doubt(&mut self, reason: impl Into<Arc<str>>) {
        self.doubt.get_or_insert_with(|| reason.into());
    }
}

/// A call of a function that reads files.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct FileCall {
    /// The identity of the file system.
    pub files: usize,
    pub function: String,
    pub arguments: Vec<Arc<str>>,
}

/// One place in the code, with the operands that it was given.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct OperationKey {
    site: usize,
    operands: Vec<(ValueIdentity, Marks)>,
}

impl OperationKey {
    pub(super) fn new<Site>(site: &Site, operands: &[Value]) -> Self {
        Self {
            site: std::ptr::from_ref(site).addr(),
            operands: operands.iter().map(|it| (ValueIdentity::of(it), it.marks)).collect(),
        }
    }
}

pub(super) struct CachedOperation {
    pub result: EvalResult,
    /// The operands are kept alive, so that no other value can take their addresses.
    pub _operands: Vec<Value>,
}

/// Tells values apart without looking into them. Equal values may still differ in identity.
#[derive(PartialEq, Eq, Hash)]
enum ValueIdentity {
    Address(usize),
    Fingerprint(String),
    Lazy(LazyHandle),
}

impl ValueIdentity {
    fn of(value: &Value) -> Self {
        match &value.data {
            Data::Null | Data::Unknown(_) if !std::ptr::eq(value, value.type_example()) => {
                Self::Address(std::ptr::from_ref(value.type_example()).addr())
            }
            Data::Sequence(_, items) => Self::Address(Arc::as_ptr(items).addr()),
            Data::Mapping(_, entries) => Self::Address(Arc::as_ptr(entries).addr()),
            Data::Text(text) if text.len() > LONGEST_COMPARED_TEXT => {
                Self::Address(text.as_ptr().addr())
            }
            Data::Lazy(handle) => Self::Lazy(*handle),
            _ => Self::Fingerprint(value.fingerprint()),
        }
    }
}
