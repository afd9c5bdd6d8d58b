//! Evaluates the files of one unit or stack.
//!
//! [`Evaluator`] is the host of the language: `names` and `functions` give Terragrunt's words their
//! meaning. A value is worked out when it is first read, and only once. Any value may read another
//! file, so the files that work them out call each other.

mod arguments;
mod dependency;
mod functions;
mod generate;
mod inputs;
mod names;
mod origins;
mod scope;
mod settings;
mod stack;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use self::scope::Role;
use self::scope::{Scope, ScopeId};
pub(super) use self::settings::RemoteState;
pub(super) use self::stack::Component;
use super::limits;
use super::origin::Origin;
use super::outputs::{OutputsByUnit, WantedOutputs};
use super::tree::Tree;
use crate::hcl::{self, EvalError, EvalResult, EvalRuntime, Expr, Frame, ParsedAttribute, Value};
use crate::model::code::CodeLocation;

/// The scope of the file that the evaluator was opened on.
pub(super) const MAIN: ScopeId = 0;

pub(super) struct Evaluator<'a> {
    tree: &'a Tree,
    outputs: &'a OutputsByUnit,
    runtime: EvalRuntime<Slot<'a>>,
    pub scopes: Vec<Scope<'a>>,
    /// The scope of each file that was opened as a configuration of its own.
    opened: HashMap<PathBuf, ScopeId>,
    /// An entry holds `None` while it is being traced.
    origins: HashMap<Slot<'a>, Option<Arc<Origin>>>,
    /// The units whose outputs were asked for.
    pub consulted: BTreeSet<String>,
    /// The outputs that the files which were opened may read.
    pub wanted_outputs: WantedOutputs,
    /// The var files that were read, by their paths on disk.
    pub var_files: BTreeSet<PathBuf>,
    /// The main file reads `values`, and no stack gives it any.
    pub lacks_values: bool,
}

/// Where an expression is written.
#[derive(Clone, Copy)]
pub(super) struct Context {
    scope: ScopeId,
    stage: Stage,
}

/// Terragrunt evaluates a file in this order, and a stage cannot read a later one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Includes,
    Locals,
    Rest,
}

/// Something that is worked out once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Slot<'a> {
    Local(ScopeId, &'a str),
    Dependency(ScopeId, &'a str),
    /// A part of a configuration, such as its `inputs`.
    Member(ScopeId, &'static str),
}

impl From<ScopeId> for Context {
    fn from(scope: ScopeId) -> Self {
        Self { scope, stage: Stage::Rest }
    }
}

impl<'a> Evaluator<'a> {
    /// Opens a unit's or a stack's file, with the files that it includes.
    pub(super) fn new(tree: &'a Tree, outputs: &'a OutputsByUnit, file: &Path) -> EvalResult<Self> {
        let mut evaluator = Self {
            tree,
            outputs,
            runtime: EvalRuntime::new(limits::STEPS),
            scopes: Vec::new(),
            opened: HashMap::new(),
            origins: HashMap::new(),
            consulted: BTreeSet::new(),
            wanted_outputs: WantedOutputs::default(),
            var_files: BTreeSet::new(),
            lacks_values: false,
        };
        evaluator.open(file)?;
        Ok(evaluator)
    }

    /// An expression that fails is unknown, and spoils nothing but what reads it.
    fn value(&mut self, expr: &'a Expr, at: &CodeLocation, context: Context) -> EvalResult {
        let mut frame = Frame::new(context);
        let value = match hcl::isolated(self, |this| hcl::evaluate(this, expr, &mut frame)) {
            Ok(value) => value,
            Err(error) => unknown_for(error, at)?,
        };
        hcl::mark_unknown(self, value, expr, &mut frame).map_err(|error| error.at(at))
    }

    fn argument(&mut self, argument: &'a ParsedAttribute, context: Context) -> EvalResult {
        self.value(&argument.expr, &argument.at, context)
    }
}

/// Turns an error into an unknown value. A refusal stays one, and is given the location `at`.
fn unknown_for(error: EvalError, at: &CodeLocation) -> EvalResult {
    match error {
        EvalError::Invalid(problem) => {
            Ok(Value::unknown(format!("Terragrunt would fail at {at}: {problem}")))
        }
        EvalError::Unknown(reason) => Ok(Value::unknown(reason)),
        EvalError::Refused(_) => Err(error.at(at)),
    }
}

/// Refuses to go on without something that the unit cannot be read without.
fn required<T>(result: EvalResult<T>, what: &str, at: &CodeLocation) -> EvalResult<T> {
    result.map_err(|error| {
        let error = match error {
            EvalError::Invalid(problem) => {
                EvalError::refused(format!("{what} is wrong: {problem}"))
            }
            EvalError::Unknown(why) => EvalError::refused(format!("{what} is not known: {why}")),
            EvalError::Refused(_) => error,
        };
        error.at(at)
    })
}

impl fmt::Display for Slot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Local(_, name) => write!(f, "local.{name}"),
            Self::Dependency(_, label) => write!(f, "dependency.{label}"),
            Self::Member(_, name) => write!(f, "`{name}`"),
        }
    }
}
