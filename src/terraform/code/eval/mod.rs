//! The lazy evaluator: a variable, local, output or attribute is worked out when first read, and only once.

mod arguments;
mod calls;
mod declare;
mod expression;
mod files;
mod gke_code;
mod instances;
mod recorded;
mod references;
mod resource;
mod unevaluated;

use std::collections::HashMap;
use std::sync::Arc;

use self::calls::Identity;
use self::recorded::Recorded;
use super::functions::Patterns;
use super::module::{Module, ModuleCall, Resource};
use super::syntax::{Attribute, Expr};
use super::tree::Tree;
use super::value::{Fault, Marks, Outcome, Value};
use super::{Code, CodeError, Evaluation, Inputs, limits, variables};
use crate::model::code::CodeLocation;
use crate::terraform::state::{Document, Instance, Key};

pub fn evaluate(
    code: &Code,
    inputs: &Inputs,
    state: &Document,
    types: &[&str],
) -> Result<Evaluation, CodeError> {
    let layers = code.var_files.for_inputs(&code.disk, inputs)?;
    let declared = code.tree.folder.module.variables.iter();
    let given: Given = declared
        .filter_map(|(name, variable)| {
            Some((&**name, variables::given(name, variable, &layers, inputs)?))
        })
        .collect();
    let recorded = Recorded::new(state, &code.tree);
    let root = Scope {
        tree: &code.tree,
        address: String::new(),
        caller: None,
        recorded: Some(&recorded),
        role: Role::Plain,
    };
    let mut evaluator = Evaluator {
        code,
        inputs,
        distrusted_defaults: distrust_defaults(&code.tree, &given),
        given: &given,
        scopes: vec![root],
        resources: Vec::new(),
        memo: HashMap::new(),
        unexpanded: HashMap::new(),
        results: HashMap::new(),
        files: HashMap::new(),
        patterns: Patterns::default(),
        doubt: None,
        depth: 0,
        steps_left: limits::STEPS + limits::STEPS_PER_STATE_INSTANCE * state.instances().len(),
        // A downloaded GKE module has each of its instances twice.
        instances_left: limits::INSTANCES + 4 * state.instances().len(),
    };
    let mut evaluation = Evaluation::default();
    let root_itself = || CodeLocation { file: code.root.shown("."), line: 1 };
    match evaluator.declare_module(ROOT, types, &mut evaluation) {
        Ok(()) => Ok(evaluation),
        Err(Fault::Refused(refusal)) => Err(CodeError::Refused {
            at: refusal.1.unwrap_or_else(root_itself),
            problem: refusal.0,
        }),
        Err(Fault::Invalid(problem)) => {
            Err(CodeError::Invalid { at: root_itself(), problem: problem.into() })
        }
        Err(Fault::Unknown(reason)) => {
            Err(CodeError::Invalid { at: root_itself(), problem: reason.to_string() })
        }
    }
}

/// A required variable without a value shows that a var file is missing, and that file may replace any default.
fn distrust_defaults(root: &Tree, given: &Given) -> Option<Arc<str>> {
    let mut required =
        root.folder.module.variables.iter().filter(|(_, variable)| variable.default.is_none());
    let unset = required.find(|(name, _)| !given.contains_key(&***name));
    let unset = unset.map(|(name, _)| format!("var.{name} has no value, so a var file is missing"));
    unset
        .or_else(|| root.folder.unread.first().map(|file| format!("{file} was not read")))
        .map(Arc::from)
}

/// The values given for the root's variables.
type Given<'a> = HashMap<&'a str, Expr>;

type ScopeId = usize;
const ROOT: ScopeId = 0;

/// One instance of a module.
struct Scope<'a> {
    tree: &'a Tree,
    address: String,
    caller: Option<Caller<'a>>,
    recorded: Option<&'a Recorded<'a>>,
    role: Role<'a>,
}

#[derive(Clone)]
struct Caller<'a> {
    scope: ScopeId,
    call: &'a ModuleCall,
    each: Each,
}

#[derive(Clone, Copy)]
enum Role<'a> {
    Plain,
    /// The stand-in for a call of the GKE module. `body` is the module's own code, if that is on disk.
    StandIn {
        call: &'a ModuleCall,
        facts: &'a Value,
        body: Option<ScopeId>,
    },
    /// The GKE module's own code, or a module that it calls.
    GkeBody {
        call: &'a ModuleCall,
    },
}

/// What `count.index`, `each.key` and `each.value` mean in one instance.
#[derive(Clone, Default)]
struct Each {
    key: Option<Key>,
    key_marks: Marks,
    value: Option<Value>,
}

struct ResourceInstance<'a> {
    scope: ScopeId,
    resource: &'a Resource,
    each: Each,
    recorded: Option<&'a Instance<'a>>,
    /// The attributes that have been read from the state so far; `None` for one that it lacks.
    read: HashMap<String, Option<Value>>,
}

/// What names mean within one expression.
struct Frame<'a> {
    scope: ScopeId,
    each: Each,
    /// The variables of `for` and `dynamic`, innermost last.
    bindings: Vec<(&'a str, Value)>,
}

impl Frame<'_> {
    fn new(scope: ScopeId, each: Each) -> Self {
        Self { scope, each, bindings: Vec::new() }
    }
}

/// Something that is worked out once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot<'a> {
    Variable(ScopeId, &'a str),
    Local(ScopeId, &'a str),
    Output(ScopeId, &'a str),
    Provider(ScopeId, &'a str),
    /// All the instances of the resource or module call with this address.
    Instances(ScopeId, &'a str),
    /// What the code sets under this name in one resource instance.
    Attribute(usize, &'a str),
}

struct Evaluator<'a> {
    code: &'a Code,
    inputs: &'a Inputs<'a>,
    given: &'a Given<'a>,
    /// Why the root's defaults do not count, if they do not.
    distrusted_defaults: Option<Arc<str>>,
    scopes: Vec<Scope<'a>>,
    resources: Vec<ResourceInstance<'a>>,
    /// `None` while it is being worked out, which is how a cycle shows.
    memo: HashMap<Slot<'a>, Option<Value>>,
    /// Why the instances in a slot are only those that the state holds.
    unexpanded: HashMap<Slot<'a>, Arc<str>>,
    /// Results of operations on large values, which instances tend to repeat. The operands are kept alive, so that
    /// no other value can take their identity.
    results: HashMap<(usize, Vec<Identity>), (Vec<Value>, Outcome)>,
    files: HashMap<(Arc<str>, Option<Arc<str>>), Outcome>,
    patterns: Patterns,
    /// The first unknown met within the argument of `try` or `can` that is under evaluation.
    doubt: Option<Arc<str>>,
    depth: usize,
    steps_left: usize,
    instances_left: usize,
}

impl<'a> Evaluator<'a> {
    fn module(&self, scope: ScopeId) -> &'a Module {
        &self.scopes[scope].tree.folder.module
    }

    fn spend(&mut self, steps: usize) -> Outcome<()> {
        let (base, more) = (limits::STEPS, limits::STEPS_PER_STATE_INSTANCE);
        let problem = || {
            format!(
                "evaluation is past the limit of {base} steps and {more} for each instance in state"
            )
        };
        self.steps_left =
            self.steps_left.checked_sub(steps).ok_or_else(|| Fault::refused(problem()))?;
        Ok(())
    }

    /// Runs `work` one level deeper.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == limits::EVALUATION_DEPTH {
            let limit = limits::EVALUATION_DEPTH;
            return Err(Fault::refused(format!(
                "references form a cycle, or a chain past the limit of {limit}"
            )));
        }
        self.depth += 1;
        let result = self.spend(1).and_then(|()| work(self));
        self.depth -= 1;
        result
    }

    /// Runs `work` so that no `try` further up takes note of the unknowns that it meets.
    fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let doubt = self.doubt.take();
        let result = work(self);
        self.doubt = doubt;
        result
    }

    fn once(&mut self, slot: Slot<'a>, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        match self.memo.get(&slot) {
            Some(Some(value)) => return Ok(value.clone()),
            Some(None) => {
                return Err(Fault::refused(format!(
                    "{} is part of a cycle of references",
                    slot.name()
                )));
            }
            None => self.memo.insert(slot, None),
        };
        let value = self.apart(work)?;
        self.memo.insert(slot, Some(value.clone()));
        Ok(value)
    }

    /// The value of an argument. An error in it is beyond the reach of any `try`, and so makes it unknown.
    fn argument(&mut self, attribute: &'a Attribute, frame: &mut Frame<'a>) -> Outcome {
        let value = self.apart(|this| this.evaluate(&attribute.expr, frame));
        settle(value, self.place(frame.scope, &attribute.at))
    }

    /// A stand-in has no file of its own, so its places are those of its call.
    fn place(&self, scope: ScopeId, at: &'a CodeLocation) -> &'a CodeLocation {
        match self.scopes[scope].role {
            Role::StandIn { call, .. } => &call.at,
            _ => at,
        }
    }
}

/// Turns every fault but a refusal into an unknown value, and gives a refusal its place.
fn settle(outcome: Outcome, at: &CodeLocation) -> Outcome {
    match outcome {
        Err(Fault::Invalid(problem)) => {
            Ok(Value::unknown(format!("Terraform would fail at {at}: {problem}")))
        }
        Err(Fault::Unknown(reason)) => Ok(Value::unknown(reason)),
        other => other.map_err(|fault| fault.at(at)),
    }
}

impl Slot<'_> {
    fn name(self) -> String {
        match self {
            Self::Variable(_, name) => format!("var.{name}"),
            Self::Local(_, name) => format!("local.{name}"),
            Self::Output(_, name) => format!("output {name}"),
            Self::Provider(_, name) => format!("provider {name}"),
            Self::Instances(_, address) => address.into(),
            Self::Attribute(_, name) => format!("the argument {name}"),
        }
    }
}
