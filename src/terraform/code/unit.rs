//! What Terragrunt gives to Terraform for one unit.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::hcl::{MappingKind, ParsedAttribute, Value};
use crate::model::code::CodeLocation;
use crate::model::site::{Holder, Names, Shape, Step};

/// It has no `Debug`, since a value may be a secret.
pub(crate) struct UnitInputs {
    /// The start of the unit's file.
    pub at: CodeLocation,
    pub inputs: NamedValues,
    /// The `env_vars` of `extra_arguments`, which win over the environment.
    pub environment: NamedValues,
    /// In the order in which they apply.
    pub options: Vec<UnitOption>,
    /// Every var file that the unit names or reads, so that none passes for one that nobody named.
    pub var_files: Vec<PathBuf>,
    pub sites: Arc<dyn UnitSites>,
}

/// An object of which some values, or even some names, may not be known.
#[derive(Clone, Default)]
pub(crate) struct NamedValues {
    pub known: BTreeMap<Arc<str>, Value>,
    /// The unknown that any other name may have. `None` if there certainly is no other.
    pub rest: Option<Value>,
}

impl NamedValues {
    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.known.get(name).or(self.rest.as_ref())
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.rest {
            None => Value::object(self.known.clone()),
            Some(rest) => {
                Value::mapping(MappingKind::Partial, self.known.clone()).marked(rest.marks)
            }
        }
    }
}

/// A `-var` or `-var-file` of `extra_arguments`.
pub(crate) enum UnitOption {
    Var {
        name: Arc<str>,
        text: Value,
    },
    /// A var file outside the root, which many units may share, and so is parsed already.
    VarFile(Vec<ParsedAttribute>),
    /// The path of a var file from the root, in whichever of its layers.
    VarFileInRoot(Arc<str>),
    /// Something that may set any variable, with the unknown that stands for each.
    Unknown(Value),
}

/// Tells a remedy where a unit's values are written, and which other units an edit would reach.
pub(crate) trait UnitSites: Send + Sync {
    /// Where a part of an input is written, or would have to be added.
    fn input(&self, name: &Arc<str>, wanted: &[Step]) -> InputSite;

    /// The line may be in Terragrunt's files, in a var file or in the code. For a generated file,
    /// it is that of the `generate` block.
    fn other_units(&self, at: &CodeLocation, steps: &[Step]) -> Names;
}

pub(crate) struct InputSite {
    pub holder: Arc<Holder>,
    pub steps: Vec<Step>,
    pub shape: Shape,
}
