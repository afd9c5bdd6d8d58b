//! Turns a state instance, an API object, code or an expectation into [`Attributes`], through the catalog.

mod api;
mod attributes;
mod code;
mod expectation;
mod implied;
mod json;
mod naming;
mod read;
mod state;

pub use api::{LiveCluster, LiveFirewall, LivePolicyRule, LivePool};
pub use attributes::Attributes;
pub use code::{Coded, CodedCluster, CodedVersion, UnknownArgument, from_code};
pub use expectation::{Expected, InvalidExpectation};
pub use naming::{ProviderDefaults, TerraformType, name_in_code};
pub use state::{
    Projected, Stored, StoredCluster, StoredPolicy, StoredPool, StoredRule, from_state,
};

use crate::model::InvalidName;

/// Why a resource could not be read. The caller knows which file or call it came from.
#[derive(Debug, thiserror::Error)]
pub enum ProjectionError {
    #[error("its JSON cannot be read: {0}")]
    Json(#[from] serde_json::Error),
    #[error("{attribute}: {problem}")]
    Invalid { attribute: String, problem: String },
    #[error("it has no {0}, so it cannot be matched with a live resource")]
    Lacks(&'static str),
    #[error(transparent)]
    Name(#[from] InvalidName),
}
