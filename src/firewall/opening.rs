//! What an edit lets through that the declared firewall stops, over all the instances of a network.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::iproduct;

use super::evaluation::{Peer, Query, evaluate};
use super::gain::{Gain, Surroundings};
use super::index::{Aim, EVERY_ACTION, RuleIndex, Search};
use super::instance::{Instance, Target};
use super::packet_map::TooComplex;
use super::packets::{Flow, Packets};
use super::placed::{Owner, PlacedRule};
use super::rule::{Action, Direction};
use super::worlds::{Edit, RuleEdit, Worlds};
use crate::model::{AddressSet, ResourceName};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Opening {
    /// The declared clusters to whose nodes public addresses gain a way.
    pub clusters: BTreeSet<ResourceName>,
    /// What they gain there, or else on some other instance.
    pub public: Vec<Flow>,
    /// A declared deny that stopped something which now gets through.
    pub overridden: Option<ResourceName>,
    /// Something could not be resolved, so more may get through.
    pub is_uncertain: bool,
}

impl Opening {
    /// Whether public addresses gain anything, or anything gets past a declared deny.
    pub(crate) fn is_any(&self) -> bool {
        !self.public.is_empty() || self.overridden.is_some()
    }

    /// Adds what the same edit opens somewhere else.
    pub(crate) fn merge(&mut self, other: Self) {
        if self.public.is_empty() || (self.clusters.is_empty() && !other.clusters.is_empty()) {
            self.public = other.public;
        }
        self.clusters.extend(other.clusters);
        self.overridden = self.overridden.take().or(other.overridden);
        self.is_uncertain |= other.is_uncertain;
    }

    /// `cluster` is the one whose nodes gain this, if any.
    fn of(gain: &Gain, direction: Direction, cluster: Option<&ResourceName>) -> Self {
        let ingress = gain.flows.iter().filter(|_| direction == Direction::Ingress);
        let public: Vec<Flow> = ingress.filter_map(Flow::public).collect();
        Self {
            clusters: cluster.filter(|_| !public.is_empty()).into_iter().cloned().collect(),
            public,
            overridden: gain.overridden.clone(),
            is_uncertain: gain.is_uncertain,
        }
    }
}

impl Worlds<'_> {
    /// What an edit to some rules opens.
    pub(crate) fn opening(&self, edit: &RuleEdit) -> Result<Opening, TooComplex> {
        // Taking an allow away opens nothing, and neither does adding a deny.
        let taken_away = edit.before.iter().filter(|it| it.rule.action != Action::Allow);
        let added = edit.after.iter().filter(|it| it.rule.action != Action::Deny);
        let mut opening = Opening::default();
        for rule in taken_away.chain(added).filter(|it| it.rule.is_in_force()) {
            let probe = Probe { worlds: *self, edit, rule, packets: rule.rule.possible_packets() };
            opening.merge(probe.opening()?);
        }
        Ok(opening)
    }

    /// What a change to the tags or the account of a cluster's nodes opens to public addresses.
    pub(crate) fn opening_of_nodes(
        &self,
        cluster: &ResourceName,
        edit: &Edit<Instance>,
    ) -> Result<Opening, TooComplex> {
        let Edit { before, after, .. } = edit;
        let public = Packets::with_peers(AddressSet::everything().public());
        let aimed_at = |ours: &Instance, theirs: &Instance, action| {
            let actions = [action, Action::Pass];
            let search = Search::new(Direction::Ingress, &public, &actions);
            let targets = ours.targets.iter().filter(|it| !theirs.targets.contains(it));
            let rules = targets.flat_map(|it| self.live.search(&search, Aim::At(it.clone())));
            rules.map(|it| (&it.name, it)).collect::<Vec<_>>()
        };
        let rules = [aimed_at(after, before, Action::Allow), aimed_at(before, after, Action::Deny)];
        let rules: BTreeMap<_, _> = rules.into_iter().flatten().collect();
        let either = Instance {
            targets: [&before.targets[..], &after.targets].concat(),
            region: after.region.clone(),
        };
        let mut opening = Opening::default();
        for rule in rules.into_values() {
            let query = |instance| Query {
                instance,
                direction: Direction::Ingress,
                packets: rule.rule.possible_packets().intersection(&public),
                peer: Peer::Unknown,
            };
            let surroundings = Surroundings {
                declared: self.declared.bearing_on(&query(&either), EVERY_ACTION),
                live: self.live.bearing_on(&query(&either), EVERY_ACTION),
            };
            let gain = surroundings
                .gain(edit, |rules, instance| evaluate(rules.iter().copied(), &query(instance)))?;
            opening.merge(Opening::of(&gain, Direction::Ingress, Some(cluster)));
        }
        Ok(opening)
    }
}

/// Looks at the packets of one version of one edited rule.
struct Probe<'a> {
    worlds: Worlds<'a>,
    edit: &'a RuleEdit,
    rule: &'a PlacedRule,
    packets: Packets,
}

impl<'a> Probe<'a> {
    fn opening(&self) -> Result<Opening, TooComplex> {
        let mut opening = Opening::default();
        if !self.is_public() && !self.meets_declared_deny() {
            return Ok(opening);
        }
        for instance in self.telling_instances() {
            opening.merge(Opening::of(&self.gain(&instance)?, self.rule.rule.direction, None));
            if opening.overridden.is_some() && !(self.is_public() && opening.public.is_empty()) {
                break;
            }
        }
        if !opening.public.is_empty() {
            self.add_clusters(&mut opening)?;
        }
        Ok(opening)
    }

    fn is_public(&self) -> bool {
        self.rule.rule.is_ingress() && self.packets.peers.has_public()
    }

    fn search(&self, actions: &'static [Action]) -> Search<'_> {
        Search::new(self.rule.rule.direction, &self.packets, actions)
    }

    fn meets_declared_deny(&self) -> bool {
        let search = self.search(&[Action::Deny]);
        let mut rules = self.edit.before.iter().chain(self.worlds.declared.search_all(&search));
        rules.any(|it| it.owner == Owner::Terraform && it.rule.action == Action::Deny)
    }

    /// If any instance gains a packet then one of these does. It takes three rules at most: the
    /// edited one, the allow or the deny that it meets, and a `goto_next` that skips another.
    fn telling_instances(&self) -> BTreeSet<Instance> {
        let Worlds { declared, live, .. } = self.worlds;
        let action = self.rule.rule.action;
        let mut met = Vec::new();
        if action != Action::Allow {
            met.extend(self.targeted(live, &[Action::Allow]));
        }
        if action != Action::Deny {
            // Past the denies that no state declares, only what public addresses gain counts.
            let denies = self.targeted(declared, &[Action::Deny]);
            met.extend(denies.filter(|it| it.owner == Owner::Terraform || self.is_public()));
        }
        let skipping = [declared, live].map(|world| self.targeted(world, &[Action::Pass]));
        let own = match &self.rule.rule.targets[..] {
            targets if targets.is_empty() || self.rule.rule.has_unlisted_targets => {
                targets_or_none([self.rule])
            }
            targets => targets.iter().map(Some).collect(),
        };
        let met = targets_or_none(met);
        let skipping = targets_or_none(skipping.into_iter().flatten());
        let choices = iproduct!(&own, &met, &skipping, self.worlds.regions_of(self.rule));
        let instances = choices.map(|(own, met, skipping, region)| {
            Instance::new([own, met, skipping].into_iter().flatten().copied().cloned(), region)
        });
        instances.filter(Instance::can_exist).collect()
    }

    fn targeted(
        &self,
        world: &'a RuleIndex,
        actions: &'static [Action],
    ) -> impl Iterator<Item = &'a PlacedRule> + use<'a> {
        let found: Vec<_> = world.search(&self.search(actions), Aim::Targeted).collect();
        found.into_iter()
    }

    fn add_clusters(&self, opening: &mut Opening) -> Result<(), TooComplex> {
        // Nodes that differ only in targets which no rule here names share one answer.
        let mut gains: HashMap<Instance, Gain> = HashMap::new();
        for cluster in self.worlds.clusters.picked_by(&self.rule.rule) {
            for group in &cluster.groups {
                let named = group.instance.targets.iter().filter(|it| self.is_named(it));
                let instance = Instance::new(named.cloned(), group.instance.region.clone());
                if !gains.contains_key(&instance) {
                    gains.insert(instance.clone(), self.gain(&instance)?);
                }
                let gain = &gains[&instance];
                opening.merge(Opening::of(gain, Direction::Ingress, Some(&cluster.name)));
            }
        }
        Ok(())
    }

    fn is_named(&self, target: &Target) -> bool {
        let search = self.search(EVERY_ACTION);
        let names_it =
            |world: &RuleIndex| world.search(&search, Aim::At(target.clone())).next().is_some();
        let mut edited = self.edit.before.iter().chain(&self.edit.after);
        edited.any(|it| it.rule.targets.contains(target))
            || names_it(self.worlds.declared)
            || names_it(self.worlds.live)
    }

    fn gain(&self, instance: &Instance) -> Result<Gain, TooComplex> {
        let query = Query {
            instance,
            direction: self.rule.rule.direction,
            packets: self.packets.clone(),
            peer: Peer::Unknown,
        };
        let surroundings = Surroundings {
            declared: self.edit.others(self.worlds.declared.bearing_on(&query, EVERY_ACTION)),
            live: self.edit.others(self.worlds.live.bearing_on(&query, EVERY_ACTION)),
        };
        surroundings
            .gain(self.edit, |rules, edited| evaluate(rules.iter().copied().chain(edited), &query))
    }
}

fn targets_or_none<'r>(
    rules: impl IntoIterator<Item = &'r PlacedRule>,
) -> BTreeSet<Option<&'r Target>> {
    let targets = rules.into_iter().flat_map(|it| &it.rule.targets);
    targets.map(Some).chain([None]).collect()
}
