//! What the Terraform code says about a resource, and how much of that code could be read.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalog::Attribute;
use crate::model::DeclaredBy;
use crate::model::code::CodeLocation;
use crate::model::site::Sites;
use crate::projection::{Attributes, CodedVersion};

/// One resource as the code writes it.
#[derive(Debug)]
pub(crate) struct InCode {
    pub attributes: Attributes,
    pub min_master_version: Option<Box<CodedVersion>>,
    pub at: CodeLocation,
    pub sites: Sites,
    /// The paths in `lifecycle.ignore_changes`, from this resource on. The empty path covers
    /// everything.
    pub ignore_changes: Vec<Vec<String>>,
    /// False for an inline pool or rule that the state holds and the code does not mention.
    pub is_written: bool,
    /// The resource lies in a part of the code that was not evaluated, which may set more.
    pub is_partial: bool,
    /// The GKE module makes it. What that is passed counts here, even where a release drops it.
    pub is_in_gke_module: bool,
    pub certainty: Certainty,
}

/// Whether the code that was read for a resource is the code that Terraform runs, surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    Certain,
    /// The version of its module is not certain, but the module's caller asks for the resource.
    Requested,
    /// Another version of its module might not even make the resource.
    Provisional,
}

/// What the code says about one resource.
#[derive(Clone, Debug)]
pub(crate) enum CodeReading {
    /// The stack has no code.
    NotGiven,
    Fresh(Arc<InCode>),
    /// The code cannot be evaluated now. This is what it said when it last could.
    LastGood(Arc<InCode>),
    /// The evaluation did not list the resource. Only with whole knowledge does that prove that
    /// the code does not make it.
    Unlisted(CodeKnowledge),
    /// The code is broken and has never been read, so even what it marks sensitive is unknown.
    Unreadable,
}

/// How much the code's silence about an attribute is worth, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CodeKnowledge {
    NotGiven,
    /// The code may set the attribute, to a value that is not known.
    Unknown,
    /// Only some of the resource's code was evaluated.
    Partial,
    Whole,
}

impl CodeReading {
    /// The fresh or the last good reading.
    pub(crate) fn latest(&self) -> Option<&InCode> {
        match self {
            Self::Fresh(code) | Self::LastGood(code) => Some(code),
            Self::NotGiven | Self::Unlisted(_) | Self::Unreadable => None,
        }
    }

    pub(crate) fn knowledge(&self) -> CodeKnowledge {
        match self {
            Self::NotGiven => CodeKnowledge::NotGiven,
            Self::LastGood(_) | Self::Unreadable => CodeKnowledge::Unknown,
            Self::Fresh(code) => code.knowledge(),
            Self::Unlisted(knowledge) => *knowledge,
        }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.knowledge() == CodeKnowledge::Unknown
    }

    /// This reading of an unlisted resource or, if the one before it knew more, that one.
    pub(crate) fn or_last_good(self, previous: &Self) -> Self {
        match (&self, previous) {
            (_, Self::Fresh(code) | Self::LastGood(code))
                if self.knowledge() < code.knowledge() =>
            {
                Self::LastGood(code.clone())
            }
            (Self::Unreadable, Self::Unlisted(_)) => Self::Unlisted(CodeKnowledge::Unknown),
            _ => self,
        }
    }
}

impl InCode {
    /// Whether another version of the resource's module might not declare this. Without an
    /// attribute, what is declared is that the resource exists.
    pub(crate) fn is_provisional(&self, by: DeclaredBy, attribute: Option<&Attribute>) -> bool {
        match (by, attribute) {
            (DeclaredBy::Code, Some(attribute)) => self.attributes.is_provisional(attribute),
            (DeclaredBy::Code, None) => self.certainty == Certainty::Provisional,
            (DeclaredBy::Default, _) => self.certainty != Certainty::Certain,
            (DeclaredBy::Expectation | DeclaredBy::State, _) => false,
        }
    }

    fn knowledge(&self) -> CodeKnowledge {
        if self.is_partial { CodeKnowledge::Partial } else { CodeKnowledge::Whole }
    }
}

/// How the evaluation of one state's code went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CodeStatus {
    NotGiven,
    Failed,
    Evaluated(Arc<UnevaluatedParts>),
}

impl CodeStatus {
    /// The reading of a resource that the evaluation did not list.
    pub(crate) fn reading_of_unlisted(&self, address: &str) -> CodeReading {
        match self {
            Self::NotGiven => CodeReading::NotGiven,
            Self::Failed => CodeReading::Unreadable,
            Self::Evaluated(parts) => CodeReading::Unlisted(parts.knowledge_of(address)),
        }
    }
}

/// The modules and resources that were not wholly evaluated, by address. The root's is empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct UnevaluatedParts(HashMap<String, CodeKnowledge>);

impl UnevaluatedParts {
    pub(crate) fn insert(&mut self, address: &str, knowledge: CodeKnowledge) {
        let least = self.0.entry(address.to_owned()).or_insert(knowledge);
        *least = knowledge.min(*least);
    }

    /// The least that is known of any part that is, or encloses, the instance at this address.
    pub(crate) fn knowledge_of(&self, address: &str) -> CodeKnowledge {
        let enclosing = address.match_indices(['.', '[']).map(|(end, _)| &address[..end]);
        let parts = enclosing.chain(["", address]).filter_map(|part| self.0.get(part));
        parts.copied().min().unwrap_or(CodeKnowledge::Whole)
    }
}
