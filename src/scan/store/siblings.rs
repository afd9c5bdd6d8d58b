//! Which of the states that one folder of code is given to are really its own.
//!
//! A bucket's prefix can hold destroyed workspaces and the states of other roots. Held to this
//! code, the former would miss everything and the latter would be all orphans. So a state gets the
//! code only if no sibling fits it better.

use super::stacks::{Stacks, WatchedStack};
use super::state::CodeFit;
use crate::model::site::Names;
use crate::scan::job::StateId;

/// The states with this stack's code that hold it and should not, or lack it and should have it.
pub(super) fn misjudged(stacks: &Stacks, stack: usize) -> Vec<StateId> {
    let has_same_code = |other: &WatchedStack| other.config.code == stacks.all[stack].config.code;
    let unmatched: Vec<&StateId> =
        stacks.unmatched.iter().filter(|id| has_same_code(&stacks.all[id.stack])).collect();
    if unmatched.is_empty() {
        return Vec::new();
    }
    let siblings = || stacks.all.iter().filter(|other| has_same_code(other));
    let fits = || siblings().flat_map(|it| it.states.values()).filter_map(|it| it.code_fit());
    let best = fits().find(|fit| *fit == CodeFit::Shared).or_else(|| fits().max());
    // A sibling that is still to be read may turn out to fit better.
    let is_final = best == Some(CodeFit::Shared) || siblings().all(is_read);
    let is_misjudged = |id: &&StateId| {
        stacks.get(id).is_some_and(|(_, state)| {
            if state.is_code_withheld() {
                is_final && state.code_fit() == best
            } else {
                state.code_fit() < best
            }
        })
    };
    unmatched.into_iter().filter(is_misjudged).cloned().collect()
}

/// The states besides the one at `url` that are given this stack's code. Without code, nothing
/// shows that two states belong to one root.
pub(super) fn other_states(stacks: &Stacks, stack: &WatchedStack, url: &str) -> Names {
    if stack.config.code.is_none() {
        return Names::default();
    }
    let siblings: Vec<&WatchedStack> =
        stacks.all.iter().filter(|other| other.config.code == stack.config.code).collect();
    let urls = siblings.iter().flat_map(|sibling| sibling.states.keys().cloned());
    Names::new(urls, siblings.iter().map(|sibling| sibling.states.len()).sum()).without(url)
}

fn is_read(stack: &WatchedStack) -> bool {
    let mut states = stack.states.values();
    stack.listing.latest().is_some()
        && states.all(|it| it.contents.latest().is_some() && !it.needs_read(stack.code.fresh()))
}
