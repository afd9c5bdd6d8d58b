//! HCP Terraform and Terraform Enterprise.

mod block;
mod locks;
mod server;
mod workspace;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use url::Url;

use self::locks::LocalLocks;
use self::server::HcpServer;
use super::address::SourceAddress;
use super::entry::StateEntry;
use super::error::BackendError;
use super::{layout, web};
use crate::config::Environment;
use crate::hosts::Hosts;
use crate::http::{ErrorClass, HttpClient, RequestError, first_set, one_line};

const DEFAULT_HOST: &str = "app.terraform.io";

/// `hcp://ORGANIZATION/WORKSPACE`, where the workspace may be a glob or left out.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct WorkspacePattern {
    host: Option<Url>,
    organization: String,
    name: String,
    /// The part of each name that Terraform leaves out of its own name for the workspace.
    prefix: String,
    /// The query that narrows a search to the workspaces with a `cloud` block's tags.
    tag_filter: Vec<(String, String)>,
    token: Option<String>,
}

impl WorkspacePattern {
    pub(super) fn parse(address: &SourceAddress<'_>) -> Result<Self, BackendError> {
        address.allow_only(&["hostname"])?;
        let (organization, name) = address.path.split_once('/').unwrap_or((address.path, ""));
        let name = match name.trim_end_matches('/') {
            "" => "*",
            name => name,
        };
        if organization.is_empty() || organization.contains('.') || name.contains('/') {
            return Err(BackendError::new(
                format!("hcp://{} names no workspace", one_line(address.path)),
                "write it like hcp://ORGANIZATION/WORKSPACE, \
                with ?hostname=HOST for Terraform Enterprise",
            ));
        }
        layout::compile_glob(name)?;
        let host = address
            .parameter("hostname")
            .map(|host| web::parse_endpoint("the hostname parameter", host))
            .transpose()?;
        let organization = organization.to_owned();
        Ok(Self { host, organization, name: name.to_owned(), ..Self::default() })
    }

    pub(super) fn host_and_tags(&self) -> impl Hash {
        (&self.host, &self.tag_filter)
    }
}

impl fmt::Display for WorkspacePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hcp://{}/{}", self.organization, self.name)
    }
}

pub(super) struct HcpClient {
    http: HttpClient,
    environment: Environment,
    hosts: Arc<Hosts>,
    local_locks: Arc<LocalLocks>,
}

impl HcpClient {
    pub(super) fn new(http: HttpClient, environment: Environment) -> Self {
        let hosts = Arc::new(Hosts::new(http.clone(), environment.clone()));
        Self { http, environment, hosts, local_locks: Arc::default() }
    }

    /// Lists the workspaces that match and have a state.
    pub(super) async fn list(
        &self,
        wanted: &WorkspacePattern,
    ) -> Result<Vec<StateEntry>, BackendError> {
        let mut entries = self.find(wanted).await?;
        for entry in &mut entries {
            if let Some(name) = entry.workspace.strip_prefix(&wanted.prefix) {
                entry.workspace = name.to_owned();
            }
        }
        Ok(entries)
    }

    async fn find(&self, wanted: &WorkspacePattern) -> Result<Vec<StateEntry>, BackendError> {
        let server = self.server_of(wanted)?;
        let Some(wildcard) = wanted.name.find(['*', '[', '{']) else {
            return find_one(&server, wanted).await.map_err(|error| server::explain(&error));
        };
        let matcher = layout::compile_glob(&wanted.name)?;
        let found = self.search(&server, wanted, &wanted.name[..wildcard]).await;
        let mut entries = found.map_err(|error| server::explain(&error))?;
        entries.retain(|entry| matcher.is_match(&entry.workspace));
        Ok(entries)
    }

    fn server_of(&self, wanted: &WorkspacePattern) -> Result<Arc<HcpServer>, BackendError> {
        let host = match (&wanted.host, first_set(&self.environment, &["TF_CLOUD_HOSTNAME"])) {
            (Some(host), _) => host.clone(),
            (None, Some((variable, host))) => web::parse_endpoint(variable, host)?,
            (None, None) => web::parse_endpoint("the default", DEFAULT_HOST)?,
        };
        Ok(Arc::new(HcpServer {
            hosts: Arc::clone(&self.hosts),
            url: host,
            token: wanted.token.clone(),
            local_locks: Arc::clone(&self.local_locks),
        }))
    }

    /// Lists the workspaces whose names contain `text`.
    ///
    /// One request covers a hundred of them, since each names its current state version.
    async fn search(
        &self,
        server: &Arc<HcpServer>,
        wanted: &WorkspacePattern,
        text: &str,
    ) -> Result<Vec<StateEntry>, RequestError> {
        let organization = wanted.organization.as_str();
        let path = ["organizations", organization, "workspaces"];
        let mut entries = Vec::new();
        for page in 1..=self.http.limits().pages {
            let number = page.to_string();
            let mut query =
                vec![("search[name]", text), ("page[size]", "100"), ("page[number]", &number)];
            query.extend(wanted.tag_filter.iter().map(|(name, value)| (&**name, &**value)));
            let reply = server.get_with_runs(&path, &query).await?;
            for found in reply["data"].as_array().ok_or_else(server::unexpected_reply)? {
                entries.extend(workspace::entry(server, organization, found, &reply));
            }
            match reply["meta"]["pagination"]["next-page"].as_u64() {
                None => return Ok(entries),
                Some(next) if next <= page as u64 => break,
                Some(_) => {}
            }
        }
        Err(RequestError::new(ErrorClass::BadReply, "the list of workspaces does not end"))
    }
}

/// A 404 stays an error, because the server also answers so when the token may not see a workspace.
async fn find_one(
    server: &Arc<HcpServer>,
    wanted: &WorkspacePattern,
) -> Result<Vec<StateEntry>, RequestError> {
    let path = ["organizations", &wanted.organization, "workspaces", &wanted.name];
    let reply = server.get_with_runs(&path, &[]).await?;
    Ok(Vec::from_iter(workspace::entry(server, &wanted.organization, &reply["data"], &reply)))
}
