//! Read-only access to Google's APIs: credentials, one client, and the calls that a scan makes.

mod call;
mod client;
mod compute;
mod container;
mod credentials;
mod endpoint;
mod error;
mod fetch;
mod logging;
mod page;
mod projects;
mod request;
mod storage;

pub use call::{Api, Call};
pub use client::{ApiCounts, Google};
pub use compute::{FirewallPolicy, GroupSizes, PolicyId};
pub use container::Clusters;
pub use error::ApiError;
pub use logging::{AuditEntry, AuditLog};
pub use page::RawItems;
pub use projects::ListedProject;
pub use storage::{CustomerKey, StorageObject};
