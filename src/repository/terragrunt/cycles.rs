//! Finds the units whose dependencies form a cycle, which Terragrunt refuses to run.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::code::CodeLocation;
use crate::terraform::code::CodeError;

/// For the path of each unit, the path of each of its dependencies with the block's place.
pub(super) type Graph<'a> = BTreeMap<&'a str, &'a [(String, CodeLocation)]>;

/// A refusal for the unit whose block closes each cycle, by its path.
pub(super) fn refusals(graph: &Graph<'_>) -> HashMap<String, CodeError> {
    let mut refusals = HashMap::new();
    let mut visited = HashSet::new();
    for (start, edges) in graph {
        if !visited.insert(*start) {
            continue;
        }
        // A chain may be as long as there are units, so the search keeps its own stack.
        let mut chain = vec![(*start, edges.iter())];
        let mut on_chain = HashSet::from([*start]);
        while let Some((unit, edges)) = chain.last_mut() {
            let Some((target, at)) = edges.next() else {
                on_chain.remove(unit);
                chain.pop();
                continue;
            };
            if on_chain.contains(target.as_str()) {
                let problem = format!(
                    "this dependency on {target} closes a cycle, which Terragrunt refuses; \
                     take one of the cycle's `dependency` blocks out"
                );
                refusals.insert((*unit).to_owned(), CodeError::Refused { at: at.clone(), problem });
            } else if let Some(edges) = graph.get(target.as_str())
                && visited.insert(target)
            {
                on_chain.insert(target);
                chain.push((target, edges.iter()));
            }
        }
    }
    refusals
}
