//! Evaluates a root module for one state.
//!
//! [`Evaluator`] is the host of the language: `references` gives Terraform's names their meaning.
//! A variable, local, output or attribute is worked out when it is first read, and only once.
//! Any of them may read any other, so the files that work them out call each other.

mod arguments;
mod declare;
mod early;
mod evaluator;
mod gke_code;
mod gke_root;
mod instances;
mod providers;
mod provisional;
mod recorded;
mod references;
mod resource;
mod scope;
mod sites;
mod unevaluated;
mod variables;

pub(super) use self::evaluator::RootModule;
use self::evaluator::{Evaluator, WhenEmpty};
use self::recorded::StateTree;
use self::scope::ROOT;
use super::error::CodeError;
use super::evaluation::Evaluation;
use super::loader::CallTargets;
use super::tree::ModuleTree;
use crate::hcl::{EvalError, EvalResult, Expr, Value};
use crate::model::code::CodeLocation;
use crate::terraform::state::{Instance, Mode, StateDocument};

pub(super) fn shares_address(code: &ModuleTree, state: &StateDocument) -> bool {
    StateTree::new(state, code).shares_address(code)
}

pub(super) fn evaluate(
    root: &RootModule,
    state: &StateDocument,
    types: &[&str],
) -> Result<Evaluation, CodeError> {
    declare_root(root, state, types).map_err(|error| code_error(root, error))
}

/// The values of expressions in the root, with no state.
pub(super) fn early_values(root: &RootModule, exprs: &[&Expr]) -> Result<Vec<Value>, CodeError> {
    let nothing = StateTree::default();
    let mut evaluator = Evaluator::new(root, &nothing, 0, WhenEmpty::Skip);
    let at = whole_root(root);
    let values = exprs.iter().map(|expr| evaluator.early_value(expr, &at));
    values.collect::<EvalResult<_>>().map_err(|error| code_error(root, error))
}

/// The `source` and `version` of each call that is pending.
pub(super) fn pending_targets(root: &RootModule) -> Result<CallTargets, CodeError> {
    let nothing = StateTree::default();
    let mut targets = CallTargets::new();
    Evaluator::new(root, &nothing, 0, WhenEmpty::Skip)
        .pending_targets(ROOT, "", &mut targets)
        .map_err(|error| code_error(root, error))?;
    Ok(targets)
}

fn whole_root(root: &RootModule) -> CodeLocation {
    CodeLocation { file: root.path.shown("."), line: 1 }
}

fn code_error(root: &RootModule, error: EvalError) -> CodeError {
    match error {
        EvalError::Refused(refusal) => CodeError::Refused {
            at: refusal.at.unwrap_or_else(|| whole_root(root)),
            problem: refusal.problem,
        },
        EvalError::Invalid(problem) => CodeError::invalid(&whole_root(root), problem),
        EvalError::Unknown(reason) => CodeError::invalid(&whole_root(root), &*reason),
    }
}

fn declare_root(
    root: &RootModule,
    state: &StateDocument,
    types: &[&str],
) -> EvalResult<Evaluation> {
    let recorded = StateTree::new(state, root.tree);
    let gke_call = root.source.gke.as_ref().map(|gke| (gke_root::call_of_root(root, gke), gke));
    let gke_call = gke_call.as_ref();
    let start = |when_empty| Evaluator::new(root, &recorded, state.instances().len(), when_empty);
    // OpenTofu only forgets a resource whose `removed` block does not say `destroy`.
    let forgotten = recorded.forgotten(root.tree, !root.is_tofu).into_iter().collect();
    let mut evaluation = Evaluation { forgotten, ..Evaluation::default() };
    let mut evaluator = start(WhenEmpty::Skip);
    evaluator.declare_root(gke_call, types, &mut evaluation)?;
    sites::locate(&mut evaluator, &mut evaluation.resources);

    let is_wanted =
        |it: &&Instance| it.mode == Mode::Managed && types.contains(&&*it.resource_type);
    let matched = evaluation.resources.iter().filter(|it| it.state_address.is_some()).count();
    if matched < state.instances().iter().filter(is_wanted).count() {
        let mut sampled = Evaluation::default();
        start(WhenEmpty::Sample).declare_root(gke_call, types, &mut sampled)?;
        evaluation.samples = sampled.resources;
    }
    Ok(evaluation)
}
