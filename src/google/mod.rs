//! Read-only access to Google's APIs: credentials, one retrying client, and the calls that a scan makes.

mod call;
mod client;
mod compute;
mod container;
mod credentials;
mod error;
mod failure;
mod listing;
mod logging;
mod projects;
mod retry;
mod settings;
mod slots;
mod storage;
mod transport;

pub use call::{Api, Call};
pub use client::{ApiCounts, Google};
pub use compute::{FirewallPolicy, GroupSizes, PolicyId};
pub use container::Clusters;
pub use error::ApiError;
pub use failure::ErrorClass;
pub use listing::Listing;
pub use logging::{AuditEntry, AuditLog};
pub use settings::{Limits, SettingsError};
pub use storage::{CustomerKey, StorageObject};

// The state backends that are not Google's share its connections, retries and limits.
pub(crate) use failure::{Failure, Hint, one_line, root_cause};
pub(crate) use retry::Payload;
pub(crate) use settings::{below, first_set, web_url};
pub(crate) use transport::{Reply, secret_header, too_large};
