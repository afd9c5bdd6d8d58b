//! Whether the rules that should let a control plane reach its nodes really do.

use std::collections::HashMap;

use serde_json::{Map, Value as Json};

use super::Verdict;
use super::networks::{Networks, node_groups, node_tag};
use super::observation::{Sighting, region_of};
use super::rule::Rule;
use super::shadow::Filters;
use super::sheet::Sheet;
use crate::model::text::listed;
use crate::model::{AddressSet, Check, Finding, Kind, NoticeKind, ResourceName, Severity, Value};
use crate::projection::{LiveCluster, LiveFirewall};
use crate::resolve::{Claim, ControlPlaneRule, Declaration, Ownership};

/// What keeps one rule from doing its job for one cluster.
#[derive(Default)]
struct Faults {
    /// The control plane's addresses, if the rule misses any of them.
    range: Option<AddressSet>,
    missed_nodes: Vec<String>,
    blocker: Option<String>,
}

impl Faults {
    fn is_empty(&self) -> bool {
        self.range.is_none() && self.missed_nodes.is_empty() && self.blocker.is_none()
    }
}

pub(super) fn judge(sheet: &mut Sheet<'_>, networks: &Networks<'_>) {
    let (declared, live) = (sheet.evidence.declared, sheet.evidence.live);
    let Some(firewalls) =
        live.firewalls.as_ref().ok().filter(|_| !declared.control_plane_rules.is_empty())
    else {
        return;
    };
    for ((network, _), preceding) in &live.preceding_policies {
        if let Err(unread) = preceding {
            sheet.notice(
                NoticeKind::ApiUnavailable,
                format!("{network} firewall policies"),
                unread,
            );
        }
    }
    let filters = Filters::new(firewalls.items.values(), networks);
    let edits = decisive_edits(&sheet.judgement.verdicts);
    for purpose in &declared.control_plane_rules {
        let name = &purpose.rule;
        let (Some(Ownership::Owned(owners)), Some(firewall)) =
            (declared.resources.get(name), firewalls.items.get(name))
        else {
            continue;
        };
        if matches!(owners[0].claim, Claim::Current | Claim::Planned)
            && Rule::of(&firewall.attributes).lets_in()
        {
            judge_rule(sheet, &filters, &owners[0], firewall, purpose, edits.get(name).copied());
        }
    }
}

fn judge_rule<'a>(
    sheet: &mut Sheet<'a>,
    filters: &Filters<'a>,
    owner: &Declaration,
    firewall: &LiveFirewall,
    purpose: &ControlPlaneRule,
    edit: Option<usize>,
) {
    let (evidence, rule) = (sheet.evidence, Rule::of(&firewall.attributes));
    let mut failing = Vec::new();
    for name in &purpose.clusters {
        let cluster = match evidence.cluster(name) {
            Sighting::Live(cluster) => cluster,
            Sighting::Absent => continue,
            Sighting::Unknown => {
                sheet.leave_undecided(&owner.name, Kind::Ineffective, None);
                continue;
            }
        };
        let place = (firewall.network.to_string(), region_of(&cluster.location).to_owned());
        let policies = evidence.live.preceding_policies.get(&place);
        if policies.is_some_and(Result::is_err) {
            sheet.leave_undecided(&owner.name, Kind::Ineffective, None);
        }
        let mut faults = reach(&rule, cluster);
        let policies = policies.and_then(|policies| policies.as_deref().ok()).unwrap_or_default();
        faults.blocker = control_plane_range(cluster)
            .and_then(|range| filters.blocker(firewall, range, cluster, policies));
        if !faults.is_empty() {
            failing.push((name, cluster, faults));
        }
    }
    // The cluster that needs the rule speaks for all.
    let Some((name, cluster, faults)) =
        failing.into_iter().max_by_key(|(_, cluster, _)| cluster.peering)
    else {
        return;
    };

    let as_declared = owner.merged();
    let as_declared = Rule::of(&as_declared);
    let is_echo = faults.blocker.is_none()
        && as_declared.lets_in()
        && reach(&as_declared, cluster).is_empty();
    let mut finding = describe(
        sheet.draft(&owner.name, Kind::Ineffective, None, Some(owner)),
        &rule,
        cluster,
        &faults,
        as_declared.is_sensitive || purpose.has_sensitive_range,
    );
    (finding.cluster, finding.declared_by) = (Some(name.clone()), None);
    if !cluster.peering {
        finding.severity = Severity::Info;
        finding.summary.push_str(
            ". This cluster's control plane does not come through the firewall, so no harm is done",
        );
    } else if let Some(edit) = edit.filter(|_| is_echo) {
        // One change is one ticket, so the finding on the edit that broke the rule carries the consequence.
        let edit = &mut sheet.judgement.verdicts[edit].finding;
        edit.summary.push_str(&format!(
            "; the control plane of {} can no longer reach its nodes through it",
            name.short()
        ));
        edit.cluster = Some(name.clone());
        finding.severity = Severity::Info;
    }
    sheet.add(finding);
}

/// For each rule whose sources or targets were edited, the position of a verdict that says so.
fn decisive_edits(verdicts: &[Verdict]) -> HashMap<ResourceName, usize> {
    const DECISIVE: [&str; 3] = ["source_ranges", "target_tags", "target_service_accounts"];
    let is_decisive = |finding: &Finding| {
        finding.ignored_because.is_none()
            && finding.attribute.as_deref().is_some_and(|path| DECISIVE.contains(&path))
    };
    let edits = verdicts.iter().enumerate().filter(|(_, verdict)| is_decisive(&verdict.finding));
    edits.map(|(position, verdict)| (verdict.finding.resource.clone(), position)).collect()
}

fn control_plane_range(cluster: &LiveCluster) -> Option<&AddressSet> {
    cluster
        .master_range
        .as_ref()
        .or(cluster.private_endpoint.as_ref())
        .or(cluster.public_endpoint.as_ref())
}

/// The faults that lie in the rule itself.
fn reach(rule: &Rule<'_>, cluster: &LiveCluster) -> Faults {
    // The GKE module gives a public cluster's rule the public endpoint.
    let by_endpoint = !cluster.peering
        && cluster.public_endpoint.as_ref().is_some_and(|endpoint| rule.sources.covers(endpoint));
    let missed = node_groups(cluster).into_iter().filter(|group| !group.is_target_of(rule));
    Faults {
        range: control_plane_range(cluster)
            .filter(|range| !by_endpoint && !rule.sources.covers(range))
            .cloned(),
        missed_nodes: missed
            .map(|group| {
                group
                    .pool
                    .map_or_else(|| "its Autopilot nodes".into(), |pool| format!("pool {pool}"))
            })
            .collect(),
        blocker: None,
    }
}

/// `declared` holds what the rule should use, and `live` what it has.
fn describe(
    mut finding: Finding,
    rule: &Rule<'_>,
    cluster: &LiveCluster,
    faults: &Faults,
    is_sensitive: bool,
) -> Finding {
    let (mut reasons, mut should, mut has) = (Vec::new(), Map::new(), Map::new());
    if let Some(range) = &faults.range {
        let missed = range.without(rule.sources);
        let part = if missed == *range { String::new() } else { format!("{missed} of ") };
        reasons.push(format!("its sources miss {part}the control plane's range, {range}"));
        finding.lost = missed.cidrs();
        // Its other sources may serve something else.
        should.insert(
            "source_ranges".into(),
            [rule.sources.without(range).cidrs(), range.cidrs()].concat().into(),
        );
        has.insert("source_ranges".into(), rule.sources.cidrs().into());
    }
    if !faults.missed_nodes.is_empty() {
        reasons.push(format!("its targets miss {}", listed(&faults.missed_nodes)));
        if rule.target_accounts.is_empty() {
            let tags: Vec<Json> = rule.target_tags.iter().map(Value::to_json).collect();
            should.insert(
                "target_tags".into(),
                tags.iter().cloned().chain([node_tag(cluster).into()]).collect(),
            );
            has.insert("target_tags".into(), tags.into());
        }
    }
    reasons
        .extend(faults.blocker.iter().map(|blocker| format!("{blocker} blocks the traffic first")));
    let opening = format!(
        "{} does not let the control plane of {} reach its nodes",
        finding.resource.short(),
        cluster.name
    );
    if is_sensitive {
        return Finding {
            check: Check::ControlPlaneRule,
            summary: opening,
            redacted: true,
            lost: Vec::new(),
            ..finding
        };
    }
    let summary = format!("{opening}: {}", reasons.join("; "));
    Finding {
        check: Check::ControlPlaneRule,
        summary,
        declared: should.into(),
        live: has.into(),
        ..finding
    }
}
