//! Which of the states that some code is given to are really its own.
//!
//! A bucket's prefix can hold destroyed workspaces and the states of other roots. Held to this
//! code, the former would miss everything and the latter would be all orphans. So a state gets the
//! code only if no sibling fits it better. Likewise, a state that several roots name gets the code
//! of one only if no other's fits it.

use std::collections::HashMap;

use super::stack::WatchedStack;
use super::stacks::Stacks;
use crate::model::site::Names;
use crate::scan::job::{StackId, StateId};
use crate::scan::read::CodeFit;

/// The states that hold their code and should not, or lack it and should have it, now that this
/// stack has changed.
pub(super) fn misjudged(stacks: &Stacks, id: StackId) -> Vec<StateId> {
    let Some(stack) = stacks.all.get(&id) else { return Vec::new() };
    match stack.root() {
        Some(root) if root.is_contested() => among_rivals(stacks, &stacks.rivals(id)),
        Some(_) => {
            let first = StateId { stack: id, url: "".into() };
            let own = stacks.doubted.range(first..).take_while(|state| state.stack == id);
            among_siblings(stacks, id, own.collect())
        }
        None => {
            let Some(folder) = stack.spec.folder() else { return Vec::new() };
            let has_same_code = |it: &&StateId| stacks.all[&it.stack].spec.folder() == Some(folder);
            among_siblings(stacks, id, stacks.doubted.iter().filter(has_same_code).collect())
        }
    }
}

fn among_siblings(stacks: &Stacks, id: StackId, doubted: Vec<&StateId>) -> Vec<StateId> {
    if doubted.is_empty() {
        return Vec::new();
    }
    let states = || stacks.sharing_code(id).flat_map(|it| it.states.values());
    let fits = || states().filter_map(|it| it.code_fit());
    let best = fits().find(|fit| *fit == CodeFit::Shared).or_else(|| fits().max());
    // A sibling that is still to be read may turn out to fit better.
    let is_final =
        best == Some(CodeFit::Shared) || stacks.sharing_code(id).all(WatchedStack::is_read);
    let is_misjudged = |id: &&StateId| {
        stacks.get(id).is_some_and(|(_, state)| {
            if state.is_code_withheld() {
                is_final && state.code_fit() == best
            } else {
                state.code_fit() < best
            }
        })
    };
    doubted.into_iter().filter(is_misjudged).cloned().collect()
}

fn among_rivals(stacks: &Stacks, rivals: &[StackId]) -> Vec<StateId> {
    if !rivals.iter().all(|id| stacks.all[id].is_read()) {
        return Vec::new();
    }
    let mut misjudged = Vec::new();
    for claims in by_identity(stacks, rivals.iter().flat_map(|id| stacks.ids_in(*id))) {
        let owner = rightful_claim(stacks, &claims);
        let is_misjudged = |id: &&StateId| {
            let is_withheld = stacks.get(id).is_some_and(|(_, state)| state.is_code_withheld());
            stacks.doubted.contains(id) && is_withheld == (owner == Some(id))
        };
        misjudged.extend(claims.iter().filter(is_misjudged).cloned());
    }
    misjudged
}

/// Gathers the IDs under which several stacks reach one state.
pub(super) fn by_identity(
    stacks: &Stacks,
    ids: impl Iterator<Item = StateId>,
) -> impl Iterator<Item = Vec<StateId>> {
    let mut groups: HashMap<&str, Vec<StateId>> = HashMap::new();
    for id in ids {
        if let Some((_, state)) = stacks.get(&id) {
            groups.entry(&state.entry.identity).or_default().push(id);
        }
    }
    groups.into_values()
}

/// Of several roots' claims to one state, the only one whose code fits it.
pub(super) fn rightful_claim<'a>(stacks: &Stacks, claims: &'a [StateId]) -> Option<&'a StateId> {
    let fits = |id: &&StateId| {
        stacks.get(id).is_some_and(|(_, state)| state.code_fit() == Some(CodeFit::Shared))
    };
    let mut fitting = claims.iter().filter(|id| claims.len() == 1 || fits(id));
    fitting.next().filter(|_| fitting.next().is_none())
}

/// The states besides this one that are given its code. Without code, nothing shows that two states
/// belong to one root.
pub(super) fn other_states(stacks: &Stacks, id: &StateId) -> Names {
    let siblings = stacks.sharing_code(id.stack);
    let urls = siblings.clone().flat_map(|sibling| sibling.states.keys().cloned());
    Names::new(urls, siblings.map(|sibling| sibling.states.len()).sum()).without(&id.url)
}
