//! Spells packets in few ranges and few words.

use crate::firewall::{Flow, Packets};
use crate::model::exposure::{Admitted, Question};
use crate::model::text::listed;
use crate::model::{AddressSet, Traffic};

/// The most rows for one rule and one group of nodes, besides the undetermined ones.
const MAX_FLOWS: usize = 8;
/// The most ranges into which other rules may cut a rule's own.
const MAX_RANGES: usize = 64;
/// The same for ports. `all` less one port names every protocol, and still fits.
const MAX_ENTRIES: usize = 300;

/// Spells parts of what one rule or one endpoint admits.
pub(super) struct Speller {
    /// The peers that were asked about, out of those that it may admit.
    asked: AddressSet,
    /// The same as its author wrote them, which may take in addresses that were not asked about.
    written: AddressSet,
    traffic: Traffic,
}

impl Speller {
    /// Only public addresses are asked about by default, and yet `0.0.0.0/0` should stay whole.
    pub(super) fn new(question: &Question, written: AddressSet, asked: &Packets) -> Self {
        let written = if question.from.is_none() { written } else { asked.peers.clone() };
        Self { asked: asked.peers.clone(), written, traffic: asked.traffic.clone() }
    }

    pub(super) fn hidden() -> Admitted {
        let summary = "something hidden, since Terraform may mark it sensitive".to_owned();
        Admitted { redacted: true, summary, ..Admitted::default() }
    }

    pub(super) fn spell(&self, flows: &[Flow]) -> Vec<Admitted> {
        if flows.len() <= MAX_FLOWS {
            return flows.iter().map(|flow| self.spell_one(flow)).collect();
        }
        let mut all = self.spell_one(&Flow {
            peers: flows.iter().map(|flow| flow.peers.clone()).collect(),
            traffic: flows.iter().map(|flow| flow.traffic.clone()).collect(),
        });
        all.exact = false;
        all.summary += ", though not every port from every source";
        vec![all]
    }

    pub(super) fn spell_one(&self, flow: &Flow) -> Admitted {
        let whole = self.ranges(&self.asked);
        let sources = self.ranges(&flow.peers);
        let left_out = self.ranges(&self.asked.without(&flow.peers));
        let from = if whole.len() + left_out.len() < sources.len() {
            format!("{} except {}", listed(&whole), listed(&left_out))
        } else {
            listed(&sources)
        };
        let entries = flow.traffic.entries();
        let whole_entries = self.traffic.entries();
        let sources_fit = sources.len() <= MAX_RANGES.max(whole.len());
        let entries_fit = entries.len() <= MAX_ENTRIES.max(whole_entries.len());
        Admitted {
            sources: if sources_fit { sources } else { whole },
            traffic: if entries_fit { entries } else { whole_entries },
            exact: sources_fit && entries_fit,
            redacted: false,
            summary: format!("{} from {from}", flow.traffic),
        }
    }

    /// Ranges that hold these peers, and no other that was asked about.
    fn ranges(&self, peers: &AddressSet) -> Vec<String> {
        let others = self.asked.without(peers);
        let mut widened = self.written.without(&others).cidrs();
        widened.retain(|range| range.parse().is_ok_and(|range| peers.overlaps(&range)));
        let exact = peers.cidrs();
        if others.is_empty() || widened.len() < exact.len() { widened } else { exact }
    }
}
