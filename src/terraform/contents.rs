//! A state and the code that wrote it, read together into declarations.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::code::{CodeResource, Evaluation};
use super::intent::Intent;
use super::state::{Document, Instance, Mode, Status};
use crate::model::{Basis, DeclaredBy, ProjectId, ResourceName, StateCoverage, Unevaluated};
use crate::projection::{self, Attributes, Stored, StoredCluster, TerraformType};
use crate::resolve::{Claim, ClusterFacts, Declaration, Floor, InCode};

/// All that is kept of a state.
#[derive(Debug)]
pub struct Contents {
    pub projects: BTreeMap<ProjectId, Arc<[Arc<Declaration>]>>,
    /// The address of each instance that could not be read, and why.
    pub unreadable: Vec<(String, String)>,
    /// One of those does not even say which project it is in.
    pub has_unplaced: bool,
    /// The addresses that the next apply replaces.
    pub tainted: Vec<String>,
    /// Resource types, and attributes as `type.path`, that the state holds and that are not compared.
    pub not_checked: BTreeSet<String>,
    pub coverage: Arc<StateCoverage>,
}

/// Whether someone might take this type to be covered.
fn is_akin(resource_type: &str) -> bool {
    let Some(name) = resource_type.strip_prefix("google_") else { return false };
    let is_container =
        name.starts_with("container_") && !name.contains("analysis") && !name.contains("registry");
    is_container || name.starts_with("gke") || name.contains("firewall")
}

fn project_of(attributes: &RawValue) -> Option<ProjectId> {
    #[derive(Deserialize)]
    struct Placed {
        project: ProjectId,
    }
    serde_json::from_str::<Placed>(attributes.get())
        .ok()
        .map(|it| it.project)
        .filter(|project| !project.is_empty())
}

impl Contents {
    /// While the code cannot be evaluated, what only it declared must not pass for unmanaged.
    pub fn keep_planned(&mut self, earlier: &Self) {
        for (project, declarations) in &earlier.projects {
            let planned: Vec<_> =
                declarations.iter().filter(|it| it.claim == Claim::Planned).cloned().collect();
            if !planned.is_empty() {
                let current = self.projects.entry(project.clone()).or_default();
                *current = current.iter().cloned().chain(planned).collect();
            }
        }
    }

    pub fn read(state: Arc<str>, document: &Document<'_>, code: Option<Evaluation>) -> Self {
        let judged_from = if code.is_some() { Basis::Code } else { Basis::State };
        let Evaluation { resources, unevaluated } = code.unwrap_or_default();
        let mut reader = Reader { state, ..Reader::default() };
        let reported = unevaluated.into_iter().filter(|part| part.is_reported());
        reader.unevaluated.extend(reported.map(|part| Unevaluated {
            address: part.address,
            attribute: None,
            at: part.at,
            reason: part.reason,
        }));

        let by_address: HashMap<&str, &CodeResource> = resources
            .iter()
            .filter_map(|resource| Some((resource.state_address.as_deref()?, resource)))
            .collect();
        let managed = document.instances().iter().filter(|instance| instance.mode == Mode::Managed);
        // Pools go first, so that their copies inside clusters can be passed over.
        let (pools, others): (Vec<_>, Vec<_>) =
            managed.partition(|instance| instance.resource_type == "google_container_node_pool");
        for instance in pools.into_iter().chain(others) {
            match instance.resource_type.parse() {
                Ok(terraform_type) => reader.instance(terraform_type, instance, &by_address),
                Err(_) if is_akin(&instance.resource_type) => {
                    reader.not_checked.insert(instance.resource_type.to_string());
                }
                Err(_) => {}
            }
        }
        let (in_state, project) = (reader.declarations.len(), reader.only_project());
        for resource in resources.iter().filter(|resource| resource.state_address.is_none()) {
            reader.planned(resource, project.as_deref());
        }
        reader.finish(judged_from, in_state)
    }
}

#[derive(Default)]
struct Reader {
    state: Arc<str>,
    declarations: Vec<Declaration>,
    standalone_pools: HashSet<ResourceName>,
    unreadable: Vec<(String, String)>,
    tainted: Vec<String>,
    unreadable_projects: Vec<Option<ProjectId>>,
    not_checked: BTreeSet<String>,
    unevaluated: Vec<Unevaluated>,
}

/// The Terraform resource that one or more declarations come from.
struct Owner {
    terraform_type: TerraformType,
    address: Arc<str>,
    claim: Claim,
}

impl Reader {
    fn instance(
        &mut self,
        terraform_type: TerraformType,
        instance: &Instance<'_>,
        code: &HashMap<&str, &CodeResource>,
    ) {
        let address = instance.address();
        let wants_pool = |pool: &ResourceName| !self.standalone_pools.contains(pool);
        let projected = match instance.attributes {
            Some(raw) => {
                projection::from_state(terraform_type, raw, &instance.sensitive, wants_pool)
                    .map_err(|error| error.to_string())
            }
            None => Err("it is still in the flat form of Terraform 0.11".to_owned()),
        };
        let projected = match projected {
            Ok(projected) => projected,
            Err(problem) => {
                self.unreadable_projects.push(instance.attributes.and_then(project_of));
                return self.unreadable.push((address, problem));
            }
        };
        self.not_checked.extend(
            projected.not_checked.iter().map(|path| format!("{}.{path}", instance.resource_type)),
        );
        if instance.status == Status::Tainted {
            self.tainted.push(address.clone());
        }
        let claim = match instance.status {
            Status::Current => Claim::Current,
            Status::Tainted => Claim::Tainted,
            Status::Deposed => Claim::Deposed,
        };
        let resource = code.get(address.as_str()).filter(|_| claim != Claim::Deposed);
        let mut intent =
            resource.map(|resource| Intent::of(terraform_type, resource, &mut self.unevaluated));
        let owner = Owner { terraform_type, address: address.into(), claim };
        match projected.resource {
            Stored::Cluster(cluster) => self.cluster(&owner, *cluster, intent),
            Stored::NodePool(pool) => {
                self.standalone_pools.insert(pool.name.clone());
                self.declare(
                    &owner,
                    pool.name,
                    Some(pool.attributes),
                    intent.map(Intent::into_whole),
                );
            }
            Stored::Plain(rule) => {
                self.declare(
                    &owner,
                    rule.name,
                    Some(rule.attributes),
                    intent.map(Intent::into_whole),
                );
            }
            Stored::Policy(policy) => {
                let rules = policy.rules.into_iter().map(|rule| (rule.name, rule.attributes));
                let name_of = |priority: &str| {
                    ResourceName::policy_rule(&policy.name, priority.parse().ok()?).ok()
                };
                self.parts(&owner, rules, intent.as_mut(), name_of);
            }
        }
    }

    fn cluster(&mut self, owner: &Owner, cluster: StoredCluster, mut intent: Option<Intent>) {
        let pools = cluster.pools.into_iter().map(|pool| (pool.name, pool.attributes));
        self.parts(owner, pools, intent.as_mut(), |pool| {
            ResourceName::node_pool(&cluster.name, pool).ok()
        });
        let is_sensitive = cluster.min_master_version_is_sensitive;
        let in_state = || {
            let version = cluster.min_master_version.as_ref()?.parse().ok()?;
            Some(Floor { version, declared_by: DeclaredBy::State, at: None, is_sensitive })
        };
        let facts = ClusterFacts {
            floor: intent.as_ref().and_then(Intent::floor).unwrap_or_else(in_state),
            recorded_version: cluster.master_version.and_then(|version| version.parse().ok()),
            removes_default_pool: cluster.remove_default_node_pool,
            skips_pools: cluster.skips_pools,
        };
        self.declare(
            owner,
            cluster.name,
            Some(cluster.attributes),
            intent.map(Intent::into_whole),
        )
        .cluster = Some(facts.into());
    }

    /// The pools inside a cluster or the rules inside a policy: those in its state, then those only in its code.
    fn parts(
        &mut self,
        owner: &Owner,
        recorded: impl IntoIterator<Item = (ResourceName, Attributes)>,
        mut intent: Option<&mut Intent>,
        name_of: impl Fn(&str) -> Option<ResourceName>,
    ) {
        for (name, attributes) in recorded {
            let code = intent.as_mut().map(|intent| intent.take_part(&name));
            self.declare(owner, name, Some(attributes), code);
        }
        let Some(intent) = intent else { return };
        let planned = Owner { address: owner.address.clone(), claim: Claim::Planned, ..*owner };
        for name in intent.part_keys().iter().filter_map(|key| name_of(key)) {
            let code = intent.take_part(&name);
            self.declare(&planned, name, None, Some(code));
        }
    }

    /// A resource that is in the code and not in the state.
    fn planned(&mut self, resource: &CodeResource, default_project: Option<&str>) {
        let Ok(terraform_type) = resource.resource_type.parse() else { return };
        let defaults = projection::ProviderDefaults {
            project: resource
                .provider
                .project
                .as_deref()
                .or(default_project.filter(|_| !resource.provider.has_own_project)),
            region: resource.provider.region.as_deref(),
            zone: resource.provider.zone.as_deref(),
        };
        let Some(name) = projection::name_in_code(terraform_type, &resource.body, defaults) else {
            let reason = "it is not in the state and the code does not give its full name, so it cannot be looked up";
            let (address, at) = (resource.address.clone(), resource.at.clone());
            return self.unevaluated.push(Unevaluated {
                address,
                attribute: None,
                at,
                reason: reason.into(),
            });
        };
        let owner = Owner {
            terraform_type,
            address: resource.address.as_str().into(),
            claim: Claim::Planned,
        };
        let mut intent = Intent::of(terraform_type, resource, &mut self.unevaluated);
        self.parts(&owner, [], Some(&mut intent), |pool| ResourceName::node_pool(&name, pool).ok());
        let facts = (terraform_type.resource_type() == crate::model::ResourceType::Cluster)
            .then(|| ClusterFacts { floor: intent.floor().flatten(), ..ClusterFacts::default() });
        self.declare(&owner, name, None, Some(intent.into_whole())).cluster = facts.map(Box::new);
    }

    /// A provider's project often comes from the environment. Where all its resources went to one, that is the one.
    fn only_project(&self) -> Option<ProjectId> {
        let project = self.declarations.first()?.name.scope_label();
        self.declarations
            .iter()
            .all(|declaration| declaration.name.scope_label() == project)
            .then(|| project.into())
    }

    fn declare(
        &mut self,
        owner: &Owner,
        name: ResourceName,
        recorded: Option<Attributes>,
        code: Option<InCode>,
    ) -> &mut Declaration {
        self.declarations.push_mut(Declaration {
            name,
            terraform_type: owner.terraform_type,
            address: owner.address.clone(),
            state: self.state.clone(),
            claim: owner.claim,
            recorded,
            code: code.map(Box::new),
            cluster: None,
        })
    }

    fn finish(mut self, judged_from: Basis, resources: usize) -> Contents {
        let from_code = |declaration: &Declaration| {
            let floor = declaration.cluster.as_ref().and_then(|facts| facts.floor.as_ref());
            let attributes = declaration.code.as_ref().map_or(0, |code| code.attributes.count());
            attributes
                + usize::from(floor.is_some_and(|floor| floor.declared_by == DeclaredBy::Code))
        };
        let attributes_from_code = self.declarations.iter().map(from_code).sum();
        let mut projects: BTreeMap<ProjectId, Vec<Arc<Declaration>>> = BTreeMap::new();
        for declaration in self.declarations {
            projects
                .entry(declaration.name.scope_label().into())
                .or_default()
                .push(Arc::new(declaration));
        }
        for project in self.unreadable_projects.iter().flatten() {
            projects.entry(project.clone()).or_default();
        }
        self.unevaluated.sort();
        let (state, unevaluated) = (self.state, self.unevaluated);
        Contents {
            projects: projects
                .into_iter()
                .map(|(project, declarations)| (project, declarations.into()))
                .collect(),
            unreadable: self.unreadable,
            has_unplaced: self.unreadable_projects.contains(&None),
            tainted: self.tainted,
            not_checked: self.not_checked,
            coverage: Arc::new(StateCoverage {
                state,
                judged_from,
                resources,
                attributes_from_code,
                unevaluated,
            }),
        }
    }
}
