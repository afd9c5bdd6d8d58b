//! The instances of modules and resources that an evaluation has made.

use std::collections::HashMap;

use super::recorded::StateTree;
use crate::hcl::{self, Marks, Value};
use crate::terraform::code::module::{ModuleCall, ResourceBlock};
use crate::terraform::code::tree::{GkeCall, ModuleTree};
use crate::terraform::state::{Instance, Key};

/// An index into the evaluator's module instances.
pub(super) type ScopeId = usize;
/// An index into the evaluator's resource instances.
pub(super) type ResourceId = usize;

pub(super) const ROOT: ScopeId = 0;

/// One instance of a module.
pub(super) struct ModuleScope<'a> {
    pub tree: &'a ModuleTree,
    pub address: String,
    pub caller: Option<ModuleCaller<'a>>,
    /// What the state holds within this instance.
    pub recorded: Option<&'a StateTree<'a>>,
    pub role: ModuleRole<'a>,
    /// The version of this module, or of one that calls it, is not certain.
    pub is_version_uncertain: bool,
}

#[derive(Clone)]
pub(super) struct ModuleCaller<'a> {
    pub call: &'a ModuleCall,
    /// Where the call's inputs are evaluated.
    pub context: ExprContext,
}

#[derive(Clone, Copy)]
pub(super) enum ModuleRole<'a> {
    Plain,
    /// The stand-in for a call of the GKE module. `code` is that module's own, if it is on disk.
    StandIn {
        call: &'a ModuleCall,
        gke: &'a GkeCall,
        code: Option<ScopeId>,
    },
    /// The GKE module's own code, or a module that it calls.
    GkeCode {
        call: &'a ModuleCall,
    },
}

impl<'a> ModuleRole<'a> {
    pub(super) fn gke_call(self) -> Option<&'a ModuleCall> {
        match self {
            Self::Plain => None,
            Self::StandIn { call, .. } | Self::GkeCode { call } => Some(call),
        }
    }
}

pub(super) struct ResourceInstance<'a> {
    pub block: &'a ResourceBlock,
    /// Where the block's arguments are evaluated.
    pub context: ExprContext,
    pub recorded: Option<&'a Instance<'a>>,
    /// The attributes that have been read from the state so far, with `None` for one it lacks.
    pub read: HashMap<String, Option<Value>>,
}

/// What a lazy object of the language stands for.
#[derive(Clone, Copy)]
pub(super) enum InstanceId {
    Resource(ResourceId),
    Module(ScopeId),
}

/// The module instance that an expression is in, and the instance of its block.
#[derive(Clone)]
pub(super) struct ExprContext {
    pub scope: ScopeId,
    pub each: Each,
}

pub(super) type ScopeFrame<'a> = hcl::Frame<'a, ExprContext>;

impl ExprContext {
    /// The context of an expression that no `count` or `for_each` repeats, such as a local.
    pub(super) fn of_module(scope: ScopeId) -> Self {
        Self { scope, each: Each::default() }
    }

    pub(super) fn frame<'a>(&self) -> ScopeFrame<'a> {
        hcl::Frame::new(self.clone())
    }
}

/// What `count.index`, `each.key` and `each.value` mean in one instance.
#[derive(Clone, Default)]
pub(super) struct Each {
    pub key: Option<Key>,
    pub key_marks: Marks,
    pub value: Option<Value>,
}

impl Each {
    pub(super) fn attribute(&self, name: &str) -> Option<Value> {
        match (name, &self.key) {
            ("index", Some(Key::Index(index))) => {
                Some(Value::from(*index as usize).marked(self.key_marks))
            }
            ("key", Some(Key::Name(key))) => Some(Value::from(key.as_str()).marked(self.key_marks)),
            ("value", _) => self.value.clone(),
            _ => None,
        }
    }
}
