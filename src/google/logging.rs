//! Admin Activity audit logs: who changed what.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use strum::IntoEnumIterator;

use super::call::{Call, CallTarget};
use super::client::Google;
use super::error::ApiError;
use super::page::{RawItems, ReplyShape};
use crate::catalog::{self, Logged, Service};
use crate::model::ResourceType;

/// Logging allows a project 60 searches a minute, shared with people, and each page is one.
const MAX_PAGES: usize = 5;
const PAGE_SIZE: u32 = 500;

/// The filter for the changes to every type that is compared. Its `:` means "contains", in any
/// letter case, so `firewallPolicies.` covers network and regional policies too.
fn filter(since: Timestamp) -> String {
    let in_compute =
        ResourceType::iter().filter(|it| catalog::descriptor(*it).service == Service::Compute);
    let collections: BTreeSet<_> = in_compute.filter_map(logged_collection).collect();
    let methods: Vec<_> = collections.iter().map(|name| format!(r#""{name}.""#)).collect();
    format!(
        "log_id(\"cloudaudit.googleapis.com/activity\") AND \
         (protoPayload.serviceName=\"container.googleapis.com\" OR \
         (protoPayload.serviceName=\"compute.googleapis.com\" AND \
         protoPayload.methodName:({}))) AND timestamp>=\"{since}\"",
        methods.join(" OR ")
    )
}

/// The collection whose methods change a resource of this type, such as `routers` for a NAT.
fn logged_collection(resource_type: ResourceType) -> Option<&'static str> {
    let is_on_parent = catalog::descriptor(resource_type).logged != Logged::OnItself;
    resource_type.name_forms()[0].collections().nth_back(usize::from(is_on_parent))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct AuditLog {
    /// The newest entry comes first.
    pub entries: Vec<AuditEntry>,
    /// The search was cut short, so older entries may exist.
    pub truncated: bool,
}

/// One logged change. All of its text comes from outside, and its author chose the user agent.
#[derive(Clone, Debug)]
pub(crate) struct AuditEntry {
    pub time: Timestamp,
    pub principal: Option<String>,
    pub user_agent: Option<String>,
    pub method: String,
    pub resource_name: String,
    /// Attempts that changed nothing are logged too.
    pub failed: bool,
    /// This ID joins the entries for the start and the end of one long operation.
    pub operation: Option<String>,
    pub request: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LogEntry {
    timestamp: Timestamp,
    #[serde(default)]
    proto_payload: AuditPayload,
    #[serde(default)]
    operation: LogOperation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AuditPayload {
    method_name: String,
    resource_name: String,
    authentication_info: AuthenticationInfo,
    request_metadata: RequestMetadata,
    status: RpcStatus,
    request: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthenticationInfo {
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
struct RpcStatus {
    code: i64,
}

#[derive(Default, Deserialize)]
struct LogOperation {
    id: Option<String>,
}

impl From<LogEntry> for AuditEntry {
    fn from(LogEntry { timestamp, proto_payload: payload, operation }: LogEntry) -> Self {
        let AuthenticationInfo { principal_email, principal_subject } = payload.authentication_info;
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
    /// Lists changes to the project's resources of the types that are compared.
    pub(crate) async fn admin_activity(
        &self,
        project: &str,
        since: Timestamp,
    ) -> Result<AuditLog, ApiError> {
        let search = json!({
            "resourceNames": [format!("projects/{project}")],
            "filter": filter(since),
            "orderBy": "timestamp desc",
            "pageSize": PAGE_SIZE,
        });
        let read = |pages, truncated| {
            let entries = RawItems::from_pages(pages).parse::<LogEntry>()?;
            Ok(AuditLog { entries: entries.into_iter().map(AuditEntry::from).collect(), truncated })
        };
        self.request(Call::ListLogEntries, CallTarget::project(project), &["entries:list"])
            .body(search)
            .list_first(MAX_PAGES, ReplyShape::list("entries", &[]), read)
            .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_filter_names_what_each_type_is_changed_through() {
        let methods = r#"("firewallPolicies." OR "firewalls." OR "routers." OR "subnetworks.")"#;
        assert!(filter(Timestamp::UNIX_EPOCH).contains(methods));
    }
}
