//! Evaluates a root module for one state.
//!
//! [`Evaluator`] is the host of the language: `references` gives Terraform's names their meaning.
//! A variable, local, output or attribute is worked out when it is first read, and only once.
//! Any of them may read any other, so the files that work them out call each other.

mod arguments;
mod declare;
mod evaluator;
mod files;
mod gke_code;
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
use super::tree::ModuleTree;
use crate::hcl::{EvalError, EvalResult};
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
    let whole_root = || CodeLocation { file: root.path.shown("."), line: 1 };
    declare_root(root, state, types).map_err(|error| match error {
        EvalError::Refused(refusal) => CodeError::Refused {
            at: refusal.at.unwrap_or_else(whole_root),
            problem: refusal.problem,
        },
        EvalError::Invalid(problem) => CodeError::invalid(&whole_root(), problem),
        EvalError::Unknown(reason) => CodeError::invalid(&whole_root(), &*reason),
    })
}

fn declare_root(
    root: &RootModule,
    state: &StateDocument,
    types: &[&str],
) -> EvalResult<Evaluation> {
    let recorded = StateTree::new(state, root.tree);
    let start = |when_empty| Evaluator::new(root, &recorded, state.instances().len(), when_empty);
    // OpenTofu only forgets a resource whose `removed` block does not say `destroy`.
    let forgotten = recorded.forgotten(root.tree, !root.is_tofu).into_iter().collect();
    let mut evaluation = Evaluation { forgotten, ..Evaluation::default() };
    let mut evaluator = start(WhenEmpty::Skip);
    evaluator.declare_module(ROOT, types, &mut evaluation)?;
    sites::locate(&mut evaluator, &mut evaluation.resources);

    let is_wanted =
        |it: &&Instance| it.mode == Mode::Managed && types.contains(&&*it.resource_type);
    let matched = evaluation.resources.iter().filter(|it| it.state_address.is_some()).count();
    if matched < state.instances().iter().filter(is_wanted).count() {
        let mut sampled = Evaluation::default();
        start(WhenEmpty::Sample).declare_module(ROOT, types, &mut sampled)?;
        evaluation.samples = sampled.resources;
    }
    Ok(evaluation)
}
