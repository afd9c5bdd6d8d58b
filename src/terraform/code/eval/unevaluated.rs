//! Describes the parts of the code that may declare more than could be worked out.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::evaluator::Evaluator;
use super::recorded::StateTree;
use super::scope::ScopeId;
use crate::model::code::CodeLocation;
use crate::terraform::code::address;
use crate::terraform::code::evaluation::{Unevaluated, UnevaluatedKind};
use crate::terraform::code::folder::UnreadCode;

impl<'a> Evaluator<'a> {
    pub(super) fn unread_file(&self, scope: ScopeId, code: &UnreadCode) -> Unevaluated {
        let scope = &self.scopes[scope];
        Unevaluated {
            address: code.file.to_string(),
            kind: UnevaluatedKind::File { module: scope.address.clone() },
            at: CodeLocation { file: code.file.clone(), line: 1 },
            reason: code.reason.clone(),
            moved_in: self.moved_into(&scope.address, scope.recorded.into_iter()),
        }
    }

    /// Returns `None` if the instances of the resource or module call `name` are known.
    pub(super) fn unknown_instances(
        &self,
        scope: ScopeId,
        name: &'a Arc<str>,
        at: &'a CodeLocation,
    ) -> Option<Unevaluated> {
        let cause = self.unexpanded.get(&(scope, &**name))?;
        let reason = format!("its instances are not known: {cause}");
        Some(self.unevaluated_block(scope, name, at, reason.into()))
    }

    /// Covers every instance of the resource or module call `name`.
    pub(super) fn unevaluated_block(
        &self,
        scope: ScopeId,
        name: &Arc<str>,
        at: &'a CodeLocation,
        reason: Arc<str>,
    ) -> Unevaluated {
        let address = address::join(&self.scopes[scope].address, name, None);
        let recorded = self.scopes[scope].recorded.into_iter();
        let instances = recorded.flat_map(|module| module.instances_of(name));
        Unevaluated {
            moved_in: self.moved_into(&address, instances),
            address,
            kind: UnevaluatedKind::Block,
            at: self.shown_location(scope, at).clone(),
            reason,
        }
    }

    /// Of the instances that lie at `address` once all moves are applied, returns those that the
    /// state holds somewhere else.
    fn moved_into(
        &self,
        address: &str,
        recorded: impl Iterator<Item = &'a StateTree<'a>>,
    ) -> BTreeSet<String> {
        let in_state = recorded.flat_map(StateTree::state_addresses);
        in_state.filter(|in_state| !address::contains(address, in_state)).collect()
    }
}
