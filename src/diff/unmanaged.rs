//! Rules that no state declares, weighed by what they expose.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Findings;
use super::made_by_gke::{Maker, maker, outsiders};
use super::networks::Network;
use super::rule::Rule;
use super::sheet::Sheet;
use crate::model::{Check, Finding, FindingId, Kind, ResourceName, Severity, Standing};
use crate::projection::{Attributes, LiveFirewall, LivePolicyRule};
use crate::resolve::Declaration;

/// For each list of rules that has been read: those open to public addresses, and whether each was seen to appear.
#[derive(Clone, Debug, Default)]
pub struct OpenRules(BTreeMap<String, Arc<HashMap<ResourceName, bool>>>);

/// One list's open rules, then and now.
pub(super) struct Watch {
    list: String,
    earlier: Option<Arc<HashMap<ResourceName, bool>>>,
    /// Nothing if the list could not be read this time.
    now: Option<HashMap<ResourceName, bool>>,
}

impl Watch {
    pub(super) fn begin(sheet: &Sheet<'_>, list: String, is_read: bool) -> Self {
        Self {
            earlier: sheet.evidence.earlier_open_rules.0.get(&list).cloned(),
            now: is_read.then(HashMap::new),
            list,
        }
    }

    /// A rule that is later dropped from state has not appeared.
    pub(super) fn note_declared(&mut self, name: &ResourceName, live: &Attributes) {
        if let Some(now) = self.now.as_mut().filter(|_| Rule::of(live).is_open_to_public()) {
            now.insert(name.clone(), false);
        }
    }

    /// Notes an undeclared rule, and says whether it came to be open between two scans.
    fn has_appeared(&mut self, findings: &Findings, name: &ResourceName, rule: &Rule<'_>) -> bool {
        let Some(now) = self.now.as_mut().filter(|_| rule.is_open_to_public()) else {
            return false;
        };
        let appeared = match &self.earlier {
            Some(earlier) => earlier.get(name).is_none_or(|appeared| *appeared),
            // After a restart only the finding remembers.
            None => findings
                .get(&FindingId::new(name, Kind::Unmanaged, None))
                .is_some_and(|it| it.witnessed),
        };
        now.insert(name.clone(), appeared);
        appeared
    }

    pub(super) fn end(self, sheet: &mut Sheet<'_>) {
        sheet
            .judgement
            .open_rules
            .0
            .extend(self.now.map(Arc::new).or(self.earlier).map(|rules| (self.list, rules)));
    }
}

/// What an undeclared rule bears on.
#[derive(Default)]
struct Stakes<'a> {
    cluster: Option<&'a ResourceName>,
    is_beside_declared_rules: bool,
    appeared: bool,
    /// The `*_with_rules` resource that owns its whole policy, and so the only place that can adopt it.
    policy_owner: Option<&'a Declaration>,
}

impl Sheet<'_> {
    pub(super) fn undeclared_firewall(
        &mut self,
        watch: &mut Watch,
        name: &ResourceName,
        firewall: &LiveFirewall,
        network: Option<&Network<'_>>,
    ) {
        let rule = Rule::of(&firewall.attributes);
        let stakes = Stakes {
            cluster: network.and_then(|network| network.declared_cluster_reached_by(&rule)),
            is_beside_declared_rules: network.is_some_and(|network| network.has_declared_rules),
            appeared: watch.has_appeared(self.evidence.earlier, name, &rule),
            policy_owner: None,
        };
        let maker = maker(firewall, &rule, network);
        if maker == Maker::Gke {
            // The name and the tag are all the evidence, so what admits outsiders stays on record.
            if self.evidence.declared.may_be_incomplete {
                self.leave_undecided(name, Kind::Unmanaged, None);
            } else if !outsiders(&rule).is_empty() {
                let summary = format!("GKE made {}, and it {}", name.short(), rule.effect());
                let draft = self.draft(name, Kind::Unmanaged, None, None);
                self.add(Finding {
                    severity: Severity::Info,
                    summary,
                    live: firewall.attributes.render_all(),
                    ..draft
                });
            }
            return self.list(name, Standing::GkeManaged, None);
        }
        // Which nodes it reaches, or whether GKE made it, is up to a cluster that could not be read.
        let hangs_on_unread = network.is_some_and(|network| network.has_unread_cluster)
            && rule.is_open_to_public()
            && stakes.cluster.is_none();
        let is_known =
            self.evidence.earlier.contains_key(&FindingId::new(name, Kind::Unmanaged, None));
        if hangs_on_unread && (is_known || maker != Maker::Somebody) {
            self.list(name, Standing::Unknown, None);
        } else if maker == Maker::GkeForUnseenCluster
            && !self.is_left_behind(firewall, &rule, &stakes, network)
        {
            self.unmanaged(name, &firewall.attributes, &Stakes::default());
        } else {
            self.unmanaged(name, &firewall.attributes, &stakes);
        }
    }

    /// Whether a rule of GKE's has outlived its cluster. On a Shared VPC its cluster may just be out of sight.
    fn is_left_behind(
        &mut self,
        firewall: &LiveFirewall,
        rule: &Rule<'_>,
        stakes: &Stakes<'_>,
        network: Option<&Network<'_>>,
    ) -> bool {
        let matters = rule.is_open_to_public() && stakes.is_beside_declared_rules;
        if !matters
            || !network.is_some_and(|network| network.has_live_clusters() && !network.is_shared)
        {
            return false;
        }
        self.judgement.needs_shared_networks |= self.evidence.shared_networks.is_none();
        self.evidence
            .shared_networks
            .is_some_and(|shared| !shared.contains(firewall.network.as_str()))
    }

    pub(super) fn undeclared_policy_rule(
        &mut self,
        watch: &mut Watch,
        name: &ResourceName,
        live: &LivePolicyRule,
        attached_to: &[&Network<'_>],
        policy_owner: Option<&Declaration>,
    ) {
        if live.is_predefined() {
            return;
        }
        let rule = Rule::of(&live.attributes);
        let cluster =
            attached_to.iter().find_map(|network| network.declared_cluster_reached_by(&rule));
        let appeared = watch.has_appeared(self.evidence.earlier, name, &rule);
        self.unmanaged(
            name,
            &live.attributes,
            &Stakes { cluster, is_beside_declared_rules: true, appeared, policy_owner },
        );
    }

    fn unmanaged(&mut self, name: &ResourceName, live: &Attributes, stakes: &Stakes<'_>) {
        let Some(draft) = self.draft_unmanaged(name) else { return };
        let rule = Rule::of(live);
        let effect = if rule.enabled { rule.effect() } else { "is disabled".to_owned() };
        let mut finding = Finding {
            live: live.render_all(),
            summary: format!("{}, and {effect}", draft.summary),
            ..draft
        };
        finding.address = stakes.policy_owner.map(|owner| owner.address.clone());
        let mut if_witnessed = Severity::Info;
        if rule.is_open_to_public() && (stakes.cluster.is_some() || stakes.is_beside_declared_rules)
        {
            (finding.severity, if_witnessed) = (Severity::Warning, Severity::Warning);
            (finding.check, finding.witnessed) = (Check::FirewallRanges, stakes.appeared);
            if let Some(cluster) = stakes.cluster {
                finding.summary.push_str(&format!(" to the nodes of {}", cluster.short()));
                (finding.cluster, if_witnessed) = (Some(cluster.clone()), Severity::Critical);
            }
        }
        self.add_watched(finding, if_witnessed);
        self.compare(name, &[], live);
    }
}
