//! Completes what the GKE module's stand-in declares: with the module's own code or, if that is not
//! on disk, with a list of what it might add.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::evaluator::Evaluator;
use super::resource::read_attribute;
use super::scope::ScopeId;
use crate::catalog::{self, TerraformType, keys};
use crate::hcl::{EvalResult, ParsedAttribute, Value};
use crate::resolve::Certainty;
use crate::terraform::code::evaluation::{
    CodeResource, Evaluation, IgnoreChanges, Unevaluated, UnevaluatedKind,
};
use crate::terraform::code::gke;
use crate::terraform::code::module::ModuleCall;
use crate::terraform::code::tree::GkeCall;
use crate::terraform::state::Key;

const NOT_ON_DISK: &str = "the GKE module is not on disk";

impl<'a> Evaluator<'a> {
    /// Lays what was `passed` over the module's own code, which is in the scope `code`.
    pub(super) fn with_gke_code(
        &mut self,
        passed: Evaluation,
        code: ScopeId,
        types: &[&str],
    ) -> EvalResult<Evaluation> {
        let mut whole = Evaluation::default();
        self.declare_module(code, types, &mut whole)?;
        let addresses = whole.resources.iter().map(|resource| resource.address.clone());
        let positions: HashMap<String, usize> = addresses.zip(0..).collect();
        for resource in passed.resources {
            let Some(&position) = positions.get(&resource.address) else {
                let reason = "this release of the GKE module does not make it";
                whole.unevaluated.push(gke_part(&resource, reason.into()));
                whole.resources.push(resource);
                continue;
            };
            let own = &mut whole.resources[position];
            let hidden = overlay_resource(own, resource);
            whole.unevaluated.extend(hidden.map(|reason| gke_part(own, reason)));
        }
        Ok(whole)
    }

    /// Without the module's code, the stand-in's resources may have further arguments, and the
    /// module may have further resources.
    pub(super) fn without_gke_code(
        &mut self,
        mut passed: Evaluation,
        stand_in: ScopeId,
        call: &'a ModuleCall,
        gke: &GkeCall,
    ) -> EvalResult<Evaluation> {
        for resource in &mut passed.resources {
            if &*resource.resource_type == "google_container_cluster" {
                resource.ignore_changes = IgnoreChanges::Paths(gke.cluster_ignores.clone());
            }
            passed.unevaluated.push(gke_part(resource, NOT_ON_DISK.into()));
        }
        for name in self.undecided_resources(stand_in)? {
            let part = self.unevaluated_block(stand_in, &name, &call.at, NOT_ON_DISK.into());
            passed.unevaluated.push(Unevaluated { kind: UnevaluatedKind::GkeModule, ..part });
        }
        let is_unknown =
            |input: &&ParsedAttribute| !gke.stand_in.known_inputs.contains(&*input.name);
        for input in call.inputs.iter().filter(is_unknown) {
            if !self.variable(stand_in, &input.name)?.is_null() {
                passed.unevaluated.push(self.unusable_input(stand_in, input));
            }
        }
        Ok(passed)
    }

    /// The resources of the module whose instances the stand-in does not decide.
    fn undecided_resources(&mut self, stand_in: ScopeId) -> EvalResult<BTreeSet<Arc<str>>> {
        let in_state = self.scopes[stand_in].recorded.into_iter().flat_map(|module| module.names());
        let mut undecided: BTreeSet<Arc<str>> =
            in_state.filter(|name| !name.starts_with("data.")).cloned().collect();
        let blocks = self.module(stand_in).resources.values().flat_map(|named| named.values());
        for block in blocks {
            undecided.remove(&block.address);
            // A call that passes no pools gets the module's default pool.
            if &*block.address == gke::POOLS && self.variable(stand_in, gke::POOLS_INPUT)?.is_null()
            {
                undecided.insert(block.address.clone());
            }
        }
        Ok(undecided)
    }

    /// `call` is made in the scope `caller`.
    pub(super) fn missing_gke_code(
        &self,
        caller: ScopeId,
        call: &'a ModuleCall,
        why: &str,
    ) -> Unevaluated {
        let reason = format!("{why}. Until then, only the inputs passed to it are held to code");
        let part = self.unevaluated_block(caller, &call.address, &call.at, reason.into());
        Unevaluated { kind: UnevaluatedKind::MissingGkeCode, ..part }
    }

    fn unusable_input(&self, stand_in: ScopeId, input: &'a ParsedAttribute) -> Unevaluated {
        let reason = format!(
            "only the GKE module's own code says what `{}` sets, and that code is not read",
            input.name
        );
        let name = format!("var.{}", input.name).into();
        let part = self.unevaluated_block(stand_in, &name, &input.at, reason.into());
        Unevaluated { at: input.at.clone(), ..part }
    }

    /// What a stand-in needs to know of the state, as the value of its variable.
    pub(super) fn gke_parts_in_state(&self, stand_in: ScopeId) -> Value {
        let instance = |address: &str, key: Option<Key>| {
            self.scopes[stand_in].recorded?.child(&address.into(), key.as_ref())?.instance
        };
        let default_pool = instance(gke::POOLS, Some(Key::Name(gke::DEFAULT_POOL.into())));
        let networks = instance(gke::CLUSTER, None)
            .and_then(|cluster| read_attribute(cluster, keys::cluster::AUTHORIZED_NETWORKS.name));
        Value::object([
            ("default_pool".into(), default_pool.is_some().into()),
            ("authorized_networks".into(), networks.is_some_and(|it| it.width() > 0).into()),
        ])
    }
}

/// Returns why the resource may lack arguments, if it may.
fn overlay_resource(own: &mut CodeResource, passed: CodeResource) -> Option<Arc<str>> {
    // The stand-in lists only what the call asks for.
    if passed.certainty != Certainty::Provisional {
        own.certainty = own.certainty.min(Certainty::Requested);
    }
    // As the root, the module's own code does not know that it is the GKE module.
    own.is_in_gke_module = true;
    own.at = passed.at;
    let terraform_type: TerraformType = own.resource_type.parse().ok()?;
    let code = std::mem::replace(&mut own.body, passed.body);
    gke::overlay(&mut own.body, code, catalog::tree(terraform_type.resource_type()))
}

fn gke_part(resource: &CodeResource, reason: Arc<str>) -> Unevaluated {
    let moved_from = resource.state_address.iter().filter(|old| **old != resource.address);
    Unevaluated {
        address: resource.address.clone(),
        kind: UnevaluatedKind::GkeModule,
        at: resource.at.clone(),
        reason,
        moved_in: moved_from.cloned().collect(),
    }
}
