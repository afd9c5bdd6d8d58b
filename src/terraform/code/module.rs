//! One folder's declarations, with its override files applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::address::AddressPart;
use super::evaluation::IgnoreChanges;
use crate::hcl::{Block, Expr, ParsedAttribute, ParsedBody, Type};
use crate::model::code::CodeLocation;

type ByName<T> = BTreeMap<Arc<str>, T>;
/// Resources or data sources by type, and then by name.
pub(super) type ResourceBlocks = ByName<Arc<ByName<ResourceBlock>>>;
pub(super) type Variables = ByName<Variable>;

/// A clone shares its declarations until it is added to, so the units of one source cost little.
#[derive(Clone, Debug, Default)]
pub(super) struct ParsedModule {
    pub variables: Arc<Variables>,
    pub locals: Arc<ByName<ParsedAttribute>>,
    pub outputs: Arc<ByName<OutputBlock>>,
    pub resources: Arc<ResourceBlocks>,
    pub data_sources: Arc<ResourceBlocks>,
    pub calls: Arc<ByName<ModuleCall>>,
    /// The key is the name and alias, as in `google.west`.
    pub providers: Arc<ByName<ParsedBody>>,
    /// The `backend`, `cloud` and `encryption` blocks, in the order in which they apply.
    pub settings: Vec<Block>,
    /// The module has something that Terraform would reject and OpenTofu accepts.
    pub has_tofu_syntax: bool,
    pub moves: Vec<MovedBlock>,
    pub removals: Vec<RemovedBlock>,
    /// The backend is `cloud` or `remote`, whose workspaces hold variables of their own.
    pub has_remote_variables: bool,
}

impl ParsedModule {
    /// The module that two sets of files make together. Returns `None` if they declare the same
    /// thing, since only their files, taken in order, show which wins or that it is an error.
    pub(super) fn joined(&self, other: Self) -> Option<Self> {
        let has_backend = |it: &Self| it.settings.iter().any(|block| &*block.kind != "encryption");
        let has_encryption = |it: &Self| it.settings.iter().any(|it| &*it.kind == "encryption");
        if (has_backend(self) && has_backend(&other))
            || (has_encryption(self) && has_encryption(&other))
        {
            return None;
        }
        Some(Self {
            variables: union(&self.variables, other.variables)?,
            locals: union(&self.locals, other.locals)?,
            outputs: union(&self.outputs, other.outputs)?,
            resources: union_by_type(&self.resources, &other.resources)?,
            data_sources: union_by_type(&self.data_sources, &other.data_sources)?,
            calls: union(&self.calls, other.calls)?,
            providers: union(&self.providers, other.providers)?,
            settings: [self.settings.clone(), other.settings].concat(),
            has_tofu_syntax: self.has_tofu_syntax || other.has_tofu_syntax,
            moves: [self.moves.clone(), other.moves].concat(),
            removals: [self.removals.clone(), other.removals].concat(),
            has_remote_variables: self.has_remote_variables || other.has_remote_variables,
        })
    }

    /// Adds those of the variables that the module does not declare itself.
    pub(super) fn assume_variables(&mut self, assumed: &Arc<Variables>) {
        let own = std::mem::replace(&mut self.variables, assumed.clone());
        for (name, variable) in Arc::unwrap_or_clone(own) {
            Arc::make_mut(&mut self.variables).insert(name, variable);
        }
    }
}

/// Returns `None` if a name is in both.
fn union<T: Clone>(shared: &Arc<ByName<T>>, own: Arc<ByName<T>>) -> Option<Arc<ByName<T>>> {
    let mut all = shared.clone();
    for (name, item) in Arc::unwrap_or_clone(own) {
        if Arc::make_mut(&mut all).insert(name, item).is_some() {
            return None;
        }
    }
    Some(all)
}

fn union_by_type(
    shared: &Arc<ResourceBlocks>,
    own: &ResourceBlocks,
) -> Option<Arc<ResourceBlocks>> {
    let mut all = shared.clone();
    for (kind, blocks) in own {
        let of_type = Arc::make_mut(&mut all).entry(kind.clone()).or_default();
        *of_type = union(of_type, blocks.clone())?;
    }
    Some(all)
}

#[derive(Clone, Debug)]
pub(super) struct Variable {
    /// This is `None` if the variable declares no type.
    pub kind: Option<Type>,
    pub default: Option<ParsedAttribute>,
    pub sensitive: bool,
    pub nullable: bool,
    /// The module is not at hand, and is only known to have this variable, of whatever type.
    pub is_assumed: bool,
    pub at: CodeLocation,
}

#[derive(Clone, Debug)]
pub(super) struct OutputBlock {
    pub value: ParsedAttribute,
    pub sensitive: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Repetition {
    Once,
    Count(ParsedAttribute),
    ForEach(ParsedAttribute),
    /// OpenTofu's `lifecycle { enabled = ... }`: one instance without a key, or none.
    Enabled(ParsedAttribute),
}

impl Repetition {
    pub(super) fn argument(&self) -> Option<&ParsedAttribute> {
        match self {
            Self::Once => None,
            Self::Count(argument) | Self::ForEach(argument) | Self::Enabled(argument) => {
                Some(argument)
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct ResourceBlock {
    /// The address within its module: `google_compute_firewall.ssh` or `data.google_project.this`.
    pub address: Arc<str>,
    pub kind: Arc<str>,
    pub is_data: bool,
    pub repetition: Repetition,
    pub provider: ProviderName,
    pub ignore_changes: IgnoreChanges,
    /// The body lacks the arguments and blocks that are Terraform's own, such as `count`.
    pub body: ParsedBody,
    pub at: CodeLocation,
}

#[derive(Clone, Debug)]
pub(super) struct ModuleCall {
    pub address: Arc<str>,
    /// This is `None` if the source is not a plain string.
    pub source: Option<Arc<str>>,
    pub source_argument: Option<ParsedAttribute>,
    pub version_argument: Option<ParsedAttribute>,
    pub repetition: Repetition,
    /// Maps the module's name for a provider to the caller's name for it.
    pub providers: ByName<ProviderName>,
    pub inputs: Vec<ParsedAttribute>,
    pub at: CodeLocation,
}

/// The `source` and `version` of a call, each with the reason if it is not known.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CallTarget {
    pub source: Result<Arc<str>, Arc<str>>,
    pub version: Result<Option<Arc<str>>, Arc<str>>,
}

impl CallTarget {
    pub(super) fn is_known(&self) -> bool {
        self.source.is_ok() && self.version.is_ok()
    }
}

impl ModuleCall {
    const OF_UNIT: &str = "the unit";

    /// Stands for the way in which a Terragrunt unit hands its inputs to its source.
    pub(super) fn of_unit(inputs: Vec<ParsedAttribute>, at: CodeLocation) -> Self {
        Self {
            address: Self::OF_UNIT.into(),
            source: None,
            source_argument: None,
            version_argument: None,
            repetition: Repetition::Once,
            providers: ByName::new(),
            inputs,
            at,
        }
    }

    pub(super) fn is_of_unit(&self) -> bool {
        &*self.address == Self::OF_UNIT
    }

    /// Returns `None` if the source or the version must be evaluated.
    pub(super) fn constant_target(&self) -> Option<CallTarget> {
        let version = match &self.version_argument {
            Some(version) => Some(version.expr.literal()?.text().ok()?),
            None => None,
        };
        Some(CallTarget { source: Ok(self.source.clone()?), version: Ok(version) })
    }
}

/// A reference to a provider block, such as `google-beta.west`.
#[derive(Clone, Debug)]
pub(super) struct ProviderName {
    /// This is empty for a reference that cannot be read.
    pub name: Arc<str>,
    /// The key in OpenTofu's `google.by_region[each.key]`.
    pub key: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(super) struct MovedBlock {
    pub from: Vec<AddressPart>,
    pub to: Vec<AddressPart>,
}

#[derive(Clone, Debug)]
pub(super) struct RemovedBlock {
    pub from: Vec<AddressPart>,
    /// The value of `lifecycle.destroy`, or `None` if that is not set.
    pub destroy: Option<bool>,
}
