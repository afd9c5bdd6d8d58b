//! The state of one evaluation.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::recorded::StateTree;
use super::scope::{InstanceId, ModuleRole, ModuleScope, ResourceId, ResourceInstance, ScopeId};
use crate::hcl::{Data, EvalError, EvalResult, EvalRuntime, LazyHandle, Value};
use crate::model::code::CodeLocation;
use crate::terraform::code::disk::Disk;
use crate::terraform::code::folder::RootPath;
use crate::terraform::code::module::ParsedModule;
use crate::terraform::code::tree::{ModuleTree, RootSource};
use crate::terraform::code::variables::Given;
use crate::terraform::code::{address, limits};

/// The code to evaluate, and what it is given.
pub(crate) struct RootModule<'a> {
    pub path: &'a RootPath,
    pub disk: &'a Disk,
    pub tree: &'a ModuleTree,
    pub source: &'a RootSource,
    pub is_tofu: bool,
    pub workspace: Option<&'a str>,
    pub given: &'a Given,
}

pub(super) struct Evaluator<'a> {
    pub root: &'a RootModule<'a>,
    pub runtime: EvalRuntime<ValueSlot<'a>>,
    pub scopes: Vec<ModuleScope<'a>>,
    pub resources: Vec<ResourceInstance<'a>>,
    /// What each `LazyHandle` stands for.
    handles: Vec<InstanceId>,
    /// For each resource or module call whose instances are not known, the reason.
    pub unexpanded: HashMap<(ScopeId, &'a str), Arc<str>>,
    pub instances_left: usize,
    pub when_empty: WhenEmpty,
    /// Why the defaults of the root's variables do not count, if they do not.
    pub distrusted_defaults: Option<Arc<str>>,
}

/// What becomes of a block whose `count` or `for_each` makes no instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WhenEmpty {
    Skip,
    /// It gets one instance all the same, which shows what its arguments mark sensitive.
    Sample,
}

/// Something that is worked out once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ValueSlot<'a> {
    Variable(ScopeId, &'a str),
    Local(ScopeId, &'a str),
    Output(ScopeId, &'a str),
    Provider(ScopeId, &'a str),
    /// All the instances of the resource or module call with this address.
    Instances(ScopeId, &'a str),
    /// What the code sets under this name in one resource instance.
    Attribute(ResourceId, &'a str),
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(
        root: &'a RootModule<'a>,
        recorded: &'a StateTree<'a>,
        instances_in_state: usize,
        when_empty: WhenEmpty,
    ) -> Self {
        let root_scope = ModuleScope {
            tree: root.tree,
            address: String::new(),
            caller: None,
            recorded: Some(recorded),
            role: ModuleRole::Plain,
            is_version_uncertain: root.source.is_version_uncertain,
        };
        let steps = limits::STEPS + limits::STEPS_PER_STATE_INSTANCE * instances_in_state;
        let instances =
            limits::INSTANCES + limits::INSTANCES_PER_STATE_INSTANCE * instances_in_state;
        Self {
            root,
            runtime: EvalRuntime::new(steps),
            scopes: vec![root_scope],
            resources: Vec::new(),
            handles: Vec::new(),
            unexpanded: HashMap::new(),
            instances_left: instances,
            when_empty,
            distrusted_defaults: root.why_defaults_do_not_count().map(Arc::from),
        }
    }

    pub(super) fn module(&self, scope: ScopeId) -> &'a ParsedModule {
        &self.scopes[scope].tree.folder.module
    }

    /// The value by which expressions refer to an instance.
    pub(super) fn lazy_object(&mut self, instance: InstanceId) -> Value {
        self.handles.push(instance);
        Data::Lazy(LazyHandle(self.handles.len() - 1)).into()
    }

    pub(super) fn instance_of(&self, handle: LazyHandle) -> InstanceId {
        self.handles[handle.0]
    }

    pub(super) fn resource_address(&self, id: ResourceId) -> String {
        let ResourceInstance { block, context, .. } = &self.resources[id];
        let module = &self.scopes[context.scope].address;
        address::join(module, &block.address, context.each.key.as_ref())
    }

    /// Where to send the user for `at`. A stand-in has no file, so its call is named instead.
    pub(super) fn shown_location(&self, scope: ScopeId, at: &'a CodeLocation) -> &'a CodeLocation {
        match self.scopes[scope].role {
            ModuleRole::StandIn { call, .. } => &call.at,
            _ => at,
        }
    }
}

impl RootModule<'_> {
    /// A required variable without a value shows that a var file is missing, and that file may
    /// replace any default. So may a file of code, or any other source, that was not read.
    pub(super) fn why_defaults_do_not_count(&self) -> Option<String> {
        let folder = &self.tree.folder;
        for (name, variable) in folder.module.variables.iter() {
            if variable.default.is_none() && !self.given.values.contains_key(name) {
                return Some(format!("var.{name} has no value, so a var file is missing"));
            }
        }
        let unread = folder.unread.first().map(|code| format!("{} was not read", code.file));
        unread.or_else(|| self.given.other_source.clone())
    }
}

/// Turns an error into an unknown value. A refusal stays one, and is given the location `at`.
pub(super) fn unknown_for(error: EvalError, at: &CodeLocation) -> EvalResult {
    match error {
        EvalError::Invalid(problem) => {
            Ok(Value::unknown(format!("Terraform would fail at {at}: {problem}")))
        }
        EvalError::Unknown(reason) => Ok(Value::unknown(reason)),
        EvalError::Refused(_) => Err(error.at(at)),
    }
}

pub(super) fn undeclared(name: &str) -> EvalError {
    EvalError::unknown(format!("{name} is not declared in the code that was read"))
}

impl fmt::Display for ValueSlot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Variable(_, name) => write!(f, "var.{name}"),
            Self::Local(_, name) => write!(f, "local.{name}"),
            Self::Output(_, name) => write!(f, "output {name}"),
            Self::Provider(_, name) => write!(f, "provider {name}"),
            Self::Instances(_, address) => f.write_str(address),
            Self::Attribute(_, name) => write!(f, "the argument {name}"),
        }
    }
}
