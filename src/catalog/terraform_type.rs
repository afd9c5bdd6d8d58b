//! The Terraform resource types that are compared.

use std::fmt;
use std::str::FromStr;

use strum::IntoEnumIterator;

use super::descriptor;
use crate::model::{NameForm, ResourceType};

/// A Terraform resource type, such as `google_compute_firewall`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TerraformType {
    form: &'static NameForm,
    resource_type: ResourceType,
    is_policy: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("resources of this Terraform type are not compared")]
pub struct TypeNotCompared;

impl TerraformType {
    /// Every type that is compared.
    pub fn iter() -> impl Iterator<Item = Self> {
        ResourceType::iter().flat_map(|resource_type| {
            let new = move |is_policy| move |form| Self { form, resource_type, is_policy };
            let single = resource_type.name_forms().iter().map(new(false));
            let policies = descriptor(resource_type).policy_types.iter().map(new(true));
            single.chain(policies)
        })
    }

    /// What an instance is, or for a policy, what it holds.
    pub fn resource_type(self) -> ResourceType {
        self.resource_type
    }

    /// Whether it is a `*_with_rules` resource.
    pub fn is_policy(self) -> bool {
        self.is_policy
    }

    /// How an instance's arguments make up Google's name for it.
    pub fn name_form(self) -> &'static NameForm {
        self.form
    }
}

impl FromStr for TerraformType {
    type Err = TypeNotCompared;

    fn from_str(name: &str) -> Result<Self, TypeNotCompared> {
        Self::iter().find(|known| known.form.terraform_type == name).ok_or(TypeNotCompared)
    }
}

impl From<TerraformType> for &'static str {
    fn from(terraform_type: TerraformType) -> Self {
        terraform_type.form.terraform_type
    }
}

impl fmt::Debug for TerraformType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.form.terraform_type)
    }
}
