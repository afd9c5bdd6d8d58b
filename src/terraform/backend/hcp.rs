//! HCP Terraform and Terraform Enterprise.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, header};
use serde_json::Value;
use url::Url;

use super::entry::{Handle, Lock, Operation, Revision, StateEntry, StateStatus};
use super::error::BackendError;
use super::layout;
use super::source::Address;
use super::web::{self, Get};
use crate::config::Environment;
use crate::google::{
    ErrorClass, Failure, Google, Payload, below, first_set, one_line, secret_header,
};
use crate::model::text;

const DEFAULT_HOST: &str = "app.terraform.io";

/// `hcp://ORGANIZATION/WORKSPACE`, where the workspace may be a glob or left out.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Workspaces {
    host: Option<Url>,
    organization: String,
    pattern: String,
}

impl Workspaces {
    pub fn parse(address: &Address<'_>) -> Result<Self, BackendError> {
        let [host] = address.parameters(["hostname"])?;
        let (organization, pattern) = address.path.split_once('/').unwrap_or((address.path, ""));
        let pattern = Some(pattern.trim_end_matches('/'))
            .filter(|pattern| !pattern.is_empty())
            .unwrap_or("*");
        if organization.is_empty() || organization.contains('.') || pattern.contains('/') {
            let fix = "write it like hcp://ORGANIZATION/WORKSPACE, with ?hostname=HOST for Terraform Enterprise";
            return Err(BackendError::new(
                format!("hcp://{} names no workspace", one_line(address.path)),
                fix,
            ));
        }
        layout::compile(pattern)?;
        let host = host.map(|host| web::endpoint("the hostname parameter", host)).transpose()?;
        Ok(Self { host, organization: organization.to_owned(), pattern: pattern.to_owned() })
    }
}

impl fmt::Display for Workspaces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hcp://{}/{}", self.organization, self.pattern)
    }
}

pub(super) struct Workspace {
    host: Url,
    id: String,
    state_version: String,
}

pub(super) struct Hcp {
    google: Google,
    environment: Environment,
}

impl Hcp {
    pub fn new(google: Google, environment: Environment) -> Self {
        Self { google, environment }
    }

    /// One request per hundred workspaces, since each names its current state version.
    pub async fn list(&self, wanted: &Workspaces) -> Result<Vec<StateEntry>, BackendError> {
        let (name, default) = first_set(&self.environment, &["TF_CLOUD_HOSTNAME"])
            .unwrap_or(("the default", DEFAULT_HOST));
        let host = wanted.host.clone().map_or_else(|| web::endpoint(name, default), Ok)?;
        let failed = |failure| error(&host, &failure);
        let entry = |workspace: &Value, reply: &Value| {
            let (name, id) =
                (workspace["attributes"]["name"].as_str()?, workspace["id"].as_str()?.to_owned());
            let StateStatus { revision, lock } = status(workspace, reply)?;
            Some(StateEntry {
                url: format!("hcp://{}/{name}", wanted.organization),
                identity: format!("{host}{id}"),
                workspace: name.to_owned(),
                path: ".".to_owned(),
                handle: Handle::Hcp(Arc::new(Workspace {
                    host: host.clone(),
                    id,
                    state_version: revision.0.clone(),
                })),
                revision,
                lock,
            })
        };
        let path = ["organizations", &wanted.organization, "workspaces"];
        let Some(wildcard) = wanted.pattern.find(['*', '[', '{']) else {
            let reply = self
                .workspaces(&host, &[&path[..], &[&wanted.pattern]].concat(), &[])
                .await
                .map_err(failed)?;
            return Ok(entry(&reply["data"], &reply).into_iter().collect());
        };
        let (matcher, mut entries) = (layout::compile(&wanted.pattern)?, Vec::new());
        for page in 1..=self.google.limits().pages {
            let query = [
                ("search[name]", &wanted.pattern[..wildcard]),
                ("page[size]", "100"),
                ("page[number]", &page.to_string()),
            ];
            let reply = self.workspaces(&host, &path, &query).await.map_err(failed)?;
            let found = reply["data"].as_array().ok_or_else(|| failed(unexpected()))?.iter();
            entries.extend(
                found
                    .filter_map(|found| entry(found, &reply))
                    .filter(|entry| matcher.is_match(&entry.workspace)),
            );
            match reply["meta"]["pagination"]["next-page"].as_u64() {
                None => return Ok(entries),
                Some(next) if next <= page as u64 => break,
                Some(_) => {}
            }
        }
        Err(failed(Failure::new(ErrorClass::BadReply, "the list of workspaces does not end")))
    }

    pub async fn read(
        &self,
        Workspace { host, state_version, .. }: &Workspace,
    ) -> Result<Bytes, BackendError> {
        let download = async {
            let version = self.api(host, &["state-versions", state_version], &[]).await?;
            // The address is missing until an upload has finished.
            let address = version["data"]["attributes"]["hosted-state-download-url"]
                .as_str()
                .filter(|url| !url.is_empty());
            let url = address.and_then(|url| host.join(url).ok()).ok_or_else(|| {
                Failure::new(ErrorClass::Rejected, "the state has no download address")
                    .with_fix("try again once the run has ended")
            })?;
            self.get(host, &url, Payload::State).await
        };
        // A 404 here is a refusal, not a race: old state versions are kept.
        download.await.map(Bytes::from).map_err(|failure| error(host, &failure))
    }

    pub async fn status(
        &self,
        Workspace { host, id, .. }: &Workspace,
    ) -> Result<StateStatus, BackendError> {
        match self.workspaces(host, &["workspaces", id], &[]).await {
            Ok(reply) => status(&reply["data"], &reply).ok_or_else(BackendError::gone),
            Err(failure) if failure.class == ErrorClass::NotFound => Err(BackendError::gone()),
            Err(failure) => Err(error(host, &failure)),
        }
    }

    async fn workspaces(
        &self,
        host: &Url,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Value, Failure> {
        self.api(host, path, &[query, &[("include", "current_run")]].concat()).await
    }

    async fn api(
        &self,
        host: &Url,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Value, Failure> {
        let mut url = below(host, &[&["api", "v2"], path].concat());
        url.query_pairs_mut().extend_pairs(query);
        let reply: Value = serde_json::from_slice(&self.get(host, &url, Payload::Reply).await?)
            .map_err(|_| unexpected())?;
        if reply["data"].is_null() { Err(unexpected()) } else { Ok(reply) }
    }

    async fn get(&self, host: &Url, url: &Url, payload: Payload) -> Result<Vec<u8>, Failure> {
        let token =
            self.token(host).and_then(|token| secret_header(&format!("Bearer {}", token.trim())));
        let token = token.ok_or_else(|| {
            Failure::new(
                ErrorClass::Unauthenticated,
                format!("there is no token for {}", host.authority()),
            )
        })?;
        let get = Get {
            url,
            headers: HeaderMap::from_iter([(header::AUTHORIZATION, token)]),
            owner: host,
            payload,
        };
        Ok(get.send(&self.google).await?.body)
    }

    /// From the host's variable, or else from what `terraform login` saved.
    fn token(&self, host: &Url) -> Option<String> {
        let in_variable = self.environment.iter().find_map(|(name, token)| {
            let named = name.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
            (named.eq_ignore_ascii_case(host.host_str()?) && !token.is_empty())
                .then(|| token.to_owned())
        });
        in_variable.or_else(|| {
            let file =
                Path::new(self.environment.get("HOME")?).join(".terraform.d/credentials.tfrc.json");
            let saved: Value =
                serde_json::from_str(&text::decode(&std::fs::read(file).ok()?)).ok()?;
            saved["credentials"][host.authority()]["token"].as_str().map(str::to_owned)
        })
    }
}

/// None for a workspace that has no state yet.
fn status(workspace: &Value, reply: &Value) -> Option<StateStatus> {
    let related = |name: &str| workspace["relationships"][name]["data"]["id"].as_str();
    let lock = (workspace["attributes"]["locked"] == true).then(|| {
        let mut included = reply["included"].as_array().into_iter().flatten();
        let run = included
            .find(|run| run["id"].as_str() == related("current-run"))
            .map_or(&Value::Null, |run| &run["attributes"]);
        Lock {
            operation: if run["status"] == "applying" {
                Operation::Apply
            } else {
                Operation::Other
            },
            who: one_line(related("locked-by").unwrap_or_default()),
            created: run["status-timestamps"]["applying-at"]
                .as_str()
                .and_then(|time| time.parse().ok()),
        }
    });
    Some(StateStatus { revision: Revision(related("current-state-version")?.to_owned()), lock })
}

fn unexpected() -> Failure {
    Failure::new(ErrorClass::BadReply, "the reply is not one of HCP Terraform's")
}

fn error(host: &Url, failure: &Failure) -> BackendError {
    let variable = host.host_str().unwrap_or_default().replace('-', "__").replace('.', "_");
    BackendError::of_request(
        failure,
        &format!("set TF_TOKEN_{variable} to a token that may read the workspace's state versions"),
    )
}
