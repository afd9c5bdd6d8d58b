//! Turns a state and the code that wrote it into declarations.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use super::code::{CodeResource, Evaluation};
use super::contents::{Contents, UnreadableInstance, by_scope};
use super::resource_code::ResourceCode;
use super::state::{Instance, Mode, StateDocument, Status};
use crate::model::{Basis, DeclaredBy, ProjectId, ResourceName, ResourceType, Scope};
use crate::model::{StateCoverage, Unevaluated};
use crate::projection::{self, Attributes, Stored, StoredCluster, TerraformType};
use crate::resolve::{ClusterFacts, CodeReading, CodeStatus, Declaration, InstanceStatus};
use crate::resolve::{CodeKnowledge, MinVersion, UnevaluatedParts};

/// The code that goes with a state.
pub(crate) enum StateCode {
    NotGiven,
    Failed,
    Evaluated(Evaluation),
}

/// Reads a state and its code. Where the code is no longer known, what it said in `previous`
/// carries over.
pub(crate) fn declare(
    url: Arc<str>,
    document: &StateDocument<'_>,
    code: StateCode,
    previous: Option<&Contents>,
) -> Contents {
    let mut builder = ContentsBuilder { url, ..ContentsBuilder::default() };
    let resources = match &code {
        StateCode::Evaluated(evaluation) => builder.note_unevaluated(evaluation),
        StateCode::NotGiven | StateCode::Failed => &[],
    };
    builder.add_instances(document, resources);
    let recorded = builder.declarations.len();
    let only_project = builder.only_project();
    for resource in resources.iter().filter(|resource| resource.state_address.is_none()) {
        builder.add_planned(resource, only_project.as_deref());
    }

    let status = match code {
        StateCode::NotGiven => CodeStatus::NotGiven,
        StateCode::Failed => CodeStatus::Failed,
        StateCode::Evaluated(_) => {
            CodeStatus::Evaluated(Arc::new(std::mem::take(&mut builder.unevaluated_parts)))
        }
    };
    let coverage = builder.coverage(&status, recorded);
    complete_code(&mut builder.declarations, &status, previous);
    Contents {
        lineage: document.lineage().into(),
        scopes: by_scope(builder.declarations, &builder.unreadable),
        code: status,
        unreadable: builder.unreadable,
        tainted: builder.tainted,
        not_checked: builder.not_checked,
        coverage: Arc::new(coverage),
    }
}

/// Works out what the code says of each resource that its evaluation did not list, and brings back
/// the resources that only code which is now unknown declared.
fn complete_code(
    declarations: &mut Vec<Declaration>,
    status: &CodeStatus,
    previous: Option<&Contents>,
) {
    if *status == CodeStatus::NotGiven {
        return;
    }
    let earlier = previous.into_iter().flat_map(Contents::declarations);
    let mut earlier: HashMap<&ResourceName, &Declaration> = earlier
        .filter(|it| it.status != InstanceStatus::Deposed)
        .map(|it| (&it.name, it))
        .collect();
    for declaration in declarations.iter_mut().filter(|it| it.status != InstanceStatus::Deposed) {
        let before = earlier.remove(&declaration.name);
        if declaration.code.latest().is_none() {
            let reading = status.reading_of_unlisted(&declaration.address);
            declaration.code = match before {
                Some(before) => reading.or_last_good(&before.code),
                None => reading,
            };
        }
    }
    // A resource that has left the state was destroyed, unless the whole code is unknown.
    let may_be_planned = |before: &&Declaration| {
        before.is_written_in_code()
            && (before.status == InstanceStatus::Planned || *status == CodeStatus::Failed)
    };
    for before in earlier.into_values().filter(may_be_planned) {
        let code = status.reading_of_unlisted(&before.address).or_last_good(&before.code);
        if matches!(code, CodeReading::LastGood(_)) {
            let status = InstanceStatus::Planned;
            declarations.push(Declaration { status, recorded: None, code, ..before.clone() });
        }
    }
}

#[derive(Default)]
struct ContentsBuilder {
    url: Arc<str>,
    declarations: Vec<Declaration>,
    standalone_pools: HashSet<ResourceName>,
    unreadable: Vec<UnreadableInstance>,
    tainted: Vec<String>,
    not_checked: BTreeSet<String>,
    /// What the user is told could not be evaluated.
    unevaluated: Vec<Unevaluated>,
    unevaluated_parts: UnevaluatedParts,
}

/// The Terraform resource that one or more declarations come from.
struct TerraformResource {
    terraform_type: TerraformType,
    address: Arc<str>,
    status: InstanceStatus,
    code: Option<ResourceCode>,
}

impl ContentsBuilder {
    fn note_unevaluated<'a>(&mut self, evaluation: &'a Evaluation) -> &'a [CodeResource] {
        self.unevaluated_parts = evaluation.unevaluated_parts();
        let reported = evaluation.unevaluated.iter().filter(|part| part.is_reported());
        self.unevaluated.extend(reported.map(|part| Unevaluated {
            address: part.address.clone(),
            attribute: None,
            at: part.at.clone(),
            reason: part.reason.clone(),
        }));
        &evaluation.resources
    }

    fn add_instances(&mut self, document: &StateDocument<'_>, code: &[CodeResource]) {
        let by_address: HashMap<&str, &CodeResource> =
            code.iter().filter_map(|it| Some((it.state_address.as_deref()?, it))).collect();
        let mut compared = Vec::new();
        for instance in document.instances().iter().filter(|it| it.mode == Mode::Managed) {
            match instance.resource_type.parse::<TerraformType>() {
                Ok(terraform_type) => compared.push((terraform_type, instance)),
                Err(_) if may_seem_covered(&instance.resource_type) => {
                    self.not_checked.insert(instance.resource_type.to_string());
                }
                Err(_) => {}
            }
        }
        // Pools go first, so that their copies inside clusters can be passed over.
        compared.sort_by_key(|(of, _)| of.resource_type() != ResourceType::NodePool);
        for (terraform_type, instance) in compared {
            self.add_instance(terraform_type, instance, &by_address);
        }
    }

    fn add_instance(
        &mut self,
        terraform_type: TerraformType,
        instance: &Instance<'_>,
        code: &HashMap<&str, &CodeResource>,
    ) {
        let address = instance.address();
        let stored = match self.project_instance(terraform_type, instance) {
            Ok(stored) => stored,
            Err(problem) => {
                let scope = project_of(instance).map(Scope::Project);
                self.unreadable.push(UnreadableInstance { address, problem, scope });
                return;
            }
        };
        let status = match instance.status {
            Status::Current => InstanceStatus::Current,
            Status::Tainted => InstanceStatus::Tainted,
            Status::Deposed => InstanceStatus::Deposed,
        };
        if status == InstanceStatus::Tainted {
            self.tainted.push(address.clone());
        }
        let code = code.get(address.as_str()).filter(|_| status != InstanceStatus::Deposed);
        let code = code.map(|resource| self.code_of(terraform_type, resource));
        let mut resource =
            TerraformResource { terraform_type, address: address.into(), status, code };
        match stored {
            Stored::Cluster(cluster) => self.add_cluster(resource, *cluster),
            Stored::NodePool(pool) => {
                self.standalone_pools.insert(pool.name.clone());
                self.add(&resource, pool.name, Some(pool.attributes));
            }
            Stored::Plain(plain) => {
                self.add(&resource, plain.name, Some(plain.attributes));
            }
            Stored::Policy(policy) => {
                let rules = policy.rules.into_iter().map(|rule| (rule.name, rule.attributes));
                self.add_inline(&mut resource, rules, |priority| {
                    ResourceName::policy_rule(&policy.name, priority.parse().ok()?).ok()
                });
            }
        }
    }

    fn project_instance(
        &mut self,
        terraform_type: TerraformType,
        instance: &Instance<'_>,
    ) -> Result<Stored, String> {
        let json = instance.attributes.ok_or("it is still in the flat form of Terraform 0.11")?;
        let wants_pool = |pool: &ResourceName| !self.standalone_pools.contains(pool);
        let projected =
            projection::from_state(terraform_type, json, &instance.sensitive, wants_pool)
                .map_err(|error| error.to_string())?;
        let paths = projected.not_checked.iter();
        self.not_checked.extend(paths.map(|path| format!("{}.{path}", instance.resource_type)));
        Ok(projected.resource)
    }

    fn code_of(&mut self, terraform_type: TerraformType, resource: &CodeResource) -> ResourceCode {
        let is_partial =
            self.unevaluated_parts.knowledge_of(&resource.address) < CodeKnowledge::Whole;
        let code = ResourceCode::new(terraform_type, resource, is_partial, &mut self.unevaluated);
        if code.has_unknown_inline {
            self.unevaluated_parts.insert(&resource.address, CodeKnowledge::Unknown);
        }
        code
    }

    fn add_cluster(&mut self, mut resource: TerraformResource, cluster: StoredCluster) {
        let pools = cluster.pools.into_iter().map(|pool| (pool.name, pool.attributes));
        let pool_name = |pool: &str| ResourceName::node_pool(&cluster.name, pool).ok();
        self.add_inline(&mut resource, pools, pool_name);
        let min_version = cluster.min_master_version.and_then(|version| version.parse().ok());
        let facts = ClusterFacts {
            min_version: min_version.map(|version| MinVersion {
                version,
                declared_by: DeclaredBy::State,
                at: None,
                is_sensitive: cluster.min_master_version_is_sensitive,
            }),
            recorded_version: cluster.master_version.and_then(|version| version.parse().ok()),
            removes_default_pool: cluster.remove_default_node_pool,
            skips_pools: cluster.skips_pools,
        };
        self.add(&resource, cluster.name, Some(cluster.attributes)).cluster = Some(facts.into());
    }

    /// Adds the pools inside a cluster or the rules inside a policy: first those in its state, then
    /// those that are only in its code.
    fn add_inline(
        &mut self,
        parent: &mut TerraformResource,
        recorded: impl IntoIterator<Item = (ResourceName, Attributes)>,
        name_of: impl Fn(&str) -> Option<ResourceName>,
    ) {
        for (name, attributes) in recorded {
            let reading = parent.code.as_mut().map(|code| code.take_inline(&name));
            self.add(parent, name, Some(attributes)).code =
                reading.unwrap_or(CodeReading::NotGiven);
        }
        let keys = parent.code.as_ref().map(ResourceCode::remaining_inline).unwrap_or_default();
        for name in keys.iter().filter_map(|key| name_of(key)) {
            let reading = parent.code.as_mut().map(|code| code.take_inline(&name));
            let planned = self.add(parent, name, None);
            planned.status = InstanceStatus::Planned;
            planned.code = reading.unwrap_or(CodeReading::NotGiven);
        }
    }

    /// Adds a resource that is in the code and not in the state.
    fn add_planned(&mut self, code: &CodeResource, only_project: Option<&str>) {
        let Ok(terraform_type) = code.resource_type.parse::<TerraformType>() else { return };
        let provider = &code.provider;
        let fallback = only_project.filter(|_| !provider.has_own_project);
        let defaults = projection::ProviderDefaults {
            project: provider.project.as_deref().or(fallback),
            region: provider.region.as_deref(),
            zone: provider.zone.as_deref(),
        };
        let Some(name) = projection::name_in_code(terraform_type, &code.body, defaults) else {
            self.unevaluated_parts.insert(&code.address, CodeKnowledge::Unknown);
            self.unevaluated.push(Unevaluated {
                address: code.address.clone(),
                attribute: None,
                at: code.at.clone(),
                reason: "it is not in the state and the code does not give its full name, so it \
                         cannot be looked up"
                    .into(),
            });
            return;
        };
        let mut resource = TerraformResource {
            terraform_type,
            address: code.address.as_str().into(),
            status: InstanceStatus::Planned,
            code: Some(self.code_of(terraform_type, code)),
        };
        self.add_inline(&mut resource, [], |pool| ResourceName::node_pool(&name, pool).ok());
        let is_cluster = name.resource_type() == ResourceType::Cluster;
        self.add(&resource, name, None).cluster = is_cluster.then(Box::default);
    }

    /// The project of all the state's resources, if they have just one. A provider's project often
    /// comes from the environment, and this is then the best evidence of it.
    fn only_project(&self) -> Option<ProjectId> {
        let project = self.declarations.first()?.name.project()?;
        let is_shared = self.declarations.iter().all(|it| it.name.project() == Some(project));
        is_shared.then(|| project.into())
    }

    fn add(
        &mut self,
        resource: &TerraformResource,
        name: ResourceName,
        recorded: Option<Attributes>,
    ) -> &mut Declaration {
        self.declarations.push_mut(Declaration {
            name,
            terraform_type: resource.terraform_type,
            address: resource.address.clone(),
            state: self.url.clone(),
            status: resource.status,
            recorded,
            // `complete_code` fills in the reading of what the evaluation did not list.
            code: resource.code.as_ref().map_or(CodeReading::NotGiven, ResourceCode::reading),
            cluster: None,
        })
    }

    fn coverage(&mut self, code: &CodeStatus, resources: usize) -> StateCoverage {
        let from_code = |declaration: &Declaration| {
            let attributes = declaration.code.latest().map_or(0, |code| code.attributes.count());
            let version = declaration.min_version().filter(|it| it.declared_by == DeclaredBy::Code);
            attributes + usize::from(version.is_some())
        };
        self.unevaluated.sort();
        StateCoverage {
            state: self.url.clone(),
            judged_from: match code {
                CodeStatus::Evaluated(_) => Basis::Code,
                CodeStatus::NotGiven | CodeStatus::Failed => Basis::State,
            },
            resources,
            attributes_from_code: self.declarations.iter().map(from_code).sum(),
            unevaluated: std::mem::take(&mut self.unevaluated),
        }
    }
}

/// Whether a user might take this Terraform type to be compared, and should be told that it is not.
fn may_seem_covered(terraform_type: &str) -> bool {
    let Some(name) = terraform_type.strip_prefix("google_") else { return false };
    let is_gke_api =
        name.starts_with("container_") && !name.contains("analysis") && !name.contains("registry");
    is_gke_api || name.starts_with("gke") || name.contains("firewall")
}

fn project_of(instance: &Instance<'_>) -> Option<ProjectId> {
    #[derive(Deserialize)]
    struct InProject {
        project: ProjectId,
    }
    let InProject { project } = serde_json::from_str(instance.attributes?.get()).ok()?;
    Some(project).filter(|project| !project.is_empty())
}
