//! Finds where each compared value is written, and what else an edit there would change.
//!
//! `body` walks a resource's arguments, `follow` takes each from reference to reference, and
//! `users` names what shares the place where that ends. This runs after the evaluation proper, so
//! that a limit which it reaches costs a snippet and never a verdict.

mod body;
mod defaults;
mod follow;
mod place;
mod references;
mod users;

use std::collections::HashMap;

use self::follow::Tracer;
use super::evaluator::Evaluator;
use super::scope::{ModuleRole, ResourceId};
use crate::terraform::code::evaluation::CodeResource;

/// Fills in the `sites` of each resource.
pub(super) fn locate(evaluator: &mut Evaluator<'_>, resources: &mut [CodeResource]) {
    let mut instances: HashMap<String, Vec<ResourceId>> = HashMap::new();
    for (id, instance) in evaluator.resources.iter().enumerate() {
        // A resource of the GKE module has two instances, and the stand-in's has the first say.
        let role = evaluator.scopes[instance.context.scope].role;
        let ids = instances.entry(evaluator.resource_address(id)).or_default();
        ids.insert(if matches!(role, ModuleRole::StandIn { .. }) { 0 } else { ids.len() }, id);
    }
    let mut tracer = Tracer::new(evaluator);
    let trace = |resource: &CodeResource| {
        tracer.resource(instances.get(&resource.address).map_or(&[], Vec::as_slice))
    };
    let traces: Vec<_> = resources.iter().map(trace).collect();
    users::assign(&tracer, traces, &instances, resources);
}
