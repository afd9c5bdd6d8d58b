//! Whether one logged call could have caused a finding.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::catalog::{self, Logged, Special};
use crate::google::AuditEntry;
use crate::model::{Finding, Kind, ResourceName, ResourceType, relative_link};

/// What a call has to do with a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relevance {
    Unrelated,
    /// The call changed the resource, and the log does not say how.
    Unspecified,
    /// The call set the attribute, or created or deleted the resource.
    Touches,
    /// The call set the attribute to the very value that is live.
    SetsLive,
}

/// A successful call, with its request taken apart.
pub(super) struct LoggedCall<'a> {
    pub entry: &'a AuditEntry,
    /// What it was made on, as [`target_of`] spells it.
    pub target: String,
    /// The method's last part in lower case, such as `patch` or `updatecluster`.
    verb: String,
    request: Option<RequestWords>,
    /// The request as it was logged, which says what inside a parent the call was about.
    body: Json,
}

/// The names and values in a request, at any depth.
#[derive(Default)]
struct RequestWords {
    /// The stems of its field names.
    fields: HashSet<String>,
    /// Those of them that are set to an empty object, which clears all that they hold.
    cleared: HashSet<String>,
    values: HashSet<String>,
}

/// The name under which calls on a resource are logged. It leaves out the project, which the log
/// may give as a number. Some resources are changed through their parent.
pub(super) fn target_of(resource: &ResourceName) -> String {
    let logged = catalog::descriptor(resource.resource_type()).logged;
    let parent = resource.parent().filter(|_| logged != Logged::OnItself);
    without_project(parent.unwrap_or(resource.as_str()))
}

fn without_project(name: &str) -> String {
    let path = relative_link(name).splitn(3, '/').nth(2).unwrap_or_default();
    path.strip_prefix("zones/").map_or_else(|| path.to_owned(), |rest| format!("locations/{rest}"))
}

impl<'a> LoggedCall<'a> {
    pub(super) fn new(entry: &'a AuditEntry) -> Self {
        let request = entry.request.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok());
        let request: Json = request.unwrap_or_default();
        let mut target = without_project(&entry.resource_name);
        // Some calls about a pool are logged on its cluster.
        let pool_fields = ["/nodePool/name", "/nodePoolId", "/update/desiredNodePoolId"];
        let pool = pool_fields.iter().find_map(|field| request.pointer(field)?.as_str());
        if let Some(pool) = pool.filter(|_| !target.contains("/nodePools/")) {
            target = format!("{target}/nodePools/{pool}");
        }
        Self {
            entry,
            target,
            verb: entry.method.rsplit('.').next().unwrap_or_default().to_ascii_lowercase(),
            request: Some(RequestWords::of(&request)).filter(|words| !words.fields.is_empty()),
            body: request,
        }
    }

    /// The call must have been made on the finding's own target.
    pub(super) fn relevance(&self, finding: &Finding) -> Relevance {
        let relevance = self.relevance_to_target(finding);
        match catalog::descriptor(finding.resource.resource_type()).logged {
            Logged::OnItself => relevance,
            Logged::InList { field } if self.verb != "delete" => {
                self.relevance_in_list(field, finding)
            }
            Logged::InList { .. } => relevance,
            _ if self.verb == "delete" || relevance == Relevance::Unrelated => relevance,
            Logged::OnParent { key } => match self.body.get(key) {
                Some(named) if is_name_of(named, &finding.resource) => relevance,
                Some(_) => Relevance::Unrelated,
                None => Relevance::Unspecified,
            },
        }
    }

    /// Such a call sends every attribute of every resource in the list, changed or not, so naming
    /// an attribute proves nothing.
    fn relevance_in_list(&self, field: &str, finding: &Finding) -> Relevance {
        let list = self.body[field].as_array();
        let is_own = |item: &&Json| is_name_of(&item["name"], &finding.resource);
        let own = list.into_iter().flatten().find(is_own);
        match (finding.kind, own) {
            (Kind::Changed, Some(own)) if holds_live_value(own, finding) => Relevance::SetsLive,
            (Kind::Changed | Kind::Orphaned, Some(_)) => Relevance::Unspecified,
            (Kind::Changed, None) if self.is_edit() && self.request.is_none() => {
                Relevance::Unspecified
            }
            (Kind::Missing, None) if list.is_some() => Relevance::Touches,
            // The log leaves out a list that the call emptied.
            (Kind::Missing, None) if self.is_edit() => Relevance::Unspecified,
            _ => Relevance::Unrelated,
        }
    }

    fn relevance_to_target(&self, finding: &Finding) -> Relevance {
        let resource_type = finding.resource.resource_type();
        let descriptor = catalog::descriptor(resource_type);
        let creates = self.verb == descriptor.create_verb;
        let deletes = self.verb == descriptor.delete_verb || self.verb == "delete";
        // Compute's `update` replaces the whole rule, so it also clears what it does not name.
        let may_change_anything = self.request.is_none() || self.verb == "update";
        match (finding.kind, finding.attribute.as_deref()) {
            (Kind::Missing, _) if deletes => Relevance::Touches,
            (Kind::Unmanaged | Kind::Orphaned, _) if creates => Relevance::Touches,
            (Kind::Changed, Some(path)) if creates || self.names(resource_type, path) => {
                self.relevance_by_value(finding)
            }
            (Kind::Changed, _) if self.is_edit() && may_change_anything => Relevance::Unspecified,
            (Kind::Ineffective, _) if self.is_edit() || creates => Relevance::Unspecified,
            _ => Relevance::Unrelated,
        }
    }

    /// Whether the method can change any attribute.
    fn is_edit(&self) -> bool {
        (self.verb.starts_with("update") || self.verb.starts_with("patch")) && !self.is_upgrade()
    }

    /// GKE logs its own upgrades under internal methods, without a request.
    fn is_upgrade(&self) -> bool {
        let is_internal = self.entry.method.contains("ClusterManagerInternal");
        self.verb == "updatemaster" || (is_internal && self.request.is_none())
    }

    /// Whether the method or the request names the attribute, in Terraform's words or the API's.
    fn names(&self, resource_type: ResourceType, path: &str) -> bool {
        let special = catalog::node(resource_type, path).and_then(|attribute| attribute.special);
        let is_version = matches!(special, Some(Special::MasterVersion | Special::PoolVersion));
        if is_version && self.is_upgrade() {
            return true;
        }
        // A name such as `enabled` says nothing alone, so the block around it speaks for it.
        let mut levels = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        let own_levels = if path.rsplit('.').next().is_some_and(is_generic) { 2 } else { 1 };
        let spell = |level| spellings(resource_type, level);
        let mut own: Vec<String> = levels.by_ref().take(own_levels).flat_map(spell).collect();
        own.extend((special == Some(Special::PoolVersion)).then(|| stem("nodeVersion")));
        let enclosing: Vec<String> = levels.flat_map(spell).collect();

        let is_in_request = self.request.as_ref().is_some_and(|request| {
            own.iter().any(|name| request.fields.contains(name))
                || enclosing.iter().any(|name| request.cleared.contains(name))
        });
        let is_in_method = self.subject().is_some_and(|subject| {
            own.iter().chain(&enclosing).any(|name| name.ends_with(&subject))
        });
        is_in_request || is_in_method
    }

    /// What a method such as `SetLegacyAbac` replaces. Its request leaves out whatever is off.
    fn subject(&self) -> Option<String> {
        Some(match self.verb.strip_prefix("set")?.trim_start_matches("nodepool") {
            "size" => stem("nodeCount"),
            subject => stem(subject),
        })
    }

    fn relevance_by_value(&self, finding: &Finding) -> Relevance {
        let sets_live = self.request.as_ref().is_some_and(|request| request.sets_live(finding));
        if sets_live { Relevance::SetsLive } else { Relevance::Touches }
    }
}

impl RequestWords {
    fn of(request: &Json) -> Self {
        let mut words = Self::default();
        words.add(request);
        words
    }

    /// Whether the request has all of the live value, and nothing that the finding says was lost.
    fn sets_live(&self, finding: &Finding) -> bool {
        let declared = Self::of(&finding.declared).values;
        let live = Self::of(&finding.live).values;
        declared != live
            && live.is_subset(&self.values)
            && declared.difference(&live).all(|lost| !self.values.contains(lost))
    }

    fn add(&mut self, value: &Json) {
        match value {
            Json::Object(fields) => {
                for (name, value) in fields.iter().filter(|(name, _)| *name != "@type") {
                    self.fields.insert(stem(name));
                    if value.as_object().is_some_and(|inner| inner.is_empty()) {
                        self.cleared.insert(stem(name));
                    }
                    self.add(value);
                }
            }
            Json::Array(members) => members.iter().for_each(|member| self.add(member)),
            Json::String(_) | Json::Number(_) => {
                self.values.insert(text_of(value));
            }
            Json::Null | Json::Bool(_) => {}
        }
    }
}

/// The log writes Compute's numbers as strings, so every value is compared as text.
fn text_of(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_ascii_lowercase)
}

/// Whether a whole resource, as a request sends it, has the finding's live value.
fn holds_live_value(resource: &Json, finding: &Finding) -> bool {
    let path = finding.attribute.as_deref().unwrap_or_default();
    let names = spellings(finding.resource.resource_type(), path);
    let mut fields = resource.as_object().into_iter().flatten();
    fields.find(|(name, _)| names.contains(&stem(name))).is_some_and(|(_, value)| {
        *value == finding.live || RequestWords::of(value).sets_live(finding)
    })
}

fn is_name_of(value: &Json, resource: &ResourceName) -> bool {
    text_of(value).eq_ignore_ascii_case(&resource.own_name())
}

fn is_generic(name: &str) -> bool {
    matches!(name, "enabled" | "disabled" | "enable" | "mode" | "state" | "type" | "provider")
}

/// The stems under which a request may name the attribute or block at this path.
fn spellings(resource_type: ResourceType, path: &str) -> Vec<String> {
    let attribute = catalog::node(resource_type, path);
    let api_paths = attribute
        .into_iter()
        .flat_map(|attribute| [attribute.api.as_str()].into_iter().chain(attribute.former_api));
    let last_specific_name = |path| str::rsplit(path, '.').find(|name| !is_generic(name));
    let names = api_paths.chain([path]).filter_map(last_specific_name);
    // The whole path counts too, since a firewall rule's `disabled` has no block around it.
    names.chain([path]).filter(|name| !name.is_empty()).map(stem).collect()
}

/// What `desiredReleaseChannel` and `release_channel` have in common, or `alloweds` and `allowed`.
fn stem(name: &str) -> String {
    let plain = name.replace('_', "").to_ascii_lowercase();
    let start = plain.trim_start_matches("desired").trim_start_matches("enable");
    start.trim_end_matches("config").trim_end_matches('s').to_owned()
}
