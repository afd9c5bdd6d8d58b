//! Which packets one allow rule lets into one instance.
//!
//! Each rule is asked about its own packets, so it meets only the rules ahead of it that overlap.
//! Instances and rules that would meet the same ones share one evaluation.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::spelling::Speller;
use crate::firewall::evaluation::{Decision, Evaluation, evaluate};
use crate::firewall::index::{Aim, EVERY_ACTION, Search};
use crate::firewall::{Action, Direction, Instance, Outcome, Packets, Peer, PlacedRule, Query};
use crate::firewall::{RuleIndex, TooComplex};
use crate::model::exposure::{Admitted, Question, rule_in_words};
use crate::model::{AddressSet, ResourceName, Traffic};

/// The most times that one question may weigh a rule of one network. It bounds the time taken by
/// many different allows that each meet many denies.
const MAX_RULES_WEIGHED: usize = 1 << 21;

const STOPS: &[Action] = &[Action::Deny, Action::Pass];

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Unanswered {
    #[error(transparent)]
    TooComplex(#[from] TooComplex),
    #[error("its allow rules meet other rules more than {MAX_RULES_WEIGHED} times")]
    TooManyOverlaps,
}

/// Some packets that a rule lets in, or may.
pub(super) struct Passage {
    pub admitted: Arc<Admitted>,
    pub is_undetermined: bool,
    /// The rule in doubt, unless that is the allow itself.
    pub earlier_doubt: Option<ResourceName>,
}

pub(super) type Answer = Result<Rc<[Passage]>, Unanswered>;

/// All that an answer depends on. It has neither the allow's name nor its targets, since each
/// cluster on a network often has its own copy of one rule.
#[derive(PartialEq, Eq, Hash)]
struct Situation<'a> {
    position: u128,
    /// The allow's peers: as written, those that certainly match, and those that may.
    peers: [AddressSet; 3],
    traffic: Traffic,
    /// `None` if no other rule tells one local address from another.
    local: Option<AddressSet>,
    is_sensitive: bool,
    /// The instance, with only the targets that a deny or a `goto_next` ahead names.
    instance: Instance,
    /// The allows ahead, each with whether it certainly picks the instance.
    earlier_allows: Vec<(&'a ResourceName, bool)>,
}

pub(super) struct NodeSearch<'a> {
    rules: &'a RuleIndex,
    question: &'a Question,
    asked: Packets,
    has_stop_by_destination: bool,
    answers: HashMap<Situation<'a>, Answer>,
    weighed: usize,
}

/// The search through one allow rule.
pub(super) struct AllowSearch<'s, 'a> {
    shared: &'s mut NodeSearch<'a>,
    allow: &'a PlacedRule,
    packets: Packets,
    answers: HashMap<Instance, Answer>,
}

impl<'a> NodeSearch<'a> {
    pub(super) fn new(rules: &'a RuleIndex, question: &'a Question) -> Self {
        let mut stops = rules.rules().iter().filter(|it| !it.rule.lets_in());
        Self {
            rules,
            question,
            asked: Packets {
                traffic: question.traffic(),
                ..Packets::with_peers(question.sources())
            },
            has_stop_by_destination: stops.any(|it| !it.rule.local.is_empty()),
            answers: HashMap::new(),
            weighed: 0,
        }
    }

    pub(super) fn through(&mut self, allow: &'a PlacedRule) -> AllowSearch<'_, 'a> {
        let packets = allow.rule.possible_packets().intersection(&self.asked);
        AllowSearch { shared: self, allow, packets, answers: HashMap::new() }
    }
}

impl<'a> AllowSearch<'_, 'a> {
    /// The packets that reach the instance through this rule and no earlier one.
    pub(super) fn reaching(&mut self, instance: &Instance) -> Answer {
        let instance = self.as_seen_by(EVERY_ACTION, instance);
        if let Some(known) = self.answers.get(&instance) {
            return known.clone();
        }
        let answer = self.shared_answer(&instance);
        self.answers.insert(instance, answer.clone());
        answer
    }

    fn search(&self, actions: &'static [Action]) -> Search<'_> {
        let positions = 0..=self.allow.position();
        Search { positions, ..Search::new(Direction::Ingress, &self.packets, actions) }
    }

    /// The instance, without the targets that no overlapping rule with these actions names.
    fn as_seen_by(&self, actions: &'static [Action], instance: &Instance) -> Instance {
        let search = self.search(actions);
        let named = instance.targets.iter().filter(|target| {
            self.shared.rules.search(&search, Aim::At((*target).clone())).next().is_some()
        });
        Instance::new(named.cloned(), instance.region.clone())
    }

    /// The rules with these actions that come before the allow, and may take some of its packets.
    fn ahead(
        &mut self,
        actions: &'static [Action],
        instance: &Instance,
    ) -> Result<Vec<&'a PlacedRule>, Unanswered> {
        if self.shared.weighed > MAX_RULES_WEIGHED {
            return Err(Unanswered::TooManyOverlaps);
        }
        let mut rules = self.shared.rules.applying_to(instance, &self.search(actions));
        self.shared.weighed += rules.len();
        let place = (self.allow.position(), &self.allow.name);
        rules.retain(|it| {
            let local = &it.rule.local;
            (it.position(), &it.name) < place
                && (local.is_empty() || local.overlaps(&self.packets.local))
        });
        Ok(rules)
    }

    fn shared_answer(&mut self, instance: &Instance) -> Answer {
        let allows = self.ahead(&[Action::Allow], instance)?;
        let situation = self.situation(instance, &allows);
        if let Some(known) = self.shared.answers.get(&situation) {
            return known.clone();
        }
        let stops = self.ahead(STOPS, instance)?;
        let packets = self.packets.clone();
        let query = Query { instance, direction: Direction::Ingress, packets, peer: Peer::Unknown };
        let evaluation = evaluate(allows.into_iter().chain(stops).chain([self.allow]), &query);
        let answer = evaluation.map(|it| self.passages(&it)).map_err(Unanswered::from);
        self.shared.answers.insert(situation, answer.clone());
        answer
    }

    fn situation(&self, instance: &Instance, allows: &[&'a PlacedRule]) -> Situation<'a> {
        let rule = &self.allow.rule;
        let is_picked_by = |it: &PlacedRule| it.rule.picks(&instance.targets);
        let minds_local = self.shared.has_stop_by_destination
            || allows.iter().any(|it| !it.rule.local.is_empty());
        Situation {
            position: self.allow.position(),
            peers: [
                rule.written_peers(),
                rule.certain_peers(&instance.targets),
                rule.possible_peers(),
            ],
            traffic: rule.traffic.clone(),
            local: minds_local.then(|| rule.local.clone()),
            is_sensitive: rule.is_sensitive,
            instance: self.as_seen_by(STOPS, instance),
            earlier_allows: allows.iter().map(|it| (&it.name, is_picked_by(it))).collect(),
        }
    }

    fn passages(&self, evaluation: &Evaluation<'_>) -> Rc<[Passage]> {
        let is_allow = |rule: &PlacedRule| std::ptr::eq(rule, self.allow);
        let speller =
            Speller::new(self.shared.question, self.allow.rule.written_peers(), &self.packets);
        // Nodes also take packets for their load balancers, so such a deny may not cover all.
        let by_destination =
            evaluation.find_map(|it| it.denied_by.filter(|it| !it.rule.local.is_empty()));
        let mut passages = Vec::new();
        for outcome in [Outcome::Allowed, Outcome::Undetermined] {
            let is_wanted =
                |it: Decision<'_>| it.outcome == outcome && it.allowed_by.is_some_and(is_allow);
            let flows = evaluation.flows(is_wanted);
            let doubted = evaluation.find_map(|it| it.doubted.filter(|_| is_wanted(it)));
            let earlier_doubt = doubted.filter(|it| !is_allow(it)).map(|it| it.name.clone());
            let shown = match &flows[..] {
                [_, ..] if self.allow.rule.is_sensitive => vec![Speller::hidden()],
                flows => speller.spell(flows),
            };
            passages.extend(shown.into_iter().map(|mut admitted| {
                if let Some(deny) = by_destination {
                    let deny = rule_in_words(&deny.name);
                    admitted.summary += &format!(", unless {deny} denies their destination");
                }
                Passage {
                    admitted: Arc::new(admitted),
                    is_undetermined: outcome == Outcome::Undetermined,
                    earlier_doubt: earlier_doubt.clone(),
                }
            }));
        }
        passages.into()
    }
}
