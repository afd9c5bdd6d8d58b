//! What firewall rules do: whom they admit, which nodes they reach, and which of them wins.

mod blockers;
mod change;
mod made_by_gke;
mod networks;
mod rule;

use std::collections::BTreeSet;

pub(super) use self::blockers::IngressRules;
pub(super) use self::change::RuleChange;
pub(super) use self::made_by_gke::{Maker, maker, outside_sources};
pub(super) use self::networks::{Network, Networks, node_groups, node_tag};
pub(super) use self::rule::{Action, Rule};
use super::input::DiffInput;
use super::snapshot::List;
use crate::catalog;
use crate::model::ResourceName;
use crate::resolve::Collection;

/// The rules that may admit public addresses, for each list of rules that was read.
pub(super) fn open_rules(input: &DiffInput<'_>) -> Vec<(Collection, BTreeSet<ResourceName>)> {
    let lists = input.live.readable();
    let of_rules = lists.filter(|(it, _)| catalog::descriptor(it.resource_type).is_rule);
    of_rules.filter_map(|(it, list)| Some((it.clone(), open_rules_in(list)?))).collect()
}

/// An unreadable rule counts as open, or it would seem to have just opened once it can be read.
/// `None` if not even its name is known.
fn open_rules_in(list: &List) -> Option<BTreeSet<ResourceName>> {
    let open = list.items.iter().filter(|(_, it)| Rule::of(it.attributes()).is_open_to_public());
    let unreadable = list.unreadable.iter().map(|item| item.name.clone());
    open.map(|(name, _)| Some(name.clone())).chain(unreadable).collect()
}
