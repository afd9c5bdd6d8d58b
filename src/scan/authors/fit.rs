//! Whether one logged call could have caused a finding.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::catalog::{self, Special};
use crate::google::AuditEntry;
use crate::model::{Finding, Kind, ResourceName, ResourceType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// It was about something else.
    Unrelated,
    /// It changed the resource, and the log does not say how.
    Silent,
    /// It set the attribute, or made or deleted the resource.
    Touches,
    /// It set the attribute to the very value that is live.
    SetsLive,
}

/// A successful call, with its request taken apart.
pub struct Call<'a> {
    pub entry: &'a AuditEntry,
    /// What it was made on, as [`target_of`] spells it.
    pub target: String,
    /// The method's last part in lower case: `patch`, `updatecluster`.
    verb: String,
    request: Option<Request>,
}

#[derive(Default)]
struct Request {
    /// The stems of its field names.
    fields: HashSet<String>,
    /// Of those, the ones set to an empty object, which clears all that they hold.
    cleared: HashSet<String>,
    texts: HashSet<String>,
    priority: Option<String>,
}

/// A name without its project, which the log may give as a number. A policy rule is changed through its policy.
pub fn target_of(resource: &ResourceName) -> String {
    let policy = resource.parent().filter(|_| resource.resource_type() == ResourceType::PolicyRule);
    below_project(policy.unwrap_or(resource.as_str()))
}

fn below_project(name: &str) -> String {
    let path = crate::model::relative_link(name).splitn(3, '/').nth(2).unwrap_or_default();
    path.strip_prefix("zones/").map_or_else(|| path.to_owned(), |rest| format!("locations/{rest}"))
}

impl<'a> Call<'a> {
    pub fn new(entry: &'a AuditEntry) -> Self {
        let json: Json = entry
            .request
            .as_ref()
            .and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default();
        let mut target = below_project(&entry.resource_name);
        // Some calls about a pool are logged on its cluster.
        let pool = ["/nodePool/name", "/nodePoolId", "/update/desiredNodePoolId"]
            .iter()
            .find_map(|at| json.pointer(at));
        if let Some(pool) = pool.and_then(Json::as_str).filter(|_| !target.contains("/nodePools/"))
        {
            target = format!("{target}/nodePools/{pool}");
        }
        let mut request =
            Request { priority: json.get("priority").map(text_of), ..Request::default() };
        request.gather(&json);
        let verb = entry.method.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        Self {
            entry,
            target,
            verb,
            request: Some(request).filter(|request| !request.fields.is_empty()),
        }
    }

    /// For a call on the finding's own target.
    pub fn fit(&self, finding: &Finding) -> Fit {
        let resource_type = finding.resource.resource_type();
        let (create, delete) = match resource_type {
            ResourceType::Cluster => ("createcluster", "deletecluster"),
            ResourceType::NodePool => ("createnodepool", "deletenodepool"),
            ResourceType::Firewall => ("insert", "delete"),
            ResourceType::PolicyRule => ("addrule", "removerule"),
        };
        let fit = match (finding.kind, finding.attribute.as_deref()) {
            (Kind::Missing, _) if self.verb == delete || self.verb == "delete" => Fit::Touches,
            (Kind::Unmanaged, _) if self.verb == create => Fit::Touches,
            (Kind::Changed, Some(_)) if self.verb == create => self.by_value(finding),
            (Kind::Changed, Some(path)) if self.names(resource_type, path) => {
                self.by_value(finding)
            }
            // Compute's `update` replaces the whole rule, so it also clears what it does not name.
            (Kind::Changed, _)
                if self.is_edit() && (self.request.is_none() || self.verb == "update") =>
            {
                Fit::Silent
            }
            (Kind::Ineffective, _) if self.is_edit() || self.verb == create => Fit::Silent,
            _ => Fit::Unrelated,
        };
        match self.request.as_ref().and_then(|request| request.priority.as_deref()) {
            _ if resource_type != ResourceType::PolicyRule
                || self.verb == "delete"
                || fit == Fit::Unrelated =>
            {
                fit
            }
            Some(priority) if priority == finding.resource.leaf() => fit,
            Some(_) => Fit::Unrelated,
            None => Fit::Silent,
        }
    }

    /// Whether the method can change any attribute.
    fn is_edit(&self) -> bool {
        (self.verb.starts_with("update") || self.verb.starts_with("patch"))
            && self.verb != "updatemaster"
            && !self.is_upgrade()
    }

    /// GKE logs its own upgrades under internal methods, without a request.
    fn is_upgrade(&self) -> bool {
        self.entry.method.contains("ClusterManagerInternal") && self.request.is_none()
    }

    /// Whether the method or the request names the attribute, in Terraform's words or the API's.
    fn names(&self, resource_type: ResourceType, path: &str) -> bool {
        let special = catalog::node(resource_type, path).and_then(|attribute| attribute.special);
        let is_version = path == "master_version" || special == Some(Special::PoolVersion);
        if is_version && (self.is_upgrade() || self.verb == "updatemaster") {
            return true;
        }
        // A name such as `enabled` says nothing alone, so the block around it speaks for it.
        let mut levels = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        let own_levels = if path.rsplit('.').next().is_some_and(is_generic) { 2 } else { 1 };
        let spell = |level| spellings(resource_type, level);
        let mut own: Vec<String> = levels.by_ref().take(own_levels).flat_map(spell).collect();
        own.extend((special == Some(Special::PoolVersion)).then(|| stem("nodeVersion")));
        let around: Vec<String> = levels.flat_map(spell).collect();

        let in_request =
            self.request.as_ref().is_some_and(|Request { fields, cleared, .. }| {
                own.iter().any(|name| fields.contains(name))
                    || around.iter().any(|name| cleared.contains(name))
            });
        // A method such as `SetLegacyAbac` replaces all that it names, and its request leaves out what is off.
        let subject = self.verb.strip_prefix("set").map(|subject| {
            match subject.trim_start_matches("nodepool") {
                "size" => stem("nodeCount"),
                subject => stem(subject),
            }
        });
        in_request
            || subject.is_some_and(|subject| {
                own.iter().chain(&around).any(|name| name.ends_with(&subject))
            })
    }

    fn by_value(&self, finding: &Finding) -> Fit {
        let texts_of = |value| {
            let mut parts = Request::default();
            parts.gather(value);
            parts.texts
        };
        let (declared, live) = (texts_of(&finding.declared), texts_of(&finding.live));
        let sets_live = self.request.as_ref().is_some_and(|Request { texts, .. }| {
            declared != live
                && live.is_subset(texts)
                && declared.difference(&live).all(|lost| !texts.contains(lost))
        });
        if sets_live { Fit::SetsLive } else { Fit::Touches }
    }
}

impl Request {
    fn gather(&mut self, value: &Json) {
        match value {
            Json::Object(fields) => {
                for (name, value) in fields.iter().filter(|(name, _)| *name != "@type") {
                    self.fields.insert(stem(name));
                    self.cleared.extend(
                        value.as_object().filter(|inner| inner.is_empty()).map(|_| stem(name)),
                    );
                    self.gather(value);
                }
            }
            Json::Array(members) => members.iter().for_each(|member| self.gather(member)),
            Json::String(_) | Json::Number(_) => drop(self.texts.insert(text_of(value))),
            Json::Null | Json::Bool(_) => {}
        }
    }
}

/// The log writes Compute's numbers as strings.
fn text_of(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_ascii_lowercase)
}

fn is_generic(name: &str) -> bool {
    matches!(name, "enabled" | "disabled" | "enable" | "mode" | "state" | "type" | "provider")
}

fn spellings(resource_type: ResourceType, path: &str) -> Vec<String> {
    let attribute = catalog::node(resource_type, path);
    let api = attribute
        .into_iter()
        .flat_map(|attribute| [attribute.api.as_str()].into_iter().chain(attribute.former_api));
    let telling =
        api.chain([path]).filter_map(|path| path.rsplit('.').find(|name| !is_generic(name)));
    // A firewall rule's `disabled` has no block around it.
    telling.chain([path]).filter(|name| !name.is_empty()).map(stem).collect()
}

/// What `desiredReleaseChannel` and `release_channel`, or `alloweds` and `allowed`, have in common.
fn stem(name: &str) -> String {
    let plain = name.replace('_', "").to_ascii_lowercase();
    let start = plain.trim_start_matches("desired").trim_start_matches("enable");
    start.trim_end_matches("config").trim_end_matches('s').to_owned()
}
