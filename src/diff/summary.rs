//! A difference in one sentence, whose words depend on which side was seen to move.

use serde::{Deserialize, Serialize};

use crate::model::Origin;

/// The parts of a summary. One scan cannot always tell the origin, so they are joined later.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// What is so, with no claim that anything moved: "admits".
    pub(super) plain: String,
    /// The same as a move of live, for a difference that has such words: "now admits".
    pub(super) as_move: Option<String>,
    pub(super) state_agrees: bool,
    pub(super) blind_spot: Option<BlindSpot>,
}

impl Summary {
    /// The sentence for a finding with this origin.
    pub(crate) fn given(&self, origin: Option<Origin>) -> String {
        let as_move = self.as_move.as_deref().filter(|_| origin == Some(Origin::Live));
        let mut clauses = vec![as_move.unwrap_or(&self.plain)];
        if origin == Some(Origin::Code) {
            clauses.push("merged, not applied");
        } else if self.state_agrees {
            clauses.push("the state agrees with live");
        }
        clauses.extend(self.blind_spot.map(BlindSpot::explanation));
        clauses.join("; ")
    }
}

impl From<String> for Summary {
    /// A sentence that is finished already.
    fn from(plain: String) -> Self {
        Self { plain, ..Self::default() }
    }
}

/// Why `terraform plan` may not show a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum BlindSpot {
    Expectation,
    IgnoreChanges,
    /// The state echoes `min_master_version`, whatever the control plane runs.
    VersionFloor,
    /// The provider loses the setting, or suppresses this difference in it.
    Provider,
    /// What a caller passes to the GKE module counts, though some releases drop it.
    ModuleInput,
}

impl BlindSpot {
    fn explanation(self) -> &'static str {
        match self {
            Self::Expectation => "a plan does not check expectations",
            Self::IgnoreChanges => "ignore_changes keeps it out of a plan",
            Self::VersionFloor => "a plan does not check the version that runs",
            Self::Provider => "the provider may keep it out of a plan",
            Self::ModuleInput => "a plan shows it unless the module drops the input",
        }
    }
}
