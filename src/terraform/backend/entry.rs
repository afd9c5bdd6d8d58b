//! One state that a source was found to hold.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;

use super::{bucket, hcp, http};
use crate::google::one_line;
use crate::model::text;

#[derive(Clone, Debug)]
pub struct StateEntry {
    /// For people: a URL without credentials or query, or a path as the user would write it.
    pub url: String,
    /// The same for one state however it is reached, be it through two sources or a symbolic link.
    pub identity: String,
    pub workspace: String,
    /// Its folder relative to the source, or `.`.
    pub path: String,
    pub revision: Revision,
    pub lock: Option<Lock>,
    pub(super) handle: Handle,
}

/// What the backend needs to find the state again.
#[derive(Clone)]
pub(super) enum Handle {
    /// A pipe, or standard input if there is no path.
    Stream(Option<PathBuf>),
    File(PathBuf),
    Object(Arc<bucket::Store>, bucket::Object),
    Http(Arc<http::State>),
    Hcp(Arc<hcp::Workspace>),
}

/// Opaque, since a handle can hold a password or a signed URL.
impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// Equal revisions of one state have equal content.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Revision(pub(super) String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateStatus {
    pub revision: Revision,
    pub lock: Option<Lock>,
}

/// Terraform's lock on a state. A crash leaves one behind. A lock that cannot be read counts as none, which hides nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    pub operation: Operation,
    pub who: String,
    pub created: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Apply,
    /// A plan, an edit of the state, or a lock taken by hand.
    Other,
}

impl Lock {
    /// The most that is read of a lock file.
    pub(super) const MAX_BYTES: usize = 64 << 10;

    pub fn is_apply(&self) -> bool {
        self.operation == Operation::Apply
    }

    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Info {
            operation: String,
            #[serde(default)]
            who: String,
            #[serde(default)]
            created: String,
        }
        let info: Info = serde_json::from_str(&text::decode(bytes)).ok()?;
        let operation = if info.operation == "OperationTypeApply" {
            Operation::Apply
        } else {
            Operation::Other
        };
        Some(Self { operation, who: one_line(&info.who), created: info.created.parse().ok() })
    }
}
