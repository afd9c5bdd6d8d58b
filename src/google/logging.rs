//! Admin Activity audit logs: who changed what.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::call::{Call, Scope};
use super::listing::{Listing, Shape};
use super::{ApiError, Google};

/// Logging allows a project 60 searches a minute, shared with people, and each page is one.
const MAX_PAGES: usize = 5;
const PAGE_SIZE: u32 = 500;
/// `:` means "contains", in any letter case, so network and regional policies are covered too.
const RELEVANT: &str = r#"log_id("cloudaudit.googleapis.com/activity") AND (protoPayload.serviceName="container.googleapis.com" OR protoPayload.methodName:("compute.firewalls." OR "firewallPolicies."))"#;

#[derive(Clone, Debug, Default)]
pub struct AuditLog {
    /// Newest first.
    pub entries: Vec<AuditEntry>,
    /// The search was cut short, so older entries may exist.
    pub truncated: bool,
}

/// All of its text comes from outside, and the caller chooses the user agent.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub time: Timestamp,
    pub principal: Option<String>,
    pub user_agent: Option<String>,
    pub method: String,
    pub resource_name: String,
    /// Attempts that changed nothing are logged too.
    pub failed: bool,
    /// Joins the entries for the start and the end of one long operation.
    pub operation: Option<String>,
    pub request: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    timestamp: Timestamp,
    #[serde(default)]
    proto_payload: Payload,
    #[serde(default)]
    operation: Operation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Payload {
    method_name: String,
    resource_name: String,
    authentication_info: Caller,
    request_metadata: RequestMetadata,
    status: Status,
    request: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Caller {
    principal_email: Option<String>,
    principal_subject: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestMetadata {
    caller_supplied_user_agent: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: i64,
}

#[derive(Default, Deserialize)]
struct Operation {
    id: Option<String>,
}

impl From<Entry> for AuditEntry {
    fn from(Entry { timestamp, proto_payload: payload, operation }: Entry) -> Self {
        let Caller { principal_email, principal_subject } = payload.authentication_info;
        Self {
            time: timestamp,
            principal: principal_email
                .into_iter()
                .chain(principal_subject)
                .find(|name| !name.is_empty()),
            user_agent: payload.request_metadata.caller_supplied_user_agent,
            method: payload.method_name,
            resource_name: payload.resource_name,
            failed: payload.status.code != 0,
            operation: operation.id,
            request: payload.request,
        }
    }
}

impl Google {
    /// Changes to the project's clusters, node pools, firewall rules and firewall policies.
    pub async fn admin_activity(
        &self,
        project: &str,
        since: Timestamp,
    ) -> Result<AuditLog, ApiError> {
        let mut request =
            self.request(Call::ListLogEntries, Scope::project(project), &["entries:list"]);
        request.body = Some(json!({
            "resourceNames": [format!("projects/{project}")],
            "filter": format!(r#"{RELEVANT} AND timestamp>="{since}""#),
            "orderBy": "timestamp desc",
            "pageSize": PAGE_SIZE,
        }));
        request
            .list_first(MAX_PAGES, Shape::list("entries", &[]), |pages, truncated| {
                let entries = Listing::from_iter(pages)
                    .parse::<Entry>()?
                    .into_iter()
                    .map(AuditEntry::from)
                    .collect();
                Ok(AuditLog { entries, truncated })
            })
            .await
    }
}
