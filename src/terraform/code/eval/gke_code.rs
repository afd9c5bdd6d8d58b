//! What the GKE module's own code adds to its stand-in, or might add if it were on disk.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::evaluator::Evaluator;
use super::scope::ScopeId;
use crate::hcl::EvalResult;
use crate::model::code::CodeLocation;
use crate::terraform::code::evaluation::{
    CodeResource, Evaluation, IgnoreChanges, Unevaluated, UnevaluatedKind,
};
use crate::terraform::code::gke;

const NOT_ON_DISK: &str = "the GKE module is not on disk";

impl<'a> Evaluator<'a> {
    /// Merges the module's code, in the scope `code`, into the stand-in's resources, which are
    /// those of `out` from `first` on.
    pub(super) fn add_gke_code(
        &mut self,
        code: ScopeId,
        types: &[&str],
        first: usize,
        out: &mut Evaluation,
    ) -> EvalResult<()> {
        let mut own = Evaluation::default();
        self.declare_module(code, types, &mut own)?;
        for mut part in own.unevaluated {
            if part.kind == UnevaluatedKind::Block {
                part.kind = UnevaluatedKind::GkeModule;
            }
            out.unevaluated.push(part);
        }

        let from_stand_in = out.resources.iter().enumerate().skip(first);
        let positions: HashMap<String, usize> = from_stand_in
            .map(|(position, resource)| (resource.address.clone(), position))
            .collect();
        for resource in own.resources {
            match positions.get(&resource.address) {
                Some(&position) => {
                    let declared = &mut out.resources[position];
                    declared.ignore_changes =
                        union(&declared.ignore_changes, &resource.ignore_changes);
                    let hidden = gke::fill_in(&mut declared.body, resource.body);
                    out.unevaluated.extend(hidden.map(|reason| gke_part(declared, reason)));
                }
                None if resource.state_address.is_some() => out.resources.push(resource),
                // Listing a resource that only the module's defaults make would call it missing.
                None => {
                    let reason = "only the GKE module's own code makes it";
                    out.unevaluated.push(gke_part(&resource, reason.into()));
                }
            }
        }
        Ok(())
    }

    /// Without the module's code, the stand-in's resources may have further arguments, and the
    /// module may have further resources. The stand-in's are those of `out` from `first` on.
    pub(super) fn note_missing_gke_code(
        &mut self,
        stand_in: ScopeId,
        at: &'a CodeLocation,
        first: usize,
        out: &mut Evaluation,
    ) -> EvalResult<()> {
        let reason = Arc::<str>::from(NOT_ON_DISK);
        let listed = out.resources[first..].iter();
        out.unevaluated.extend(listed.map(|resource| gke_part(resource, reason.clone())));

        let resources = self.module(stand_in).resources.values().flat_map(|named| named.values());
        let mut decided: BTreeSet<&str> = resources.map(|resource| &*resource.address).collect();
        let in_state = self.scopes[stand_in].recorded.into_iter().flat_map(|module| module.names());
        let mut candidates: BTreeSet<Arc<str>> =
            in_state.filter(|name| !name.starts_with("data.")).cloned().collect();
        // A call that passes no pools gets the module's default pool.
        if self.variable(stand_in, gke::POOLS_INPUT)?.is_null() && decided.remove(gke::POOLS) {
            candidates.insert(gke::POOLS.into());
        }
        for name in candidates.iter().filter(|name| !decided.contains(&***name)) {
            let part = self.unevaluated_block(stand_in, name, at, reason.clone());
            out.unevaluated.push(Unevaluated { kind: UnevaluatedKind::GkeModule, ..part });
        }
        Ok(())
    }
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

fn union(left: &IgnoreChanges, right: &IgnoreChanges) -> IgnoreChanges {
    let (IgnoreChanges::Paths(left), IgnoreChanges::Paths(right)) = (left, right) else {
        return IgnoreChanges::All;
    };
    let added = right.iter().filter(|path| !left.contains(path));
    IgnoreChanges::Paths(left.iter().chain(added).cloned().collect())
}
